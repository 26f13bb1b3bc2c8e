"""Finding label errors with cross-validated models: no image is judged by a model that trained on it."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import runs_folder
from dsa_review.detector.sources import apply_rules, dataset_of
from dsa_review.detector.tables import on_images_of
from dsa_review.experiments.holdout import deal, with_own_validation
from dsa_review.experiments.label_errors import label_errors
from dsa_review.experiments.series import discard_others, fulfil, order, share_of
from dsa_review.jobs.dispatch import ONE_DEVICE, UNWATCHED, Machines, Watch
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.groups import marked
from dsa_review.model.opinions import Examination
from dsa_review.project.snapshot import Snapshot

FOLDS = 3
EPOCHS = 10
"""Fewer than for a model that is to be used: a long training learns the very errors that are sought."""
_LEAST_AP = 0.3
_VALIDATE_ONE_IN = 12


@dataclass(frozen=True, eq=False)
class Audit:
    """Holds an audit's opinions, with the labels and predictions behind them."""

    examination: Examination
    """`Project.store_examination` puts it into the queues."""
    labels: Dataset
    predictions: Dataset
    """On the images of `labels`, each from the model that did not train on it."""


def audit(
    snapshot: Snapshot,
    settings: TrainingSettings | None = None,
    folds: int = FOLDS,
    machines: Machines = ONE_DEVICE,
    watch: Watch = UNWATCHED,
) -> Audit:
    """Audit the final labels, with open ties as suggested. `settings.minutes` is for all folds together."""
    source = DatasetChoice("final", open_ties="suggested")
    labels = dataset_of(snapshot, source)
    if folds < 2:
        raise UserError("An audit needs at least 2 folds.")
    if len(np.unique(labels.boxes.image)) < 2 * folds:
        raise UserError(f"An audit with {folds} folds needs at least {2 * folds} images with boxes.")
    fold_of = deal(labels, folds)
    parent = runs_folder(snapshot) / ".audit"
    each = share_of(settings or TrainingSettings(), folds, machines, EPOCHS)
    orders = [
        order(
            parent,
            f"fold {fold + 1}",
            with_own_validation(labels.select((fold_of != fold).tolist()), _VALIDATE_ONE_IN),
            source,
            each,
            labels.select((fold_of == fold).tolist()),
        )
        for fold in range(folds)
    ]
    runs = fulfil(snapshot, orders, machines, watch)
    discard_others(parent, orders)
    # What the rules would remove, such as a hole inside a patch, is not a missed defect.
    judged = [
        apply_rules(snapshot, predictions_on(run, one.predict, watch=watch), run.outcome.confidence)[0]
        for run, one in zip(runs, orders, strict=True)
    ]
    predictions = on_images_of(labels, *judged)
    return _judge(snapshot, on_images_of(predictions, labels), predictions)


def _judge(snapshot: Snapshot, labels: Dataset, predictions: Dataset) -> Audit:
    precisions = average_precisions(predictions.boxes, labels.boxes, len(labels.images), len(labels.classes))
    quality = precisions.at_50[0]
    notes = [
        f"{name} was not audited: the models reach only AP@0.5 {value:.2f} on it. Give them more time."
        for name, value in zip(labels.classes, quality.tolist(), strict=True)
        if value < _LEAST_AP
    ]
    notes.append(f"On images that they had not seen, the models reach mAP@0.5 {precisions.map50:.3f}.")
    image = np.array([snapshot.contents.index_of_key[one.key] for one in labels.images], np.int64)
    found = predictions.boxes.with_columns(image=image[predictions.boxes.image])
    result = label_errors(snapshot, found, marked(image, len(snapshot.images)), quality >= _LEAST_AP)
    return Audit(replace(result, notes=tuple(notes)), labels, predictions)
