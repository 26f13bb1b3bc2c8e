"""The main job: new, status, queue, decide, export and report."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dsa_review.cli.console import JsonOption, ProjectArgument, progress_bar, say, show, show_json
from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Keep, Method, Settings
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted
from dsa_review.project import edits, importing
from dsa_review.project.datasets import OpenTies
from dsa_review.project.exporting import export as export_dataset
from dsa_review.project.items import BLOCKING, KINDS, TITLES
from dsa_review.project.provenance import reason
from dsa_review.project.review import Review
from dsa_review.project.sorting_paths import read_sources
from dsa_review.project.status import rule_notes
from dsa_review.project.status import status as project_status
from dsa_review.project.store import refuse_existing

_PROBLEMS_SHOWN = 10


def register(app: typer.Typer) -> None:
    for command in (new, status, queue, decide, export, report):
        app.command()(command)


def listed(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def new(
    project: ProjectArgument,
    images: Annotated[Path, typer.Option(metavar="DIR", help="The image folder. Subfolders are partitions.")],
    labels: Annotated[
        list[str], typer.Option(metavar="[NAME=]PATH", help="A labeler's file or folder. Repeats.")
    ],
    more_labels: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    classes: Annotated[str, typer.Option(metavar="A,B,C", help="Any other name is a stray class.")] = "",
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
    with progress_bar() as progress:
        folder = importing.read_image_folder(images, progress)
        sources = map(importing.Source.parse, [*labels, *(more_labels or ())])
        labelers = read_sources(sources, folder.images, progress)
        review = importing.create_project(project, folder, labelers, settings, (train, val, test), seed)
    if strays := review.evidence.names[len(review.classes) :]:
        cause = "not in --classes" if classes else "only one labeler uses each; --classes makes them classes"
        say(f"Stray classes: {', '.join(strays)} ({cause}).")
    for note in rule_notes(review):
        say(note)
    if problems := len(folder.problems) + sum(len(labeler.problems) for labeler in labelers):
        say(f"{counted(problems, 'problem')} in the files: `dsa-review status` lists them.")
    show(
        f"Created {project}: {counted(len(review.images), 'image')}, {counted(len(labelers), 'labeler')}, "
        f"{counted(len(review.evidence.boxes), 'box')}; classes {', '.join(review.classes)}."
    )


def status(
    project: ProjectArgument,
    as_json: JsonOption = False,
    problems: Annotated[bool, typer.Option("--problems", help="List every problem.")] = False,
) -> None:
    """Show a project's counts, open items and problems."""
    with progress_bar() as progress:
        facts = project_status(Review.open(project), progress)
    if as_json:
        show_json(facts)
        return
    show(
        f"{counted(facts['images'], 'simulated image' if facts['simulated'] else 'image')}, "
        f"method {facts['method']}"
    )
    strays = f" (stray: {', '.join(facts['stray_classes'])})" if facts["stray_classes"] else ""
    show(f"Classes: {', '.join(facts['classes'])}{strays}")
    for name, own in facts["labelers"].items():
        show(
            f"{'Model' if own['model'] else 'Labeler'} {name}: "
            f"{counted(own['boxes'], 'box')} on {counted(own['images'], 'image')}"
        )
    for number, rule in enumerate(facts["rules"], 1):
        show(f"Rule {number}: {rule}")
    for note in facts["rule_notes"]:
        show(note)
    show(f"Combined: {facts['combined']:,}, final: {facts['final']:,}, set aside: {facts['set_aside']:,}")
    for kind in KINDS:
        if facts["queues"][kind] or kind == "tie":
            show(f"{TITLES[kind]} ({kind}): {facts['queues'][kind]:,}")
    shown = facts["problems"][: None if problems else _PROBLEMS_SHOWN]
    for problem in shown:
        on_image = f" ({problem['image']})" if problem["image"] not in (None, problem["file"]) else ""
        show(f"Problem: {problem['file']}{on_image}: {problem['message']}")
    if rest := len(facts["problems"]) - len(shown):
        show(f"... and {rest:,} more: add --problems to list them.")


def queue(
    project: ProjectArgument,
    kind: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(KINDS)}. Default: all that stop an export.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List what is waiting for the expert, most useful first."""
    kinds = [known for known in KINDS if known == kind.replace("-", "_")] if kind else BLOCKING
    if not kinds:
        raise UserError(f"There is no queue called {kind}. Choose {', '.join(KINDS)}.")
    review = Review.open(project)
    items = [item for known in kinds for item in review.ledger.queues[known]]
    if as_json:
        names = "id", "kind", "image", "box", "votes", "suggestion", "set_aside"
        show_json(
            [
                {name: getattr(item, name) for name in names} | {"reason": reason(review, item)}
                for item in items
            ]
        )
        return
    for item in items:
        box = ",".join(f"{edge:.0f}" for edge in item.box)
        votes = " ".join(f"{name}:{label}" for name, label in item.votes.items())
        show(f"{item.id}  {item.kind}  {item.image}  [{box}]  {votes}  suggested: {item.suggestion}")
    say(f"{counted(len(items), 'item')}.")


def decide(
    project: ProjectArgument,
    answers: Annotated[list[str], typer.Argument(metavar="ID=ANSWER...", help="A class, reject, or join.")],
) -> None:
    """Answer queue items. All answers are saved, or none."""
    if unclear := [text for text in answers if "=" not in text]:
        raise UserError(
            f"{unclear[0]} is not ID=ANSWER. `dsa-review queue` lists the ids. Nothing was saved."
        )
    ids, given = zip(*(text.split("=", 1) for text in answers), strict=True)
    review = Review.open(project)
    edits.decide(review, list(zip(edits.items_by_id(review, ids), given, strict=True)))
    show(f"Saved {counted(len(set(ids)), 'answer')}. Open ties: {len(review.ledger.queues['tie']):,}.")


def export(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    dataset: Annotated[str, typer.Option(metavar="final|combined|LABELER")] = "final",
    format: Literal["yolo", "coco", "voc"] = "yolo",
    open_ties: OpenTies = "refuse",
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out missing or changed images.")
    ] = False,
) -> None:
    """Write a dataset, with its manifest and the decision log."""
    with progress_bar() as progress:
        headline, *notes = export_dataset(
            Review.open(project), out, dataset, format, open_ties, skip_missing, progress
        ).lines
    show(headline)
    for note in notes:
        say(note)


def report(project: ProjectArgument, out: Annotated[Path, typer.Argument(metavar="OUT.html")]) -> None:
    """Write how the labelers differ, with the settings, rules and decisions, as one HTML file."""
    from dsa_review.detector.report import write_full_report

    write_full_report(Review.open(project), out)
    show(f"Wrote {out}")
