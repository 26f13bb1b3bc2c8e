"""The JSON that LabelMe and X-AnyLabeling write for each image."""

import math

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_score, as_text, parse
from dsa_review.formats.readers.records import ImageRecord, LabelFile, size_of

_NOT_AREAS = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: Name = None
    shape_type: str | None = None
    score: float | None = None


def read(document: dict[str, Raw], file: LabelFile) -> list[ImageRecord]:
    file.format = "LabelMe"
    # `imageData` is never decoded.
    path, width, height, flags = (
        parse(document.get(key, b"null"), object)
        for key in ("imagePath", "imageWidth", "imageHeight", "flags")
    )
    record = file.record([file.place, path if isinstance(path, str) else ""])
    record.declared_size = size_of(width, height)
    record.tags = sum(map(bool, flags.values())) if isinstance(flags, dict) else 0
    for position, raw in enumerate(parse(document["shapes"], list[Raw]), 1):
        try:
            _add(parse(raw, _Shape), record)
        except ValueError as error:
            record.reject(f"shape {position}: {error}")
    return [record]


def _add(shape: _Shape, record: ImageRecord) -> None:
    kind = (shape.shape_type or "polygon").strip().lower()
    xs, ys = [x for x, _ in shape.points], [y for _, y in shape.points]
    if kind in _NOT_AREAS:
        record.marks += 1
        return
    if kind == "circle":
        if len(xs) != 2:
            raise ValueError("a circle needs its centre and one point on its rim")
        diameter = 2 * math.dist(*shape.points)
        box = shapes.around_centre(xs[0], ys[0], diameter, diameter)
    elif kind == "polygon":
        box = shapes.around_polygon(xs, ys)
    else:  # A rectangle's points are in the order of drawing, which is no fault.
        box = shapes.around_points(xs, ys)
    record.add(as_text(shape.label), box, as_score(shape.score), envelope=kind != "rectangle")
