"""How each labeler draws, learned from the imported boxes alone so that no decision can shift it."""

from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.matching import match
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.geometry import area, iou
from dsa_review.model.groups import maxima, sums

_LOOSE_OVERLAP = 0.12
"""Low enough to find the partners of a labeler who draws everything twice as wide."""
_SAMPLE_BOXES = 30_000
_DOUBT = 5.0
"""Boxes' worth of belief that a labeler draws like the rest."""
_FEWEST_BOXES = 3
_CROWD = 8
"""Fewer labelers are a team that the expert knows and can weigh; a plain mean is what they expect."""
_LOOSENESS_COST, _LOOSENESS_DOUBT = 14.0, 100.0


@dataclass(frozen=True, eq=False)
class Habits:
    """Says how large and how steadily each labeler draws, compared with the others."""

    scale: Floats
    """[labeler, label]: that labeler's width and height against the others' on the same defect."""
    skill: Floats
    """Per labeler: the weight of their corners in a fused box. All 1 unless the labelers are a crowd."""

    def evened(self, boxes: Boxes) -> Boxes:
        """Resize the boxes to what a labeler with no habit would have drawn."""
        low, high = boxes.xyxy[:, :2], boxes.xyxy[:, 2:]
        inset = (high - low) * (0.5 - 0.5 / self.scale[boxes.labeler, boxes.label])
        return boxes.with_columns(xyxy=np.hstack([low + inset, high - inset]))


def learn_habits(evidence: Evidence) -> Habits:
    labelers, labels = len(evidence.labelers), len(evidence.names)
    boxes = evidence.boxes
    if len(boxes) > _SAMPLE_BOXES:
        images, rank = np.unique(boxes.image, return_inverse=True)
        boxes = boxes[rank % min(len(boxes) // _SAMPLE_BOXES + 1, len(images)) == 0]
    root = match(boxes, evidence.class_count, _LOOSE_OVERLAP)
    support = np.bincount(root, minlength=len(boxes))[root]
    # Boxes of two classes may be two things, such as a hole and its patch, and say nothing about habit.
    named = np.where(boxes.label < evidence.class_count, boxes.label, np.nan)
    shared = (support > 1) & (maxima(root, named, len(root))[root] <= -maxima(root, -named, len(root))[root])
    boxes, root, support, count = boxes[shared], root[shared], support[shared], len(root)

    log_size = np.log(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2])
    excess = np.clip(log_size - sums(root, log_size, count)[root] / support[:, None], -0.7, 0.7)
    seen = np.bincount(boxes.labeler, minlength=labelers)
    overall = sums(boxes.labeler, excess, labelers) / (seen + _DOUBT)[:, None]
    cell, cells = boxes.labeler * labels + boxes.label, labelers * labels
    by_class = sums(cell, excess - overall[boxes.labeler], cells)
    by_class /= (np.bincount(cell, minlength=cells) + _DOUBT)[:, None]
    scale = np.exp(overall[:, None] + by_class.reshape(labelers, labels, 2))
    scale[seen < _FEWEST_BOXES] = 1
    if (~evidence.is_model).sum() < _CROWD or not len(boxes):
        return Habits(scale, np.ones(labelers))
    others = (sums(root, boxes.xyxy, count)[root] - boxes.xyxy) / (support[:, None] - 1)
    return Habits(scale, _skill(boxes, others, seen))


def _skill(boxes: Boxes, others: Floats, seen: Ints) -> Floats:
    """Weight goes to steady hands, and to tight boxes: haste makes a box loose far more often than tight."""
    error = (1 - iou(boxes.xyxy, others)) ** 2 + 1e-4
    variance = (sums(boxes.labeler, error, len(seen)) + _DOUBT * error.mean()) / (seen + _DOUBT)
    excess = np.clip(np.log(area(boxes.xyxy) / area(others)), -0.25, 0.25)
    looseness = sums(boxes.labeler, excess, len(seen)) / (seen + _LOOSENESS_DOUBT)
    return error.mean() / variance * np.exp(-_LOOSENESS_COST * looseness)
