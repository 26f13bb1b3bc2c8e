"""Filtering and sorting the gallery's boxes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.geometry import area
from dsa_review.model.groups import distinct_pairs
from dsa_review.project.snapshot import Snapshot

SortKey = Literal["class", "labeler", "folder", "size", "confidence", "openness"]
Drawers = Sequence[tuple[str, ...]]
"""For each box, the labelers who drew it."""


@dataclass(frozen=True)
class Arrangement:
    """Says which boxes to show, and in what order. None leaves a filter off, or keeps the order."""

    label: str | None = None
    labeler: str | None = None
    folder: str | None = None
    sort_by: SortKey | None = None
    descending: bool = False
    between: tuple[float, float] | None = None
    """Limits on the number that is sorted by: px² for the size, and otherwise percent."""

    def rows(
        self, snapshot: Snapshot, boxes: Boxes, names: Sequence[str], drawers: Callable[[], Drawers]
    ) -> Ints:
        """Choose and order rows of `boxes`. Those without the number that is sorted by come last."""
        evidence, keep = snapshot.evidence, np.ones(len(boxes), bool)
        folder = evidence.partition[boxes.image]
        who = drawers() if self.labeler is not None or self.sort_by == "labeler" else ()
        if self.label is not None:
            keep &= np.isin(boxes.label, [label for label, name in enumerate(names) if name == self.label])
        if self.labeler is not None:
            keep &= np.array([self.labeler in own for own in who], bool)
        if self.folder is not None:
            keep &= np.array([name == self.folder for name in evidence.partitions], bool)[folder]
        key: Floats | Ints
        match self.sort_by:
            case "class":
                key = boxes.label
            case "labeler":
                key = np.unique(np.array([", ".join(own) for own in who], str), return_inverse=True)[1]
            case "folder":
                key = folder
            case "size":
                key = area(boxes.xyxy)
            case "confidence":
                key = 100 * boxes.score
            case "openness":
                key = 100 * snapshot.measurements.held_by(boxes).openness.clip(max=1)
            case None:
                key = np.arange(len(boxes))
        if self.between:
            keep &= (key >= self.between[0]) & (key <= self.between[1])
        rows = np.flatnonzero(keep)
        return rows[np.argsort(-key[rows] if self.descending else key[rows], kind="stable")]


def drawn_by(snapshot: Snapshot, boxes: Boxes) -> Drawers:
    """Name who drew each box: its own labeler, or all who drew a part of the merged box with its id."""
    clusters, merged_into, names = (
        snapshot.clusters,
        snapshot.whole.after_rules.merged_into,
        snapshot.evidence.labelers,
    )
    wanted = np.isin(clusters.members.id, boxes.id)
    whole_of = merged_into[clusters.cluster_of]
    whole_by_id = dict(zip(clusters.members.id[wanted].tolist(), whole_of[wanted].tolist(), strict=True))
    parts = np.isin(whole_of, whole_of[wanted])
    people: defaultdict[int | None, tuple[str, ...]] = defaultdict(tuple)
    for whole, labeler in zip(*distinct_pairs(whole_of[parts], clusters.members.labeler[parts]), strict=True):
        people[int(whole)] += (names[labeler],)
    rows = zip(boxes.labeler.tolist(), boxes.id.tolist(), strict=True)
    return [(names[labeler],) if labeler >= 0 else people[whole_by_id.get(box)] for labeler, box in rows]
