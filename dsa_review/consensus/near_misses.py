"""Pairs of clusters that are probably one object."""

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.geometry import grown, iou, ranges, touching_pairs
from dsa_review.model.groups import distinct_pairs, marked

_MARGIN, _LEAST_OVERLAP = 3.0, 0.1


def near_misses(derivation: Derivation, eligible: Flags) -> tuple[Ints, Ints, Floats]:
    """Find the clusters that probably belong with another. Returns their rows, the others', and the IoUs.

    The two lie on each other, and nobody drew both: one who did has said that they are two objects.
    """
    clusters, after_rules = derivation.clusters, derivation.after_rules
    image, support = clusters.fused.image, after_rules.support()
    rows = np.flatnonzero(eligible & (support < clusters.evidence.voters(image)))
    xyxy = grown(after_rules.boxes.xyxy.take(rows, 0), _MARGIN)
    i, j = touching_pairs(xyxy, image[rows])
    overlap = iou(xyxy[i], xyxy[j])
    close = overlap >= _LEAST_OVERLAP
    i, j, overlap = rows[i[close]], rows[j[close]], overlap[close]
    if len(i):
        owner, labeler = distinct_pairs(
            after_rules.merged_into[clusters.cluster_of], clusters.members.labeler
        )
        width = len(clusters.evidence.labelers)
        pair = np.repeat(np.arange(len(i)), support[i])
        own = labeler[ranges(np.searchsorted(owner, i), support[i])]
        drew_both = marked(pair[np.isin(j[pair] * width + own, owner * width + labeler)], len(i))
        i, j, overlap = i[~drew_both], j[~drew_both], overlap[~drew_both]
    weaker, stronger = np.where(support[i] < support[j], (i, j), (j, i))
    order = np.lexsort((stronger, -overlap, weaker))
    best = order[np.diff(weaker[order], prepend=-1) != 0]
    return weaker[best], stronger[best], overlap[best]
