"""Results go to standard output; progress and messages to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from dsa_review.model.errors import Progress, no_progress

ProjectArgument = Annotated[Path, typer.Argument(help="The project's folder.", show_default=False)]
BatchOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this batch of images.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for other programs.")]


def listed(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def show(result: str) -> None:
    print(_printable(result))


def show_json(result: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and silence elsewhere."""
    if not (sys.stderr and sys.stderr.isatty()):  # A windowed start has no streams.
        yield no_progress
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task("", total=None)
        yield lambda what, done, total: bars.update(
            task, description=escape(what), completed=done, total=total or None
        )


def _printable(text: str) -> str:
    """A name from a label file stays text: it cannot steer the terminal."""
    return "".join(letter if letter in "\n\t" or letter.isprintable() else " " for letter in text)
