"""Sorting a lot's images into groups: by subfolder, or by a column of the user's table."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from dsa_review.formats import limits
from dsa_review.formats.files import read_file
from dsa_review.formats.readers import workbook
from dsa_review.formats.readers.records import text_of
from dsa_review.formats.readers.table_layout import rows_of
from dsa_review.inspection.records import InspectionRecord
from dsa_review.model.errors import UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key

NOT_IN_TABLE = "(not in the table)"
_Table = dict[str, tuple[str, ...]]


def groupings(record: InspectionRecord, images: Sequence[ImageInfo]) -> dict[int | str, str]:
    """List the values that `group_by` can take, with their titles."""
    depth = max((image.path.count("/") for image in images), default=0)
    levels: dict[int | str, str] = {level: f"Subfolder, level {level}" for level in range(1, depth)}
    return {0: "Subfolder", **levels, **{column: column for column in record.table}}


def group_names(record: InspectionRecord, images: Sequence[ImageInfo]) -> list[str]:
    """Name each image's group."""
    if isinstance(record.group_by, int):
        return ["/".join(image.partition.split("/")[: record.group_by or None]) for image in images]
    if record.group_by not in record.table:
        columns = f"Its columns: {', '.join(record.table)}." if record.table else "Give a table first."
        raise UserError(f"The table has no column '{record.group_by}'. {columns}")
    values = record.table[record.group_by]
    groups = []
    for image, rows in zip(images, _rows_about(record.table, images), strict=True):
        said = sorted({values[row] for row in rows})
        if len(said) > 1:
            raise UserError(
                f"The table gives {image.path} both '{said[0]}' and '{said[1]}' as {record.group_by}. "
                "Name each folder in one row only."
            )
        groups.append(said[0] if said and said[0] else NOT_IN_TABLE)
    return groups


def read_group_table(file: Path, images: Sequence[ImageInfo]) -> _Table:
    """Read a CSV or Excel table with a header row, in which some column names images or their folders."""
    header, *rows = [row for row in _rows_of(file) if any(cell.strip() for cell in row)] or [[]]
    table = {
        name.strip(): tuple(row[place].strip() if place < len(row) else "" for row in rows)
        for place, name in enumerate(header)
        if name.strip()
    }
    if not any(_rows_about(table, images)):
        example = images[0].partition or images[0].path
        raise UserError(f"No column of {file.name} names these images or their folders, such as {example}.")
    return table


def likeliest_column(table: _Table, images: Sequence[ImageInfo]) -> str:
    """Pick the first column that has several values and does not just name the images."""
    keys = _key_columns(table, images)
    return max(table, key=lambda column: (len(set(table[column])) > 1, column not in keys))


def _rows_of(file: Path) -> list[list[str]]:
    data = read_file(file, limits.LABEL_FILE_BYTES)
    is_workbook = data.startswith(workbook.SIGNATURES)
    text = next(iter(workbook.sheets(data, no_progress).values()), "") if is_workbook else text_of(data)
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    rows = [row for _, row in rows_of(text, separator)]
    # A workbook's fractions come with four decimals.
    return (
        [[re.sub(r"^(-?\d+\.\d+?)0+$", r"\1", cell) for cell in row] for row in rows] if is_workbook else rows
    )


def _rows_about(table: _Table, images: Sequence[ImageInfo]) -> list[list[int]]:
    """Find the rows that are about each image."""
    keys, rows = _key_columns(table, images), defaultdict(list)
    for number, cells in enumerate(zip(*(table[column] for column in keys), strict=True)):
        rows[tuple(map(_key, cells))].append(number)
    return [rows.get(names, []) for names in zip(*keys.values(), strict=True)] or [[] for _ in images]


def _key_columns(table: _Table, images: Sequence[ImageInfo]) -> dict[str, list[str]]:
    """Find the columns that name images or folders, each with what it would call every image.

    A column stands for one stretch of the paths, such as the second subfolder. So the wafer 1 is not taken
    for the lot 1, and a dose of 10 is not taken for 10.png. Further columns count only where rows need them.
    """
    paths = [_key(image.path).split("/") for image in images]
    depth = max(map(len, paths), default=0)
    stretches = [slice(start, stop) for stop in range(1, depth) for start in range(stop)]
    namings = [["/".join(parts[:-1][stretch]) for parts in paths] for stretch in stretches]
    namings.append(["".join(parts[-2:-1]) for parts in paths])
    for start in (-1, 0):
        namings.append(files := ["/".join(parts[start:]) for parts in paths])
        namings.append([_key(name.rpartition(".")[0]) for name in files])
    tallies = [Counter(filter(None, names)) for names in namings]
    fits = []
    for column, cells in table.items():
        said = set(map(_key, cells))
        for number, tally in enumerate(tallies):
            if shared := said & tally.keys():
                fits.append((sum(tally[name] for name in shared), len(shared), column, number))
    keys: dict[str, list[str]] = {}
    for _, _, column, number in sorted(fits, key=lambda fit: fit[:2], reverse=True):
        if keys and len(set(zip(*(table[own] for own in keys), strict=True))) == len(table[column]):
            break
        if column not in keys and namings[number] not in keys.values():
            keys[column] = namings[number]
    return keys


def _key(cell: str) -> str:
    parts = name_key(cell).replace("\\", "/").strip("/").split("/")
    # Excel turns the wafer 07 into 7.
    return "/".join(part.lstrip("0") or "0" if part.isdecimal() else part for part in parts)
