"""The steps of the job in their order, and how far each has come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dsa_review.detector.records import RunFiles
from dsa_review.model.errors import UserError
from dsa_review.model.places import INSPECTIONS_FOLDER, RUNS_FOLDER
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.advice import DOUBTS
from dsa_review.project.items import BLOCKING, KINDS, TITLES, Kind, Listing
from dsa_review.project.project import Project
from dsa_review.project.queues import Queues
from dsa_review.project.states import ImageState, unfinished

_REQUIRED: tuple[Kind, ...] = tuple(kind for kind in BLOCKING if kind != "rule")
_OPTIONAL: tuple[Kind, ...] = tuple(
    kind for kind in KINDS if kind not in (*BLOCKING, "moot", "unreviewed", "doubtful")
)
_NEXT_ANSWERS = 10


@dataclass(frozen=True)
class WorkStep:
    """Says how far one step of the job has come, and where to go on with it."""

    title: str
    text: str
    state: Literal["done", "open", "optional", "later"]
    button: str
    page: str
    queue: Listing | None = None
    count: int = 0
    """Open items that stop an export."""
    action: str = ""
    """What the button does, if it opens no page."""


def work_steps(project: Project) -> list[WorkStep]:
    """List the steps. The project must be prepared."""
    queues, rules = project.queues, sum(rule.enabled for rule in project.settings.rules)
    runs = [_has_ended(file.parent) for file in (project.folder / RUNS_FOLDER).glob("*/run.json")]
    models = sum(runs)
    problems = sum(len(one.problems) for one in project.contents.imports) + len(
        project.contents.catalog.image_problems
    )
    people = [one for one in project.labelers if not one.is_model]
    drawn = boxes_on_images(sum(len(one.boxes) for one in people), int((project.evidence.people > 0).sum()))
    files = (
        f"{counted(len(people), 'labeler')} drew {drawn}."
        if people
        else f"{counted(len(project.images), 'image')}."
    )
    files += f" Reading them brought up {counted(problems, 'problem')}." if problems else ""
    steps = [
        WorkStep(
            "Files",
            files,
            "done",
            *(("See the problems", "problems") if problems else ("Add a batch", "batches")),
        )
    ]

    if asked := queues.import_questions:
        text = f"{files} {counted(asked, 'question')} about how to read them must be answered."
        steps[0] = WorkStep(
            "Files", text, "open", "Answer it" if asked == 1 else "Answer them", "labelers", None, asked
        )

    if proposed := len(queues["rule"]):
        text = f"{counted(proposed, 'proposed rule')} can correct the labelers' habits on all images at once."
        steps.append(WorkStep("Rules", text, "open", "Look at the rules", "rules", "rule", proposed))
    else:
        steps.append(
            WorkStep(
                "Rules",
                f"{counted(rules, 'rule')} in force, and none is proposed.",
                "done",
                "Edit the rules",
                "rules",
            )
        )

    steps.append(_sure_step(queues))
    if first := next((kind for kind in _REQUIRED if queues[kind]), None):
        count = sum(len(queues[kind]) for kind in _REQUIRED)
        steps.append(
            WorkStep(
                "Open questions", _listed(queues, _REQUIRED), "open", "Answer them", "review", first, count
            )
        )
    else:
        steps.append(WorkStep("Open questions", "None is left.", "done", "Browse the images", "review"))
    if waiting := unfinished(queues.states[queues.within]):
        text = f"Not done, and so in no export: {waiting}."
        if models and not queues["unreviewed"]:
            steps.append(WorkStep("New images", text, "open", "Let a model propose boxes", "batches"))
        else:
            steps.append(WorkStep("New images", text, "open", "Go through them", "review", "unreviewed"))
    doubts: Listing | None = next((kind for kind in _OPTIONAL if queues[kind]), None)
    doubts = "all" if queues["all"] and queues.errors_left is not None else doubts
    text = f"{errors_left_text(queues)}  {_listed(queues, _OPTIONAL)}".strip() or "No box is in doubt."
    steps.append(
        WorkStep(
            "Doubtful boxes",
            text,
            "optional" if doubts else "done",
            "Check them" if doubts else "See all boxes",
            "review" if doubts else "gallery",
            doubts,
        )
    )
    if len(people) > 1:
        text = "See how they differ, and write each a page on what to change."
        steps.append(WorkStep("Labelers", text, "optional", "See their habits", "insights"))

    waits = any(step.state == "open" for step in steps)
    exported = is_exported(project)
    text = f"{counted(int(queues.final.sum()), 'final box')}" + (
        " so far." if waits else ", exported as they are now." if exported else ", ready to export."
    )
    steps.append(
        WorkStep(
            "Export",
            text,
            "done" if exported else "later" if waits else "optional" if models else "open",
            "Export the labels",
            "export",
        )
    )
    text, button = "Train a detector on the final labels.", "Train a model"
    if models:
        text = f"{counted(models, 'model')} trained."
    elif runs:
        text, button = "A training has begun, and has not ended yet.", "See the training"
    steps.append(WorkStep("Model", text, "done" if models else "later" if waits else "open", button, "train"))
    if lots := len(list((project.folder / RUNS_FOLDER / INSPECTIONS_FOLDER).glob("*/"))):
        text = "Add next week's images, and let the model propose their boxes."
        steps.append(
            WorkStep("Inspect", f"{counted(lots, 'lot')} inspected.", "done", "Inspect a lot", "predict")
        )
        steps.append(WorkStep("Next batch", text, "open", "Add a batch", "batches"))
    else:
        text = "Count the defects in a folder of new images, and report them by wafer."
        steps.append(WorkStep("Inspect", text, "open" if models else "later", "Inspect a lot", "predict"))
    return steps


def _has_ended(run: Path) -> bool:
    try:
        return RunFiles(run).read_outcome().ending is not None
    except UserError:
        return False


def is_exported(project: Project) -> bool:
    """Tell whether the final labels have been exported as they are now."""
    return project.place.get("exported") == revision(project)


def revision(project: Project) -> str:
    """Name the state of the labels, to tell later whether an export is still current."""
    return "".join(f"{len(project.history.done)} {act.when} {act.title}" for act in project.history.done[-1:])


def _sure_step(queues: Queues) -> WorkStep:
    title, sure = TITLES["sure"], queues.sure()
    if queues.errors_left is None:
        text = "A look at the pixels, in the background, can answer most questions."
        return WorkStep(title, text, "optional", "Examine the images", "", action="examine")
    if not sure:
        return WorkStep(title, "None is waiting.", "done", "Examine again", "", action="examine")
    text = f"The pixels and the votes together answer {counted(len(sure), 'question')}. One step accepts all."
    state: Literal["open", "optional"] = (
        "open" if any(item.kind in _REQUIRED for item in sure) else "optional"
    )
    return WorkStep(title, text, state, "See and accept them", "", action="accept_sure")


def next_step(steps: list[WorkStep]) -> WorkStep:
    return next(step for step in steps if step.state == "open")


def review_state(queues: Queues) -> str:
    """Say in a sentence what stands between the labels and an export."""
    if queues.import_questions:
        return (
            f"First answer {counted(queues.import_questions, 'question')} about the label files, under Files."
        )
    if proposed := len(queues["rule"]):
        return f"Rules come first: {proposed:,} proposed, which may make many questions needless."
    if required := sum(len(queues[kind]) for kind in _REQUIRED):
        return f"{counted(required, 'question')} to answer before the labels can be exported."
    if waiting := unfinished(queues.states):
        return f"Not done, and so in no export: {waiting}."
    return "The labels are ready to export."


def doubts_text(queues: Queues) -> str:
    """Say what stands in the queues that only a model's opinions fill."""
    false, wrong, missed = (len(queues[kind]) for kind in DOUBTS)
    return (
        f"Of {counted(int(queues.final.sum()), 'label')}, {false:,} may be false and {wrong:,} may have "
        f"the wrong class; {counted(missed, 'defect')} may have been missed. No label was changed."
    )


def errors_left_text(queues: Queues) -> str:
    """Say how many label errors are probably left, and what further answers would gain. Empty if unknown."""
    if (errors := queues.errors_left) is None:
        return ""
    if errors < 0.5:
        return "Probably no label error is left."
    text = f"About {counted(round(float(f'{errors:.2g}')) or 1, 'label error')} left"
    first = queues["all"][:_NEXT_ANSWERS]
    gain = round(sum(item.priority for item in first if queues.states[item.image_index] == ImageState.DONE))
    if not gain:
        return f"{text}; further answers would gain little."
    return f"{text}; the next {counted(len(first), 'answer')} should remove {gain:,}."


def _listed(queues: Queues, kinds: tuple[Kind, ...]) -> str:
    return "  ".join(f"{TITLES[kind]}: {len(queues[kind]):,}." for kind in kinds if queues[kind])
