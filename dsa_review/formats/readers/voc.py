"""Pascal VOC XML, as LabelImg writes it: edges are 0-based, so nothing is subtracted."""

import math
from typing import Any

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.records import NO_SCORE, ImageRecord, LabelFile, number, size_of


def read(root: Any, file: LabelFile) -> list[ImageRecord]:
    file.format = "Pascal VOC"
    head, objects = {}, []
    for element in root:
        if element.tag == "object":
            objects.append(element)
        else:
            head[element.tag] = element
    path, folder, name = (
        head[tag].text or "" if tag in head else "" for tag in ("path", "folder", "filename")
    )
    # The names inside go stale when files are renamed or moved, so the file's own place counts first.
    record = file.record([file.place, path, name and f"{folder}/{name}"])
    size = _texts(head.get("size", ()))
    record.declared_size = size_of(size.get("width"), size.get("height"))
    for position, element in enumerate(objects, 1):
        try:
            _add({child.tag: child for child in element}, record)
        except ValueError as error:
            record.reject(f"object {position}: {error}")
    return [record]


def _texts(element: Any) -> dict[str, str | None]:
    return {child.tag: child.text for child in element}


def _rotation(attributes: Any) -> float:
    """CVAT gives a box as it was before it turned, and the angle among its attributes."""
    values = {own.get("name"): own.get("value") for own in map(_texts, attributes)} | _texts(attributes)
    return number(values.get("rotation") or "0") % 360


def _add(parts: dict[str, Any], record: ImageRecord) -> None:
    label = parts["name"].text if "name" in parts else None
    score = number(parts["score"].text) if "score" in parts and parts["score"].text else NO_SCORE
    if "bndbox" in parts:
        edge = _texts(parts["bndbox"]).get
        box = number(edge("xmin")), number(edge("ymin")), number(edge("xmax")), number(edge("ymax"))
        angle = _rotation(parts["attributes"]) if "attributes" in parts else 0
        record.add(label, shapes.around_turned_box(box, angle) if angle else box, score, bool(angle))
    elif "robndbox" in parts:  # roLabelImg's rotated box.
        x, y, width, height, angle = map(
            number, map(_texts(parts["robndbox"]).get, ("cx", "cy", "w", "h", "angle"))
        )
        box = shapes.around_turned_box(shapes.around_centre(x, y, width, height), math.degrees(angle))
        record.add(label, box, score, envelope=True)
    else:
        raise ValueError("it has no bndbox")
