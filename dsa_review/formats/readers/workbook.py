"""Excel workbooks, whose sheets are handed to the reader of tables as text."""

import csv
import io
import warnings
from typing import Any

from dsa_review.formats import limits
from dsa_review.formats.files import refuse_size
from dsa_review.formats.readers.tree import open_archive
from dsa_review.model.errors import Cancelled, Progress, UserError

_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_ROWS_IN_EXCEL, _COLUMNS_READ = 2**20, 256
SIGNATURES = b"PK\x03\x04", _OLD_OR_LOCKED


def sheets(data: bytes, progress: Progress) -> dict[str, str]:
    """Each visible sheet as CSV, by its title. A formula gives the value that was saved with it."""
    import openpyxl

    if data.startswith(_OLD_OR_LOCKED):
        raise UserError("The workbook is in Excel's old format, or has a password. Save it as a plain .xlsx.")
    with open_archive(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    refuse_size(size, limits.WORKBOOK_BYTES, "Unpacked, the workbook has")
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            return {one.title: _as_csv(one, progress) for one in book if one.sheet_state == "visible"}
    except Cancelled, UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise UserError("The workbook is damaged. Open it in Excel and save it again.") from error


def _as_csv(sheet: Any, progress: Progress) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for done, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if done > _ROWS_IN_EXCEL:
            raise UserError(f"The sheet {sheet.title} has more rows than Excel allows, so it is damaged.")
        # Four decimals, since 1.250 could be thousands.
        writer.writerow(
            f"{cell:.4f}" if isinstance(cell, float) and cell % 1 else cell for cell in row[:_COLUMNS_READ]
        )
        if not done % 4096:
            progress(f"Reading the sheet {sheet.title}", 0, 0)
            refuse_size(text.tell(), limits.WORKBOOK_BYTES, "Unpacked, the workbook has")
    return text.getvalue()
