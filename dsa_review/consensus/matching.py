"""The matched method's clustering: at most one box per labeler, best overlaps first."""

import numpy as np

from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.geometry import area, grown, iou, touching_pairs
from dsa_review.model.groups import distinct_pairs, hash_columns, maxima, minima

HAND_SLACK = 1.5
"""Pixels added around each box. A hand's slip matters to a 20 px defect and not to a large one."""
OTHER_CLASS = 0.9
"""What an overlap counts for between boxes of two classes and one size."""


def match(boxes: Boxes, class_count: int, threshold: float) -> Ints:
    """Cluster the boxes, giving each the first row of its cluster.

    Two clusters join when each is the other's best overlap and they share no labeler. A cluster is
    compared by its mean box, so a chain of loose boxes cannot bridge neighbouring holes.
    """
    count = len(boxes)
    mean = grown(boxes.xyxy, HAND_SLACK)
    i, j = touching_pairs(mean, boxes.image)
    members, label, drawn_by = np.ones(count), boxes.label.copy(), _labeler_bits(boxes)
    parent = np.arange(count)
    place = parent - np.searchsorted(boxes.image, boxes.image)
    while True:
        free = np.flatnonzero(~(drawn_by.take(i, 0) & drawn_by.take(j, 0)).any(axis=1))
        i, j = i[free], j[free]
        overlap = iou(mean.take(i, 0), mean.take(j, 0))
        # Another class and another size is another thing, such as a hole and a piece of its patch.
        unlike = np.flatnonzero((label[i] != label[j]) & (np.maximum(label[i], label[j]) < class_count))
        ratio = area(mean[i[unlike]]) / area(mean[j[unlike]])
        overlap[unlike] *= OTHER_CLASS * np.minimum(1, 1.15 * np.sqrt(np.minimum(ratio, 1 / ratio)))
        enough = np.flatnonzero(overlap >= threshold)
        if not len(enough):
            break
        a, b = _mutual_best(i[enough], j[enough], overlap[enough], place, boxes.labeler)
        total = members[a] + members[b]
        mean[a] += (mean.take(b, 0) - mean.take(a, 0)) * (members[b] / total)[:, None]
        label[a] = np.where((label[a] >= class_count) | (members[b] > members[a]), label[b], label[a])
        members[a], parent[b] = total, a
        drawn_by[a] |= drawn_by[b]
        i, j = parent[i], parent[j]
        i, j = np.minimum(i, j), np.maximum(i, j)
    while not np.array_equal(parent, jumped := parent[parent]):
        parent = jumped
    return parent


def _mutual_best(i: Ints, j: Ints, overlap: Floats, place: Ints, labeler: Ints) -> tuple[Ints, Ints]:
    """The pairs that are the best of both their ends. `place` is each box's row within its image."""
    count = len(place)
    best = np.maximum(maxima(i, overlap, count), maxima(j, overlap, count))
    top = np.flatnonzero((overlap == best[i]) & (overlap == best[j]))
    i, j = i[top], j[top]
    # Equal overlaps go to the first two labelers, then by a fixed lot: taking the earliest rows would
    # settle a pile of copies one pair a round.
    lot = (labeler[i] + labeler[j]) << 43 | hash_columns(place[i] << 32, place[j]) >> 20
    drawn = np.minimum(minima(i, lot, count), minima(j, lot, count))
    mutual = (drawn[i] == lot) & (drawn[j] == lot)
    return i[mutual], j[mutual]


def _labeler_bits(boxes: Boxes) -> Ints:
    """A row of words per box, with the bit of its labeler set."""
    slot = boxes.labeler
    if slot.max(initial=0) >= 63:
        # A crowd is large, but few of it see any one image: number them per image.
        image, labeler = distinct_pairs(boxes.image, slot)
        width = int(slot.max()) + 1
        place = np.searchsorted(image * width + labeler, boxes.image * width + slot)
        slot = place - np.searchsorted(image, boxes.image)
    bits = np.zeros((len(boxes), int(slot.max(initial=0)) // 63 + 1), np.int64)
    bits[np.arange(len(boxes)), slot // 63] = 1 << slot % 63
    return bits
