"""Measure the lattice in images."""

from pathlib import Path
from typing import Annotated

import typer

from dsa_review.cli.console import progress_bar, say, show
from dsa_review.model.images import checked_pixel_size, parse_data_bar

_PROBLEMS_SHOWN = 5


def register(app: typer.Typer) -> None:
    app.command()(measure)


def measure(
    images: Annotated[Path, typer.Argument(help="A folder of images, or one image.", show_default=False)],
    out: Annotated[Path, typer.Argument(help="The folder for images.csv and holes.csv.", show_default=False)],
    pixel_size: Annotated[
        float | None, typer.Option(metavar="NM", help="Default: what the microscope wrote.")
    ] = None,
    data_bar: Annotated[
        str, typer.Option(metavar="[TOP:]BOTTOM", help="Its height in pixels; 0 if there is none.")
    ] = "auto",
) -> None:
    """Measure the pitch, CD and LCDU of each image, and the openness of every hole. Needs no project."""
    from dsa_review.formats.measurement_tables import measure_folder

    pixel_nm = None if pixel_size is None else checked_pixel_size(pixel_size)
    with progress_bar() as progress:
        summary = measure_folder(images, out, pixel_nm, parse_data_bar(data_bar), progress)
    for problem in summary.problems[:_PROBLEMS_SHOWN]:
        say(f"Not measured: {problem.file}. {problem.message}")
    if len(summary.problems) > _PROBLEMS_SHOWN:
        say(f"images.csv lists all {len(summary.problems):,} files that were not measured.")
    show(f"{summary} The tables are in {out}")
