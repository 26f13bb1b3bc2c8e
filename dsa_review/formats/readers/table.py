"""CSV with a row for each box, as a script or a spreadsheet saves it."""

import re
from functools import cached_property
from operator import itemgetter

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.records import NO_SCORE, LabelFile, Record, number, size_of, text_of
from dsa_review.formats.readers.table_layout import Layout, find_layout, rows_of
from dsa_review.model.errors import UserError

_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-"}
_NO_CLASS = _NO_VALUE | {"nan", "no finding"}
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUP_MARK = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(?!\d))|[.,](?=\d{3}[.,]\d+$)")
_DECIMAL_COMMA = re.compile(r'"\s*-?[\d.]+,\d+\s*"')


def read(data: bytes, file: LabelFile) -> list[Record]:
    text = text_of(data)
    layout = find_layout(text)
    file.format = "CSV"
    columns, width = layout.columns, len(layout.header)
    box_cells = itemgetter(*(columns[name] for name in layout.box))
    owner_of = itemgetter(*layout.images, columns.get("labeler", width))
    label_at, score_at = columns["label"], columns.get("score", width)
    numbers = _Numbers(
        text, layout, max((max(image.width, image.height) for image in file.index.images), default=0)
    )
    records: dict[tuple[str, ...], Record] = {}
    lines = text.count("\n")
    for line, row in rows_of(text, layout.separator):
        file.step(line, lines)
        if line <= layout.header_line or row == layout.header or not "".join(row).strip():
            continue
        cells = len(row)
        text_cell = row[label_at if cells >= width else -1]
        if "\n" in text_cell and text_cell.count(layout.separator) > 3:  # It has swallowed other cells.
            raise UserError(f"A quotation mark at or above line {line} is never closed. Remove it.")
        spills = cells > width and "".join(row[width:]).strip()
        row[width:] = [""] * (max(width - cells, 0) + 1)  # The extra cell stands in for absent columns.
        owner = owner_of(row)
        if (record := records.get(owner)) is None:
            names = [name.strip() for name in owner[:-1]]
            record = records[owner] = file.record(names, owner[-1], _without_leading_zeros)
            if layout.image_size:
                record.declared_size = size_of(*(_whole(row[columns[name]]) for name in layout.image_size))
        try:
            if spills:
                raise ValueError(f"it has {cells} cells, and the header {width}")
            if _is_blank(box_cells(row), row[label_at]):
                continue
            x, y, a, b = numbers.read(box_cells(row), line)
            score = number(row[score_at]) if row[score_at].strip().lower() not in _NO_VALUE else NO_SCORE
        except ValueError as error:
            record.reject(f"line {line}: {error}")
            continue
        if layout.box[0] == "cx":
            record.add(row[label_at], shapes.around_centre(x, y, a, b), score)
        else:
            record.add(row[label_at], (x, y, a, b) if layout.box[2] == "x2" else (x, y, x + a, y + b), score)
    _refuse_fractions(list(records.values()))
    return list(records.values())


def _is_blank(cells: tuple[str, ...], label: str) -> bool:
    """Whether the row says "checked, and found nothing"."""
    if cells[0][:1].isdigit():
        return False
    blanks = _NO_CLASS if label.strip().lower() in _NO_CLASS else _NO_VALUE
    return all(cell.strip().lower() in blanks for cell in cells)


def _whole(cell: str) -> str:
    """An image's side has no fraction, so 2.000 is thousands and 2000,0 is not."""
    return re.sub(r"(?<!\d\d\d)[.,\s'](?=\d{3}$)", "", cell.strip()).replace(",", ".")


def _without_leading_zeros(stem: str) -> str:
    """A spreadsheet saves the name 007 as 7."""
    return stem.lstrip("0") or "0" if stem.isdigit() else stem


def _refuse_fractions(records: list[Record]) -> None:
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

    def __init__(self, text: str, layout: Layout, largest_side: int) -> None:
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
