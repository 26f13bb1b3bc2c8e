"""What a rule, or a changed list of rules, would do. Nothing here changes the project."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import Reach, reach_of, rows_changed
from dsa_review.consensus.rules.sentences import class_names, names_in, starting_rules
from dsa_review.editing.distribution import AREA, BINS, OPENNESS, OPENNESS_EDGES, SITES, Distribution
from dsa_review.model import geometry
from dsa_review.model.boxes import Corners, Flags, Floats, Ints
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.groups import marked
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot


class ChangedArea(NamedTuple):
    """Points at a changed box, or at a box with the changed ones that lie in it."""

    image: int
    box: Corners
    box_id: int
    """Of a box there that changed."""


class Difference:
    """Compares the labels under two lists of rules. Each array has a row per cluster."""

    def __init__(self, clusters: Clusters, old: Sequence[Rule], new: Sequence[Rule]) -> None:
        self.clusters = clusters
        self.before, self.after = Derivation(clusters, old), Derivation(clusters, new)
        was, now = self.before.after_rules, self.after.after_rules
        gone, both = was.alive & ~now.alive, was.alive & now.alive
        absorbed = gone & now.alive[now.merged_into]
        self.removed: Flags = gone & ~absorbed
        self.added: Flags = now.alive & ~was.alive
        self.reclassified: Flags = both & (was.boxes.label != now.boxes.label)
        self.merged: Flags = absorbed | (was.alive & marked(now.merged_into[absorbed], len(gone)))
        resized = both & (was.boxes.xyxy != now.boxes.xyxy).any(axis=1)
        self.resized: Flags = resized & ~self.merged
        self.changed: Flags = self.removed | self.added | self.reclassified | self.merged | resized
        self.images: Ints = np.unique(clusters.fused.image[self.changed])
        self.reach = Reach(int(self.changed.sum()), len(self.images))

    def summary(self) -> str:
        """Word the difference, as in "Removes 12 boxes on 3 images"."""
        acts = []
        if count := int(self.reclassified.sum()):
            labels = np.bincount(self.after.after_rules.boxes.label[self.reclassified])
            names = self.clusters.evidence.names
            into = ", ".join(f"{labels[label]:,} to {names[label]}" for label in np.flatnonzero(labels))
            acts.append(f"reclassifies {counted(count, 'box')} ({into})")
        if count := int(self.merged.sum()):
            wholes = len(np.unique(self.after.after_rules.merged_into[self.merged]))
            acts.append(f"merges {counted(count, 'box')} into {wholes:,}")
        for verb, flags in ("resizes", self.resized), ("removes", self.removed), ("brings back", self.added):
            if flags.any():
                acts.append(f"{verb} {counted(int(flags.sum()), 'box')}")
        text = f"{', '.join(acts)} on {counted(self.reach.images, 'image')}" if acts else "changes no box"
        return text[0].upper() + text[1:]

    @cached_property
    def places(self) -> ChangedAreas:
        was, now = self.before.after_rules, self.after.after_rules
        rows = np.flatnonzero(self.changed)
        anchor = np.arange(len(self.changed))
        anchor[self.merged] = now.merged_into[self.merged]
        # A removed box is shown with the largest box that it lay in, and so with its fellows.
        image, size = was.boxes.image, geometry.area(now.boxes.xyxy)
        lost = np.flatnonzero(self.removed)
        kept = np.flatnonzero(now.alive & np.isin(image, image[lost]))
        i, j = geometry.pairs_between(was.boxes.xyxy[lost], image[lost], now.boxes.xyxy[kept], image[kept])
        i, j = lost[i], kept[j]
        order = np.argsort(size[j], kind="stable")
        order = order[size[j[order]] > 2 * size[i[order]]]
        anchor[i[order]] = j[order]

        anchors, first, group = np.unique(anchor[rows], return_index=True, return_inverse=True)
        corners = np.concatenate([was.boxes.xyxy[rows], now.boxes.xyxy[anchors]])
        boxes = geometry.covers(corners, np.append(group, np.arange(len(anchors))), len(anchors))
        order = np.argsort(image[anchors], kind="stable")
        return ChangedAreas(image[anchors][order], boxes[order], was.boxes.id[rows[first]][order])


@dataclass(frozen=True, eq=False)
class ChangedAreas:
    """Lists where a rule changes something, sorted by image. `xyxy` is (areas, 4), in pixels."""

    image: Ints
    xyxy: Floats
    box_id: Ints

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, index: int) -> ChangedArea:
        x1, y1, x2, y2 = self.xyxy[index].tolist()
        return ChangedArea(int(self.image[index]), (x1, y1, x2, y2), int(self.box_id[index]))

    def index_at(self, place: ChangedArea) -> int | None:
        """Find the place that overlaps this one most."""
        rows = np.flatnonzero(self.image == place.image)
        fits = geometry.iou(self.xyxy[rows], np.array(place.box))
        return int(rows[fits.argmax()]) if fits.any() else None

    def nearest(self, image: int) -> int:
        """Find the first place on this image or after it, or else the last."""
        return min(int(np.searchsorted(self.image, image)), len(self) - 1)


@dataclass(frozen=True, eq=False)
class Preview:
    """Sums up what one rule does across the whole project."""

    difference: Difference
    places: ChangedAreas
    summary: str
    distribution: Distribution | None
    """Of the quantity that the rule sets a limit on: its own boxes, and the classes it can turn them into."""
    limits: tuple[float, ...]
    """Where the rule cuts. A statistic gives one for each labeler concerned."""
    reaches: tuple[Reach, ...]
    """Of each rule in the list."""
    final_boxes: int


def rule_difference(clusters: Clusters, rules: Sequence[Rule], index: int) -> Difference:
    """Work out what one rule does to the boxes that reach it, or would do if it were on."""
    return Difference(clusters, rules[:index], (*rules[:index], replace(rules[index], enabled=True)))


def image_difference(snapshot: Snapshot, rules: Sequence[Rule], index: int | None, image: int) -> Difference:
    """Work out what rule `index`, if any, does on one image, however large the project is."""
    clusters = snapshot.image(image).clusters
    return Difference(clusters, rules, rules) if index is None else rule_difference(clusters, rules, index)


def preview(
    snapshot: Snapshot, rules: Sequence[Rule], index: int | None, progress: Progress = no_progress
) -> Preview:
    """Rule `index` of a list that need not be the project's. Without an index, the list against no rules."""
    if any(rule.needs_lattice for rule in rules):
        snapshot.measurements.measure_missing(progress)
    clusters = snapshot.clusters
    difference = Difference(clusters, (), rules) if index is None else rule_difference(clusters, rules, index)
    distribution, limits = None, tuple[float, ...]()
    if index is not None and (rule := rules[index]).limit:
        distribution = limit_distribution(clusters, rules, index)
        limits = _limits(clusters, getattr(rule, rule.limit), rule.classes)
    complete = index is None or (index == len(rules) - 1 and rules[index].enabled)
    whole = difference.after if complete else Derivation(clusters, rules)
    reaches = tuple(reach_of(whole, rule) for rule in whole.rules)
    return Preview(
        difference,
        difference.places,
        difference.summary(),
        distribution,
        limits,
        reaches,
        int(whole.is_final.sum()),
    )


def limit_distribution(clusters: Clusters, rules: Sequence[Rule], index: int) -> Distribution:
    rule = rules[index]
    # A rule of the same scope that removes whatever it sees tells which boxes this one sees.
    probe = kinds.RemoveBySize(
        classes=rule.classes,
        partitions=rule.partitions,
        labelers=rule.labelers,
        id=rule.id,
        size=0,
        side="larger",
    )
    rest = Derivation(clusters, (*rules[:index], probe))
    rows, boxes, evidence = rows_changed(rest, probe), rest.after_rules.boxes, clusters.evidence
    groups = {f"This rule's {counted(len(rows), 'box')}": boxes[rows]}
    for name in reversed(names_in(rule, "class")):
        if len(own := boxes[rest.after_rules.alive & (boxes.label == evidence.label_of(name))]):
            groups[name] = own
    # The axis does not depend on the limit, so it stands still while that is dragged.
    if rule.quantity == "area":
        areas = geometry.area(boxes.xyxy).clip(1)
        edges = np.geomspace(areas.min(initial=100) / 1.3, areas.max(initial=1000) * 1.3, BINS + 1)
        return Distribution.of(AREA, edges, {name: geometry.area(own.xyxy) for name, own in groups.items()})
    held = {name: clusters.basis.held_by(own) for name, own in groups.items()}
    if rule.quantity == "openness":
        return Distribution.of(OPENNESS, OPENNESS_EDGES, {name: own.openness for name, own in held.items()})
    sites = {name: getattr(own, rule.quantity) for name, own in held.items()}
    most = min(np.nanmax([10, *np.concatenate([*sites.values()])]), BINS)
    return Distribution.of(SITES, np.arange(most + 2), sites)


def _limits(
    clusters: Clusters, size: float | kinds.SizeStatistic, classes: Sequence[str]
) -> tuple[float, ...]:
    if not isinstance(size, kinds.SizeStatistic):
        return (size,)
    evidence, members = clusters.evidence, clusters.members

    def flags(known: Sequence[str], wanted: Sequence[str]) -> Flags:
        return np.isin([name_key(name) for name in known], [name_key(name) for name in wanted or known])

    by_labeler = clusters.basis.size_statistic(size.statistic, flags(evidence.names, size.classes))
    drawers = marked(members.labeler[flags(evidence.names, classes)[members.label]], len(by_labeler))
    limits = by_labeler[flags(evidence.labelers, [size.labeler]) if size.labeler else drawers]
    return tuple(np.unique(limits[~np.isnan(limits)]).tolist())


def blank_rules(snapshot: Snapshot) -> list[Rule]:
    """Make a rule of each form, filled in with this project's smallest and largest class."""
    evidence = snapshot.evidence
    boxes = evidence.boxes[:: len(evidence.boxes) // 20_000 + 1]
    areas = geometry.area(boxes.xyxy)
    typical = {
        name: float(np.median(own))
        for label, name in enumerate(evidence.names[: evidence.class_count])
        if len(own := areas[boxes.label == label])
    } or {evidence.names[0]: 1000.0}
    small, large = min(typical, key=typical.__getitem__), max(typical, key=typical.__getitem__)
    stray = next(iter(evidence.names[evidence.class_count :]), None)
    second = min(typical.keys() - {small, large}, key=typical.__getitem__, default=small)
    small, second = sorted((small, second), key=evidence.names.index)
    return starting_rules(small, second, large, float(round(np.sqrt(typical[small] * typical[large]))), stray)


def exceptions(snapshot: Snapshot, rule_id: str) -> list[ChangedArea]:
    """List the boxes that the expert has excepted from a rule."""
    return [
        ChangedArea(image, decision.box, decision.boxes[0])
        for image in sorted(snapshot.decisions)
        for decision in snapshot.decisions[image]
        if decision.kind == "except" and decision.rule == rule_id and decision.boxes
    ]


def unknown_names(snapshot: Snapshot, rule: Rule) -> list[str]:
    """Classes, partitions and labelers that the rule names and the project lacks, as a loaded rule may."""
    evidence = snapshot.evidence
    unknown = []
    for known, named in (
        (evidence.names, class_names(rule)),
        (evidence.partitions, rule.partitions),
        (evidence.labelers, (*rule.labelers, *names_in(rule, "labeler"))),
    ):
        keys = {name_key(name) for name in known}
        unknown += [name for name in named if name_key(name) not in keys]
    return list(dict.fromkeys(unknown))
