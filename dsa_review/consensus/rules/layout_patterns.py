"""Patterns in how boxes lie: one object drawn in pieces, and boxes that some labelers nest in another."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from scipy.special import bdtrc

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.class_patterns import Pattern
from dsa_review.model import geometry
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.groups import distinct_pairs
from dsa_review.model.wording import counted

_DOUBT = 0.01
"""The chance, over all that is tried, of taking luck for a habit."""
_SEAM = 0.25
"""Two pieces share less than this of the smaller one."""
_MOSTLY_SEAMS = 0.7
_ACROSS = 0.12
"""A box runs across a cut if it takes this much of both pieces, beyond what they share."""
_SAME_OUTLINE = 0.7
_RECUT_BY_CHANCE = 0.1
"""Among objects that merely touch, such as people in a crowd, about this share of cuts is disputed."""
_RECUT_AS_HABIT = 0.3
_NEAR = 0.1
"""Pieces that do not touch lie within this share of the class's typical side."""
_NESTING_AS_HABIT = 0.2


def split_objects(derivation: Derivation) -> Iterator[Pattern]:
    """Pieces differ from neighbours in that labelers agree on their outline, and not on where to cut it."""
    clusters, after_rules = derivation.clusters, derivation.after_rules
    merged_into = after_rules.merged_into[clusters.cluster_of]
    label = np.where(
        after_rules.boxes.label[merged_into] >= 0,
        after_rules.boxes.label[merged_into],
        clusters.members.label,
    )
    standing = after_rules.alive[merged_into] | clusters.ties[merged_into]
    for number, name in enumerate(clusters.evidence.names[: clusters.evidence.class_count]):
        rows = np.flatnonzero(standing & (label == number))
        boxes = clusters.members[rows]
        if len(boxes) < 3:
            continue
        i, j, outline = _neighbours(boxes, len(clusters.evidence.labelers))
        apart = merged_into[rows[i]] != merged_into[rows[j]]
        i, j = i[apart], j[apart]
        a, b = boxes.xyxy[i], boxes.xyxy[j]
        thin = geometry.intersection(a, b) < _SEAM * np.minimum(geometry.area(a), geometry.area(b))
        if thin.sum() <= _MOSTLY_SEAMS * len(thin):
            continue  # Objects of this class hide each other, and a merge would join those too.
        seen, recut = _second_opinions(boxes, i, j, outline)
        recut *= thin
        trials, disputes = int(seen.sum()), int(recut.sum())
        if disputes < max(3, _RECUT_AS_HABIT * trials):
            continue
        if bdtrc(disputes - 1, trials, _RECUT_BY_CHANCE) > _DOUBT:
            continue
        i, j = i[recut > 0], j[recut > 0]
        gaps = geometry.gap(boxes.xyxy[i], boxes.xyxy[j])
        within = None if (gaps < 0).mean() >= 0.75 else float(max(ceil(gaps.max()), 1))
        yield (
            kinds.Merge(classes=(name,), within=within),
            f"One {name} is drawn in pieces",
            f"On {counted(len(np.unique(boxes.image[i])), 'image')}, a labeler drew {name} boxes that only "
            f"just {'overlap' if within is None else 'miss each other'}, where another drew the same outline "
            f"whole or cut it elsewhere ({disputes:,} of {counted(trials, 'comparison')}). "
            "They agree on the object and not on the pieces.",
        )


def _neighbours(boxes: Boxes, labelers: int) -> tuple[Ints, Ints, Floats]:
    """Pairs of one labeler's boxes that (nearly) touch, and per box the cover of all that it joins."""
    slack = _NEAR * float(np.sqrt(np.median(geometry.area(boxes.xyxy))))
    i, j = geometry.touching_pairs(
        geometry.grown(boxes.xyxy, slack / 2), boxes.image * labelers + boxes.labeler
    )
    root = geometry.components(len(boxes), i, j)
    return i, j, geometry.covers(boxes.xyxy, root, len(boxes))[root]


def _second_opinions(boxes: Boxes, i: Ints, j: Ints, outline: Floats) -> tuple[Ints, Ints]:
    """Per pair: how many other labelers marked both boxes, and how many of them drew across the cut."""
    a, b = boxes.xyxy[i], boxes.xyxy[j]
    both = np.hstack([np.minimum(a[:, :2], b[:, :2]), np.maximum(a[:, 2:], b[:, 2:])])
    pair, other = geometry.pairs_between(both, boxes.image[i], boxes.xyxy, boxes.image)
    theirs = boxes.labeler[other] != boxes.labeler[i[pair]]
    pair, other = pair[theirs], other[theirs]
    sizes = np.stack([geometry.area(a), geometry.area(b)])[:, pair]
    shared = geometry.intersection(a, b)[pair] / sizes
    taken = np.stack([geometry.intersection(piece[pair], boxes.xyxy[other]) for piece in (a, b)]) / sizes
    across = (taken > shared + _ACROSS).all(axis=0)
    across &= geometry.iou(outline[other], outline[i[pair]]) >= _SAME_OUTLINE

    width = int(boxes.labeler.max()) + 1
    opinion = pair * width + boxes.labeler[other]
    recut = np.unique(opinion[across])
    seen = np.union1d(np.intersect1d(opinion[taken[0] > 0.3], opinion[taken[1] > 0.3]), recut)
    return np.bincount(seen // width, minlength=len(i)), np.bincount(recut // width, minlength=len(i))


def nested_boxes(derivation: Derivation) -> Iterator[Pattern]:
    """Nesting is a habit where some labelers do it often and the others hardly ever."""
    clusters, after_rules = derivation.clusters, derivation.after_rules
    evidence, share = clusters.evidence, kinds.RemoveInside(containers=()).share
    merged_into = after_rules.merged_into[clusters.cluster_of]
    inner = clusters.members.with_columns(label=after_rules.boxes.label[merged_into])[
        derivation.is_final[merged_into]
    ]
    outer = after_rules.boxes[derivation.is_final]
    i, j = geometry.pairs_between(inner.xyxy, inner.image, outer.xyxy, outer.image)
    size = geometry.area(inner.xyxy[i])
    nested = (inner.label[i] != outer.label[j]) & (2 * size < geometry.area(outer.xyxy[j]))
    nested &= geometry.intersection(inner.xyxy[i], outer.xyxy[j]) >= share * size
    i, j = i[nested], j[nested]

    for container in np.unique(outer.label[j]).tolist():
        _, witness = evidence.witnesses(outer.image[outer.label == container])
        seen = np.bincount(witness, minlength=len(evidence.labelers))
        here = outer.label[j] == container
        who = np.zeros(len(seen), bool)
        filled = {
            label: _filled(j[own], inner.labeler[i[own]], len(seen))
            for label in np.unique(inner.label[i[here]]).tolist()
            if (own := here & (inner.label[i] == label)).any()
        }
        for counts in filled.values():
            who |= _habitual(counts, seen, len(filled) * evidence.class_count)
        # Once the habit is plain, a rarer class that only the same labelers nest belongs to it.
        labels = [label for label, counts in filled.items() if who.any() and _mostly(counts, seen, who)]
        if labels:
            here &= np.isin(inner.label[i], labels)
            counts = _filled(j[here], inner.labeler[i[here]], len(seen))
            yield _nesting(evidence, labels, container, who, counts, seen)


def _filled(container: Ints, labeler: Ints, labelers: int) -> Ints:
    """Per labeler, in how many containers they drew something."""
    return np.bincount(distinct_pairs(container, labeler)[1], minlength=labelers)


def _habitual(filled: Ints, seen: Ints, tries: int) -> Flags:
    """The labelers who nest far more often than those who do it less than half as often as the keenest."""
    rate = filled / (seen + 1)
    keen = (rate >= _NESTING_AS_HABIT) & (rate > rate.max() / 2)
    if not seen[~keen].any() or not keen.any() or not _mostly(filled, seen, keen):
        return np.zeros(len(seen), bool)
    usual = (filled[~keen].sum() + 1) / (seen[~keen].sum() + 2)
    return keen & (bdtrc(filled - 1, seen, usual) * tries * len(seen) < _DOUBT)


def _mostly(filled: Ints, seen: Ints, who: Flags) -> bool:
    """Whether these labelers nest at least five times as often as the rest."""
    return bool(filled[who].sum() * seen[~who].sum() > 5 * filled[~who].sum() * seen[who].sum())


def _nesting(
    evidence: Evidence, labels: list[int], container: int, who: Flags, filled: Ints, seen: Ints
) -> Pattern:
    classes, outer = tuple(evidence.names[label] for label in labels), evidence.names[container]
    names = ", ".join(evidence.labelers[one] for one in np.flatnonzero(who))
    return (
        kinds.RemoveInside(classes=classes, containers=(outer,)),
        f"Only {names} {'draws' if who.sum() == 1 else 'draw'} {', '.join(classes)} inside {outer}",
        f"{names} drew {' or '.join(classes)} inside {filled[who].sum():,} of the {seen[who].sum():,} "
        f"{outer} that they saw. The others did so in {filled[~who].sum():,} of {seen[~who].sum():,}.",
    )
