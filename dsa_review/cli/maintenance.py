"""Changing a project after it was made: update, locate, set, undo and redo."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dsa_review.cli.console import ProjectArgument, listed, progress_bar, say, show
from dsa_review.cli.creating import ColumnOption
from dsa_review.consensus.rules.files import save_rules
from dsa_review.consensus.settings import Keep, Method
from dsa_review.editing.calibration import data_bars_with, pixel_sizes_with
from dsa_review.editing.rule_edits import loaded_rules
from dsa_review.importing import updates
from dsa_review.importing.class_plan import renaming
from dsa_review.importing.sources import Source, parse_columns
from dsa_review.importing.splitting import parse_shares
from dsa_review.model.errors import UserError
from dsa_review.model.images import parse_data_bar
from dsa_review.model.reading import Reading
from dsa_review.project.project import Project
from dsa_review.reports.status import rule_notes


def register(app: typer.Typer) -> None:
    app.command("set")(set_settings)
    for command in (update, locate, undo, redo):
        app.command()(command)


def update(
    project: ProjectArgument,
    labels: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]PATH", help="Add a labeler, or a file to one.")
    ] = None,
    column: ColumnOption = None,
    classes: Annotated[str, typer.Option(metavar="A,B,C", help="The list for YOLO files without one.")] = "",
    images: Annotated[
        list[str] | None, typer.Option(metavar="[BATCH=]DIR", help="Add another folder of images.")
    ] = None,
    rename_labeler: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Onto another's name, the two are joined.")
    ] = None,
    reimport: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Read a labeler's files again.")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Remove a labeler.")] = None,
    rescan: Annotated[
        bool, typer.Option("--rescan", help="Take in new, renamed and re-saved images.")
    ] = False,
    remove_missing: Annotated[
        bool, typer.Option("--remove-missing", help="Remove the images that are missing or damaged.")
    ] = False,
    split: Annotated[
        str | None, typer.Option(metavar="TRAIN:VAL:TEST", help="Split all images anew.")
    ] = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Make the change. Without it, only show it.")
    ] = False,
) -> None:
    """Add, re-import or remove labelers, and add images. With no option, read everything again."""
    opened = Project.open(project)
    if (column or classes) and not labels:
        raise UserError("--column and --classes say how a file is read: name it with --labels.")
    reading = Reading(columns=parse_columns(column or ()), classes=listed(classes))
    everything = not (
        labels or images or rename_labeler or reimport or remove or rescan or remove_missing or split
    )
    with progress_bar() as progress:
        change = updates.plan_change(
            opened.snapshot(),
            add=[Source.parse(text, reading) for text in labels or ()],
            remove=remove or (),
            reimport=None if everything else reimport or (),
            rescan=rescan or everything,
            remove_missing=remove_missing,
            shares=parse_shares(split) if split else None,
            folders=[(one.path, one.name) for one in map(Source.parse, images or ())],
            rename=_pairs(rename_labeler or []),
            progress=progress,
        )
    show("\n".join(change.lines) or "Nothing has changed.")
    for note in change.notes:
        say(note)
    if change.lines and apply:
        updates.apply_change(opened, change)
    elif change.lines:
        say("Nothing is changed yet: add --apply to do this.")


def locate(
    project: ProjectArgument, images: Annotated[Path, typer.Argument(help="The new image folder.")]
) -> None:
    """Point a project at its images after they have moved."""
    opened = Project.open(project)
    with progress_bar() as progress:
        change = updates.plan_locate(opened.snapshot(), images, progress)
    updates.apply_change(opened, change)
    show("\n".join(change.lines))


def set_settings(
    project: ProjectArgument,
    classes: Annotated[str | None, typer.Option(metavar="A,B,C")] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="OLD= leaves its boxes out.")
    ] = None,
    method: Method | None = None,
    threshold: Annotated[float | None, typer.Option(help="The overlap that makes a cluster.")] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="NAME=W", help="A labeler's say; 1 by default.")
    ] = None,
    keep: Keep | None = None,
    rules: Annotated[str | None, typer.Option(metavar="paper|none|FILE")] = None,
    checked_everything: Annotated[
        str | None, typer.Option(metavar="A,B", help="Labelers whose images without a record count as empty.")
    ] = None,
    only_recorded: Annotated[
        str | None, typer.Option(metavar="A,B", help="Labelers who did not see what COCO Annotator left out.")
    ] = None,
    unlabelled_are_clean: Annotated[
        bool | None, typer.Option(help="Export images that nobody has a record for.")
    ] = None,
    pixel_size: Annotated[
        list[str] | None,
        typer.Option(metavar="[FOLDER=]NM", help="Overrule the files; auto goes back to them."),
    ] = None,
    data_bar: Annotated[
        list[str] | None,
        typer.Option(metavar="[FOLDER=][TOP:]BOTTOM", help="Its height in pixels, 0 or auto."),
    ] = None,
    save_rules_to: Annotated[Path | None, typer.Option("--save-rules", metavar="FILE")] = None,
) -> None:
    """Change a project's settings or rules. `undo` takes it back."""
    opened = Project.open(project)
    given: dict[str, Any] = {"method": method, "threshold": threshold, "keep": keep}
    given["unlabelled_are_clean"] = unlabelled_are_clean
    fields = {name: value for name, value in given.items() if value is not None}
    if method and method != opened.settings.method:
        fields["threshold"] = threshold
    if classes is not None:
        fields["classes"] = listed(classes)
    if rename:
        fields |= renaming(opened.snapshot(), _pairs(rename), fields.get("classes", opened.classes))
    if rules:
        fields["rules"] = () if rules == "none" else loaded_rules(opened, rules)
    for field, names in (("checked_everything", checked_everything), ("only_recorded", only_recorded)):
        if names is not None:
            fields[field] = tuple(_labeler(opened, name) for name in listed(names))
    if pixel_size:
        fields["pixel_sizes"] = pixel_sizes_with(opened.snapshot(), _by_place(pixel_size, _pixel_size))
    if data_bar:
        fields["data_bars"] = data_bars_with(opened.snapshot(), _by_place(data_bar, parse_data_bar))
    try:
        weights = {_labeler(opened, name): float(value) for name, value in _pairs(weight or [])}
    except ValueError:
        raise UserError("--weight takes NAME=NUMBER, such as A=2.") from None
    opened.change_settings("Change the settings", weights=opened.settings.weights | weights, **fields)
    for note in rule_notes(opened):
        say(note)
    if save_rules_to:
        save_rules(opened.settings.rules, save_rules_to)
    show(f"Final boxes: {opened.queues.final.sum():,}. Open ties: {len(opened.queues['tie']):,}.")


def undo(project: ProjectArgument) -> None:
    """Take back the last decision, update or change of settings."""
    show(f"Undone: {act.title}" if (act := Project.open(project).undo()) else "Nothing to undo.")


def redo(project: ProjectArgument) -> None:
    """Do again what was last undone."""
    show(f"Redone: {act.title}" if (act := Project.open(project).redo()) else "Nothing to redo.")


def _pairs(texts: list[str]) -> list[tuple[str, str]]:
    if unclear := [text for text in texts if "=" not in text]:
        raise UserError(f"{unclear[0]} needs an equals sign, as in NAME=VALUE.")
    return [(name, value) for name, _, value in (text.rpartition("=") for text in texts)]


def _by_place(texts: list[str], parse: Callable[[str], Any]) -> dict[str, Any]:
    return {place: parse(value) for place, _, value in (text.rpartition("=") for text in texts)}


def _pixel_size(text: str) -> float | None:
    try:
        return None if text.lower() == "auto" else float(text)
    except ValueError:
        raise UserError(f"--pixel-size takes nanometres, such as 1.25, or auto; not {text}.") from None


def _labeler(opened: Project, name: str) -> str:
    if name not in opened.evidence.labelers:
        raise UserError(
            f"There is no labeler called {name}. The project has {', '.join(opened.evidence.labelers)}."
        )
    return name
