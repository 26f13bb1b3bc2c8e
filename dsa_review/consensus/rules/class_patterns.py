"""The pattern of a class name that only one labeler uses, and what that labeler meant by it."""

from collections.abc import Iterator

import numpy as np

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import area
from dsa_review.model.groups import distinct_pairs, marked
from dsa_review.model.wording import counted

Pattern = tuple[Rule, str, str]
"""The rule that mends it, a title, and the evidence."""

_FEWEST_WITNESSED = 5
_SIZE_STEP = 2.0
"""Classes are told apart by size only where one's typical area is this many times the other's."""
_CLEAN_SPLIT = 0.9


def private_classes(derivation: Derivation) -> Iterator[Pattern]:
    clusters = derivation.clusters
    evidence, members = clusters.evidence, clusters.members
    used, user = distinct_pairs(members.label, members.labeler)
    shared = np.bincount(used, minlength=len(evidence.names)) > 1
    is_class = np.arange(len(shared)) < evidence.class_count
    for label in np.unique(used[~(shared & is_class)[used]]).tolist():
        own = members.label == label
        holds = marked(clusters.cluster_of[own], len(clusters))
        # What the others called the same things.
        said = holds[clusters.cluster_of] & ~own & is_class[members.label]
        said &= ~np.isin(members.labeler, user[used == label])
        witnessed = len(np.unique(clusters.cluster_of[said]))
        if is_class[label] and witnessed < max(_FEWEST_WITNESSED, holds.sum() / 2):
            continue  # A class of the project that nobody contradicts.
        left = int((derivation.after_rules.alive & (derivation.after_rules.boxes.label == label)).sum())
        if not left and (derivation.clusters.kept & (derivation.label == label)).any():
            continue  # The rules see to it.
        drawers = user[used == label]
        others = is_class & (np.arange(len(is_class)) != label)
        if found := _translation(clusters, label, drawers, members[said], others):
            name, who = evidence.names[label], ", ".join(evidence.labelers[one] for one in drawers)
            title = f"Only {who} uses {name}" if len(drawers) == 1 else f"{name} is not among the classes"
            told = f"{who} drew {counted(int(own.sum()), 'box')} as {name}. "
            if witnessed:
                counts = np.bincount(members.label[said])
                called = (
                    evidence.names[one] for one in np.argsort(-counts, kind="stable")[:4] if counts[one]
                )
                told += f"The others marked {witnessed:,} of the same places, as {', '.join(called)}. "
            told += f"{left:,} still {'carries' if left == 1 else 'carry'} the name after voting. "
            yield found[0], title, told + found[1]


def _translation(
    clusters: Clusters, label: int, drawers: Ints, said: Boxes, classes: Flags
) -> tuple[Rule, str] | None:
    """The rule that gives these boxes one of `classes`, and why."""
    members, names = clusters.members, clusters.evidence.names
    sizes = area(members.xyxy)
    present = np.flatnonzero(classes & marked(members.label, len(classes)))
    if not len(present):
        return None
    typical = np.array([np.median(sizes[members.label == one]) for one in present])
    # A box keeps the name only where the others drew nothing, so the class that they overlook is likelier.
    named = np.bincount(said.label, minlength=len(classes))[present]
    habit = np.bincount(members.label, np.isin(members.labeler, drawers) + 1e-3, len(classes))[present]
    others = clusters.evidence.voters(members.image[members.label == label]).mean() - 1
    likely = (named + habit / habit.sum()) * _overlooked(clusters)[present] ** min(others, 2)

    def likeliest(among: Flags) -> str:
        return names[present[np.where(among, likely, -1).argmax()]]

    own = sizes[members.label == label]
    cut = _size_cut(typical, sizes[classes[members.label]], members.label[classes[members.label]], present)
    subject = (names[label],)
    if cut is None or (own > cut).all() or (own <= cut).all():
        fitting = np.ones(len(present), bool) if cut is None else (typical > cut) == (own[0] > cut)
        if not named.any() and fitting.sum() > 1:
            return None  # Neither the others nor the sizes say what it means.
        return kinds.Rename(classes=subject, to=likeliest(fitting)), f"{likeliest(fitting)} fits them best."

    small = typical <= cut
    larger, otherwise = likeliest(~small), likeliest(small)
    small_names = tuple(names[one] for one in present[small])
    size: float | kinds.SizeStatistic = float(round(cut))
    in_small = np.isin(members.label, present[small])
    largest = np.array([sizes[in_small & (members.labeler == one)].max(initial=0) for one in drawers])
    # The labeler's own largest small box is the limit, unless they drew none or one slip would spoil it.
    if (largest > 0).all() and (largest < np.quantile(own[own > cut], 1 - _CLEAN_SPLIT)).all():
        size = kinds.SizeStatistic(classes=small_names)
    why = f"Size tells {larger} from {' and '.join(small_names)}"
    why += f", and a small one that nobody else drew is most likely {otherwise}." if small.sum() > 1 else "."
    return kinds.ReclassifyBySize(classes=subject, size=size, larger=larger, otherwise=otherwise), why


def _size_cut(typical: Floats, sizes: Floats, label: Ints, present: Ints) -> float | None:
    """An area that parts the classes into small and large ones, if there is one."""
    ranked = np.sort(typical)
    steps = ranked[1:] / ranked[:-1]
    if not len(steps) or steps.max() < _SIZE_STEP:
        return None
    cut = float(ranked[steps.argmax()] * np.sqrt(steps.max()))
    is_large = np.isin(label, present[typical > cut])
    return cut if ((sizes > cut) == is_large).mean() >= _CLEAN_SPLIT else None


def _overlooked(clusters: Clusters) -> Floats:
    """Per label, how often a labeler draws nothing where two or more others drew a box."""
    count, label = len(clusters.evidence.names), clusters.fused.label
    rows = np.flatnonzero((clusters.support > 1) & (label >= 0))
    chances = clusters.evidence.voters(clusters.fused.image[rows])
    missed = np.bincount(label[rows], chances - clusters.support[rows], count)
    return (missed + 1) / (np.bincount(label[rows], chances, count) + 20)
