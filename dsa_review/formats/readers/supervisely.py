"""The JSON that Supervisely writes for each image, as `ann/NAME.png.json`."""

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_text, parse
from dsa_review.formats.readers.records import ImageRecord, LabelFile, size_of


class _Points(msgspec.Struct):
    exterior: list[tuple[float, float]] = []


class _Object(msgspec.Struct, rename="camel"):
    geometry_type: str = ""
    class_title: Name = None
    points: _Points = msgspec.field(default_factory=_Points)


def read(document: dict[str, Raw], file: LabelFile) -> list[ImageRecord]:
    file.format = "Supervisely"
    record = file.record([file.place])
    size = parse(document["size"], dict[str, object])
    record.declared_size = size_of(size.get("width"), size.get("height"))
    for position, raw in enumerate(parse(document["objects"], list[Raw]), 1):
        try:
            _add(parse(raw, _Object), record)
        except ValueError as error:
            record.reject(f"object {position}: {error}")
    return [record]


def _add(shape: _Object, record: ImageRecord) -> None:
    xs, ys = [x for x, _ in shape.points.exterior], [y for _, y in shape.points.exterior]
    kind = shape.geometry_type.strip().lower()
    if kind == "rectangle":
        record.add(as_text(shape.class_title), shapes.around_points(xs, ys))
    elif kind == "polygon":
        record.add(as_text(shape.class_title), shapes.around_polygon(xs, ys), envelope=True)
    elif kind in ("point", "line", "graph"):
        record.marks += 1
    else:
        raise ValueError(f"Supervisely's {kind[:40]!r} is not read. Export as COCO instead")
