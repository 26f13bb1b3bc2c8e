"""From a network's many overlapping guesses to one box for each object."""

import cv2
import numpy as np

from dsa_review.model.boxes import Boxes
from dsa_review.model.geometry import iou, touching_pairs
from dsa_review.model.groups import maxima

_SAME_OBJECT = 0.7
"""The IoU that Ultralytics uses."""


def suppress(guesses: Boxes) -> Boxes:
    """The best box of each object and class on one image, best first."""
    # OpenCV sets the classes apart by an offset, which takes coordinates that are not negative.
    corners = guesses.xyxy - guesses.xyxy.min(initial=0)
    rectangles = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
    kept = cv2.dnn.NMSBoxesBatched(
        rectangles, guesses.score.tolist(), guesses.label.tolist(), 0, _SAME_OBJECT
    )
    return guesses[np.array(kept, np.int64)]


def demote_rivals(boxes: Boxes) -> Boxes:
    """Where two classes claim one object, the runner-up keeps only the doubt that the winner leaves.

    It still counts towards recall, but one defect is not shown and counted twice. `boxes` are best first.
    """
    better, worse = touching_pairs(boxes.xyxy, boxes.image)
    rivals = iou(boxes.xyxy[better], boxes.xyxy[worse]) > _SAME_OBJECT
    winner = maxima(worse[rivals], boxes.score[better[rivals]], len(boxes), empty=0.0)
    return boxes.with_columns(score=boxes.score * (1 - winner))
