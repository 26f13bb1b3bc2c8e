"""CVAT for images 1.1."""

from collections.abc import Iterable
from typing import Any

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.records import ImageRecord, LabelFile, number, size_of
from dsa_review.model.errors import UserError


def read(elements: Iterable[Any], file: LabelFile) -> list[ImageRecord]:
    file.format = "CVAT"
    records: list[ImageRecord] = []
    for element in elements:
        if element.tag == "track":
            raise UserError('This is a CVAT video export, with tracks. Export as "CVAT for images 1.1".')
        if element.tag != "image":
            continue
        file.step(len(records), len(file.index.images))
        record = file.record([element.get("name", "")])
        record.declared_size = size_of(element.get("width"), element.get("height"))
        for position, shape in enumerate(element, 1):
            try:
                _add(shape, record)
            except ValueError as error:
                record.reject(f"shape {position}: {error}")
        records.append(record)
    return records


def _add(shape: Any, record: ImageRecord) -> None:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    angle = number(shape.get("rotation") or "0") % 360
    if shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        box = shapes.around_turned_box((x1, y1, x2, y2), angle) if angle else (x1, y1, x2, y2)
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
        box = shapes.around_ellipse(x, y, radius_x, radius_y, angle)
    elif shape.tag == "polygon":
        points = [number(text) for text in shape.get("points", "").replace(";", ",").split(",")]
        box = shapes.around_polygon(points[::2], points[1::2])
    elif shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        box = left, top, left + width, top + height
    else:
        record.tags += shape.tag == "tag"
        record.marks += shape.tag != "tag"
        return
    record.add(shape.get("label"), box, envelope=shape.tag != "box" or bool(angle))
