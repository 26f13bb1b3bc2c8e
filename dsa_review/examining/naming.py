"""Which class a defect has, from the pixels and from the classes that the labelers named.

A defect is either plain or borderline. On a borderline one the labelers err far more, each in their own
way. Expectation-maximisation finds both sets of rates, and how much the pixels count in either case.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dsa_review.examining.places import RULED_OUT, UNKNOWN, UNMARKED, Places, independence
from dsa_review.model.boxes import Floats
from dsa_review.model.groups import sums

# What is believed beforehand of plain and of borderline defects:
_SLIPS = np.array([0.05, 0.4])
"""The share of a labeler's votes that name a wrong class."""
_COUNTS = np.array([17.0, 3.0])
"""How many of twenty there are."""
_POWERS, _POWER_SPREAD = np.array([1.3, 1.4]), 0.1
"""The power to which the pixels' chances must be raised, since an average of trees is timid."""

_ANCHOR = 100.0
"""The odds on the agreed class while rates are learned. A fit left free would blame the one careful labeler
for all that the pixels cannot see."""
_ROUNDS, _FITTED_PLACES = 12, 20_000


def class_chances(places: Places, by_pixels: Floats, weight: Floats, trust: Floats) -> Floats:
    """Give [place, class] chances for the case that the place is a defect.

    `by_pixels` holds log-chances, `weight` each place's part in what is learned, and `trust` the share of a
    say that the pixels have about each class.
    """
    classes, count = places.classes, len(places)
    if classes == 1 or not count:
        return np.ones((count, classes))
    each, right = np.arange(classes), np.eye(classes)[:, None]
    given = np.where(
        places.ruled, places.boxes.label, np.where(places.known < classes, places.known, UNKNOWN)
    )
    answers = RULED_OUT * ((given != UNKNOWN)[:, None] & (given[:, None] != each))[:, None]
    anchor = 1 + _ANCHOR * ((places.agreed[:, None] == each) & (places.support > 1)[:, None])[:, None]
    cast = (places.vote != UNMARKED) & (places.vote < classes) & ~places.ruled[places.vote_place]
    place, cell = places.vote_place[cast], (places.vote_labeler * classes + places.vote)[cast]
    sample = np.flatnonzero(weight > 0.01)
    sample = sample[:: len(sample) // _FITTED_PLACES + 1]

    # Arrays end in [plain or borderline, class]. The confusion begins with [labeler, vote].
    believed = right * (1 - _SLIPS[:, None]) + (1 - right) * _SLIPS[:, None] / (classes - 1)
    confusion, share = np.tile(believed, (places.labelers, 1, 1, 1)), _COUNTS
    lines = centre = np.column_stack([_POWERS, np.zeros((2, classes))])
    for _ in range(_ROUNDS):
        pixels = (
            trust * softmax(lines[:, :1] * by_pixels[:, None] + lines[:, 1:], axis=2) + (1 - trust) / classes
        )
        before = np.log(pixels * share[:, None] + 1e-30) + answers
        votes = sums(place, np.log(confusion).reshape(-1, 2 * classes)[cell], count).reshape(before.shape)
        counted = softmax(before + votes + np.log(anchor), axis=(1, 2)) * weight[:, None, None]
        counts = sums(cell, counted.reshape(count, -1)[place], places.labelers * classes).reshape(
            confusion.shape
        )
        # A labeler with few boxes is taken to be like the others.
        pooled = counts.sum(axis=0) + 10 * believed
        confusion = counts + 5 * pooled / pooled.sum(axis=0)
        confusion /= confusion.sum(axis=1, keepdims=True)
        share = counted.sum(axis=(0, 2)) + _COUNTS
        lines = np.stack(
            [_calibrated(by_pixels[sample], counted[sample, n], lines[n], centre[n]) for n in (0, 1)]
        )
    say = independence(np.bincount(place, minlength=count))
    return softmax(before + votes * say[:, None, None], axis=(1, 2)).sum(axis=1)


def _calibrated(look: Floats, counts: Floats, start: Floats, centre: Floats) -> Floats:
    """Find the factor on the pixels' log-chances, and an offset per class, that best predict `counts`."""
    spread = np.append(_POWER_SPREAD, np.ones(counts.shape[1]))

    def cost(line: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(line[0] * look + line[1:], axis=1)
        excess = np.exp(log_chances) * counts.sum(axis=1, keepdims=True) - counts
        departure = (line - centre) / spread
        gradient = np.append((excess * look).sum(), excess.sum(axis=0)) + departure / spread
        return departure @ departure / 2 - (counts * log_chances).sum(), gradient

    return minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 4}).x
