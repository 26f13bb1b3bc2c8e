"""Labelling a new batch, and handing work on: propose, draw, done, hand-out, pack and unpack."""

from pathlib import Path
from typing import Annotated

import typer

from dsa_review.cli.console import BatchOption, ProjectArgument, progress_bar, say, show
from dsa_review.cli.training_options import DeviceOption, watching
from dsa_review.editing import edits
from dsa_review.importing.updates import Change, apply_change
from dsa_review.project.project import Project
from dsa_review.project.states import unfinished

_IMAGE_HELP = "Its path under the image folder."


def register(app: typer.Typer) -> None:
    for command in (propose, add_inspection, draw, done, hand_out, pack, unpack):
        app.command()(command)


def propose(
    project: ProjectArgument,
    run: Annotated[str, typer.Argument(help="The name of a run of the project.", show_default=False)],
    batch: BatchOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Let a model propose the boxes of the images that no person has worked on."""
    from dsa_review.detector.runs import open_run
    from dsa_review.experiments.proposing import propose_boxes

    opened = Project.open(project)
    opened.limit_to(batch)
    with watching() as watch:
        snapshot = opened.snapshot()
        change = propose_boxes(snapshot, open_run(snapshot, run), opened.batch, device, watch)
    _apply(opened, change)
    say("Go through them in the window, or with `queue --kind doubtful` and `queue --kind unreviewed`.")


def add_inspection(
    project: ProjectArgument, name: Annotated[str, typer.Argument(help="The inspection.")]
) -> None:
    """Add an inspection's images as a batch, with its boxes and your corrections."""
    from dsa_review.experiments.proposing import add_inspected
    from dsa_review.inspection.defects import corrected_boxes
    from dsa_review.inspection.store import open_inspection

    opened = Project.open(project)
    with progress_bar() as progress:
        snapshot = opened.snapshot()
        change = add_inspected(snapshot, corrected_boxes(open_inspection(snapshot, name)), progress)
    _apply(opened, change)


def draw(
    project: ProjectArgument,
    image: Annotated[str, typer.Argument(help=_IMAGE_HELP)],
    label: Annotated[str, typer.Argument(metavar="CLASS")],
    box: Annotated[tuple[float, float, float, float], typer.Argument(metavar="X1 Y1 X2 Y2")],
) -> None:
    """Draw a box, in pixels."""
    opened = Project.open(project)
    edits.draw(opened, edits.image_named(opened, image), box, label)
    show(f"Drew {label} on {image}.")


def done(
    project: ProjectArgument,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help=_IMAGE_HELP)],
) -> None:
    """Mark images done, so that they are exported. One without boxes is then clean."""
    opened = Project.open(project)
    edits.mark_done(opened, [edits.image_named(opened, path) for path in images])
    waiting = unfinished(opened.queues.states)
    show(f"Still not done: {waiting}." if waiting else "Every image is done.")


def hand_out(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    batch: BatchOption = None,
) -> None:
    """Write the images that are not done, with their proposed boxes, for a labeler to open in LabelImg."""
    from dsa_review.exporting.hand_out import hand_out as write

    opened = Project.open(project)
    opened.limit_to(batch)
    with progress_bar() as progress:
        change = write(opened.snapshot(), out, opened.batch, progress)
    _apply(opened, change)


def pack(project: ProjectArgument, file: Annotated[Path, typer.Argument(metavar="FILE.dsapack")]) -> None:
    """Write the project with its images and models as one file."""
    from dsa_review.exporting import packing

    with progress_bar() as progress:
        written = packing.pack(Project.open(project).snapshot(), file, progress)
    show(f"Wrote {written}. It holds the images.")


def unpack(
    file: Annotated[Path, typer.Argument(metavar="FILE.dsapack")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[PROJECT]", help="Default: beside the file.")
    ] = None,
) -> None:
    """Make a project of a packed one."""
    from dsa_review.exporting import packing

    with progress_bar() as progress:
        opened = packing.unpack(file, folder, progress)
    show(f"Unpacked into {opened.folder}")


def _apply(project: Project, change: Change) -> None:
    apply_change(project, change)
    show("\n".join(change.lines) or "Nothing has changed.")
    for note in change.notes:
        say(note)
