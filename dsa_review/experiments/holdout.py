"""Dealing images into folds, and holding some of a model's own images back from it."""

import hashlib
from dataclasses import replace

import numpy as np

from dsa_review.model.boxes import Ints
from dsa_review.model.dataset import Dataset


def deal(dataset: Dataset, folds: int) -> Ints:
    """Give each image a fold, shape (images,).

    Each fold gets its share of every partition and of the images with boxes. Copies stay together.
    """
    pictures = [image.picture or image.digest or image.key for image in dataset.images]
    with_boxes = {pictures[image] for image in np.unique(dataset.boxes.image)}
    keys = {
        picture: (
            picture not in with_boxes,
            image.key.rpartition("/")[0],  # The first partition, so that a move changes no fold.
            hashlib.sha256(f"{folds} {image.key}".encode()).digest(),
        )
        for picture, image in zip(pictures, dataset.images, strict=True)
    }
    place = {picture: index for index, picture in enumerate(sorted(keys, key=keys.__getitem__))}
    return np.array([place[picture] % folds for picture in pictures], np.int64)


def with_own_validation(dataset: Dataset, one_in: int) -> Dataset:
    """Split the same images afresh into training and validation."""
    return replace(dataset, splits=tuple("train" if fold else "val" for fold in deal(dataset, one_in)))
