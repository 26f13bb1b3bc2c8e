"""What the detector takes from a project: its labels, its images and its rules."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from dsa_review.consensus.rules.predictions import apply_to_predictions, skipped_on_predictions
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.consensus.settings import Settings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.tables import with_classes
from dsa_review.exporting.datasets import build_dataset
from dsa_review.importing.problems import image_troubles
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.measurements import Measurements
from dsa_review.project.snapshot import Snapshot


def dataset_of(snapshot: Snapshot, source: DatasetChoice) -> Dataset:
    """Build the chosen dataset. A partition that has been renamed since is still left out."""
    known, left_out = snapshot.evidence.partitions, set()
    for name in source.without:
        # An image's key is the path that it first had.
        now, first = (
            {one.key for one in snapshot.images if name_key(path(one).rpartition("/")[0]) == name_key(name)}
            for path in (attrgetter("path"), attrgetter("key"))
        )
        if not (now or first):
            raise UserError(
                f"There is no partition called {name}. The project has: {', '.join(known) or 'none'}."
            )
        left_out |= now or first
    dataset = build_dataset(snapshot, source.dataset, source.open_ties)
    return dataset.select([image.key not in left_out for image in dataset.images])


def project_images(snapshot: Snapshot) -> Dataset:
    """List all of the project's images, labelled or not, as a dataset without boxes."""
    catalog = snapshot.contents.catalog
    return Dataset(
        "images",
        snapshot.classes,
        snapshot.image_root,
        snapshot.measurements.images,
        catalog.splits,
        Boxes.of(),
    )


def require_images(snapshot: Snapshot, dataset: Dataset, progress: Progress = no_progress) -> None:
    """Refuse a dataset with a missing, overwritten or damaged image, as an export does."""
    used = {image.path for image in dataset.images}
    if troubles := [
        problem for problem in image_troubles(snapshot.contents.catalog, progress) if problem.image in used
    ]:
        raise UserError(
            f"Cannot use {counted(len(troubles), 'image')} in {snapshot.image_root}, "
            f"such as {troubles[0].image}. {troubles[0].message}"
        )


def apply_rules(snapshot: Snapshot, predictions: Dataset, floor: float) -> tuple[Dataset, tuple[str, ...]]:
    """Apply the project's rules to predictions, and name the rules that were skipped."""
    rules = snapshot.settings.rules
    named = with_classes(predictions, snapshot.classes)
    sites = Measurements(snapshot.folder, named.image_root, named.images, Settings()).held_by
    boxes = apply_to_predictions(named.boxes, named.classes, named.images, rules, floor, sites)
    skipped = tuple(map(sentence, skipped_on_predictions(rules)))
    return replace(named, boxes=boxes[np.argsort(boxes.image, kind="stable")]), skipped
