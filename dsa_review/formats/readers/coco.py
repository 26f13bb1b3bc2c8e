"""COCO JSON, as COCO Annotator, CVAT, Label Studio and others write it."""

from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_score, as_text, parse
from dsa_review.formats.readers.people import SUBMISSION, shared_out
from dsa_review.formats.readers.records import ImageRecord, LabelFile, SampledRow, Shape, size_of

_NULL = Raw(b"null")
_READ_KEYS = {"id", "image_id", "category_id", "file_name", "path", "width", "height", "area", "score"}


class _Image(msgspec.Struct, gc=False):
    id: Name = None
    file_name: Name = None
    path: Name = None
    width: Any = 0
    height: Any = 0
    dataset_id: Any = None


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
    attributes: Any = None


class _Records:
    """The file's records: one for each entry in `images`, and one for each person who drew on it."""

    def __init__(self, entries: list[Raw], file: LabelFile) -> None:
        self._file, self._person_key = file, next(iter(file.chosen("labeler")), None)
        self.entries: dict[str, Raw] = {}
        self.by_owner: dict[tuple[str, str], ImageRecord] = {}
        self._names: dict[str, list[str]] = {}
        self._owners: dict[str, str] = {}
        for done, raw in enumerate(entries):
            file.step(done, len(entries))
            self._list(parse(raw, _Image), raw)

    def _list(self, image: _Image, raw: Raw) -> None:
        key, file = as_text(image.id), self._file
        names = [as_text(name) for name in (image.path, image.file_name) if name is not None]
        file.from_coco_annotator |= image.dataset_id is not None or image.path is not None
        self.entries[key], self._names[key] = raw, names
        person = self._owners.setdefault(key, self.person(key, _NULL))
        record = file.record(names, person)
        record.declared_size = size_of(image.width, image.height)
        first = self.by_owner.setdefault((key, person), record)
        if first.reference != record.reference:  # Its boxes could be on either image.
            first.match, self._names[key] = first.match._replace(fits=()), []
            first.reference = f"image id {key}, which the file gives to several images,"

    def person(self, image: str, annotation: Raw) -> str:
        if self._person_key is None:
            return ""
        values = self.unused(image, annotation)
        if self._person_key in values:
            self._file.roles[self._person_key] = "labeler"
        return values.get(self._person_key, "")

    def unused(self, image: str, annotation: Raw) -> dict[str, str]:
        """The other keys of an annotation and of its image. `attributes.name` is a key inside another."""
        values = {SUBMISSION: image}
        for raw in (self.entries.get(image, _NULL), annotation):
            for key, value in _items(raw):
                if key not in _READ_KEYS and isinstance(value, str | int | float):
                    values[key] = as_text(value)
        return values

    def of(self, image_id: Name, annotation: Raw) -> ImageRecord:
        key = as_text(image_id)
        person = "" if self._person_key is None else self.person(key, annotation)
        if (record := self.by_owner.get((key, person))) is None:
            record = self.by_owner[key, person] = self._file.record(self._names.get(key, []), person)
            if key in self._owners:
                listed = self.by_owner[key, self._owners[key]]
                record.reference, record.declared_size = listed.reference, listed.declared_size
            else:
                record.reference = f"image id {key or 'null'}, which the file does not list,"
        return record


def _items(raw: Raw) -> list[tuple[str, object]]:
    try:
        items = parse(raw, dict[str, object]).items()
    except ValueError:
        return []
    inner = [
        (f"{key}.{own}", one) for key, value in items if isinstance(value, dict) for own, one in value.items()
    ]
    return [*items, *inner]


def read(document: dict[str, Raw], file: LabelFile) -> list[ImageRecord]:
    file.format = "COCO"
    classes: dict[str, str | None] = {}
    for category in parse(document.get("categories", b"[]"), list[_Category]):
        key, name = as_text(category.id), as_text(category.name)
        classes[key] = name if classes.get(key, name) == name else None

    records = _Records(parse(document["images"], list[Raw]), file)
    annotations = parse(document.get("annotations", b"[]"), list[Raw])
    for done, raw in enumerate(annotations):
        file.step(done, len(annotations))
        try:
            annotation = parse(raw, _Annotation)
            record = records.of(annotation.image_id, raw)
            box = _add(annotation, record, classes)
        except ValueError as error:
            try:
                owned = parse(raw, _Owned)
            except ValueError:
                owned = _Owned()
            records.of(owned.image_id, raw).reject(f"annotation {as_text(owned.id) or done + 1}: {error}")
            continue
        file.from_coco_annotator |= annotation.isbbox is not None
        if box and (sample := file.sampled_rows(record)) is not None:
            sample.append(SampledRow(box, partial(records.unused, as_text(annotation.image_id), raw)))
    if b"Label Studio" in bytes(document.get("info", b"")):  # It lists an image once for each submission.
        file.likely_labelers = [SUBMISSION]
    return shared_out(list(records.by_owner.values()))


def _add(annotation: _Annotation, record: ImageRecord, classes: dict[str, str | None]) -> Shape | None:
    label, bbox = classes.get(as_text(annotation.category_id)), annotation.bbox
    if label is None:
        raise ValueError(f"category {annotation.category_id} is not listed, or has two names")
    if bbox and len(bbox) != 4:
        raise ValueError(f"its bbox has {len(bbox)} numbers")
    box = (bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]) if bbox else None
    has_area = bool(bbox and bbox[2] and bbox[3])
    envelope = _polygons_envelope(annotation) if annotation.isbbox is False or not has_area else None
    if box and not envelope and annotation.attributes and (angle := _rotation(annotation)):
        envelope = shapes.around_turned_box(box, angle)
    if not envelope and not has_area and bytes(annotation.keypoints) not in (b"null", b"[]"):
        record.marks += 1
        return None
    if not (box := envelope or box):
        raise ValueError("it has neither a bbox nor a polygon with area")
    record.add(label, box, as_score(annotation.score), envelope=bool(envelope))
    return box


def _rotation(annotation: _Annotation) -> float:
    """CVAT gives a box as it was before it turned. The `bbox` of a mask or polygon is an envelope already."""
    angle = annotation.attributes.get("rotation") if isinstance(annotation.attributes, dict) else None
    if not angle or not (angle := msgspec.convert(angle, float, strict=False) % 360):
        return 0
    outline = parse(annotation.segmentation, list[list[float]] | dict[str, Any] | None)  # type: ignore[arg-type]
    return 0 if outline and (isinstance(outline, dict) or len(set(outline[0][::2])) > 2) else angle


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
