"""Ties that no answer can affect, found by trying the answers on copies of their neighbourhood."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from dsa_review.consensus.rules.apply import RuleContext, RuleResult, Subjects
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model import geometry
from dsa_review.model.boxes import Flags, Ints
from dsa_review.model.groups import hash_columns, marked

_REJECT = -1
# Beyond these a tie is simply asked, which is always safe.
_MOST_NEIGHBOURS = 100
_MOST_COMBINATIONS = 256


def moot_ties(
    subjects: Subjects, ties: Flags, context: RuleContext, rules: Sequence[Rule], classes: int
) -> Flags:
    """Flag the ties whose every answer gives the same final labels, however the other ties go."""
    rules = [rule for rule in rules if rule.enabled]
    moot = np.zeros(len(ties), bool)
    if not ties.any() or all(rule.effect in ("reclassify", "reshape") for rule in rules):
        return moot
    trials = _Trials(subjects, ties, context, rules)
    tried = np.flatnonzero(ties & (trials.counts <= _MOST_NEIGHBOURS))
    if all(
        rule.effect != "remove" or rule.by_neighbours for rule in rules
    ):  # A box on its own always counts.
        tried = tried[trials.counts[tried] > 1]
    if not len(tried):
        return moot

    # First each tie alone, with the others left out.
    tie, answer = np.repeat(tried, classes + 1), np.tile(np.arange(_REJECT, classes), len(tried))
    outcomes = trials.outcomes(tie, np.arange(len(tie)), tie, answer).reshape(len(tried), -1)
    moot[tried] = (outcomes == outcomes[:, :1]).all(axis=1)

    # Then, where ties are neighbours, under every way that the ones which matter can go.
    crowded = np.bincount(trials.home[ties], minlength=len(ties))[trials.home] > 1
    homes = np.unique(trials.home[moot & crowded])
    while len(homes):
        shaken = _shaken(trials, homes, ties, moot, classes)
        moot[shaken] = False
        homes = np.intersect1d(trials.home[shaken], trials.home[moot])
    return moot


def _shaken(trials: _Trials, homes: Ints, ties: Flags, moot: Flags, classes: int) -> Ints:
    """The ties in these neighbourhoods that seemed moot and are not."""
    answers = range(_REJECT, classes)
    shaken: list[int] = []
    cases: list[
        tuple[int, int, dict[int, int], list[int]]
    ] = []  # home, baseline case, answers, ties on trial
    for home in homes.tolist():
        rows = trials.neighbours(home)
        idle, live = rows[moot[rows]].tolist(), rows[ties[rows] & ~moot[rows]].tolist()
        if len(answers) ** len(live) > _MOST_COMBINATIONS:
            shaken += idle
            continue
        # Idle ties can meet only by merging, which answering them all alike brings out.
        on_trial = [[row] for row in idle] + ([idle] if len(idle) > 1 else [])
        for combination in product(answers, repeat=len(live)):
            given, baseline = dict(zip(live, combination, strict=True)), len(cases)
            cases.append((home, baseline, given, []))
            cases += [
                (home, baseline, given | dict.fromkeys(rows_tried, label), rows_tried)
                for rows_tried in on_trial
                for label in range(classes)
            ]
    if cases:
        entries = [(number, *entry) for number, case in enumerate(cases) for entry in case[2].items()]
        outcomes = trials.outcomes(np.array([case[0] for case in cases]), *np.array(entries).T)
        failed = [case[3] for number, case in enumerate(cases) if outcomes[number] != outcomes[case[1]]]
        alone = {rows_tried[0] for rows_tried in failed if len(rows_tried) == 1}
        shaken += [
            *alone,
            *(row for rows_tried in failed if alone.isdisjoint(rows_tried) for row in rows_tried),
        ]
    return np.array(shaken, np.int64)


class _Trials:
    """Neighbourhoods of boxes that no rule can reach across, and the rules' result on copies of them."""

    def __init__(self, subjects: Subjects, ties: Flags, context: RuleContext, rules: Sequence[Rule]) -> None:
        self._subjects, self._context, self._rules = subjects, context, rules
        reach = max(rule.range_px for rule in rules)
        image, count = subjects.boxes.image, len(ties)
        rows = np.flatnonzero((subjects.present | ties) & marked(image[ties], int(image.max()) + 1)[image])
        self.home = np.arange(count)
        leads, cover = rows, geometry.grown(subjects.boxes.xyxy.take(rows, 0), reach / 2 + 1e-6)
        if growth := sum(rule.growth_pitches for rule in rules):
            pitch = np.nan_to_num(context.held_by(subjects.boxes[rows]).pitch)
            cover += np.outer(growth * pitch, (-1, -1, 1, 1))
        while len((pairs := geometry.touching_pairs(cover, image[leads]))[0]):
            root = geometry.components(len(leads), *pairs)
            self.home[leads] = leads[root]
            self.home = self.home[self.home]
            stays = root == np.arange(len(leads))
            leads, cover = leads[stays], geometry.covers(cover, root, len(leads))[stays]
        self._order = np.argsort(self.home, kind="stable")
        self._starts = np.searchsorted(self.home[self._order], self.home)
        self.counts = np.bincount(self.home, minlength=count)[self.home]

    def neighbours(self, row: int) -> Ints:
        return self._order[self._starts[row] : self._starts[row] + self.counts[row]]

    def outcomes(self, around: Ints, case: Ints, tie: Ints, answer: Ints) -> Ints:
        """Hash the final labels of each case: the neighbourhood `around` it, with its ties answered."""
        rows = self._order[geometry.ranges(self._starts[around], self.counts[around])]
        group = np.repeat(np.arange(len(around)), self.counts[around])
        copy = self._subjects.copies(rows, group)
        places = np.searchsorted(group * len(self.home) + rows, case * len(self.home) + tie)
        copy.boxes.label[places], copy.present[places] = answer, answer != _REJECT
        after_rules = RuleResult(copy, self._context, self._rules)
        final = after_rules.boxes[after_rules.alive]
        hashes = final.label
        for edge in final.xyxy.T:
            hashes = hash_columns(hashes, np.round(edge * 1e6).astype(np.int64))
        result = np.zeros(len(around), np.int64)
        np.add.at(result, group[after_rules.alive], hashes)
        return result
