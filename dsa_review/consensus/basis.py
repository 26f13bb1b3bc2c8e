"""What a project's imported boxes and settings fix once, whatever the expert decides."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.habits import Habits, learn_habits
from dsa_review.consensus.matching import match
from dsa_review.consensus.reliability import Reliability, estimate_reliability
from dsa_review.consensus.rules.kinds import Statistic
from dsa_review.consensus.seeds import cluster_around_seeds
from dsa_review.consensus.settings import Settings
from dsa_review.lattice.site_boxes import HeldSites
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import area
from dsa_review.model.groups import renumbered

_BOXES_AT_ONCE = 20_000
"""Slices of this size stay in the processor's cache, and keep memory flat."""
_PERCENTILES = {"largest": 100, "median": 50, "smallest": 0}

SiteFinder = Callable[[Boxes], HeldSites]
"""Describes the lattice sites in boxes, measuring their images if need be."""


class Basis:
    """Holds the project-wide facts that let one image be derived alone. Each is computed on demand."""

    def __init__(self, evidence: Evidence, settings: Settings, held_by: SiteFinder) -> None:
        self.evidence, self.held_by = evidence, held_by
        self.method, self.overlap = settings.method, settings.overlap
        self.vote_weight: Floats = np.array([settings.weights.get(name, 1.0) for name in evidence.labelers])
        self._sizes: dict[tuple[Statistic, bytes], Floats] = {}

    @cached_property
    def habits(self) -> Habits:
        return learn_habits(self.evidence)

    @cached_property
    def root(self) -> Ints:
        """Cluster the imported boxes, giving each the row that stands for its cluster."""
        boxes = self.evidence.boxes
        cuts = np.unique(np.searchsorted(boxes.image, boxes.image[::_BOXES_AT_ONCE])).tolist()
        roots = [np.empty(0, np.int64)]
        for start, stop in zip(cuts, [*cuts[1:], len(boxes)], strict=False):
            part = boxes[start:stop]
            if self.method == "paper":
                roots.append(start + cluster_around_seeds(part, self.overlap))
            else:
                roots.append(start + match(self.habits.evened(part), self.evidence.class_count, self.overlap))
        return np.concatenate(roots)

    @cached_property
    def reliability(self) -> Reliability:
        return estimate_reliability(self.evidence, *renumbered(self.root))

    @cached_property
    def box_weight(self) -> Floats:
        """Give each labeler's weight in a fused box."""
        return self.vote_weight if self.method == "paper" else self.vote_weight * self.habits.skill

    def size_statistic(self, statistic: Statistic, labels: Flags) -> Floats:
        """Compute a statistic of each labeler's areas, in px², over their boxes with the flagged labels.

        It is NaN for a labeler who drew none.
        """
        key = statistic, labels.tobytes()
        if key not in self._sizes:
            boxes = self.evidence.boxes
            rows = np.flatnonzero(labels[boxes.label])
            sizes, labeler = area(boxes.xyxy.take(rows, 0)), boxes.labeler[rows]
            each = (sizes[labeler == number] for number in range(len(self.vote_weight)))
            self._sizes[key] = np.array(
                [np.percentile(own, _PERCENTILES[statistic]) if len(own) else np.nan for own in each]
            )
        return self._sizes[key]
