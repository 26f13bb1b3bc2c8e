"""Average precisions by class name, with their intervals, as every table shows them."""

from collections.abc import Sequence

import msgspec
import numpy as np

from dsa_review.detector.metrics import RESAMPLES, Precisions, average_precisions, mean_over_classes
from dsa_review.model.boxes import Floats
from dsa_review.model.dataset import Dataset


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95 % bootstrap interval over the test images."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})"


class ClassScores(msgspec.Struct, frozen=True):
    labels: int
    ap50: Estimate
    ap50_95: Estimate


class Scores(msgspec.Struct, frozen=True):
    images: int
    map50: Estimate
    map50_95: Estimate
    classes: dict[str, ClassScores]
    """Those that have labels in the test images."""


def score(truth: Dataset, predictions: Sequence[Dataset]) -> Scores:
    """The mean over one or more models. Each has `truth`'s images, and its classes first."""
    images, classes = len(truth.images), len(truth.classes)
    each = [average_precisions(one.boxes, truth.boxes, images, classes, RESAMPLES) for one in predictions]
    mean = Precisions(
        np.mean([one.at_50 for one in each], axis=0), np.mean([one.at_50_95 for one in each], axis=0)
    )
    labels = np.bincount(truth.boxes.label, minlength=classes).tolist()
    return Scores(
        images,
        _estimate(mean_over_classes(mean.at_50)),
        _estimate(mean_over_classes(mean.at_50_95)),
        {
            name: ClassScores(
                labels[label], _estimate(mean.at_50[:, label]), _estimate(mean.at_50_95[:, label])
            )
            for label, name in enumerate(truth.classes)
            if labels[label]
        },
    )


def _estimate(rows: Floats) -> Estimate:
    low, high = np.nanquantile(rows[1:], (0.025, 0.975)).tolist()
    return Estimate(float(rows[0]), low, high)
