"""Tables with a row for each box, as a script, a spreadsheet or ImageJ saves them."""

import re
from collections.abc import Mapping
from functools import cached_property, partial
from operator import itemgetter

from dsa_review.formats.readers import imagej, shapes
from dsa_review.formats.readers.people import PERSON_HEADER
from dsa_review.formats.readers.records import (
    DEFAULT_CLASS,
    NO_SCORE,
    ImageRecord,
    LabelFile,
    NotLabels,
    SampledRow,
    Shape,
    number,
    size_of,
)
from dsa_review.formats.readers.table_layout import TableLayout, find_layout, rows_of
from dsa_review.model.errors import UserError

_SHEET = "sheet"
_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_NO_CLASS = _NO_VALUE | {"nan", "no finding"}
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUP_MARK = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(?!\d))|[.,](?=\d{3}[.,]\d+$)")
_DECIMAL_COMMA = re.compile(r'"\s*-?[\d.]+,\d+\s*"')
_PLACEHOLDER = re.compile(r"(-?[01]([.,]0*)?)?")
_IMAGEJ_LABEL = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]*):?([^:]*)")


def read(sheets: Mapping[str, str], file: LabelFile) -> list[ImageRecord]:
    """`sheets` holds the text of each sheet by its title. A CSV file is one sheet without a title."""
    layouts, errors = {}, []
    for title, text in sheets.items():
        try:
            layouts[title] = find_layout(text, file)
        except UserError as error:
            errors.append(type(error)(f"Sheet {title}: {error}") if title else error)
    if not layouts:
        raise min(
            errors, key=lambda error: isinstance(error, NotLabels), default=NotLabels("It has no sheet.")
        )
    if len(layouts) > 1:
        file.roles[_SHEET] = "labeler" if _SHEET in file.chosen("labeler") else "ignore"
    records = [
        one for title, layout in layouts.items() for one in _records(title, sheets[title], layout, file)
    ]
    file.format = "CSV" if "" in sheets else "Excel"
    _refuse_fractions(records)
    if records:
        records[0].notices += tuple(str(error) for error in errors if not isinstance(error, NotLabels))
    return records


def _records(sheet: str, text: str, layout: TableLayout, file: LabelFile) -> list[ImageRecord]:
    columns, width = layout.columns, len(layout.header)
    box_cells = itemgetter(*(columns[name] for name in layout.box))
    label_at, score_at, angle_at, labeler_at, width_at, height_at = (
        columns.get(role, width)
        for role in ("class", "score", "rotation", "labeler", "image-width", "image-height")
    )
    owner_of = itemgetter(*layout.images or [width], labeler_at)
    used = {*layout.images, *columns.values()} - {labeler_at}
    unused = {title: place for place, title in enumerate(layout.titles) if place not in used}
    is_sampled = len(unused) > (labeler_at < width) or _SHEET in file.roles
    file.likely_labelers = list(filter(PERSON_HEADER.search, unused)) if labeler_at == width else []
    largest_side = max((max(image.width, image.height) for image in file.index.images), default=0)
    numbers = _Numbers(text, layout, largest_side)
    records: dict[tuple[str, ...], ImageRecord] = {}
    lines = text.count("\n")
    for line, row in rows_of(text, layout.separator):
        file.step(line, lines)
        if line <= layout.header_line or row == layout.header or not "".join(row).strip():
            continue
        cells = len(row)
        text_cell = row[label_at if label_at < width <= cells else -1]
        if "\n" in text_cell and text_cell.count(layout.separator) > 3:  # It has swallowed other cells.
            raise UserError(f"A quotation mark at or above line {line} is never closed. Remove it.")
        spills = cells > width and "".join(row[width:]).strip()
        row[width:] = [""] * (max(width - cells, 0) + 1)  # The extra cell stands in for absent columns.
        label = _imagej_class(row, layout) if layout.from_imagej else row[label_at]
        owner = owner_of(row)
        if (record := records.get(owner)) is None:
            names = [name.strip() for name in owner[:-1]] if layout.images else [file.place]
            labeler = sheet if file.roles.get(_SHEET) == "labeler" and not owner[-1] else owner[-1]
            record = records[owner] = file.record(names, labeler, _without_leading_zeros)
            record.declared_size = size_of(_whole(row[width_at]), _whole(row[height_at]))
        box: Shape = 0, 0, 0, 0
        try:
            if spills:
                raise ValueError(f"it has {cells} cells, and the header {width}")
            if not _is_blank(box_cells(row), label):
                box = _box(numbers.read(box_cells(row), line), layout, line)
                angle = number(row[angle_at]) % 360 if row[angle_at].strip() else 0
                score = number(row[score_at]) if row[score_at].strip().lower() not in _NO_VALUE else NO_SCORE
                record.add(label, shapes.around_turned_box(box, angle) if angle else box, score, bool(angle))
        except ValueError as error:
            record.reject(f"line {line}: {error}")
        if is_sampled and (sample := file.sampled_rows(record)) is not None:
            sample.append(SampledRow(box, partial(_unused_cells, row, unused, sheet)))
    return list(records.values())


def _unused_cells(row: list[str], unused: dict[str, int], sheet: str) -> dict[str, str]:
    return {title: row[place] for title, place in unused.items()} | ({_SHEET: sheet} if sheet else {})


def _imagej_class(row: list[str], layout: TableLayout) -> str:
    """Cut ImageJ's `image:region` in the row down to the image. The region's name may be the class."""
    image = region = ""
    for place in layout.images:
        if found := _IMAGEJ_LABEL.match(row[place]):
            image, region = found.groups()
            row[place] = image
    if "class" in layout.columns:
        return row[layout.columns["class"]]
    return imagej.class_of(region, image) or DEFAULT_CLASS


def _box(values: list[float], layout: TableLayout, line: int) -> Shape:
    x, y, a, b = values
    if layout.box[2] == "x2":
        return x, y, a, b
    if layout.from_imagej and (a % 1 or b % 1) and layout.titles[layout.columns["w"]] == "Width":
        raise UserError(
            f"Line {line}: ImageJ measured in the image's scale, not in pixels. "
            "Save the regions from the ROI Manager instead, or remove the scale and measure again."
        )
    return shapes.around_centre(x, y, a, b) if layout.box[0] == "cx" else (x, y, x + a, y + b)


def _is_blank(cells: tuple[str, ...], label: str) -> bool:
    """Whether the row says "checked, and found nothing"."""
    if label.strip().lower() in _NO_CLASS:
        return all(
            cell.strip().lower() in _NO_CLASS or _PLACEHOLDER.fullmatch(cell.strip()) for cell in cells
        )
    return not cells[0][:1].isdigit() and all(cell.strip().lower() in _NO_VALUE for cell in cells)


def _whole(cell: str) -> str:
    """An image's side has no fraction, so 2.000 is thousands and 2000,0 is not."""
    return re.sub(r"(?<!\d\d\d)[.,\s'](?=\d{3}$)", "", cell.strip()).replace(",", ".")


def _without_leading_zeros(stem: str) -> str:
    """A spreadsheet saves the name 007 as 7."""
    return stem.lstrip("0") or "0" if stem.isdigit() else stem


def _refuse_fractions(records: list[ImageRecord]) -> None:
    corners = (value for record in records for edge in range(4) for value in record.numbers[edge::6])
    inside_one_pixel = False
    for value in corners:
        if value > 1.5:
            return
        inside_one_pixel |= 0 < value < 1
    if inside_one_pixel:
        raise UserError("Its coordinates are all fractions between 0 and 1. Save them in pixels.")


class _Numbers:
    """Reads 1,234 as the rest of the table says: as a decimal or as thousands."""

    def __init__(self, text: str, layout: TableLayout, largest_side: int) -> None:
        self._text, self._layout, self._largest_side = text, layout, largest_side
        self._points_are_decimal = layout.separator == "," and not _DECIMAL_COMMA.search(text)

    def read(self, cells: tuple[str, ...], line: int) -> list[float]:
        if self._points_are_decimal:
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        return [self._one(cell.strip(), line) for cell in cells]

    def _one(self, cell: str, line: int) -> float:
        group = _ONE_GROUP.fullmatch(cell)
        if not group:
            return number(_GROUP_MARK.sub("", cell))
        # Where commas part the cells, a point is a decimal point unless the table shows otherwise.
        marks = self._decimal_marks or ({"."} if (self._layout.separator, group[1]) == (",", ".") else set())
        if not marks:
            raise UserError(
                f"Line {line}: {cell} could be a decimal or thousands. "
                "Save the table without thousands separators, and with other than three decimals."
            )
        return number(cell if group[1] in marks else cell.replace(group[1], ""))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        layout, marks = self._layout, set()
        places = [layout.columns[name] for name in layout.box]
        for line, row in rows_of(self._text, layout.separator):
            for cell in (
                row[place].strip() for place in places if place < len(row) and line > layout.header_line
            ):
                if group := _ONE_GROUP.fullmatch(cell):
                    if abs(int(cell.replace(group[1], ""))) > 2 * self._largest_side:  # Not thousands, then.
                        marks.add(group[1])
                elif decimal := re.fullmatch(r".*\d([.,])\d+", cell):
                    marks.add(decimal[1])
        return marks
