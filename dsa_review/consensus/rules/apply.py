"""Running rules over a table of boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dsa_review.consensus.basis import Basis, SiteFinder
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule, SizeStatistic
from dsa_review.lattice.site_boxes import HeldSites
from dsa_review.model import geometry
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.groups import distinct_pairs, marked, maxima, minima
from dsa_review.model.names import name_key

_HAIR = 1e-9
"""Keeps "half or more" true for exactly half, whatever rounding the fusion left."""


@dataclass(frozen=True, eq=False)
class RuleContext:
    """Tells rules about the images and class names that a table of boxes refers to."""

    names: Sequence[str]
    frame: Floats
    """(images, 2): width and height in pixels."""
    partition: Ints
    """(images,): places in `partitions`."""
    partitions: Sequence[str]
    basis: Basis | None = None
    """None for predictions, which no labeler drew."""
    sites: SiteFinder | None = None
    """Takes the place of the basis for predictions. With neither, no image has a lattice."""

    def held_by(self, boxes: Boxes) -> HeldSites:
        finder = self.basis.held_by if self.basis else self.sites
        return finder(boxes) if finder else HeldSites.unknown(len(boxes))


@dataclass(frozen=True, eq=False)
class Subjects:
    """Holds the boxes that rules work on. The arrays have a row per box, but for the `member_` ones."""

    boxes: Boxes
    group: Ints
    """Only boxes of one group meet. Usually the image."""
    present: Flags
    pinned: Flags
    """These act on others and are never changed."""
    acts: Flags
    """Only these may merge with or remove another."""
    member_row: Ints
    member_labeler: Ints
    member_label: Ints
    """An entry per imported box behind a row."""
    excepted: Mapping[str, Flags] = field(default_factory=dict)

    def copies(self, rows: Ints, group: Ints) -> Subjects:
        """Copy these rows, which may repeat, into new groups."""
        order = np.argsort(self.member_row, kind="stable")
        starts = np.searchsorted(self.member_row[order], np.arange(len(self.boxes) + 1))
        counts = starts[rows + 1] - starts[rows]
        members = order[geometry.ranges(starts[rows], counts)]
        return Subjects(
            self.boxes[rows],
            group,
            self.present[rows],
            self.pinned[rows],
            self.acts[rows],
            np.repeat(np.arange(len(rows)), counts),
            self.member_labeler[members],
            self.member_label[members],
            {rule: flags[rows] for rule, flags in self.excepted.items()},
        )


@dataclass(frozen=True, eq=False)
class RuleStep:
    """Records which rows one rule changed."""

    rule: Rule
    rows: Ints
    before: Boxes
    """Those rows as the rule found them."""


class RuleResult:
    """Runs rules over boxes. Every box keeps its row, so a result can be traced to what it was made from."""

    def __init__(self, subjects: Subjects, context: RuleContext, rules: Sequence[Rule]) -> None:
        self._subjects, self._context = subjects, context
        given = subjects.boxes
        self.boxes = given.with_columns(
            xyxy=given.xyxy.copy(), label=given.label.copy(), score=given.score.copy()
        )
        self.alive: Flags = subjects.present.copy()
        self.merged_into: Ints = np.arange(len(given))
        """The row that each has become part of: itself, unless it was merged into another."""
        self.steps: list[RuleStep] = []
        for rule in rules:
            if rule.enabled:
                self._apply(rule)

    def support(self) -> Ints:
        """Count the labelers who drew each row, or a part of it."""
        rows, _ = distinct_pairs(self.merged_into[self._subjects.member_row], self._subjects.member_labeler)
        return np.bincount(rows, minlength=len(self.merged_into))

    def _apply(self, rule: Rule) -> None:
        scope = self._scope(rule)
        rows = np.flatnonzero(scope & ~self._subjects.pinned)
        if not len(rows):
            return
        xyxy = self.boxes.xyxy.take(rows, 0)
        match rule:
            case kinds.Merge():
                self._merge(rule, rows, np.flatnonzero(scope & self._subjects.pinned))
            case kinds.RemoveInside():
                containers = (
                    self.alive & self._subjects.acts & self._labels(rule.containers)[self.boxes.label]
                )
                inner, outer = self._inside(rows, np.flatnonzero(containers), rule.share)
                # Of two boxes that could each remove the other, the larger stays.
                mutual = containers[inner] & marked(rows, len(scope))[outer]
                lead = geometry.area(self.boxes.xyxy[outer]) - geometry.area(self.boxes.xyxy[inner])
                doomed = inner[~mutual | (lead > 0) | ((lead == 0) & (outer < inner))]
                self._remove(rule, np.flatnonzero(marked(doomed, len(scope))))
            case kinds.Rename():
                self._relabel(rule, rows, np.full(len(rows), self._label(rule.to)))
            case kinds.ReclassifyBySize():
                limit = self._size_limit(rule, rows)
                larger = geometry.area(xyxy) > limit + _HAIR
                label = np.where(larger, self._label(rule.larger), self._label(rule.otherwise))
                self._relabel(rule, rows, np.where(np.isnan(limit), -1, label))
            case kinds.RemoveBySize():
                excess = geometry.area(xyxy) - rule.size
                self._remove(rule, rows[excess < -_HAIR if rule.side == "smaller" else excess > _HAIR])
            case kinds.RemoveByShape():
                sides = xyxy[:, 2:] - xyxy[:, :2]
                self._remove(rule, rows[sides.max(axis=1) > rule.ratio * sides.min(axis=1) + _HAIR])
            case kinds.RemoveBySupport():
                assert self._context.basis is not None
                # An image cannot muster more labelers than have seen it.
                needed = np.minimum(
                    rule.fewer_than, self._context.basis.evidence.voters(self.boxes.image[rows])
                )
                self._remove(rule, rows[self.support()[rows] < needed])
            case kinds.RemoveByPosition():
                clear = np.hstack([xyxy[:, :2], self._context.frame[self.boxes.image[rows]] - xyxy[:, 2:]])
                edges = [rule.edge in ("any", edge) for edge in ("left", "top", "right", "bottom")]
                self._remove(rule, rows[clear[:, edges].min(axis=1) <= rule.margin + _HAIR])
            case kinds.ReclassifyByOpenness() | kinds.ReclassifyBySites():
                excess = self._excess(rule, rows)
                if isinstance(rule, kinds.ReclassifyBySites):
                    label = np.where(excess >= 0, self._label(rule.larger), self._label(rule.otherwise))
                else:
                    label = np.where(excess < 0, self._label(rule.less_open), self._label(rule.otherwise))
                self._relabel(rule, rows, np.where(np.isnan(excess), -1, label))
            case kinds.RemoveByOpenness() | kinds.RemoveBySites():
                excess = self._excess(rule, rows)
                self._remove(rule, rows[excess > 0 if rule.side == "more" else excess < 0])
            case kinds.Snap():
                self._snap(rule, rows)

    def _excess(self, rule: Rule, rows: Ints) -> Floats:
        """Return how far each box's sites lie above the rule's limit; NaN for a box without any."""
        held = self._context.held_by(self.boxes[rows])
        return np.round(getattr(held, rule.quantity) - getattr(rule, rule.limit), 9)

    def _snap(self, rule: kinds.Snap, rows: Ints) -> None:
        boxes, before = self.boxes, self.boxes[rows]
        xyxy = self._context.held_by(before).snapped(rule.width)
        snaps = ~np.isnan(xyxy[:, 0])
        rows, before, xyxy = rows[snaps], before[snaps], xyxy[snaps]
        boxes.xyxy[rows] = xyxy
        # Boxes of one class that land on the same sites are one defect, and the surest of them stays.
        order = np.argsort(-np.nan_to_num(before.score, nan=np.inf), kind="stable")
        order = order[self._subjects.acts[rows[order]]]
        places = np.column_stack([self._subjects.group[rows], before.label, xyxy])[order]
        _, first, same = np.unique(places, axis=0, return_index=True, return_inverse=True)
        twins, kept = rows[order], rows[order[first[same]]]
        self._absorb(twins[twins != kept], kept[twins != kept])
        changed = (xyxy != before.xyxy).any(axis=1) | ~self.alive[rows]
        if changed.any():
            self.steps.append(RuleStep(rule, rows[changed], before[changed]))

    def _scope(self, rule: Rule) -> Flags:
        subjects, context = self._subjects, self._context
        scope = self.alive & self._labels(rule.classes)[self.boxes.label]
        if rule.partitions:
            scope &= _named(context.partitions, rule.partitions)[context.partition[self.boxes.image]]
        if rule.labelers and context.basis:
            others = ~_named(context.basis.evidence.labelers, rule.labelers)[subjects.member_labeler]
            scope[self.merged_into[subjects.member_row[others]]] = False
        if rule.id in subjects.excepted:
            scope[self.merged_into[subjects.excepted[rule.id]]] = False
        return scope

    def _labels(self, names: Sequence[str]) -> Flags:
        return _named(self._context.names, names) if names else np.ones(len(self._context.names), bool)

    def _label(self, name: str) -> int:
        found = np.flatnonzero(self._labels([name]))
        return int(found[0]) if len(found) else -1

    def _size_limit(self, rule: kinds.ReclassifyBySize, rows: Ints) -> Floats:
        if not isinstance(rule.size, SizeStatistic):
            return np.full(len(rows), rule.size)
        subjects, basis = self._subjects, self._context.basis
        assert basis is not None
        by_labeler = basis.size_statistic(rule.size.statistic, self._labels(rule.size.classes))
        if rule.size.labeler:
            own = by_labeler[_named(basis.evidence.labelers, [rule.size.labeler])]
            return np.full(len(rows), own[0] if len(own) else np.nan)
        row, count = self.merged_into[subjects.member_row], len(self.merged_into)
        gave_class = subjects.member_label == self.boxes.label[row]
        asked = gave_class | ~marked(row[gave_class], count)[row]
        return maxima(row[asked], by_labeler[subjects.member_labeler[asked]], count, np.nan)[rows]

    def _inside(self, inner: Ints, outer: Ints, share: float) -> tuple[Ints, Ints]:
        xyxy, group = self.boxes.xyxy, self._subjects.group
        a, b = geometry.pairs_between(xyxy.take(inner, 0), group[inner], xyxy.take(outer, 0), group[outer])
        inner, outer = inner[a], outer[b]
        covered = geometry.intersection(xyxy[inner], xyxy[outer]) / geometry.area(xyxy[inner])
        inside = (covered >= share - _HAIR) & (inner != outer)
        return inner[inside], outer[inside]

    def _merge(self, rule: kinds.Merge, rows: Ints, pinned: Ints) -> None:
        boxes = self.boxes
        rows = rows[self._subjects.acts[rows]]
        candidates, before = rows, boxes[rows]
        if len(pinned):
            # The expert's box takes in the pieces that lie in it, and keeps its shape.
            inner, outer = self._inside(rows, pinned, 0.5)
            alike = boxes.label[inner] == boxes.label[outer]
            inner, first = np.unique(inner[alike], return_inverse=True)
            self._absorb(inner, minima(first, outer[alike], len(inner)))
            rows = rows[self.alive[rows]]
        while len(rows) > 1:
            xyxy = boxes.xyxy.take(rows, 0)
            group = self._subjects.group[rows] * len(self._context.names) + boxes.label[rows]
            i, j = geometry.touching_pairs(geometry.grown(xyxy, (rule.within or 0) / 2 + _HAIR), group)
            if rule.within is None:
                enough = geometry.iou(xyxy[i], xyxy[j]) >= rule.min_iou * (1 - _HAIR)
                i, j = i[enough], j[enough]
            if not len(i):
                break
            root = geometry.components(len(rows), i, j)
            leads = root == np.arange(len(rows))
            boxes.xyxy[rows[leads]] = geometry.covers(xyxy, root, len(rows))[leads]
            # A person behind any piece (no score) stands behind the whole.
            best = maxima(root, np.nan_to_num(boxes.score[rows], nan=np.inf), len(rows))[leads]
            boxes.score[rows[leads]] = np.where(np.isinf(best), np.nan, best)
            self._absorb(rows[~leads], rows[root[~leads]])
            rows = rows[leads & np.isin(group, group[i])]
        gone = ~self.alive[candidates]
        touched = gone | marked(self.merged_into[candidates[gone]], len(self.merged_into))[candidates]
        if touched.any():
            self.steps.append(RuleStep(rule, candidates[touched], before[touched]))

    def _absorb(self, rows: Ints, into: Ints) -> None:
        self.alive[rows] = False
        self.merged_into[rows] = into
        self.merged_into = self.merged_into[self.merged_into]

    def _remove(self, rule: Rule, rows: Ints) -> None:
        self._record(rule, rows)
        self.alive[rows] = False

    def _relabel(self, rule: Rule, rows: Ints, label: Ints) -> None:
        changed = (label >= 0) & (label != self.boxes.label[rows])
        self._record(rule, rows[changed])
        self.boxes.label[rows[changed]] = label[changed]

    def _record(self, rule: Rule, rows: Ints) -> None:
        if len(rows):
            self.steps.append(RuleStep(rule, rows, self.boxes[rows]))


def _named(known: Sequence[str], wanted: Sequence[str]) -> Flags:
    keys = {name_key(name) for name in wanted}
    return np.array([name_key(name) in keys for name in known], bool)
