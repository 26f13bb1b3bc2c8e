"""What the HTML reports share: plain-text sections, and filling a template."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import jinja2

from dsa_review import __version__
from dsa_review.model.assets import RESOURCES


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
