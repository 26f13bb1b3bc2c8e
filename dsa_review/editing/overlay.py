"""The sets of boxes that can be shown on one image, and which box a click or a key means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dsa_review.consensus.basis import Basis
from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.fusion import OPEN
from dsa_review.editing.editor import BoxRef
from dsa_review.model.boxes import Boxes, Corners, Flags, Floats, Ints
from dsa_review.model.geometry import area, covers, gap


@dataclass(frozen=True, eq=False)
class Marks:
    """Holds boxes to show, each with its tag."""

    boxes: Boxes
    tags: list[str]
    merged: bool = False
    """Each stands for a whole final box, and not for one cluster."""

    def noted(self, notes: Sequence[str]) -> Marks:
        return replace(self, tags=[f"{tag}, {note}" for tag, note in zip(self.tags, notes, strict=True)])


def tagged(boxes: Boxes, names: Sequence[str], merged: bool = False) -> Marks:
    tags = ["?" if label == OPEN else names[label] for label in boxes.label.tolist()]
    for row in np.flatnonzero(boxes.model_made).tolist():
        tags[row] += f" (model {boxes.score[row]:.2f})"
    return Marks(boxes, tags, merged)


def labelers_marks(evidence: Evidence, image: int) -> dict[int, Marks]:
    """Collect the boxes of each labeler who has a record for the image."""
    boxes = evidence.boxes[evidence.boxes.rows_of_image(image)]
    present = evidence.witnesses(np.array([image]))[1].tolist()
    return {labeler: tagged(boxes[boxes.labeler == labeler], evidence.names) for labeler in present}


class Overlay:
    """Sorts one image's boxes into the sets that the canvas shows, and finds the box that a click means."""

    def __init__(self, derivation: Derivation) -> None:
        self._derivation, self._clusters = derivation, derivation.clusters
        self._names = derivation.clusters.evidence.names
        clusters, after_rules = derivation.clusters, derivation.after_rules
        self._outlines = clusters.fused.xyxy.copy()
        self._outlines[: clusters.imported] = covers(
            clusters.members.xyxy, clusters.cluster_of, clusters.imported
        )
        self._is_out: Flags = ~after_rules.alive[after_rules.merged_into] & ~derivation.ties & ~clusters.stale

    @cached_property
    def clusters(self) -> Marks:
        """Outline the members of each cluster that is neither a tie nor removed."""
        return self._outlined(~self._is_out & ~self._derivation.ties & ~self._clusters.drawn)

    @cached_property
    def is_single(self) -> Flags:
        """Flag each of `clusters` that has one member, so that an outline would say nothing."""
        kept = ~self._is_out & ~self._derivation.ties & ~self._clusters.drawn
        return np.bincount(self._clusters.cluster_of, minlength=len(kept))[kept] < 2

    @cached_property
    def ties(self) -> Marks:
        return self._outlined(self._derivation.ties | self._derivation.doubtful)

    @cached_property
    def dropped(self) -> Marks:
        """Outline the clusters that are rejected or set aside."""
        rejected = self._clusters.rejected
        rows = rejected | (self._clusters.set_aside & ~self._derivation.doubtful)
        return self._outlined(rows).noted(np.where(rejected[rows], "rejected", "set aside").tolist())

    @cached_property
    def removed(self) -> Marks:
        """Outline the clusters that a rule removes, or would remove whichever way their tie goes."""
        return self._outlined(self._is_out & self._clusters.kept)

    @cached_property
    def unresolved(self) -> Marks:
        """Mark the stray and stale boxes, which stop an export as ties do."""
        stale = self._clusters.stale
        rows = self._derivation.strays | stale
        marks = tagged(self._derivation.after_rules.boxes[rows], self._names, merged=True)
        return marks.noted(np.where(stale[rows], "stale", "stray").tolist())

    @cached_property
    def combined(self) -> Marks:
        return tagged(self._derivation.combined, self._names)

    @cached_property
    def final(self) -> Marks:
        return tagged(self._derivation.final, self._names, merged=True)

    @cached_property
    def corrected(self) -> Marks:
        """Mark the final boxes that the expert drew or moved."""
        rows = self._derivation.is_final & (self._clusters.drawn | self._clusters.moved)
        return tagged(self._derivation.after_rules.boxes[rows], self._names, merged=True)

    def box_of(self, ref: BoxRef) -> Corners:
        row, after_rules = self._row(ref), self._derivation.after_rules
        x1, y1, x2, y2 = (
            after_rules.boxes.xyxy[after_rules.merged_into[row]] if ref.merged else self._clusters.placed[row]
        ).tolist()
        return x1, y1, x2, y2

    def same(self, a: BoxRef, b: BoxRef) -> bool:
        owner = self._derivation.after_rules.merged_into if a.merged and b.merged else self._clusters.part_of
        return bool(owner[self._row(a)] == owner[self._row(b)])

    def at(self, shown: Sequence[Marks], x: float, y: float, reach: float) -> list[BoxRef]:
        """List the boxes under a point, the smallest first."""
        xyxy, refs = self._candidates(shown)
        return self._refs(refs, boxes_at(xyxy, x, y, reach))

    def in_reading_order(self, shown: Sequence[Marks], after: BoxRef | None, by: int) -> BoxRef | None:
        """Find the next box down the image, or the previous one."""
        _, refs = self._candidates(shown)
        if not len(refs):
            return None
        placed = self._clusters.placed[refs[:, 0]]
        order = np.lexsort((placed[:, 0], placed[:, 1]))
        order = order[np.sort(np.unique(refs[order, 0], return_index=True)[1])]
        here = np.flatnonzero(refs[order, 0] == (self._row(after) if after else -1))
        place = (here[0] + by) % len(order) if len(here) else min(by, 0)
        return self._refs(refs, order[[place]])[0]

    def nearest(self, shown: Sequence[Marks], chosen: Sequence[BoxRef]) -> BoxRef | None:
        """Find the box whose middle is closest to that of the last chosen one."""
        xyxy, refs = self._candidates(shown)
        offset = xyxy - self.box_of(chosen[-1])
        order = np.argsort(np.hypot(*(offset[:, :2] + offset[:, 2:]).T), kind="stable")
        others = (self._refs(refs, order[[place]])[0] for place in range(len(order)))
        return next((ref for ref in others if not any(self.same(ref, one) for one in chosen)), None)

    def _row(self, ref: BoxRef) -> int:
        row = self._clusters.row_of(ref.box_id)
        assert row is not None
        return row

    def _candidates(self, shown: Sequence[Marks]) -> tuple[Floats, Ints]:
        """The shown boxes, and for each its cluster and whether it is merged."""
        clusters, boxes = self._clusters, Boxes.concat([marks.boxes for marks in shown])
        ids = np.concatenate([clusters.members.id, clusters.fused.id[clusters.imported :]])
        rows = np.concatenate([clusters.cluster_of, np.arange(clusters.imported, len(clusters))])
        order = np.argsort(ids)
        merged = np.array([marks.merged for marks in shown for _ in marks.tags], np.int64)
        found = rows[order[np.searchsorted(ids, boxes.id, sorter=order)]]
        return boxes.xyxy, np.column_stack([found, merged])

    def _refs(self, refs: Ints, rows: Ints) -> list[BoxRef]:
        fused = self._clusters.fused
        first: dict[tuple[int, bool], BoxRef] = {}
        for row, merged in refs[rows].tolist():
            # A piece of a merged box and the whole of it are two things to choose from.
            is_whole = bool(merged) and (self._derivation.after_rules.merged_into == row).sum() > 1
            ref = BoxRef(int(fused.image[row]), int(fused.id[row]), bool(merged))
            first.setdefault((row, is_whole), ref)
        return list(first.values())

    def _outlined(self, rows: Flags) -> Marks:
        clusters = self._clusters
        marks = tagged(clusters.fused.with_columns(xyxy=self._outlines)[rows], self._names)
        numbers = np.flatnonzero(rows)
        for place in np.flatnonzero(marks.boxes.label == OPEN).tolist():
            votes = np.unique(clusters.members.label[clusters.cluster_of == numbers[place]])
            classes = votes[votes < clusters.evidence.class_count]
            named = classes if len(classes) > 1 else votes
            marks.tags[place] = " or ".join(self._names[label] for label in named) or "?"
        return marks


def boxes_at(xyxy: Floats, x: float, y: float, reach: float = 0) -> Ints:
    """Find the rows of `xyxy` (n, 4) within `reach` pixels of a point, the smallest box first."""
    rows = np.flatnonzero(gap(xyxy, np.array([x, y, x, y])) <= reach)
    return rows[np.argsort(area(xyxy[rows]), kind="stable")]


def usual_box(basis: Basis, name: str, x: float, y: float) -> Corners:
    """Make a square of the class's usual size around a point, for drawing without a mouse."""
    half = max(float(np.exp(basis.reliability.log_size[basis.evidence.label_of(name), 0] / 2)), 8) / 2
    return x - half, y - half, x + half, y + half
