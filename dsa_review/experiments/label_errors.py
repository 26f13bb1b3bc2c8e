"""Which labels a model's predictions call into doubt."""

from collections.abc import Iterator

import numpy as np

from dsa_review.detector.metrics import match, ranked
from dsa_review.model.boxes import Boxes, Flags, Floats
from dsa_review.model.dataset import Dataset
from dsa_review.model.geometry import area, intersection, iou, pairs_between, touching_pairs
from dsa_review.model.groups import marked, maxima
from dsa_review.project.contents import Finding

_SAME_PLACE = 0.3
_LEAST_PRIORITY = 0.5


def label_errors(labels: Dataset, predictions: Boxes, trusted: Flags) -> list[Finding]:
    """List the labels that predictions call into doubt, the likeliest errors first.

    The model must never have seen these labels. Only the classes flagged in `trusted` count.
    """
    truth, found = labels.boxes, ranked(predictions)
    row, label = pairs_between(found.xyxy, found.image, truth.xyxy, truth.image)
    overlap = iou(found.xyxy[row], truth.xyxy[label])
    same_class = found.label[row] == truth.label[label]

    # Models are surer of some classes than of others. 1 is as sure as of that class's usual label.
    agreed = maxima(
        label[same_class & (overlap >= 0.5)], found.score[row[same_class & (overlap >= 0.5)]], len(truth)
    )
    usual = np.ones(len(labels.classes))
    for own in np.unique(truth.label):
        usual[own] = max(np.median(agreed[truth.label == own]), 0.1)
    belief = found.score / usual[found.label]

    # A prediction that a label of its own class accounts for says nothing against that label's neighbours.
    explained = match(found, truth, np.array([_SAME_PLACE]))[0] >= 0
    evidence = (overlap >= _SAME_PLACE) & (same_class | ~explained[row] & trusted[found.label[row]])
    beliefs = np.zeros((len(truth), len(labels.classes)))
    np.maximum.at(beliefs, (label[evidence], found.label[row[evidence]]), belief[row[evidence]])

    inside = intersection(found.xyxy[row], truth.xyxy[label]) > 0.7 * area(found.xyxy[row])
    labelled = marked(row[(overlap >= _SAME_PLACE) | inside & same_class], len(found))
    free = ~labelled & trusted[found.label] & (_priority(belief) >= _LEAST_PRIORITY)
    findings = [*_about_labels(labels, beliefs, trusted), *_missed(labels, found[free], belief[free])]
    return sorted(findings, key=lambda finding: -finding.priority)


def _priority(belief: Floats) -> Floats:
    """Map beliefs to 0..1. They run a little past 1, and keep their order there."""
    return np.minimum(belief, 1) * 0.95 + np.clip(belief - 1, 0, 1) * 0.05


def _about_labels(labels: Dataset, beliefs: Floats, trusted: Flags) -> Iterator[Finding]:
    truth, rows = labels.boxes, np.arange(len(labels.boxes))
    favourite, strongest, own = beliefs.argmax(axis=1), beliefs.max(axis=1), beliefs[rows, truth.label]
    # A model that sees another class, however faintly, does not hold the place to be empty.
    misclassified = _priority(strongest - own) > 0.95 * (1 - strongest)
    misclassified &= favourite != truth.label
    priority = _priority(np.where(misclassified, strongest - own, 1 - strongest))
    for row in np.flatnonzero((priority >= _LEAST_PRIORITY) & trusted[truth.label]).tolist():
        name, seen = labels.classes[truth.label[row]], labels.classes[favourite[row]]
        yield Finding(
            kind="misclassified" if misclassified[row] else "false",
            image=labels.images[truth.image[row]].key,
            box=truth.corners(row),
            priority=float(priority[row]),
            box_id=int(truth.id[row]),
            label=seen if misclassified[row] else "",
            reason=f"A model that never saw this image takes this {name} for {seen}."
            if misclassified[row]
            else f"A model that never saw this image finds little or no sign of this {name}.",
        )


def _missed(labels: Dataset, found: Boxes, belief: Floats) -> Iterator[Finding]:
    """Report ranked predictions that have no label. Of two at one place, the first is kept."""
    better, worse = touching_pairs(found.xyxy, found.image)
    repeated = marked(worse[iou(found.xyxy[better], found.xyxy[worse]) >= _SAME_PLACE], len(found))
    for row, priority in zip(
        np.flatnonzero(~repeated).tolist(), _priority(belief[~repeated]).tolist(), strict=True
    ):
        name = labels.classes[found.label[row]]
        yield Finding(
            kind="missed",
            image=labels.images[found.image[row]].key,
            box=found.corners(row),
            priority=priority,
            label=name,
            reason=f"A model that never saw this image finds {name} here (score {found.score[row]:.2f}).",
        )
