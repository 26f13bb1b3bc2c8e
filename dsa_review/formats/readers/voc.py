"""Pascal VOC XML, as LabelImg writes it: edges are 0-based, so nothing is subtracted."""

import math
from typing import Any

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.records import NO_SCORE, LabelFile, Record, number, size_of


def read(root: Any, file: LabelFile) -> list[Record]:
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


def _add(parts: dict[str, Any], record: Record) -> None:
    label = parts["name"].text if "name" in parts else None
    score = number(parts["score"].text) if "score" in parts and parts["score"].text else NO_SCORE
    if "bndbox" in parts:
        edge = _texts(parts["bndbox"]).get
        box = number(edge("xmin")), number(edge("ymin")), number(edge("xmax")), number(edge("ymax"))
        record.add(label, box, score)
    elif "robndbox" in parts:  # roLabelImg's rotated box.
        x, y, width, height, angle = map(
            number, map(_texts(parts["robndbox"]).get, ("cx", "cy", "w", "h", "angle"))
        )
        box = shapes.around_turned_box(shapes.around_centre(x, y, width, height), math.degrees(angle))
        record.add(label, box, score, envelope=True)
    else:
        raise ValueError("it has no bndbox")
