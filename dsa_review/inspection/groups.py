"""Sorting a lot's images into groups: by subfolder, or by a column of the user's table."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from dsa_review.formats import limits
from dsa_review.formats.files import read_file
from dsa_review.formats.readers.records import text_of
from dsa_review.formats.readers.table_layout import rows_of
from dsa_review.inspection.records import InspectionRecord
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key

NOT_IN_TABLE = "(not in the table)"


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


def read_group_table(file: Path, images: Sequence[ImageInfo]) -> dict[str, tuple[str, ...]]:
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


def likeliest_column(table: dict[str, tuple[str, ...]], images: Sequence[ImageInfo]) -> str:
    """Pick the first column that has several values and does not just name the images."""
    names = set().union(*map(_names_of, images))
    varied = [column for column, cells in table.items() if len(set(cells)) > 1] or list(table)
    return next((column for column in varied if names.isdisjoint(map(_key, table[column]))), varied[0])


def _rows_of(file: Path) -> list[list[str]]:
    text = text_of(read_file(file, limits.LABEL_FILE_BYTES))
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    return [row for _, row in rows_of(text, separator)]


def _rows_about(table: dict[str, tuple[str, ...]], images: Sequence[ImageInfo]) -> list[list[int]]:
    """Find each image's rows: those in which every cell that is a name in the lot is one of the image's."""
    names = [_names_of(image) for image in images]
    known = set().union(*names)
    columns = [keys for cells in table.values() if not known.isdisjoint(keys := list(map(_key, cells)))]
    # A column of doses that happens to hold one folder's name must not become a key.
    most = max((sum(key in known for key in keys) for keys in columns), default=0)
    columns = [keys for keys in columns if 2 * sum(key in known for key in keys) > most]
    rows = [set(keys) - {""} for keys in zip(*columns, strict=True)]
    by_name = defaultdict(list)
    for number, row in enumerate(rows):
        by_name[max(row, key=len, default="")].append(number)
    return [[row for name in own for row in by_name.get(name, ()) if rows[row] <= own] for own in names]


def _names_of(image: ImageInfo) -> set[str]:
    """List what a table may call an image: any run of its path's parts, with or without the suffix."""
    path = PurePosixPath(image.path)
    return {
        _key("/".join(parts[start:stop]))
        for parts in (path.parts, path.with_suffix("").parts)
        for stop in range(len(parts) + 1)
        for start in range(stop)
    }


def _key(cell: str) -> str:
    # Excel turns the wafer 07 into 7.
    key = name_key(cell).replace("\\", "/").strip("/")
    return key.lstrip("0") or "0" if key.isdecimal() else key
