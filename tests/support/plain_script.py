"""The paper's method as anyone would script it on ensemble-boxes. It shares no code with the product.

A label is (labeler, class, (x1, y1, x2, y2)).
"""

import random
from collections import Counter

from ensemble_boxes import weighted_boxes_fusion


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def shared_area(a, b):
    return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)


def iou(a, b):
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared)


def combine(labels, width, height, rng):
    """(leading classes, fused box, members) for each cluster of one image."""
    free, clusters, scale = list(labels), [], (width, height, width, height)
    while free:
        seed = free.pop(rng.randrange(len(free)))
        near = [iou(seed[2], label[2]) >= 0.5 for label in free]
        members = [seed] + [label for label, close in zip(free, near, strict=True) if close]
        free = [label for label, close in zip(free, near, strict=True) if not close]
        votes = Counter(label[1] for label in members)
        box = seed[2]
        if len(members) > 1:
            unit = [[[edge / size for edge, size in zip(one[2], scale, strict=True)]] for one in members]
            fused, _, _ = weighted_boxes_fusion(unit, [[1.0]] * len(unit), [[0]] * len(unit), iou_thr=0.0)
            box = tuple(float(edge) * size for edge, size in zip(fused[0], scale, strict=True))
        clusters.append((sorted(name for name in votes if votes[name] == max(votes.values())), box, members))
    return clusters


def correct(boxes, largest_hole):
    """The paper's three rules on one image's (class, box) pairs."""
    boxes = [
        (("CP" if area(box) > largest_hole else "PCH") if name == "MD" else name, box) for name, box in boxes
    ]
    waiting, patches = [box for name, box in boxes if name == "CP"], []
    while waiting:
        box = waiting.pop()
        other = next((patch for patch in patches if iou(box, patch) >= 0.0001), None)
        if other is None:
            patches.append(box)
        else:
            patches.remove(other)
            waiting.append(
                (*map(min, box[:2], other[:2], strict=True), *map(max, box[2:], other[2:], strict=True))
            )
    rest = [
        (name, box)
        for name, box in boxes
        if name != "CP" and all(shared_area(box, patch) < area(box) / 2 for patch in patches)
    ]
    return [("CP", box) for box in patches] + rest


def merge(by_image, sizes, expert=None, seed=0):
    """Final (class, box) pairs per image, and the number of ties. `expert` gives a class or None."""
    rng, final, ties = random.Random(seed), {}, 0
    everything = (label for labels in by_image.values() for label in labels)
    largest_hole = max(
        (area(box) for who, name, box in everything if who == "C" and name in ("MH", "PCH")), default=0
    )
    for image, labels in by_image.items():
        boxes = []
        for leaders, box, _ in combine(labels, *sizes[image], rng):
            ties += len(leaders) > 1
            name = expert(image, box) if len(leaders) > 1 and expert else leaders[0]
            if name:
                boxes.append((name, box))
        final[image] = correct(boxes, largest_hole)
    return final, ties
