"""A labeler whose class contradicts the others' systematically, as when a class list was reordered."""

from typing import NamedTuple

import numpy as np

from dsa_review.consensus.basis import Basis
from dsa_review.model.groups import sums

_LEAST_CASES = 5


class Contradiction(NamedTuple):
    """Counts how often a labeler wrote one class where the others agree on another."""

    labeler: int
    written: int
    agreed: int
    cases: int
    total: int
    """The labeler's boxes on defects where the others agree on that class."""
    image: int
    """The first example."""


def contradictions(basis: Basis) -> list[Contradiction]:
    evidence, root = basis.evidence, basis.root
    boxes, classes = evidence.boxes, evidence.class_count
    votes = (boxes.label < classes).astype(float)
    # The others agree exactly where their labels have no spread.
    others, total, squares = (
        sums(root, values, len(root))[root] - values
        for values in (votes, votes * boxes.label, votes * boxes.label**2)
    )
    enough = others >= np.clip(evidence.voters(boxes.image) - 1, 1, 2)
    rows = np.flatnonzero((votes > 0) & enough & (total**2 == others * squares))
    agreed = (total[rows] / others[rows]).astype(np.int64)
    cases = boxes.labeler[rows] * classes + agreed
    cells, first, counts = np.unique(
        cases * classes + boxes.label[rows], return_index=True, return_counts=True
    )
    totals = np.bincount(cases)[cells // classes]
    share = counts / totals
    wrong = (cells % classes != cells // classes % classes) & (counts >= _LEAST_CASES)
    # Borderline defects pull one way. A reordered list displaces the class that was written as well.
    displaced = np.isin(
        cells // classes**2 * classes + cells % classes, cells[wrong & (share >= 0.25)] // classes
    )
    odd = wrong & (((share >= 0.8) & (counts >= 2 * _LEAST_CASES)) | (displaced & (share >= 0.25)))
    return [
        Contradiction(cell // classes**2, cell % classes, cell // classes % classes, count, whole, image)
        for cell, count, whole, image in np.stack([cells, counts, totals, boxes.image[rows[first]]], 1)[
            odd
        ].tolist()
    ]
