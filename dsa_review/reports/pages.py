"""What the HTML reports share: plain-text sections, and filling a template."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import jinja2

from dsa_review import __version__
from dsa_review.formats.whole_file import write_whole
from dsa_review.model.assets import RESOURCES
from dsa_review.model.errors import UserError


@dataclass(frozen=True)
class ReportTable:
    """A table of text in a report."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """The first cell names its row."""


@dataclass(frozen=True)
class Section:
    """A report's heading with its paragraphs and tables, all as plain text."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[ReportTable] = ()


def render(template: str, **values: object) -> bytes:
    """Fill a template of `resources/report`. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES / "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(values, version=__version__, today=date.today())
    return page.encode(errors="replace")


def write_page(out: Path, page: Callable[[], bytes]) -> None:
    """Check the name, make the page, and write it whole or not at all."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out} is not the name of a web page. End the report's name with .html.")
    content = page()
    with suppress(OSError):  # Writing then says what is wrong.
        out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, content)
