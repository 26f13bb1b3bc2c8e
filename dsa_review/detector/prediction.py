"""A run's predictions on the project's own images. They are kept, so each image is predicted once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.recipes import VALIDATION_FRAMES
from dsa_review.detector.records import DatasetChoice, RunFiles
from dsa_review.detector.runs import Run
from dsa_review.detector.sources import apply_rules, dataset_of
from dsa_review.detector.tables import aligned, images_of, not_in, on_images_of, thinned, with_classes
from dsa_review.jobs.dispatch import UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Predict
from dsa_review.jobs.storage import read_table, write_table
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.project.snapshot import Snapshot

_FLOORS = (0.5, 0.4, 0.3, 0.2, 0.15, 0.1)


def predictions_on(run: Run, images: Dataset, device: str = "auto", watch: Watch = UNWATCHED) -> Dataset:
    """Give the run's boxes on these images, down to the faintest. An unreadable image is left out."""
    require_weights(run)
    with missing_predictions(run.files, images) as tasks:
        if tasks:
            dispatch([Work(run.name, tasks, run.files.log)], Machines((device,)), watch)
    kept = replace(_kept(run.files, images), classes=run.record.classes)
    return with_classes(on_images_of(images, kept), ())  # Two classes may have been merged.


def with_rules_applied(
    snapshot: Snapshot, run: Run, predictions: Dataset, device: str = "auto", watch: Watch = UNWATCHED
) -> tuple[Dataset, tuple[str, ...]]:
    """Apply the project's rules to predictions, and name the rules that cannot apply to them."""
    return apply_rules(snapshot, predictions, rule_floor(snapshot, run, device, watch))


def floor_images(snapshot: Snapshot) -> Dataset:
    """Pick the validation images on which `rule_floor` is chosen. Without rules there are none."""
    validation = dataset_of(snapshot, DatasetChoice("final", open_ties="suggested")).split("val")
    if len(validation.boxes) and any(rule.enabled for rule in snapshot.settings.rules):
        return thinned(validation, VALIDATION_FRAMES)
    return validation.select([False] * len(validation.images))


def rule_floor(snapshot: Snapshot, run: Run, device: str, watch: Watch) -> float:
    """Choose the score from which a prediction may merge with or remove another.

    It is the highest of those that bring the validation split closest to its final labels.
    """
    validation = floor_images(snapshot)
    found = predictions_on(run, validation, device, watch)
    # Above the run's own confidence, boxes that are shown would escape the rules.
    highest = max(run.outcome.confidence, min(_FLOORS))
    if not len(on_images_of(found, validation).boxes):
        return highest

    def quality(floor: float) -> float:
        truth, after = aligned(validation, apply_rules(snapshot, found, floor)[0])
        return average_precisions(after.boxes, truth.boxes, len(truth.images), len(truth.classes)).map50

    return max([highest, *(floor for floor in _FLOORS if floor < highest)], key=quality)


def require_weights(run: Run) -> None:
    if run.state == "running":
        raise UserError(f"The run '{run.name}' is being trained. Wait for it, or stop it and keep the best.")
    if not run.has_weights:
        raise UserError(f"The run '{run.name}' has no weights yet. Resume it first.")


@contextmanager
def missing_predictions(files: RunFiles, images: Dataset) -> Iterator[tuple[Predict, ...]]:
    """Yield the task that predicts the images which the run lacks, if any, and then store its result."""
    missing = not_in(images, _kept(files, images))
    if not missing.images:
        yield ()
        return
    with prediction_task(files, missing, files.folder) as task:
        try:
            yield (task,)
        finally:
            if Path(task.out).exists():
                new = read_table(Path(task.out), images.image_root)
                old = not_in(_kept(files, images), new)
                write_table(files.predictions, on_images_of(images_of(old, new), old, new))


@contextmanager
def prediction_task(
    files: RunFiles, images: Dataset, parent: Path | None = None, confidence: float = 0
) -> Iterator[Predict]:
    try:
        scratch = TemporaryDirectory(prefix="predicting-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(f"Cannot write to {parent or 'the temporary folder'}: {error.strerror}.") from error
    with scratch as folder:
        wanted, out = Path(folder, "images.npz"), Path(folder, "found.npz")
        write_table(wanted, images_of(images))
        yield Predict(str(files.folder), str(images.image_root.resolve()), str(wanted), str(out), confidence)


def _kept(files: RunFiles, like: Dataset) -> Dataset:
    if files.predictions.exists():
        return read_table(files.predictions, like.image_root)
    return replace(like.select([False] * len(like.images)), classes=files.read_record().classes)
