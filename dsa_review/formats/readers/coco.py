"""COCO JSON, as COCO Annotator and others write it."""

from typing import Any

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_score, as_text, parse
from dsa_review.formats.readers.records import LabelFile, Record, Shape, size_of

_NULL = Raw(b"null")


class _Image(msgspec.Struct, gc=False):
    id: Name = None
    file_name: Name = None
    path: Name = None
    width: Any = 0
    height: Any = 0


class _Category(msgspec.Struct, gc=False):
    id: Name = None
    name: Name = None


class _Owned(msgspec.Struct, gc=False):
    image_id: Name = None
    id: Name = None


class _Annotation(_Owned, gc=False):
    category_id: Name = None
    bbox: tuple[float, ...] | None = None
    segmentation: Raw = _NULL
    keypoints: Raw = _NULL
    isbbox: bool | None = None
    score: float | None = None


def read(document: dict[str, Raw], file: LabelFile) -> list[Record]:
    file.format = "COCO"
    classes: dict[str, str | None] = {}
    for category in parse(document.get("categories", b"[]"), list[_Category]):
        key, name = as_text(category.id), as_text(category.name)
        classes[key] = name if classes.get(key, name) == name else None

    records: dict[str, Record] = {}
    for done, image in enumerate(images := parse(document["images"], list[_Image])):
        file.step(done, len(images))
        record = file.record([as_text(name) for name in (image.path, image.file_name) if name is not None])
        record.declared_size = size_of(image.width, image.height)
        first = records.setdefault(as_text(image.id), record)
        if first.reference != record.reference:  # Its boxes could be on either image.
            fits = {*first.match.fits, *record.match.fits}
            first.match = first.match._replace(fits=tuple(fits) if len(fits) > 1 else ())
            first.reference = f"image id {as_text(image.id)}, which the file gives to several images,"

    def record_of(image_id: Name) -> Record:
        key = as_text(image_id)
        if key not in records:
            records[key] = file.record([])
            records[key].reference = f"image id {key or 'null'}, which the file does not list,"
        return records[key]

    annotations = parse(document.get("annotations", b"[]"), list[Raw])
    for done, raw in enumerate(annotations):
        file.step(done, len(annotations))
        try:
            annotation = parse(raw, _Annotation)
            _add(annotation, record_of(annotation.image_id), classes)
        except ValueError as error:
            try:
                owned = parse(raw, _Owned)
            except ValueError:
                owned = _Owned()
            record_of(owned.image_id).reject(f"annotation {as_text(owned.id) or done + 1}: {error}")
    return list(records.values())


def _add(annotation: _Annotation, record: Record, classes: dict[str, str | None]) -> None:
    label, bbox = classes.get(as_text(annotation.category_id)), annotation.bbox
    if label is None:
        raise ValueError(f"category {annotation.category_id} is not listed, or has two names")
    if bbox and len(bbox) != 4:
        raise ValueError(f"its bbox has {len(bbox)} numbers")
    box = (bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]) if bbox else None
    has_area = bool(bbox and bbox[2] and bbox[3])
    envelope = _polygons_envelope(annotation) if annotation.isbbox is False or not has_area else None
    if envelope:
        record.add(label, envelope, as_score(annotation.score), envelope=True)
    elif not has_area and bytes(annotation.keypoints) not in (b"null", b"[]"):
        record.ignored += 1
    elif box:
        record.add(label, box, as_score(annotation.score))
    else:
        raise ValueError("it has neither a bbox nor a polygon with area")


def _polygons_envelope(annotation: _Annotation) -> Shape | None:
    try:
        parts = [
            shapes.around_polygon(points[::2], points[1::2])
            for points in parse(annotation.segmentation, list[list[float]])
        ]
    except ValueError:  # None, or a run-length mask.
        return None
    corners = [value for part in parts if part[0] < part[2] for value in part]
    return shapes.around_points(corners[::2], corners[1::2]) if corners else None
