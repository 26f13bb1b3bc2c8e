"""The one evaluator: COCO's average precision, with no cap on boxes per image, and bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.geometry import iou, pairs_between

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
RESAMPLES = 500
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Precisions:
    """Holds average precisions, each of shape (1 + resamples, classes).

    Row 0 is the test set, and the others are resamples of its images. A class without labels has NaN.
    """

    at_50: Floats
    at_50_95: Floats

    @property
    def map50(self) -> float:
        return float(mean_over_classes(self.at_50)[0])

    @property
    def map50_95(self) -> float:
        return float(mean_over_classes(self.at_50_95)[0])


def mean_over_classes(values: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1)


def ranked(predictions: Boxes) -> Boxes:
    """Sort boxes by falling score. A person's box counts as certain."""
    score = np.nan_to_num(predictions.score, nan=1.0)
    return predictions.with_columns(score=score)[np.lexsort((predictions.image, -score))]


def match(
    predictions: Boxes, truth: Boxes, thresholds: Floats = THRESHOLDS[:1], by_class: bool = True
) -> Ints:
    """Find the row of the label that each `ranked` prediction hits, or -1: shape (thresholds, predictions).

    As in COCO, each prediction in turn takes the free label that it overlaps most.
    """
    found, label = pairs_between(predictions.xyxy, predictions.image, truth.xyxy, truth.image)
    overlap = iou(predictions.xyxy[found], truth.xyxy[label])
    if by_class:
        overlap[predictions.label[found] != truth.label[label]] = 0
    order = np.lexsort((-label, -overlap, found))
    result = np.full((len(thresholds), len(predictions)), -1)
    for matched, threshold in zip(result, thresholds, strict=True):
        pairs = order[overlap[order] >= threshold]
        taken = np.zeros(len(truth), bool)
        while len(pairs):
            # A prediction gets its favourite once no better-ranked one can still want that label.
            favourites = pairs[np.unique(found[pairs], return_index=True)[1]]
            first_claims = pairs[np.unique(label[pairs], return_index=True)[1]]
            settled = np.intersect1d(favourites, first_claims)
            matched[found[settled]] = label[settled]
            taken[label[settled]] = True
            pairs = pairs[(matched[found[pairs]] < 0) & ~taken[label[pairs]]]
    return result


def average_precisions(
    predictions: Boxes, truth: Boxes, images: int, classes: int, resamples: int = 0
) -> Precisions:
    """Compute AP per class. Equally many images get the same resamples, so results average row by row."""
    predictions = ranked(predictions)
    hits = match(predictions, truth, THRESHOLDS) >= 0
    weights = np.ones((1 + resamples, images))
    if images:
        weights[1:] = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), resamples)
    result = np.full((len(weights), classes, len(THRESHOLDS)), np.nan)
    for label in np.unique(truth.label):
        own = predictions.label == label
        labels = weights @ np.bincount(truth.image[truth.label == label], minlength=images)
        present = np.flatnonzero(labels)
        for rows in np.array_split(present, 1 + len(present) * own.sum() // _CELLS_AT_ONCE):
            counts = weights[rows][:, predictions.image[own]]
            seen = counts.cumsum(axis=1)
            for column, hit in enumerate(hits[:, own]):
                recall, precision = _curves(counts[:, hit].cumsum(axis=1), seen[:, hit], labels[rows, None])
                points = np.diff(np.searchsorted(RECALLS, recall, "right"), axis=1, prepend=0)
                result[rows, label, column] = (precision * points).sum(axis=1) / len(RECALLS)
    return Precisions(result[..., 0], result.mean(axis=2))


def _curves(found: Floats, seen: Floats, labels: Floats | int) -> tuple[Floats, Floats]:
    """Give the recall at each hit, and the best precision at that recall or beyond."""
    precision = found / np.maximum(seen, 1)
    return found / labels, np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def precision_curve(hit: Flags, labels: int) -> Floats:
    """Give the precision at each of `RECALLS`, from the hits of one class's ranked predictions."""
    recall, precision = _curves(
        np.arange(1.0, hit.sum() + 1), np.flatnonzero(hit).astype(np.float64) + 1, labels
    )
    return np.append(precision, 0)[np.searchsorted(recall, RECALLS)]


def best_confidence(predictions: Boxes, truth: Boxes) -> float:
    """Find the confidence with the best F1; of several equally good ones, the middle one."""
    predictions = ranked(predictions)
    hit = match(predictions, truth)[0] >= 0
    candidates = np.arange(5, 91) / 100
    kept = np.searchsorted(-predictions.score, -candidates, "right")
    f1 = np.append(0, hit.cumsum())[kept] / np.maximum(kept + len(truth), 1)
    if not f1.any():
        return 0.25
    best = candidates[f1 == f1.max()]
    return float(best[len(best) // 2])


class Estimate(msgspec.Struct, frozen=True):
    """A value with its 95 % bootstrap interval over the test images."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})"


class ClassScores(msgspec.Struct, frozen=True):
    """Holds one class's AP and its number of test labels."""

    labels: int
    ap50: Estimate
    ap50_95: Estimate


class Scores(msgspec.Struct, frozen=True):
    """Holds the mean AP over the classes, and each class's own."""

    images: int
    map50: Estimate
    map50_95: Estimate
    classes: dict[str, ClassScores]
    """Those that have labels in the test images."""


def score(truth: Dataset, predictions: Sequence[Dataset]) -> Scores:
    """Score one or more models and average them. Each has `truth`'s images, and its classes first."""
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
