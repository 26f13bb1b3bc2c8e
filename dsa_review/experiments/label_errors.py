"""A detector's predictions as opinions on the labels."""

import numpy as np

from dsa_review.examining.concluding import conclude
from dsa_review.examining.places import is_distinct, marked_places, people_only, without_repeats
from dsa_review.model.boxes import Boxes, Flags
from dsa_review.model.geometry import iou, pairs_between
from dsa_review.model.opinions import Examination
from dsa_review.project.snapshot import Snapshot

_SAME_PLACE = 0.3
_LEAST_BELIEF = 0.005


def label_errors(snapshot: Snapshot, predictions: Boxes, seen: Flags, trusted: Flags) -> Examination:
    """Weigh predictions against the labelers' votes, as `examine` does with its own guesses.

    They are on the `seen` images, from a model that never trained on those. Only `trusted` classes count.
    """
    derivation = people_only(snapshot)
    places = marked_places(snapshot, derivation)
    places = places.select(np.flatnonzero(seen[places.boxes.image]))
    found = predictions[trusted[predictions.label]]
    proposals = without_repeats(found)
    places = places.with_proposals(proposals[is_distinct(proposals, places.boxes)], snapshot)

    boxes, agreed = places.boxes, places.agreed
    row, place = pairs_between(found.xyxy, found.image, boxes.xyxy, boxes.image)
    close = iou(found.xyxy[row], boxes.xyxy[place]) >= _SAME_PLACE
    beliefs = np.zeros((len(places), places.classes))
    np.maximum.at(beliefs, (place[close], found.label[row[close]]), found.score[row[close]])
    for label in range(places.classes):
        # Models are surer of some classes than of others. 1 is as sure as of that class's usual box.
        if trusted[label] and (agreed == label).any():
            beliefs[:, label] /= max(float(np.median(beliefs[agreed == label, label])), 0.1)
        elif not trusted[label]:
            beliefs[boxes.label == label] = np.eye(places.classes)[label]
    # Beliefs run past 1, and keep their order there.
    none = np.exp(-4 * beliefs.max(axis=1, keepdims=True))
    kind = (beliefs + _LEAST_BELIEF) / (beliefs + _LEAST_BELIEF).sum(axis=1, keepdims=True)
    chances = np.hstack([kind * (1 - none + _LEAST_BELIEF), none])
    return conclude(snapshot, derivation, places, chances / chances.sum(axis=1, keepdims=True), "audit")[0]
