"""The pixels, the votes and the labelers' reliability, combined into one chance per answer.

No truth is needed. The pixels give a first guess about a place, and each labeler then marks and names it at
rates of their own. Those rates, and how far the pixels can be trusted, are chosen together so that the
votes which were cast become as likely as they can.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, logit, logsumexp

from dsa_review.examining.naming import class_chances
from dsa_review.examining.places import RULED_OUT, UNKNOWN, UNMARKED, Places, independence, widened
from dsa_review.model.boxes import Floats
from dsa_review.model.geometry import iou, touching_pairs
from dsa_review.model.groups import maxima, sums
from dsa_review.project.items import MOST_BY_VOTES

_HALF_TRUSTED = 2.0
"""With so many agreed examples of a class, the pixels have half their say about it."""
_DOUBLED = 6.0
"""The log-odds against a box that lies right on another labeler's."""
_KNOTS = np.array([-3.0, 0.0, 3.0])
_FITTED_VOTES = 90_000
_ONE_WITNESS = 2.0
"""The most log-odds for a box on an image that one labeler saw, where nobody shows up their false marks."""


def weigh(places: Places, logits: Floats) -> Floats:
    """Give [place, answer] chances. `logits` come from a model that has not trained on the place."""
    strength = 4 * np.arcsinh((logsumexp(logits[:, :-1], axis=1) - logits[:, -1]) / 4)
    agreed, drawn = places.agreed, places.boxes.id != 0
    examples = np.bincount(agreed[drawn & (agreed != UNKNOWN)], minlength=places.classes + 1)[:-1]
    trust = examples / (examples + _HALF_TRUSTED)
    # The pixels cannot deny a box of a class whose like they have hardly seen.
    doubt = places.vote_shares() @ (1 - trust) * drawn
    # Boxes are weighed against the unmarked proposals. Proposals are weighed among themselves.
    real = np.zeros(len(places))
    for rows in np.flatnonzero(drawn | (places.support == 0)), np.flatnonzero(~drawn):
        real[rows] = _chance_real(places.select(rows), strength[rows], doubt[rows])
    classes = class_chances(places, log_softmax(logits[:, :-1], axis=1), real * drawn, trust)
    # Where the pixels fail to see most agreed boxes of a class, nothing about it is sure.
    seen = np.bincount(agreed[drawn & (agreed != UNKNOWN) & (strength > 0)], minlength=places.classes + 1)[
        :-1
    ]
    blind = (classes @ (2 * seen < examples + _HALF_TRUSTED) > 0.5) & (places.known == UNKNOWN)
    least, most = (
        np.where(drawn, 1 - MOST_BY_VOTES, 0),
        np.where(drawn & (agreed != UNKNOWN), 1, MOST_BY_VOTES),
    )
    real = np.where(blind, np.clip(real, least, most), real)
    return np.column_stack([classes * real[:, None], 1 - real])


def _chance_real(places: Places, strength: Floats, doubt: Floats) -> Floats:
    """Give the chance that each place is a defect at all. `strength` is the pixels' log-odds of that."""
    if not len(places):
        return np.empty(0)
    # A box that is set askew looks like a defect and is none. Where that is common, boxes are often doubled.
    doubling = _doubling(places, strength)
    drawn = np.count_nonzero(places.boxes.id)
    askew = float(np.clip(20 * np.count_nonzero(doubling > 0.1) / drawn, 0.1, 1)) if drawn else 1e-3
    sample = np.arange(0, len(places), len(places.vote) // _FITTED_VOTES + 1)
    parameters = _MarkModel(places.select(sample), strength[sample], askew).fit()
    model = _MarkModel(places, strength, askew)
    by_pixels, log_chances = model.terms(parameters)[:2]
    by_pixels = logit(np.clip((1 - doubt) * expit(by_pixels) + doubt / 2, 1e-9, 1 - 1e-9))
    absent = (places.witnesses - places.support)[places.vote_place]
    weight = np.where(places.vote == UNMARKED, independence(absent), 1)
    by_votes = sums(places.vote_place, weight * (log_chances[:, 0] - log_chances[:, 1]), len(places))
    by_votes = np.where(places.witnesses > 1, by_votes, np.minimum(by_votes, _ONE_WITNESS))
    return expit(by_pixels + by_votes - _DOUBLED * doubling + model.answers @ (1, -1))


class _MarkModel:
    """Predicts who marks a place: a labeler finds a defect, or marks what is none, by how it looks."""

    def __init__(self, places: Places, strength: Floats, askew: float) -> None:
        self._places, labelers, none = places, places.labelers, places.classes
        self._marks = (places.vote != UNMARKED)[:, None]
        known = places.known
        self.answers = RULED_OUT * np.column_stack([known == none, (known != UNKNOWN) & (known != none)])
        self._look = _bent_line(strength)
        # Without this floor the fit could call anything a defect, of a kind that is hardly ever marked.
        agreed = strength[(places.agreed != UNKNOWN) & (places.agreed != none)]
        self._plainness = _bent_line(np.maximum(strength, np.quantile(agreed, 0.1) if len(agreed) else 0))
        slopes = np.array([0.12] + [0.2] * len(_KNOTS))
        # The centre and the spread of what is believed beforehand, in log-odds:
        beliefs = [
            np.array([[0, 1.5], [0.7, 0.24]]),  # of a defect, by the pixels;
            np.array([[1.5, 0.1, 0, 0, 0], [1, *slopes]]),  # that a labeler marks a defect,
            np.array([[-3.5, 0, 0, 0, 0], [2, *(askew * slopes)]]),  # and marks what is none;
            np.tile([[0, 0], [0.7, 1]], labelers),  # each labeler's departure from those two.
        ]
        self._centre, self._spread = np.hstack(beliefs)
        self._cuts = np.cumsum([belief.shape[1] for belief in beliefs[:-1]])

    def fit(self) -> Floats:
        """Find the likeliest parameters, as departures from the beliefs in units of their spreads."""
        return minimize(self._cost, 0 * self._centre, jac=True, method="L-BFGS-B", options={"maxiter": 80}).x

    def terms(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Give each place's log-odds of a defect by the pixels; and [vote, if a defect or if none], the
        log-chance of what the labeler did, and the chance that they would mark it."""
        real, finds, invents, own = np.split(self._centre + parameters * self._spread, self._cuts)
        usual = np.column_stack([self._plainness @ finds, self._look @ invents])
        odds = usual[self._places.vote_place] + own.reshape(-1, 2)[self._places.vote_labeler]
        return self._look[:, :2] @ real, log_expit(np.where(self._marks, odds, -odds)), expit(odds)

    def _cost(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log-posterior and its gradient."""
        places = self._places
        by_pixels, log_chances, would_mark = self.terms(parameters)
        joint = log_expit(by_pixels[:, None] * (1, -1)) + self.answers
        joint += sums(places.vote_place, log_chances, len(places))
        total = np.logaddexp(*joint.T)
        chances = np.exp(joint - total[:, None])
        surprise = chances[places.vote_place] * (self._marks - would_mark)
        by_place = sums(places.vote_place, surprise, len(places))
        gradient = [
            (chances[:, 0] - expit(by_pixels)) @ self._look[:, :2],
            by_place[:, 0] @ self._plainness,
            by_place[:, 1] @ self._look,
            sums(places.vote_labeler, surprise, places.labelers).ravel(),
        ]
        return parameters @ parameters / 2 - total.sum(), parameters - np.concatenate(gradient) * self._spread


def _bent_line(strength: Floats) -> Floats:
    """[place, term]: the terms of a line in `strength` that may bend at each knot."""
    bends = np.abs(strength[:, None] - _KNOTS) - np.abs(_KNOTS)
    return np.column_stack([np.ones(len(strength)), strength, bends / 2])


def _doubling(places: Places, strength: Floats) -> Floats:
    """Measure from 0 to 1 how much each box lies on a better supported one that none of its labelers drew."""
    wide, support = widened(places.boxes.xyxy), places.support
    i, j = touching_pairs(wide, places.boxes.image)
    rank = support + expit(strength)
    weak, strong = np.where(rank[i] < rank[j], (i, j), (j, i))
    drawn_by, marks = np.zeros(len(places), np.int64), places.vote != UNMARKED
    slot = np.arange(len(marks)) - np.searchsorted(places.vote_place, places.vote_place)
    np.bitwise_or.at(drawn_by, places.vote_place[marks], 1 << slot[marks] % 63)
    apart = (drawn_by[weak] & drawn_by[strong] == 0) & (support[weak] > 0)
    weak, strong = weak[apart], strong[apart]
    return maxima(weak, iou(wide[weak], wide[strong]) * expit(strength[strong]), len(places), 0.0)
