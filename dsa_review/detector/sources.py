"""What the detector takes from a project: its labels, its images and its rules."""

from dataclasses import replace

import numpy as np

from dsa_review.consensus.rules.predictions import apply_to_predictions, skipped_on_predictions
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.detector.records import Source
from dsa_review.detector.tables import with_classes
from dsa_review.exporting.datasets import build_dataset
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.project import Project


def partitions(project: Project) -> list[str]:
    return sorted({image.partition for image in project.images})


def dataset_of(project: Project, source: Source) -> Dataset:
    known = partitions(project)
    if unknown := [name for name in source.without if name_key(name) not in map(name_key, known)]:
        raise UserError(
            f"There is no partition called {unknown[0]}. The project has: {', '.join(known) or 'none'}."
        )
    dataset = build_dataset(project, source.dataset, source.open_ties)
    left_out = {name for name in known if name_key(name) in map(name_key, source.without)}
    return dataset.select([image.partition not in left_out for image in dataset.images])


def project_images(project: Project) -> Dataset:
    """All of them, labelled or not, without boxes."""
    catalog = project.contents.catalog
    return Dataset("images", project.classes, project.image_root, catalog.images, catalog.splits, Boxes.of())


def require_images(dataset: Dataset) -> None:
    """Say now what a training would otherwise stumble on much later."""
    if missing := [image.path for image in dataset.images if not (dataset.image_root / image.path).is_file()]:
        raise UserError(
            f"Cannot find {counted(len(missing), 'image')} in {dataset.image_root}, such as {missing[0]}. "
            "Put the images back, or locate their folder."
        )


def apply_rules(project: Project, predictions: Dataset, floor: float) -> tuple[Dataset, tuple[str, ...]]:
    """Returns the predictions after the rules, and the rules that were skipped."""
    rules = project.settings.rules
    named = with_classes(predictions, project.classes)
    boxes = apply_to_predictions(named.boxes, named.classes, named.images, rules, floor)
    skipped = tuple(map(sentence, skipped_on_predictions(rules)))
    return replace(named, boxes=boxes[np.argsort(boxes.image, kind="stable")]), skipped
