"""What other merge settings would change."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.settings import Settings
from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.geometry import iou, pair_off, pairs_between
from dsa_review.model.groups import marked
from dsa_review.project.snapshot import Snapshot

_SAME_BOX = 0.5
_BOXES_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Holds what other merge settings would change."""

    trial: Snapshot
    counts: dict[str, tuple[int, int]]
    """By what is counted: now, and in the trial."""
    lost: Boxes
    gained: Boxes
    """Final boxes that have no counterpart of their class on the other side. Sorted by image."""

    @cached_property
    def changes(self) -> Boxes:
        both = Boxes.concat([self.lost, self.gained])
        return both[np.lexsort((both.xyxy[:, 1], both.image))]

    @property
    def images(self) -> Ints:
        """List the images on which the final labels differ."""
        return np.union1d(self.lost.image, self.gained.image)


def compare(now: Snapshot, settings: Settings, progress: Progress = no_progress) -> Comparison:
    trial = now.with_settings(settings)
    totals: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    lost, gained = [], []
    for span in now.spans(_BOXES_AT_ONCE):
        progress("Comparing", span.start, len(now.images))
        before = now.span(span)
        after = before if settings == now.settings else trial.span(span)
        for total, derivation in zip(totals, (before, after), strict=True):
            total.update(_counts(derivation))
        only_before, only_after = differing(before.final, after.final)
        lost.append(only_before)
        gained.append(only_after)
    counts = {name: (totals[0][name], totals[1][name]) for name in totals[0]}
    return Comparison(trial, counts, Boxes.concat(lost), Boxes.concat(gained))


def differing(a: Boxes, b: Boxes) -> tuple[Boxes, Boxes]:
    """Pair off the equal boxes of two tables, closest first, and return what is left of each."""
    i, j = pairs_between(a.xyxy, a.image, b.xyxy, b.image)
    overlap = iou(a.xyxy[i], b.xyxy[j]) * (a.label[i] == b.label[j])
    alike = overlap >= _SAME_BOX
    i, j = pair_off(i[alike], j[alike], overlap[alike])
    return a[~marked(i, len(a))], b[~marked(j, len(b))]


def _counts(derivation: Derivation) -> dict[str, int]:
    clusters, final = derivation.clusters, derivation.is_final
    several = clusters.evidence.voters(clusters.fused.image) > 1
    states = Counter(placed.state for placed in clusters.placed_decisions)
    return {
        "Final boxes": int(final.sum()),
        "Drawn by one labeler": int((final & several & (derivation.after_rules.support() == 1)).sum()),
        "Open ties": int(derivation.ties.sum()),
        "Stray classes": int(derivation.strays.sum()),
        "Set aside": int(clusters.set_aside.sum()),
        "Flagged decisions": states["flagged"],
        "Stale decisions": states["stale"],
    }
