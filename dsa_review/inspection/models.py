"""Summing up a run for its inspections: its classes, its project's rules, and how it does on test images."""

from contextlib import suppress

import msgspec
import numpy as np

from dsa_review.detector.evaluation import unseen_by
from dsa_review.detector.metrics import match, ranked
from dsa_review.detector.prediction import floor_images, predictions_on, require_weights, rule_floor
from dsa_review.detector.runs import Run
from dsa_review.detector.sources import apply_rules, dataset_of, project_images
from dsa_review.detector.tables import aligned, confident, images_of, with_classes
from dsa_review.formats.files import digest
from dsa_review.importing.problems import image_troubles
from dsa_review.inspection.records import ModelClass, ModelSummary
from dsa_review.jobs.dispatch import UNWATCHED, Watch
from dsa_review.model.boxes import Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key
from dsa_review.project.snapshot import Snapshot

_THRESHOLDS = np.arange(101) / 100


def summarize(snapshot: Snapshot, run: Run, device: str = "auto", watch: Watch = UNWATCHED) -> ModelSummary:
    """Sum up a run under the project's present rules. The first time, it predicts the test images."""
    require_weights(run)
    test = project_images(snapshot).select([False] * len(snapshot.images))
    with suppress(UserError):  # A model whose labels are gone can still inspect.
        source = msgspec.structs.replace(run.record.source, open_ties="suggested")
        test = unseen_by(snapshot, run, dataset_of(snapshot, source).split("test"))
    troubled = {one.image for one in image_troubles(snapshot.contents.catalog, watch.progress)}
    test = test.select([image.path not in troubled for image in test.images])
    # Both at once, which spares starting a second worker.
    found = predictions_on(run, images_of(test, floor_images(snapshot)), device, watch)
    floor = rule_floor(snapshot, run, device, watch)
    truth, found = aligned(with_classes(test, snapshot.classes), found)
    # The network's classes come first and in its order, even two that have since been merged into one.
    by_name = {name_key(one.name): one for one in _tested(snapshot, truth, found, floor)}
    own = zip(run.record.classes, run.record.class_keys, strict=True)
    classes = [
        msgspec.structs.replace(by_name.pop(name_key(name), ModelClass(name)), key=name_key(key), learnt=True)
        for name, key in own
    ]
    rules = tuple(rule for rule in snapshot.settings.rules if rule.enabled)
    return ModelSummary(
        name=run.name,
        weights=digest(run.files.best.read_bytes()),
        classes=(*classes, *by_name.values()),
        confidence=run.outcome.confidence,
        with_rules=run.record.source.dataset == "final",
        rules=rules,
        floor=floor,
        test_images=len(truth.images),
        simulated=snapshot.contents.catalog.simulated,
    )


def _tested(snapshot: Snapshot, truth: Dataset, found: Dataset, floor: float) -> tuple[ModelClass, ...]:
    if not len(truth.boxes):
        return tuple(ModelClass(name, snapshot.settings.class_key(name)) for name in truth.classes)

    def tally(predictions: Dataset) -> Ints:
        """Count the boxes that hit a label and the others: shape (2, classes, thresholds)."""
        boxes = ranked(with_classes(predictions, truth.classes).boxes)
        counts = np.zeros((2, len(truth.classes), len(_THRESHOLDS)), np.int64)
        is_false = (match(boxes, truth.boxes)[0] < 0).astype(int)
        np.add.at(counts, (is_false, boxes.label), boxes.score[:, None] >= _THRESHOLDS)
        return counts

    def tally_with_rules(lowest: float) -> Ints:
        return tally(apply_rules(snapshot, confident(found, lowest), lowest)[0])

    plain, with_rules = tally(found), tally_with_rules(floor)
    # An inspection lowers the floor to its threshold, so that every box that counts obeys the rules.
    for step in np.flatnonzero(floor > _THRESHOLDS):
        with_rules[..., step] = tally_with_rules(_THRESHOLDS[step])[..., step]
    labels = np.bincount(truth.boxes.label, minlength=len(truth.classes)).tolist()
    hits, false = np.stack([plain, with_rules], axis=2).tolist()
    return tuple(
        ModelClass(
            name,
            snapshot.settings.class_key(name),
            False,
            labels[label],
            tuple(map(tuple, hits[label])),
            tuple(map(tuple, false[label])),
        )
        for label, name in enumerate(truth.classes)
    )
