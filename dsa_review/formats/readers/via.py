"""The VGG Image Annotator (VIA) 1 and 2: its JSON export, its project file and its CSV export."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.json_values import Name, as_text, parse
from dsa_review.formats.readers.people import PERSON_HEADER, shared_out
from dsa_review.formats.readers.records import DEFAULT_CLASS, ImageRecord, LabelFile, SampledRow, Shape
from dsa_review.formats.readers.table_layout import is_class_header, rows_of

SHAPE_COLUMN = "region_shape_attributes"


class _Image(msgspec.Struct):
    filename: Name
    regions: list[Raw] | dict[str, Raw] = []


class _Geometry(msgspec.Struct):
    name: str = ""
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0
    all_points_x: list[float] = []
    all_points_y: list[float] = []


class _Region(msgspec.Struct):
    shape_attributes: _Geometry
    region_attributes: dict[str, Any] = {}


def read(entries: Sequence[Raw], file: LabelFile) -> list[ImageRecord]:
    regions = {}
    for image in (parse(raw, _Image) for raw in entries):
        own = image.regions.values() if isinstance(image.regions, dict) else image.regions
        regions[as_text(image.filename)] = list(map(bytes, own))
    return _records(regions, file)


def read_table(text: str, file: LabelFile) -> list[ImageRecord]:
    """The CSV export has a row for each region, with the same JSON in two of its cells."""
    regions: dict[str, list[bytes]] = {}
    header: list[str] = []
    separator = max(",;\t", key=text[: text.lower().index(SHAPE_COLUMN) + 30].count)
    for _, row in rows_of(text, separator):
        if SHAPE_COLUMN in (titles := [cell.strip("# ").lower() for cell in row]):
            header = titles
        elif header and any(row):
            cells = dict(zip(header, map(str.strip, row), strict=False))
            own, shape = regions.setdefault(cells.get("filename", ""), []), cells.get(SHAPE_COLUMN)
            if shape != "{}":
                attributes = cells.get("region_attributes") or "{}"
                own.append(
                    f'{{"shape_attributes":{shape or "null"},"region_attributes":{attributes}}}'.encode()
                )
    return _records(regions, file)


def _records(raws: dict[str, list[bytes]], file: LabelFile) -> list[ImageRecord]:
    file.format = "VIA"
    records = {(name, ""): file.record([name]) for name in raws}
    regions = []
    for done, (name, own) in enumerate(raws.items()):
        file.step(done, len(raws))
        for position, raw in enumerate(own, 1):
            try:
                region = parse(raw, _Region)
                values = {key: _as_text(value) for key, value in region.region_attributes.items()}
                shape = region.shape_attributes
                regions.append((name, shape.name.strip().lower(), _box(shape), values))
            except (ValueError, RecursionError) as error:
                records[name, ""].reject(f"region {position}: {error}")

    uses = Counter(key for *_, values in regions for key, value in values.items() if value)
    free = [key for key in uses if key not in file.columns and not PERSON_HEADER.search(key)]
    free.sort(key=lambda key: (not is_class_header(key), -uses[key], key))
    class_key = next((key for key in [*file.chosen("class"), *free] if key in uses), "")
    person_key = next((key for key in file.chosen("labeler") if key in uses), "")
    file.roles |= {key: {class_key: "class", person_key: "labeler"}.get(key, "ignore") for key in uses}
    for name, kind, box, values in regions:
        person = values.get(person_key, "")
        if (name, person) not in records:
            records[name, person] = file.record([name], person)
        record = records[name, person]
        if box is None:
            record.marks += 1
            continue
        record.add(values.pop(class_key, "") if class_key else DEFAULT_CLASS, box, envelope=kind != "rect")
        if (sample := file.sampled_rows(record)) is not None:
            sample.append(SampledRow(box, partial(dict, values)))
    return shared_out(list(records.values())) if person_key else list(records.values())


def _as_text(value: object) -> str:
    """An attribute is a text, or the ticked options of a group of check boxes."""
    if isinstance(value, dict):
        return next((key for key, ticked in value.items() if ticked), "")
    return as_text(value) if isinstance(value, str | int | float) else ""


def _box(shape: _Geometry) -> Shape | None:
    kind = shape.name.strip().lower()
    if kind in ("point", "line", "polyline"):
        return None
    if kind == "rect":
        return shape.x, shape.y, shape.x + shape.width, shape.y + shape.height
    if kind == "circle":
        return shapes.around_centre(shape.cx, shape.cy, 2 * shape.r, 2 * shape.r)
    if kind == "ellipse":
        return shapes.around_ellipse(shape.cx, shape.cy, shape.rx, shape.ry, math.degrees(shape.theta))
    if kind == "polygon":
        return shapes.around_polygon(shape.all_points_x, shape.all_points_y)
    raise ValueError(f"its shape {kind[:40]!r} is not known")
