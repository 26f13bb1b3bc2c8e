"""Learning what each class looks like, so that no place is judged by a model that trained on it."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from dsa_review.examining.crops import Plane
from dsa_review.examining.looking import BACKGROUND, Looks, in_threads
from dsa_review.examining.places import UNKNOWN, Places
from dsa_review.examining.sites import FAILED_SITES, SITES
from dsa_review.model.boxes import Floats
from dsa_review.model.errors import Progress

_FOLDS, _TREES_PER_FOLD, _MOST_ROWS = 5, 60, 30_000
_ANSWER_WEIGHT, _GUESS_WEIGHT = 4.0, 0.2
"""Against a box that the labelers agree on: one that the expert decided, and a guess from the lattice."""
_ENOUGH_EXAMPLES = 50
_LEAST_SHARE = 0.003
"""Even an answer that no tree gives keeps this chance."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """Holds what the pixels alone say of each place."""

    chances: Floats
    """[place, answer], not yet calibrated."""
    relevance: Floats
    """Per feature, how much the trees relied on it."""


def judge(looks: Looks, seed: int, progress: Progress) -> Judgement:
    """Grow extremely randomised trees on whether a place is a defect, and others on its class."""
    places, random = looks.places, np.random.default_rng(seed)
    # A box, its proposal and their copies show one thing, and so share a fold.
    fold, boxes = random.permutation(len(places)) % _FOLDS, np.flatnonzero(places.proposal >= 0)
    fold[boxes] = fold[places.proposal[boxes]]
    shows = np.append(np.arange(len(places)), looks.extra_of)
    folds = np.where(shows == BACKGROUND, random.integers(_FOLDS, size=len(shows)), np.append(fold, 0)[shows])
    features, relevance, guesses = np.concatenate([looks.features, looks.extra]), [], []
    for title, (targets, weight) in (
        ("Learning what a defect looks like", _defect_lessons(places, looks.features)),
        ("Learning the classes", _class_lessons(places)),
    ):
        targets, weight = targets[shows], weight[shows]
        # Where there are too many rows, the expert's answers stay.
        rows = random.permutation(np.flatnonzero(weight))
        rows = np.sort(rows[np.argsort(weight[rows] < _ANSWER_WEIGHT, kind="stable")[:_MOST_ROWS]])
        shares = np.zeros((len(places), targets.shape[1]))
        for number in range(_FOLDS):
            taught, own = rows[folds[rows] != number], np.flatnonzero(fold == number)
            if len(taught) and len(own):
                grow = partial(
                    _tree, np.asfortranarray(features[taught]), targets[taught], weight[taught], features[own]
                )
                seeds = random.integers(2**31, size=_TREES_PER_FOLD).tolist()
                with closing(in_threads(grow, seeds)) as trees:
                    for done, (answers, importance) in enumerate(trees, number * _TREES_PER_FOLD):
                        progress(title, done, _FOLDS * _TREES_PER_FOLD)
                        shares[own] += answers / _TREES_PER_FOLD
                        relevance.append(importance)
        guesses.append(shares)
    real = np.clip(guesses[0], _LEAST_SHARE, 1 - _LEAST_SHARE)
    classes = (guesses[1] + _LEAST_SHARE) / (guesses[1] + _LEAST_SHARE).sum(axis=1, keepdims=True)
    return Judgement(np.hstack([classes * real, 1 - real]), sum(relevance, np.zeros(features.shape[1])))


def _defect_lessons(places: Places, features: Plane) -> tuple[Floats, Floats]:
    """Give a column that is 1 for a defect, and each row's weight. A last row stands for BACKGROUND."""
    agreed, unmarked = places.agreed, places.checked & (places.support == 0)
    is_defect = (agreed != UNKNOWN) & (agreed != places.classes)
    weight = np.where(places.known != UNKNOWN, _ANSWER_WEIGHT, is_defect | unmarked)
    if np.count_nonzero(is_defect) < _ENOUGH_EXAMPLES:
        # Until there are examples, a failed site or a patch of them is taken for a defect.
        guessed = ~places.checked & (agreed == UNKNOWN) & (features[:, SITES] > 0)
        is_defect[guessed], weight[guessed] = features[guessed, FAILED_SITES] > 0, _GUESS_WEIGHT
    return np.append(is_defect, 0.0)[:, None], np.append(weight, 1)


def _class_lessons(places: Places) -> tuple[Floats, Floats]:
    """Give a column per class, and each row's weight. A last row stands for BACKGROUND."""
    agreed = np.append(places.agreed, UNKNOWN)
    targets = (agreed[:, None] == np.arange(places.classes)).astype(float)
    weight = np.where(np.append(places.known, UNKNOWN) != UNKNOWN, _ANSWER_WEIGHT, 1) * targets.any(axis=1)
    return targets, weight


def _tree(features: Plane, targets: Floats, weight: Floats, asked: Plane, seed: int) -> tuple[Floats, Floats]:
    """Grow one tree. Return its answers for the `asked` rows, and how much it relied on each feature."""
    tree = ExtraTreeRegressor(
        min_samples_leaf=3 if len(targets) > 300 else 1,
        max_features=0.2,
        random_state=seed,
    )
    tree.fit(features, targets, weight, check_input=False)
    return tree.predict(asked, check_input=False).reshape(len(asked), -1), tree.feature_importances_
