"""The main job: status, queue, decide, export and report."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from dsa_review.cli.console import (
    BatchOption,
    JsonOption,
    ProjectArgument,
    progress_bar,
    say,
    show,
    show_json,
)
from dsa_review.editing import edits
from dsa_review.editing.provenance import reason
from dsa_review.exporting.datasets import OpenTies
from dsa_review.exporting.export import export as export_dataset
from dsa_review.importing.updates import apply_change, plan_change
from dsa_review.model.errors import UserError
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.items import BLOCKING, KINDS, SURE, TITLES
from dsa_review.project.project import Project
from dsa_review.project.questions import IMPORT, PlacedQuestion, import_questions
from dsa_review.project.states import unfinished
from dsa_review.reports.overview import errors_left_text
from dsa_review.reports.status import status as project_status

_PROBLEMS_SHOWN = 10


def register(app: typer.Typer) -> None:
    for command in (status, queue, decide, examine, accept, export, report, feedback):
        app.command()(command)


def status(
    project: ProjectArgument,
    as_json: JsonOption = False,
    problems: Annotated[bool, typer.Option("--problems", help="List every problem.")] = False,
    batch: BatchOption = None,
) -> None:
    """Show a project's counts, open items and problems."""
    with progress_bar() as progress:
        opened = Project.open(project, progress)
        opened.limit_to(batch)
        facts = project_status(opened, progress)
    if as_json:
        show_json(facts)
        return
    show(
        f"{counted(facts['images'], 'simulated image' if facts['simulated'] else 'image')}, "
        f"method {facts['method']}"
    )
    if len(facts["batches"]) > 1:
        show(f"Batches: {', '.join(f'{name} ({count:,})' for name, count in facts['batches'].items())}")
    if waiting := unfinished(opened.queues.states[opened.queues.within]):
        show(f"Not done, and so in no export: {waiting}")
    strays = f" (stray: {', '.join(facts['stray_classes'])})" if facts["stray_classes"] else ""
    show(f"Classes: {', '.join(facts['classes'])}{strays}")
    for name, own in facts["labelers"].items():
        show(
            f"{'Model' if own['model'] else 'Labeler'} {name}: {boxes_on_images(own['boxes'], own['images'])}"
        )
    for number, rule in enumerate(facts["rules"], 1):
        show(f"Rule {number}: {rule}")
    for note in facts["rule_notes"]:
        show(note)
    show(f"Combined: {facts['combined']:,}, final: {facts['final']:,}, set aside: {facts['set_aside']:,}")
    if facts["queues"][IMPORT]:
        show(f"Questions about the label files ({IMPORT}): {facts['queues'][IMPORT]:,}")
    for kind in KINDS:
        if facts["queues"][kind] or kind == "tie":
            show(f"{TITLES[kind]} ({kind}): {facts['queues'][kind]:,}")
    if facts["errors_left"] is not None:
        show(f"Label errors left, estimated: {facts['errors_left']:,.0f}")
    shown = facts["problems"][: None if problems else _PROBLEMS_SHOWN]
    for problem in shown:
        on_image = f" ({problem['image']})" if problem["image"] not in (None, problem["file"]) else ""
        show(f"Problem: {problem['file']}{on_image}: {problem['message']}")
    if rest := len(facts["problems"]) - len(shown):
        show(f"... and {rest:,} more: add --problems to list them.")


def queue(
    project: ProjectArgument,
    kind: Annotated[
        str | None,
        typer.Option(
            help=f"One of {IMPORT}, {', '.join(KINDS)}, all (the likeliest errors of any) or sure. "
            "Default: all that stop an export."
        ),
    ] = None,
    as_json: JsonOption = False,
    batch: BatchOption = None,
) -> None:
    """List what is waiting for the expert, most useful first."""
    kinds = [known for known in TITLES if known == kind.replace("-", "_")] if kind else BLOCKING
    if not kinds and kind != IMPORT:
        raise UserError(f"There is no queue called {kind}. Choose {IMPORT}, {', '.join(TITLES)}.")
    opened = Project.open(project)
    opened.limit_to(batch)
    items = [item for known in kinds for item in opened.queues[known]]
    asked = (
        import_questions(opened.contents, kind == IMPORT and not as_json) if kind in (None, IMPORT) else []
    )
    if as_json:
        names = "id", "kind", "image", "box", "votes", "suggestion", "set_aside"
        show_json(
            [_as_item(opened, one) for one in asked]
            + [
                {name: getattr(item, name) for name in names}
                | {"confidence": item.chance, "reason": reason(opened, item)}
                for item in items
            ]
        )
        return
    for one in asked:
        show(f"{one.id}  {IMPORT}  {one.text}")
        for answer, meaning in one.question.choices.items():
            show(f"    {answer}: {meaning}.{' (the answer now)' * (answer == one.question.answer)}")
    for item in items:
        box = ",".join(f"{edge:.0f}" for edge in item.box)
        votes = " ".join(f"{name}:{label}" for name, label in item.votes.items())
        sure = f" ({min(item.chance, 0.99):.0%} sure)" * item.advised
        show(f"{item.id}  {item.kind}  {item.image}  [{box}]  {votes}  suggested: {item.suggestion}{sure}")
    waiting = sum(not one.question.answer for one in asked) + len(items)
    say(f"{counted(waiting, 'item')}. {errors_left_text(opened.queues)}".strip())


def _as_item(opened: Project, asked: PlacedQuestion) -> dict[str, object]:
    image, box = asked.example
    place = {"id": asked.id, "kind": IMPORT, "image": opened.images[image].path, "box": box or (0, 0, 0, 0)}
    unanswered = {"votes": {}, "suggestion": "", "confidence": 0.0, "set_aside": False}
    return place | unanswered | {"reason": asked.text, "choices": asked.question.choices}


def decide(
    project: ProjectArgument,
    answers: Annotated[
        list[str], typer.Argument(metavar="ID=ANSWER...", help="A class, reject, join or accept.")
    ],
) -> None:
    """Answer queue items. All answers are saved, or none."""
    if unclear := [text for text in answers if "=" not in text]:
        raise UserError(
            f"{unclear[0]} is not ID=ANSWER. `dsa-review queue` lists the ids. Nothing was saved."
        )
    ids, given = zip(*(text.split("=", 1) for text in answers), strict=True)
    opened = Project.open(project)
    if any(one.id in ids for one in import_questions(opened.contents)):
        with progress_bar() as progress:
            change = plan_change(
                opened.snapshot(), answers=list(zip(ids, given, strict=True)), progress=progress
            )
        apply_change(opened, change)
        show("\n".join(change.lines))
    else:
        edits.decide(opened, list(zip(edits.items_by_id(opened, ids), given, strict=True)))
    show(f"Saved {counted(len(set(ids)), 'answer')}. Open ties: {len(opened.queues['tie']):,}.")


def examine(
    project: ProjectArgument,
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="The same seed gives the same opinions.")] = 0,
) -> None:
    """Look at the pixels, and improve the suggestions in all queues. Changes no label."""
    from dsa_review.examining.examine import examine as run_examine

    with progress_bar() as progress:
        opened = Project.open(project, progress)
        result = run_examine(opened.snapshot(), progress, seed)
        opened.store_examination(result)
        queues = opened.prepare(progress)
    sure = len(queues.sure())
    show(
        f"{counted(sure, 'suggestion')} of {len(queues['all']):,} can be taken as sure. No label was changed."
    )
    show(errors_left_text(queues))
    for note in result.notes:
        say(note)
    say("`dsa-review accept` takes the sure ones, and `dsa-review queue --kind all` lists the rest.")


def accept(
    project: ProjectArgument,
    sure: Annotated[float, typer.Option(metavar="P", help="The least confidence, from 0 to 1.")] = SURE,
) -> None:
    """Take every sure suggestion about a box. They are logged as a model's, and one undo takes all back."""
    with progress_bar() as progress:
        opened = Project.open(project, progress)
        taken = Counter(item.kind for item in edits.accept(opened, sure, progress))
        queues = opened.prepare(progress)
    kinds = ", ".join(f"{taken[kind]:,} {kind}" for kind in KINDS if taken[kind])
    show(
        f"Accepted {counted(taken.total(), 'suggestion')}{kinds and f' ({kinds})'}. "
        f"Open ties: {len(queues['tie']):,}."
    )
    if queues.errors_left is None:
        say("The votes alone are never sure. `dsa-review examine PROJECT` looks at the pixels.")
    else:
        show(errors_left_text(queues))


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
            Project.open(project, progress).snapshot(),
            out,
            dataset,
            format,
            open_ties,
            skip_missing,
            progress,
        ).lines
    show(headline)
    for note in notes:
        say(note)


def report(project: ProjectArgument, out: Annotated[Path, typer.Argument(metavar="OUT.html")]) -> None:
    """Write how the labelers differ, with the settings, rules and decisions, as one HTML file."""
    from dsa_review.reports.labelers_report import write_report

    write_report(Project.open(project).snapshot(), out)
    show(f"Wrote {out}")


def feedback(project: ProjectArgument, out: Annotated[Path, typer.Argument(metavar="OUT")]) -> None:
    """Write a page for each labeler on what to change, and one labelling guide. They hold image crops."""
    from dsa_review.reports.feedback import write_feedback

    files = write_feedback(Project.open(project).snapshot(), out)
    show(f"Wrote the guide and {counted(len(files) - 1, 'page')} for labelers into {out}")
