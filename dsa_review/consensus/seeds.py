"""The paper's clustering: each seed label takes every free label that overlaps it enough."""

import numpy as np

from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.geometry import iou, touching_pairs
from dsa_review.model.groups import marked, minima, sums


def cluster_around_seeds(boxes: Boxes, threshold: float) -> Ints:
    """Cluster the boxes as the paper does, giving each the row of its seed.

    The paper draws seeds at random. Here the most central label goes first: the one with the largest
    sum of IoUs that reach the threshold, then the leftmost. That does not depend on input order.
    """
    count = len(boxes)
    i, j = touching_pairs(boxes.xyxy, boxes.image)
    # Whole millionths sum exactly in any order, and keep an IoU of 0.5 from landing a hair under it.
    overlap = np.floor(iou(boxes.xyxy[i], boxes.xyxy[j]) * 1e6 + 1e-3)
    near = overlap >= round(threshold * 1e6)
    i, j, overlap = i[near], j[near], overlap[near]
    order = np.argsort(-(sums(i, overlap, count) + sums(j, overlap, count)), kind="stable")
    turn = np.empty(count, np.int64)
    turn[order] = np.arange(count)
    earlier, later = np.minimum(turn[i], turn[j]), np.maximum(turn[i], turn[j])

    # All labels with no undecided neighbour ahead of them become seeds at once; one by one gives the same.
    taken = np.zeros(count, bool)
    ahead, behind = earlier, later
    while len(ahead):
        is_seed = ~marked(behind, count)
        taken[behind[is_seed[ahead]]] = True
        undecided = ~taken[ahead] & ~taken[behind]
        ahead, behind = ahead[undecided], behind[undecided]
    from_seed = ~taken[earlier]
    first_seed = minima(later[from_seed], earlier[from_seed], count)
    return order[np.where(taken, first_seed, np.arange(count))][turn]
