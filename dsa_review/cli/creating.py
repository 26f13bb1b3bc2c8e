"""The command that makes a project."""

from pathlib import Path
from typing import Annotated

import typer

from dsa_review.cli.console import ProjectArgument, listed, progress_bar, say, show
from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Keep, Method, Settings
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import (
    Source,
    parse_columns,
    read_image_folder,
    read_sources,
    reading_notes,
    refuse_unknown_columns,
)
from dsa_review.model.errors import UserError
from dsa_review.model.reading import COLUMN_ROLES, Reading
from dsa_review.model.wording import counted
from dsa_review.project.store import refuse_existing
from dsa_review.reports.status import omission_notes, rule_notes

ColumnOption = Annotated[
    list[str] | None,
    typer.Option(metavar="HEADER=ROLE", help=f"What a column holds: {', '.join(COLUMN_ROLES)}. Repeats."),
]


def register(app: typer.Typer) -> None:
    app.command()(new)


def new(
    project: ProjectArgument,
    images: Annotated[Path, typer.Option(metavar="DIR", help="The image folder. Subfolders are partitions.")],
    labels: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]PATH", help="A labeler's file, folder or zip. Repeats."),
    ] = None,
    more_labels: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    classes: Annotated[
        str,
        typer.Option(
            metavar="A,B,C", help="Other names are stray. Also the list for YOLO files without one."
        ),
    ] = "",
    column: ColumnOption = None,
    method: Method = "matched",
    rules: Annotated[str | None, typer.Option(metavar="paper|FILE")] = None,
    keep: Annotated[Keep, typer.Option(help="How much support a box needs.")] = "automatic",
    split: Annotated[str, typer.Option(metavar="TRAIN:VAL:TEST")] = "70:15:15",
    seed: Annotated[int, typer.Option(help="Of the split.")] = 0,
) -> None:
    """Make a project from an image folder and the labelers' files."""
    refuse_existing(project)
    try:
        train, val, test = map(float, split.split(":"))
    except ValueError:
        raise UserError(f"--split {split} is not three shares such as 70:15:15.") from None
    settings = Settings(
        classes=listed(classes), method=method, keep=keep, rules=load_rules(rules) if rules else ()
    )
    reading = Reading(columns=parse_columns(column or ()), classes=settings.classes)
    if not (labels or more_labels or classes):
        raise UserError("Give the labelers' files with --labels, or the classes to draw with --classes.")
    with progress_bar() as progress:
        folder = read_image_folder(images, progress)
        sources = [Source.parse(text, reading) for text in (*(labels or ()), *(more_labels or ()))]
        labelers = read_sources(sources, folder.images, progress)
        refuse_unknown_columns(reading.columns, labelers)
        opened = create_project(project, folder, labelers, settings, (train, val, test), seed)
    if strays := opened.evidence.names[len(opened.classes) :]:
        cause = "not in --classes" if classes else "only one labeler uses each; --classes makes them classes"
        say(f"Stray classes: {', '.join(strays)} ({cause}).")
    for note in rule_notes(opened):
        say(note)
    for note in reading_notes(opened.contents.imports) + omission_notes(opened):
        say(note)
    found = [*folder.problems, *(problem for labeler in opened.labelers for problem in labeler.problems)]
    if problems := sum(problem.kind != "inferred" for problem in found):
        say(f"{counted(problems, 'problem')} in the files: `dsa-review status` lists them.")
    show(
        f"Created {project}: {counted(len(opened.images), 'image')}, {counted(len(labelers), 'labeler')}, "
        f"{counted(len(opened.evidence.boxes), 'box')}; classes {', '.join(opened.classes)}."
    )
