"""Running a model over a folder of new images, and saving what it finds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dsa_review.detector.prediction import (
    prediction_task,
    predictions_on,
    require_weights,
    with_rules_applied,
)
from dsa_review.detector.runs import Run
from dsa_review.detector.sources import project_images
from dsa_review.detector.tables import confident, not_in
from dsa_review.formats.export import coco_document, yolo_label_files
from dsa_review.formats.folder_writer import Output, check_folder, write_folder
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.importing.sources import read_image_folder
from dsa_review.jobs.dispatch import UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Event, Unreadable
from dsa_review.jobs.storage import read_table
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import Split
from dsa_review.project.snapshot import Snapshot

_FAINTEST_KEPT = 0.01


@dataclass(frozen=True, eq=False)
class FolderPredictions:
    found: Dataset
    """Every readable image with its scored boxes, including those too faint for `confidence`."""
    confidence: float
    problems: tuple[Problem, ...]
    """The files that could not be read."""
    skipped_rules: tuple[str, ...]


def predict_folder(
    snapshot: Snapshot,
    run: Run,
    folder: Path,
    confidence: float | None = None,
    with_rules: bool = False,
    device: str = "auto",
    watch: Watch = UNWATCHED,
) -> FolderPredictions:
    """Without a `confidence`, it is the one that the validation split chose."""
    confidence = run.outcome.confidence if confidence is None else confidence
    if not 0 <= confidence <= 1:
        raise UserError(f"The confidence must be between 0 and 1, not {confidence}.")
    require_weights(run)
    scanned = read_image_folder(folder, watch.progress)
    unseen: Split = "test"
    images = Dataset(run.name, (), scanned.root, scanned.images, (unseen,) * len(scanned.images), Boxes.of())
    problems = [problem for problem in scanned.problems if problem.kind == "rejected"]

    def note(event: Event) -> None:
        if isinstance(event, Unreadable):
            problems.append(Problem(event.image, event.message, event.image, "rejected"))
        elif watch.on_event:
            watch.on_event(event)

    with prediction_task(run.files, images, confidence=min(confidence, _FAINTEST_KEPT)) as task:
        dispatch([Work(run.name, (task,))], Machines((device,)), Watch(watch.progress, note))
        found = read_table(Path(task.out), scanned.root)
    if not found.images:
        raise UserError(f"No image in {folder} can be read. {problems[0].message}")
    found, skipped = with_rules_applied(snapshot, run, found, device, watch) if with_rules else (found, ())
    return FolderPredictions(found, confidence, tuple(problems), skipped)


def predict_own_images(snapshot: Snapshot, run: Run, with_rules: bool, watch: Watch) -> FolderPredictions:
    """Predict on all of the project's images."""
    images = project_images(snapshot)
    found = confident(predictions_on(run, images, watch=watch), _FAINTEST_KEPT)
    if not found.images:
        raise UserError("None of the project's images can be read. The Problems page says why.")
    found, skipped = with_rules_applied(snapshot, run, found) if with_rules else (found, ())
    unread = not_in(images, found).images
    problems = tuple(Problem(one.path, "It cannot be read.", one.path, "rejected") for one in unread)
    return FolderPredictions(found, run.outcome.confidence, problems, skipped)


def save_predictions(
    predictions: FolderPredictions,
    out: Path,
    confidence: float | None = None,
    progress: Progress = no_progress,
) -> Dataset:
    """Write `predictions.json` (COCO), `labels/` (YOLO) and `defects.csv`. Returns what was written."""
    kept = confident(predictions.found, predictions.confidence if confidence is None else confidence)
    files = {f"labels/{name}": content for name, content in yolo_label_files(kept).items()}
    files["predictions.json"] = coco_document(kept)
    files["defects.csv"] = _defects_per_image(kept, predictions.problems)
    write_folder(
        out, files, progress, Output("predictions", [one.digest for one in kept.images], kept.image_root)
    )
    return kept


def check_destination(out: Path, images: Path) -> None:
    """Refuse now what `save_predictions` would refuse after a long prediction. Nothing is written."""
    names = "predictions.json", "defects.csv", "labels/classes.txt"
    check_folder(out, names, Output("predictions", images=images))


def _defects_per_image(found: Dataset, problems: tuple[Problem, ...]) -> bytes:
    counts = np.zeros((len(found.images), len(found.classes)), int)
    np.add.at(counts, (found.boxes.image, found.boxes.label), 1)
    rows = [
        (image.path, *row, sum(row), None) for image, row in zip(found.images, counts.tolist(), strict=True)
    ]
    # An image that could not be read must not pass for a clean one, nor go unnoticed.
    rows += [(problem.file, *[None] * len(found.classes), None, problem.message) for problem in problems]
    return csv_bytes(("image", *found.classes, "total", "problem"), rows)
