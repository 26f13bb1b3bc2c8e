"""How far the labelers agree with each other. Only those with a record for an image count on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsa_review.consensus.derivation import Clusters
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.groups import sums


def ratio(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    """Divide, giving NaN where the whole is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def krippendorff_alpha(unit: Ints, value: Ints) -> float:
    """Compute alpha for nominal values, given one entry per observation.

    It is NaN where nothing varies or can be paired.
    """
    observers = np.bincount(unit)
    paired = observers[unit] > 1
    unit, value = unit[paired], value[paired]
    width = int(value.max(initial=0)) + 1
    cells, alike = np.unique(unit * width + value, return_counts=True)
    size = observers[cells // width]
    observed = float((alike * (size - alike) / (size - 1)).sum())
    expected = len(value) ** 2 - int((np.bincount(value) ** 2).sum())
    return 1 - (len(value) - 1) * observed / expected if expected else float("nan")


@dataclass(frozen=True, eq=False)
class Pairs:
    """Counts what two labelers share on the images that both saw. Each array is (labelers, labelers)."""

    images: Ints
    marks: Ints
    """The defects that the one marked plus those that the other marked."""
    same_place: Ints
    same_class: Ints

    def agreement(self, with_class: bool) -> Floats:
        """Compute each pair's Dice coefficient: the share of their marks that the other made too."""
        shares = ratio(2 * (self.same_class if with_class else self.same_place), self.marks)
        np.fill_diagonal(shares, np.nan)
        return shares


class Votes:
    """Holds one vote per cluster and labeler who drew in it, on the flagged images."""

    def __init__(self, clusters: Clusters, images: Flags, counted: Flags) -> None:
        """`counted` flags the imported boxes that take part."""
        self._clusters, self._images = clusters, images
        self._evidence = evidence = clusters.evidence
        members = clusters.members
        rows = np.flatnonzero(images[members.image] & counted)
        # The paper's method lets a labeler have several boxes in a cluster: the first stands for them.
        keys = clusters.cluster_of[rows] * len(evidence.labelers) + members.labeler[rows]
        self._rows = rows = rows[np.unique(keys, return_index=True)[1]]
        self._cluster, self._image = clusters.cluster_of[rows], members.image[rows]
        self._labeler, self._label = members.labeler[rows], members.label[rows]

    @cached_property
    def pairs(self) -> Pairs:
        from scipy.sparse import csr_array  # Slow to import, and the window gets here in a thread.

        evidence = self._evidence

        def by_labeler(row: Ints, labeler: Ints, rows: int = 0) -> csr_array:
            shape = rows or int(row.max(initial=0)) + 1, len(evidence.labelers)
            return csr_array((np.ones(len(row), np.int64), (row, labeler)), shape=shape)

        shown = np.flatnonzero(self._images)
        row, witness = evidence.witnesses(shown)
        records = by_labeler(shown[row], witness, len(self._images))
        seen = (by_labeler(self._image, self._labeler, len(self._images)).T @ records).toarray()
        places = by_labeler(self._cluster, self._labeler)
        answer = np.unique(self._cluster * len(evidence.names) + self._label, return_inverse=True)[1]
        answers = by_labeler(answer, self._labeler)
        return Pairs(
            (records.T @ records).toarray(),
            seen + seen.T,
            (places.T @ places).toarray(),
            (answers.T @ answers).toarray(),
        )

    def disagreements(self, first: int, second: int, with_class: bool) -> Ints:
        """Find the imported boxes that only one of two labelers drew, on the images that both saw."""
        image, witness = self._evidence.witnesses(np.arange(len(self._images)))
        shared = np.bincount(image[(witness == first) | (witness == second)], minlength=len(self._images)) > 1
        own = np.flatnonzero(shared[self._image] & ((self._labeler == first) | (self._labeler == second)))
        keys = self._cluster[own] * len(self._evidence.names) + self._label[own] * with_class
        _, place, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return self._rows[own[counts[place] == 1]]

    def alpha(self, with_misses: bool) -> float:
        """Compute alpha among people, with a cluster as the unit.

        With `with_misses`, not drawing a cluster is a value of its own; otherwise it is missing data.
        """
        evidence = self._evidence
        person = ~evidence.is_model[self._labeler]
        unit, value = self._cluster[person], self._label[person]
        if with_misses:
            drew = np.bincount(unit, minlength=len(self._clusters))
            absent = np.where(drew > 0, evidence.people[self._clusters.fused.image] - drew, 0)
            unit = np.concatenate([unit, np.repeat(np.arange(len(absent)), absent)])
            value = np.concatenate([value, np.full(absent.sum(), len(evidence.names))])
        return krippendorff_alpha(unit, value)

    def size_bias(self, sizes: Floats) -> tuple[Floats, Ints]:
        """Measure how much larger each labeler's boxes are than the others' on the same defects.

        Returns a geometric mean per labeler, where 0.1 is 10 %, and the imported rows that were compared, the
        most unusual first.
        """
        count, labelers = len(self._clusters), len(self._evidence.labelers)
        own = np.log(sizes[self._rows])
        others = np.bincount(self._cluster, minlength=count)[self._cluster] - 1
        shared = others > 0
        excess = (own - ratio(sums(self._cluster, own, count)[self._cluster] - own, others))[shared]
        labeler = self._labeler[shared]
        mean = ratio(sums(labeler, excess, labelers), np.bincount(labeler, minlength=labelers))
        return np.expm1(mean), self._rows[shared][np.argsort(-np.abs(excess))]
