"""A cluster's class and box."""

import numpy as np

from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.groups import marked, maxima, minima, sums

OPEN = -1
"""The label of a cluster whose vote has more than one leader."""
_PERSON_EDGE = 1e-6


def vote(boxes: Boxes, cluster: Ints, clusters: int, vote_weight: Floats, stray_from: int | None) -> Ints:
    """Find each cluster's leading label, or OPEN. Between equal votes, more people beat fewer.

    Labels from `stray_from` on mark a place and do not vote; a cluster with no other takes its most used.
    """
    vote_weight = vote_weight + _PERSON_EDGE * ~boxes.model_made
    width = int(boxes.label.max(initial=0)) + 1
    keys = cluster * width + boxes.label
    order = np.argsort(keys, kind="stable")
    first = np.diff(keys[order], prepend=-1) != 0
    owner, label = np.divmod(keys[order][first], width)
    votes = sums(np.cumsum(first) - 1, vote_weight[order], len(owner))
    counts: Flags = label < (width if stray_from is None else stray_from)
    votes[~counts & marked(owner[counts], clusters)[owner]] = 0
    leads = votes > maxima(owner, votes, clusters)[owner] - _PERSON_EDGE / 100
    winner = minima(owner[leads], label[leads], clusters)
    winner[np.bincount(owner[leads & counts], minlength=clusters) > 1] = OPEN
    return winner


def fuse(boxes: Boxes, cluster: Ints, clusters: int, weight: Floats) -> tuple[Floats, Floats]:
    """Fuse each cluster into one box by Weighted Box Fusion, with a score where only models drew it.

    At confidence 1 the fusion is a weighted mean, done here for all clusters at once. Clusters with
    scored boxes go through ensemble-boxes.
    """
    fused = sums(cluster, boxes.xyxy * weight[:, None], clusters) / sums(cluster, weight, clusters)[:, None]
    score = np.full(clusters, np.nan)
    if (scored := boxes.model_made).any():
        members = np.bincount(cluster, minlength=clusters)
        order, ends = np.argsort(cluster, kind="stable"), np.cumsum(members)
        score[cluster[scored]] = boxes.score[scored]
        for number in np.flatnonzero(marked(cluster[scored], clusters) & (members > 1)):
            rows = order[ends[number] - members[number] : ends[number]]
            confidence = np.nan_to_num(boxes.score[rows], nan=1.0)
            fused[number], score[number] = weighted_box_fusion(boxes.xyxy[rows], confidence, weight[rows])
        score[cluster[~scored]] = np.nan
    return fused, score


def weighted_box_fusion(xyxy: Floats, confidence: Floats, weight: Floats) -> tuple[Floats, float]:
    """ensemble-boxes' fusion of exactly these boxes into one."""
    from ensemble_boxes import weighted_boxes_fusion  # Brings numba and pandas: a second of start-up.

    # The library wants 0..1, and would cluster again: a threshold below any IoU makes it take them all.
    origin = np.tile(xyxy[:, :2].min(axis=0), 2)
    extent = float((xyxy - origin).max())
    fused, scores, _ = weighted_boxes_fusion(
        ((xyxy - origin) / extent)[:, None],
        np.maximum(confidence, 1e-6)[:, None],
        np.zeros((len(xyxy), 1)),
        weights=weight,
        iou_thr=-0.5,
    )
    return fused[0] * extent + origin, float(scores[0])
