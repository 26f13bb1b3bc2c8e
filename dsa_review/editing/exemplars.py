"""Typical boxes of each class on which all labelers agreed, to compare a doubtful one with."""

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.geometry import area
from dsa_review.model.groups import marked
from dsa_review.project.snapshot import Snapshot

_BOXES_AT_ONCE = 5000
_ENOUGH = 20


def exemplars(snapshot: Snapshot, count: int, progress: Progress = no_progress) -> dict[str, Boxes]:
    """Pick up to `count` boxes per class: of the usual size, and from different images if possible."""
    classes, found = snapshot.settings.classes, Boxes.of()
    parts = snapshot.spans(_BOXES_AT_ONCE)
    # Images are sorted by partition, and so often by class: sample all over, and stop early.
    for done, part in enumerate(np.random.default_rng(0).permutation(len(parts))):
        progress("Choosing examples", done, len(parts))
        found = Boxes.concat([found, _agreed(snapshot.span(parts[part]))])
        if np.bincount(found.label, minlength=len(classes)).min() >= _ENOUGH:
            break
    return {name: typical(found[found.label == label], count) for label, name in enumerate(classes)}


def _agreed(derivation: Derivation) -> Boxes:
    clusters, after_rules = derivation.clusters, derivation.after_rules
    members, people = clusters.members, clusters.evidence.people[clusters.fused.image]
    dissent = members.label != after_rules.boxes.label[clusters.cluster_of]
    unanimous = (
        (clusters.people == people) & (people > 1) & ~marked(clusters.cluster_of[dissent], len(clusters))
    )
    return after_rules.boxes[unanimous & derivation.is_final]


def typical(boxes: Boxes, count: int) -> Boxes:
    """Choose boxes of the usual size, from different images where there are enough."""
    if not len(boxes):
        return boxes
    size = np.log(area(boxes.xyxy))
    ranked = boxes[np.lexsort((boxes.id, abs(size - np.median(size))))]
    first_on_image = marked(np.unique(ranked.image, return_index=True)[1], len(ranked))
    return ranked[np.argsort(~first_on_image, kind="stable")[:count]]
