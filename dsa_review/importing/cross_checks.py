"""What only shows when the labelers' boxes are laid over each other: how a file is meant, and piles."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from dsa_review.formats import limits
from dsa_review.formats.readers.doubts import NO_FOLDER, REORDER, reorder_question
from dsa_review.formats.readers.frames import KEEP, RESCALE, SCALE, TURN, scale_question
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.errors import Problem, UserError
from dsa_review.model.geometry import best_overlap, iou, pairs_between, ranges, touching_pairs
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.reading import FOLDER, ImportQuestion

Reread = Callable[[Labeler], Labeler]
"""Reads a labeler's files again, under the choices in their `reading`."""
_SAME_DEFECT = 0.4
_BOXES_JUDGED, _PILE_SAMPLE = 2000, 500


class _Support(NamedTuple):
    """Of a reading's boxes on images that others checked: how many there are, and how many they drew too."""

    judged: int
    shared: int
    share: float
    """Of this labeler's boxes or of the others', whichever is more: one may mark far more than another."""

    @property
    def is_refuted(self) -> bool:
        return self.judged >= 3 and self.share <= 0.25


def with_answer(labeler: Labeler, key: str, answer: str, reread: Reread) -> Labeler:
    """Read the labeler again with this answer to a question. An empty answer leaves the question open."""
    reading = msgspec.structs.replace(labeler.reading, answers=labeler.reading.answers | {key: answer})
    again = reread(replace(labeler, reading=reading))
    if again.reading.digest != reading.digest:
        raise UserError(f"{labeler.source} has changed since it was read. Import it again first.")
    return again


def with_doubts_settled(
    labelers: Sequence[Labeler], reread: Reread, earlier: Sequence[Labeler] = ()
) -> list[Labeler]:
    """Answer each import question that the other labelers, or the labeler's own `earlier` boxes, settle."""
    jury = _Jury(labelers, reread, earlier)
    jury.decide(jury.by_witnesses)
    jury.decide(jury.by_likelihood)
    jury.decide(jury.by_witnesses)
    jury.decide(jury.by_peers)
    jury.decide(jury.by_witnesses)
    jury.look_for(SCALE, jury.scale_of)
    jury.look_for(REORDER, jury.reordering_of)
    return jury.labelers


class _Jury:
    """Tries each answer to the open questions against the boxes of those who are not in the same doubt."""

    def __init__(self, labelers: Sequence[Labeler], reread: Reread, earlier: Sequence[Labeler]) -> None:
        self.labelers, self._reread, self._earlier = list(labelers), reread, earlier
        self._trials: dict[tuple[Labeler, str], dict[str, Labeler]] = {}

    def decide(self, verdict: Callable[[Labeler, ImportQuestion], str]) -> None:
        asked = [
            (number, one)
            for number, own in enumerate(self.labelers)
            for one in own.reading.open_questions
            if not one.key.startswith(REORDER)  # Where the boxes lie says nothing about it.
        ]
        answers = [verdict(self.labelers[number], question) for number, question in asked]
        turns = [answer for (_, question), answer in zip(asked, answers, strict=True) if question.key == TURN]
        for (number, question), answer in zip(asked, answers, strict=True):
            # Two labelers half a turn apart each fit the other when turned, which shows nothing.
            if answer and not (verdict == self.by_peers and set(turns) == {TURN}):
                own = self.labelers[number]
                self.labelers[number] = self._tried(own, question).get(answer, own)

    def by_witnesses(self, labeler: Labeler, question: ImportQuestion) -> str:
        trials = self._tried(labeler, question)
        if len(trials) > 1 and len(set(map(_content, trials.values()))) == 1:  # No answer changes a box.
            return next(iter(trials))
        support = self._support(labeler, question, self._witnesses(labeler, question))
        if question.key.startswith(FOLDER):
            standing = [answer for answer, own in support.items() if not own.is_refuted]
            if len(standing) == 1 < len(support) and not support[standing[0]].judged:
                return standing[0]
        return _winner(support, 0.2 if question.key.startswith(FOLDER) else 0.5)

    def by_likelihood(self, labeler: Labeler, question: ImportQuestion) -> str:
        support = self._support(labeler, question, self._witnesses(labeler, question))
        return (
            question.likely if question.likely in support and not support[question.likely].is_refuted else ""
        )

    def by_peers(self, labeler: Labeler, question: ImportQuestion) -> str:
        """Where all have boxes on turned images, the others' boxes are taken as they are written."""
        others = [one for one in self.labelers if one.name != labeler.name]
        return _winner(self._support(labeler, question, others), 0.5) if question.key == TURN else ""

    def look_for(self, kind: str, find: Callable[[Labeler], tuple[str, str] | None]) -> None:
        """Raise the doubts that a labeler's files alone do not show. `find` gives a key, and any answer."""
        for number, own in enumerate(self.labelers):
            known = any(one.key.startswith(kind) for one in own.reading.questions)
            if not known and not own.reading.open_questions and (found := find(own)):
                with suppress(UserError):
                    self.labelers[number] = with_answer(own, *found, self._reread)

    def reordering_of(self, labeler: Labeler) -> tuple[str, str] | None:
        """Find a YOLO labeler whose classes are the others' in another order, as after an edited list."""
        if labeler.format != "YOLO" or not labeler.reading.digest:
            return None
        for before in (
            one for one in self._earlier if (one.name, one.source) == (labeler.name, labeler.source)
        ):
            kept = [one for one in before.reading.questions if one.key.startswith(REORDER) and one.answer]
            sample = _sample(labeler.boxes)
            if kept and bool(_renamings(labeler, sample, [before])) == (kept[0].answer != KEEP):
                return kept[0].key, kept[0].answer
        others = [one for one in self.labelers if one.name != labeler.name and not one.is_model]
        meant = _renamings(labeler, _sample(labeler.boxes), others)
        return (reorder_question(meant).key, "") if meant else None

    def scale_of(self, labeler: Labeler) -> tuple[str, str] | None:
        """Find a labeler whose files declare no other size, but whose boxes are of another scale."""
        reach, count, lost = labeler.reading.reach, len(labeler.boxes), labeler.tally.rejected
        if not reach or not count or 0.85 < reach < 1.2:
            return None
        others = [one for one in self.labelers if one.name != labeler.name and not one.reading.open_questions]
        # A project of an earlier version does not know its labelers' reach.
        others = [
            one for one in others if (1.15 * reach if reach < 1 else 0) < (one.reading.reach or 1) < 1.2
        ]
        others += [one for one in self._earlier if one.name == labeler.name and _answered(one, SCALE)]
        own, theirs = _overlay(labeler, _sample(labeler.boxes), others)
        as_written = _supported(own, theirs)
        if as_written.share > 0.3:
            return None
        factor = _best_factor(own, theirs, enlarges=reach < 1)
        scaled = _supported(own.with_columns(xyxy=own.xyxy * factor), theirs, 0.5)
        if scaled.share >= max(0.4, 2 * as_written.share) and reach * factor < 1.1:
            is_simple = factor in (0.25, 0.5, 2, 4)
            if scaled.shared >= (3 if is_simple else 10):
                return scale_question(factor).key, RESCALE
            if is_simple and scaled.share == 1 and not as_written.shared:
                return scale_question(factor).key, ""
        is_cramped = 0.2 < reach <= 0.5 and count >= 20 and any(one.reading.reach > 0.8 for one in others)
        if is_cramped or (1.3 <= reach <= 4.5 and lost >= max(10, 0.7 * count)):
            return scale_question(2.0 ** -np.ceil(np.log2(reach) - 0.02)).key, ""
        return None

    def _witnesses(self, labeler: Labeler, question: ImportQuestion) -> list[Labeler]:
        kind = question.key.partition(":")[0]

        def is_sure(one: Labeler) -> bool:
            return not any(own.key.startswith((kind, FOLDER)) for own in one.reading.open_questions)

        # Earlier boxes show which images a file meant. They show its frame only if that was in question then.
        before = [one for one in self._earlier if question.key.startswith(FOLDER) or _answered(one, kind)]
        own = [one for one in before if (one.name, one.source) == (labeler.name, labeler.source)]
        return list(filter(is_sure, [*own, *(one for one in self.labelers if one is not labeler)]))

    def _tried(self, labeler: Labeler, question: ImportQuestion) -> dict[str, Labeler]:
        """The labeler under each answer. Empty if the files can no longer be read."""
        if (labeler, question.key) not in self._trials:
            trials = self._trials[labeler, question.key] = {}
            for answer in (answer for answer in question.choices if answer != NO_FOLDER):
                with suppress(UserError):
                    trials[answer] = with_answer(labeler, question.key, answer, self._reread)
        return self._trials[labeler, question.key]

    def _support(
        self, labeler: Labeler, question: ImportQuestion, others: Sequence[Labeler]
    ) -> dict[str, _Support]:
        support = {}
        for answer, trial in self._tried(labeler, question).items():
            doubtful = question.images_among(trial.images, trial.former_paths)
            rows = np.array([path in doubtful for path in trial.images], bool)[trial.boxes.image]
            support[answer] = _supported(*_overlay(trial, _sample(trial.boxes[rows]), others))
        return support


def _content(labeler: Labeler) -> frozenset[object]:
    paths = (labeler.images[image] for image in labeler.boxes.image)
    return frozenset((*labeler.images, *zip(paths, map(tuple, labeler.boxes.xyxy.tolist()), strict=True)))


def _answered(labeler: Labeler, kind: str) -> bool:
    return any(one.answer and one.key.startswith(kind) for one in labeler.reading.questions)


def _winner(support: dict[str, _Support], rivals_share: float) -> str:
    """The answer that the others bear out, if they bear out no other answer even half as well."""
    ranked = sorted(support, key=lambda answer: -support[answer].share)
    shares = [support[answer].share for answer in ranked]
    return ranked[0] if len(ranked) > 1 and shares[0] >= 0.4 and shares[1] <= rivals_share * shares[0] else ""


def _overlay(labeler: Labeler, boxes: Boxes, others: Sequence[Labeler]) -> tuple[Boxes, Boxes]:
    """Those of the labeler's `boxes` whose images the others checked, and the others' boxes there."""
    number_of = {labeler.images[number]: number for number in np.unique(boxes.image).tolist()}
    tables, checked = [], []
    for other in others:
        image = np.array([number_of.get(path, -1) for path in other.images], np.int64)
        if len(shared := image[image >= 0]):
            theirs = other.boxes.with_columns(image=image[other.boxes.image])
            tables.append(theirs[theirs.image >= 0])
            checked += shared.tolist()
    theirs = Boxes.concat(tables)
    return boxes[np.isin(boxes.image, checked)], theirs[np.argsort(theirs.image, kind="stable")]


def _supported(own: Boxes, theirs: Boxes, least_iou: float = _SAME_DEFECT) -> _Support:
    i, j = _same_defects(own, theirs, least_iou)
    shared = len(np.unique(i))
    return _Support(len(own), shared, max(shared / max(len(own), 1), len(np.unique(j)) / max(len(theirs), 1)))


def _same_defects(own: Boxes, theirs: Boxes, least_iou: float = _SAME_DEFECT) -> tuple[Ints, Ints]:
    i, j = pairs_between(own.xyxy, own.image, theirs.xyxy, theirs.image)
    same = iou(own.xyxy[i], theirs.xyxy[j]) >= least_iou
    return i[same], j[same]


def _sample(boxes: Boxes) -> Boxes:
    """All the boxes of enough images to judge by."""
    images = np.unique(boxes.image)
    return boxes[np.isin(boxes.image, images[:: len(boxes) // _BOXES_JUDGED + 1])]


def _renamings(labeler: Labeler, boxes: Boxes, others: Sequence[Labeler]) -> dict[str, str]:
    """The names that the others nearly always have in place of the labeler's, if two or more trade places."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for other in others:
        own, theirs = _overlay(labeler, boxes, [other])
        i, j = _same_defects(own, theirs)
        for written, named in zip(own.label[i].tolist(), theirs.label[j].tolist(), strict=True):
            votes[labeler.class_names[written]][other.class_names[named]] += 1
    usual = {written: own.most_common(1)[0] for written, own in votes.items()}
    meant = {
        written: name
        for written, (name, count) in usual.items()
        if name_key(name) != name_key(written) and count >= max(5, 0.7 * votes[written].total())
    }
    # A habit pulls one class into another. In a reordered list, the class that was written moves as well.
    targets = set(map(name_key, meant.values()))
    return meant if len(targets) == len(meant) and targets & set(map(name_key, meant)) else {}


def _best_factor(own: Boxes, theirs: Boxes, enlarges: bool) -> float:
    """The factor that lays most of a labeler's boxes on the others'. A round one wins if it does as well."""
    starts = np.searchsorted(theirs.image, own.image)
    counts = np.minimum(
        np.searchsorted(theirs.image, own.image, "right") - starts, 4_000_000 // max(len(own), 1)
    )
    a, b = np.repeat(own.xyxy, counts, axis=0), theirs.xyxy[ranges(starts, counts)]
    factors = b.sum(axis=1) / a.sum(axis=1)
    fitting = (iou(a * factors[:, None], b) >= 0.5) & (factors > 1.15 if enlarges else factors < 0.87)
    if not len(factors := np.sort(factors[fitting])):
        return 1
    ends = np.searchsorted(factors, factors * 1.04)
    start = int((ends - np.arange(len(factors))).argmax())
    exact = round(float(np.median(factors[start : ends[start]])), 3)
    rounded = round(exact * 2) / 2 if enlarges else 2 / round(2 / exact)

    def fit(factor: float) -> float:
        return float(best_overlap(own.xyxy * factor, own.image, theirs.xyxy, theirs.image).sum())

    return rounded if abs(rounded / exact - 1) < 0.06 and fit(rounded) >= 0.9 * fit(exact) else exact


def without_piles(labelers: Sequence[Labeler]) -> list[Labeler]:
    """Leave out the largest records of each image that is over the limit on overlapping pairs.

    Thousands of boxes on one spot, as from a model without suppression, would exhaust the memory.
    """
    result = list(labelers)
    totals: Counter[str] = Counter()
    for labeler in labelers:
        totals.update(dict(zip(labeler.images, np.bincount(labeler.boxes.image).tolist(), strict=False)))
    for path in (path for path, total in totals.items() if total**2 > 2 * limits.OVERLAPS_PER_IMAGE):
        drawn = {number: one.on_images({path}).boxes.xyxy for number, one in enumerate(result)}
        while (overlaps := _overlaps(drawn.values())) > limits.OVERLAPS_PER_IMAGE:
            number = max(drawn, key=lambda own: (_overlaps([drawn[own]]), len(drawn[own])))
            one, count = result[number], len(drawn.pop(number))
            message = (
                f"The image's boxes lie on each other in about {overlaps:,.0f} pairs, over the limit of "
                f"{limits.OVERLAPS_PER_IMAGE:,}: {count:,} boxes left out. Remove the repeated boxes."
            )
            kept = max(one.tally.kept - count, 0)
            repaired = len(one.boxes) - count - kept
            result[number] = replace(
                one.on_images(set(one.images) - {path}),
                tally=msgspec.structs.replace(
                    one.tally, kept=kept, repaired=repaired, rejected=one.tally.rejected + count
                ),
                problems=(*one.problems, Problem(one.file_of(path), message, path, "rejected")),
            )
    return result


def _overlaps(tables: Collection[Floats]) -> float:
    """Estimate from a sample how many pairs of these boxes, (N, 4) in each table, touch."""
    xyxy = np.concatenate([np.empty((0, 4)), *tables])
    sample = np.random.default_rng(0).permutation(xyxy)[:_PILE_SAMPLE]
    return (
        len(touching_pairs(sample, np.zeros(len(sample), np.int64))[0])
        * (len(xyxy) / max(len(sample), 1)) ** 2
    )
