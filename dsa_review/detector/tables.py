"""Bringing tables of labels and of predictions into line: the same images, and the same class numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.names import name_key


def with_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """Renumber the dataset's classes as in `classes`. Its other classes follow them."""
    names = {name_key(name): name for name in classes}
    for name in dataset.classes:
        names.setdefault(name_key(name), name)
    numbers = np.array([list(names).index(name_key(name)) for name in dataset.classes], np.int64)
    boxes = dataset.boxes.with_columns(label=numbers[dataset.boxes.label])
    return replace(dataset, classes=tuple(names.values()), class_keys=(), boxes=boxes)


def on_images_of(target: Dataset, *tables: Dataset) -> Dataset:
    """Gather the boxes of `tables` onto `target`'s images, and drop the images that no table has.

    The tables must have the same classes, and no image in common.
    """
    places = {(image.key, image.digest): index for index, image in enumerate(target.images)}
    covered, parts = np.zeros(len(places), bool), []
    for table in tables:
        place: Ints = np.array(
            [places.get((image.key, image.digest), -1) for image in table.images], np.int64
        )
        covered[place[place >= 0]] = True
        parts.append(table.boxes.with_columns(image=place[table.boxes.image]))
    boxes = Boxes.concat(parts)
    boxes = boxes[boxes.image >= 0]
    boxes = boxes[np.argsort(boxes.image, kind="stable")]
    return replace(target, name=tables[0].name, classes=tables[0].classes, boxes=boxes).select(
        covered.tolist()
    )


def aligned(truth: Dataset, predictions: Dataset) -> tuple[Dataset, Dataset]:
    """Cut both down to the images that they share, and number their classes alike."""
    predictions = with_classes(on_images_of(truth, predictions), truth.classes)
    return replace(on_images_of(predictions, truth), classes=predictions.classes), predictions


def thinned(dataset: Dataset, most: int) -> Dataset:
    """Keep at most `most` images, evenly spread, of which at least one has a box."""
    step = math.ceil(len(dataset.images) / most)
    offset = int(dataset.boxes.image[0]) % step
    return dataset.select([index % step == offset for index in range(len(dataset.images))])


def not_in(dataset: Dataset, other: Dataset) -> Dataset:
    """Keep the images that `other` lacks."""
    known = {(image.key, image.digest) for image in other.images}
    return dataset.select([(image.key, image.digest) not in known for image in dataset.images])


def images_of(*datasets: Dataset) -> Dataset:
    """Gather the images of all the datasets, without boxes."""
    entries = {
        image.key: (image, split)
        for dataset in datasets
        for image, split in zip(dataset.images, dataset.splits, strict=True)
    }
    ordered = sorted(entries.values(), key=lambda entry: entry[0].path)
    images, splits = tuple(image for image, _ in ordered), tuple(split for _, split in ordered)
    return replace(datasets[0], images=images, splits=splits, boxes=Boxes.of())


def confident(predictions: Dataset, confidence: float) -> Dataset:
    return replace(predictions, boxes=predictions.boxes[predictions.boxes.score >= confidence])
