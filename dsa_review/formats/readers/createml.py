"""CreateML JSON: one file for each image, as LabelImg writes it, or one for all."""

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_score, as_text, parse
from dsa_review.formats.readers.records import ImageRecord, LabelFile


class _Entry(msgspec.Struct):
    image: Name = None
    imagefilename: Name = None
    annotations: list[Raw] | None = None
    annotation: list[Raw] | None = None


class _Coordinates(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct):
    coordinates: _Coordinates
    label: Name = None
    confidence: float | None = None


def read(entries: list[Raw], file: LabelFile) -> list[ImageRecord]:
    file.format = "CreateML"
    records = []
    for done, raw_entry in enumerate(entries):
        file.step(done, len(entries))
        entry = parse(raw_entry, _Entry)
        name = as_text(entry.image) or as_text(entry.imagefilename)
        record = file.record([file.place, name] if len(entries) == 1 else [name])
        for position, raw in enumerate(entry.annotations or entry.annotation or (), 1):
            try:
                annotation = parse(raw, _Annotation)
            except ValueError as error:
                record.reject(f"annotation {position}: {error}")
                continue
            box = shapes.around_centre(*msgspec.structs.astuple(annotation.coordinates))
            record.add(as_text(annotation.label), box, as_score(annotation.confidence))
        records.append(record)
    return records
