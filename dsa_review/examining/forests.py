"""Learning what each class looks like, so that no place is judged by a model that trained on it."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from dsa_review.examining.crops import Plane
from dsa_review.examining.looking import BACKGROUND, Looks
from dsa_review.examining.places import UNKNOWN
from dsa_review.examining.sites import FAILED_SITES, SITES
from dsa_review.model.boxes import Floats, Ints
from dsa_review.model.errors import Progress

_FOLDS, _TREES, _MOST_ROWS = 5, 60, 20_000
_ANSWER_WEIGHT, _GUESS_WEIGHT = 4.0, 0.2
_ENOUGH_EXAMPLES = 50


@dataclass(frozen=True, eq=False)
class Judgement:
    """Holds what the pixels alone say of each place."""

    chances: Floats
    """[place, answer], not yet calibrated."""
    relevance: Floats
    """Per feature, how much it tells about the class."""


def judge(looks: Looks, seed: int, progress: Progress) -> Judgement:
    """Train one forest on whether a place is a defect and one on its class, for each of five folds."""
    places, random, none = looks.places, np.random.default_rng(seed), looks.places.classes
    answer = np.where(places.checked & (places.support == 0) & (places.known == UNKNOWN), none, places.agreed)
    weight = np.where(places.known == UNKNOWN, 1, _ANSWER_WEIGHT)
    is_defect = np.where(answer == UNKNOWN, UNKNOWN, answer != none)
    if np.count_nonzero(is_defect == 1) < _ENOUGH_EXAMPLES:
        # Until there are examples, a failed site or a patch of them is taken for a defect.
        sites, failed = looks.features[:, SITES], looks.features[:, FAILED_SITES]
        guessed = ~places.checked & (answer == UNKNOWN)
        is_defect[guessed & (failed == 0) & (sites == 1)] = 0
        is_defect[guessed & (failed >= np.where(sites > 1, 3, 1))] = 1
        weight[guessed] = _GUESS_WEIGHT

    # A box, its proposal and their copies show one thing, and so share a fold.
    fold, boxes = random.permutation(len(places)) % _FOLDS, np.flatnonzero(places.proposal >= 0)
    fold[boxes] = fold[places.proposal[boxes]]
    shows = np.append(np.arange(len(places)), looks.extra_of)
    folds = np.where(shows == BACKGROUND, random.integers(_FOLDS, size=len(shows)), np.append(fold, 0)[shows])
    features, weight = np.concatenate([looks.features, looks.extra]), np.append(weight, 1)[shows]
    questions = (
        np.append(is_defect, 0)[shows],
        np.append(np.where(answer == none, UNKNOWN, answer), UNKNOWN)[shows],
    )

    real, kind = np.zeros((len(places), 2)), np.zeros((len(places), none))
    relevance = np.zeros(features.shape[1])
    for number in range(_FOLDS):
        progress("Learning from the agreed boxes", number, _FOLDS)
        own = np.flatnonzero(fold == number)
        for targets, chances in zip(questions, (real, kind), strict=True):
            rows = random.permutation(np.flatnonzero((folds != number) & (targets != UNKNOWN)))
            rows = rows[np.argsort(-weight[rows], kind="stable")[:_MOST_ROWS]]
            if len(rows) and len(own):
                forest = _forest(features[rows], targets[rows], weight[rows], seed + number)
                chances[np.ix_(own, forest.classes_)] = forest.predict_proba(features[own])
                relevance += forest.feature_importances_
    real, kind = _smoothed(real), _smoothed(kind)
    return Judgement(np.column_stack([kind * real[:, 1:], real[:, 0]]), relevance)


def _forest(features: Plane, targets: Ints, weight: Floats, seed: int) -> ExtraTreesClassifier:
    leaf = 3 if len(targets) > 300 else 1
    forest = ExtraTreesClassifier(
        _TREES, min_samples_leaf=leaf, max_features=0.2, n_jobs=-1, random_state=seed
    )
    # Threads would add up the trees' answers in any order, and so differ in the last digit.
    return forest.fit(features, targets, weight).set_params(n_jobs=1)


def _smoothed(shares: Floats) -> Floats:
    """Even an answer that no tree gives keeps a small chance."""
    shares = shares + 0.003
    return shares / shares.sum(axis=1, keepdims=True)
