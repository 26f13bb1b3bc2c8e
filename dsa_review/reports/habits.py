"""Find the ways in which each labeler's boxes differ from the final labels, and put them in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.agreement_with_final import AgreementWithFinal
from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.model.boxes import Boxes, Corners, Flags, Floats, Ints
from dsa_review.model.geometry import area, intersection
from dsa_review.model.groups import marked
from dsa_review.model.wording import counted

_FEWEST_CASES, _LEAST_SHARE = 3, 0.05
"""Anything rarer is a slip, and no habit."""
_LEAST_SIZE_BIAS = 0.2
_MOST_PER_LABELER = 3
_CONTEXT = 24
"""Pixels of the surroundings that an example shows."""


@dataclass(frozen=True, eq=False)
class Habit:
    """Describes one way in which a labeler often differs from the final labels."""

    labeler: int
    finding: str
    """For the expert, as in "B's boxes are 37 % larger"."""
    advice: str
    """For the labeler."""
    evidence: str
    boxes: Boxes
    """The cases: the labeler's boxes, or the final ones that they missed."""
    weight: float
    """Roughly the share of the labeler's work that it concerns."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """Sets some boxes beside the final ones, in one square region of an image."""

    image: int
    region: Corners
    drawn: Boxes
    final: Boxes


def find_habits(whole: Derivation, against: AgreementWithFinal, images: Flags, bias: Floats) -> list[Habit]:
    """List up to three habits of each person on the flagged images, the weightiest first.

    `bias` is each labeler's box area against the others': 0.1 for 10 % more.
    """
    evidence, habits = whole.clusters.evidence, []
    members = whole.clusters.members
    shown = np.flatnonzero(images[members.image])
    order = shown[np.argsort(members.labeler[shown], kind="stable")]
    starts = np.searchsorted(members.labeler[order], np.arange(len(bias) + 1))
    for labeler in np.flatnonzero(~evidence.is_model).tolist():
        work = _Work(whole, against, labeler, order[starts[labeler] : starts[labeler + 1]])
        found = [*work.against_rules(), *work.by_class(), *work.by_size(bias)]
        habits += sorted(found, key=lambda habit: -habit.weight)[:_MOST_PER_LABELER]
    return sorted(habits, key=lambda habit: -habit.weight)


def contrasts(whole: Derivation, cases: Boxes, drawn: Boxes, count: int) -> list[Contrast]:
    """Choose up to `count` of the cases, from different images, each with the `drawn` and final boxes there.

    `drawn` is sorted by image.
    """
    clear = np.hstack([cases.xyxy[:, :2], whole.clusters.evidence.frame[cases.image] - cases.xyxy[:, 2:]])
    if (inner := clear.min(axis=1) > _CONTEXT).sum() >= count:
        cases = cases[inner]
    firsts = np.sort(np.unique(cases.image, return_index=True)[1])
    result = []
    for row in firsts[:: max(len(firsts) // count, 1)][:count].tolist():
        image, case = int(cases.image[row]), cases.xyxy[row]
        own, final = (table[table.rows_of_image(image)] for table in (drawn, whole.final))
        around = np.vstack([case, final.xyxy[intersection(final.xyxy, case) > area(case) / 4]])
        low, high = around[:, :2].min(axis=0), around[:, 2:].max(axis=0)
        half = 0.6 * (high - low).max() + min((high - low).max(), _CONTEXT)
        x1, y1, x2, y2 = region = np.r_[(low + high) / 2 - half, (low + high) / 2 + half].tolist()
        seen = (table[intersection(table.xyxy, np.array(region)) > 0] for table in (own, final))
        result.append(Contrast(image, (x1, y1, x2, y2), *seen))
    return result


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


class _Work:
    """Looks for habits in one labeler's boxes, which are `rows` of the imported ones."""

    def __init__(self, whole: Derivation, against: AgreementWithFinal, labeler: int, rows: Ints) -> None:
        self._whole, self._against, self._labeler, self._rows = whole, against, labeler, rows
        self._evidence, self._boxes = whole.clusters.evidence, whole.clusters.members[rows]
        self._who = self._evidence.labelers[labeler]
        self._defect, self._outcome = against.defect_of[rows], against.box_outcome[rows]
        self._marks = max(int((~against.removed[rows]).sum()), 1)

    def against_rules(self) -> Iterator[Habit]:
        whole, who, boxes = self._whole, self._who, self._boxes
        for step in whole.after_rules.steps:
            rule, touched = step.rule, marked(step.rows, len(whole.clusters))
            hit = touched[whole.clusters.cluster_of[self._rows]]
            what = listed([self._evidence.names[label] for label in np.unique(step.before.label).tolist()])
            if rule.effect == "remove":
                count = f"A rule removes {counted(int(hit.sum()), 'box')}."
                if outer := listed(rule.acting_classes):
                    words = (
                        f"{who} marks {what} inside {outer}",
                        f"Draw only the {outer}, and not the {what} in it.",
                    )
                else:
                    words = (
                        f"{who} draws {what} that a rule removes",
                        f"Leave out what this rule takes away: {sentence(rule)}.",
                    )
                yield from self._habit(*words, count, boxes[hit], self._marks)
            elif rule.effect == "merge":
                pieces = np.bincount(self._defect[hit], minlength=len(touched))
                drew = np.unique(self._defect[np.isin(self._outcome, self._outcome[hit])])
                yield from self._habit(
                    f"{who} draws one {what} in several pieces",
                    f"Draw one box around the whole {what}, even where it is not a rectangle.",
                    f"{(pieces > 1).sum():,} of the {len(drew):,} that they marked.",
                    boxes[hit & (pieces[self._defect] > 1)],
                    len(drew),
                )

    def by_class(self) -> Iterator[Habit]:
        names, classes, who = self._evidence.names, self._evidence.class_count, self._who
        boxes, outcome, against = self._boxes, self._outcome, self._against
        missed = self._whole.after_rules.boxes[against.missed[against.missed_by == self._labeler]]
        missed_as = against.outcome[against.missed[against.missed_by == self._labeler]]
        for label in np.unique(boxes.label[boxes.label >= classes]).tolist():
            cases = boxes[boxes.label == label]
            yield from self._habit(
                f"{who} writes {names[label]}, which is not one of the classes",
                f"Do not write {names[label]}. Choose among {listed(names[:classes])}.",
                f"{counted(len(cases), 'box')}.",
                cases,
                self._marks,
            )
        for label, name in enumerate(names[:classes]):
            theirs, unseen = outcome == label, missed[missed_as == label]
            met = len(np.unique(self._defect[theirs])) + len(unseen)
            yield from self._habit(
                f"{who} misses {len(unseen) / max(met, 1) * 100:.0f} % of the {name}",
                f"Look once more for {name} before you leave an image.",
                f"{len(unseen):,} of the {met:,} on their images.",
                unseen,
                met,
            )
            for other in np.unique(
                boxes.label[theirs & (boxes.label != label) & (boxes.label < classes)]
            ).tolist():
                cases = boxes[theirs & (boxes.label == other)]
                yield from self._habit(
                    f"{who} takes {name} for {names[other]}",
                    f"These are {name}, and not {names[other]}.",
                    f"{len(cases):,} of the {theirs.sum():,} {name} that they marked.",
                    cases,
                    int(theirs.sum()),
                )
        rejected = boxes[against.rejected[self._rows]]
        yield from self._habit(
            f"{who} marks places that are no defect",
            "Leave places like these unmarked.",
            f"{len(rejected):,} of their {self._marks:,} boxes were rejected or set aside.",
            rejected,
            self._marks,
        )

    def by_size(self, bias: Floats) -> Iterator[Habit]:
        own = bias[self._labeler]
        # One labeler's large boxes make the others' look small, so compare with the middle one too.
        if np.isnan(own) or min(abs(own), abs(own - np.nanmedian(bias))) < _LEAST_SIZE_BIAS:
            return
        cases = self._boxes[self._outcome < self._evidence.class_count]
        if len(cases) >= _FEWEST_CASES:
            yield Habit(
                self._labeler,
                f"{self._who}'s boxes are {abs(own) * 100:.0f} % {'larger' if own > 0 else 'smaller'}",
                "Draw your boxes closer around the defect."
                if own > 0
                else "Let your box take in the whole defect.",
                "By area, against the others' boxes on the same defects.",
                cases[np.argsort(area(cases.xyxy) > np.median(area(cases.xyxy)), kind="stable")],
                min(abs(float(own)), 1),
            )

    def _habit(self, finding: str, advice: str, evidence: str, cases: Boxes, among: int) -> Iterator[Habit]:
        if len(cases) >= max(_FEWEST_CASES, _LEAST_SHARE * among):
            yield Habit(self._labeler, finding, advice, evidence, cases, min(len(cases) / among, 1))
