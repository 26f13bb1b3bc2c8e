"""From one or two wrong boxes to the rules that would put them right."""

from collections.abc import Iterator, Sequence
from math import ceil, floor

import numpy as np

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import (
    RuleProposal,
    inserted,
    position_for,
    proposal_for,
    rows_changed,
    same_rule,
)
from dsa_review.model import geometry
from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.errors import Progress, UserError, no_progress

_EDGES: tuple[kinds.Edge, ...] = "left", "top", "right", "bottom"
_NEAR_EDGE = 0.15
_ELONGATED = 1.5
_MOST_TARGETS = 3


def rules_from_example(
    derivation: Derivation, box_ids: Sequence[int], progress: Progress = no_progress
) -> list[RuleProposal]:
    """Propose rules that change the boxes: those about their surroundings first, then the narrowest."""
    clusters, rules = derivation.clusters, derivation.rules
    chosen = _chosen_rows(derivation, box_ids)
    example = _Example(derivation, chosen)
    related, general = [*example.by_surroundings()], [*example.by_class(), *example.by_looks()]
    proposals: list[tuple[int, RuleProposal]] = []
    for number, (rule, meant) in enumerate([*related, *((rule, chosen) for rule in general)]):
        progress("Trying rules", number, len(related) + len(general))
        if any(same_rule(rule, other) for other in [*rules, *(one.rule for _, one in proposals)]):
            continue
        # Its usual place may come before the merge that made the chosen box.
        for position in dict.fromkeys((position_for(rule, rules), len(rules))):
            if _changes(clusters, inserted(rules, rule, position), rule, meant):
                made = proposal_for(clusters, rules, rule, position, rule.form.title)
                proposals.append((0 if number < len(related) else made.reach.boxes, made))
                break
    return [made for _, made in sorted(proposals, key=lambda ranked: ranked[0])]


def _chosen_rows(derivation: Derivation, box_ids: Sequence[int]) -> Ints:
    clusters, after_rules = derivation.clusters, derivation.after_rules
    found = [row for box_id in box_ids if (row := clusters.row_of(box_id)) is not None]
    if not found:
        raise UserError("Select one or two boxes first.")
    rows = np.unique(after_rules.merged_into[found])
    if clusters.ties[rows].any():
        raise UserError("An open tie takes no part in rules. Choose its class first.")
    if not after_rules.alive[rows].all():
        raise UserError("That box is already out of the final labels. Choose one that is still there.")
    if (clusters.moved | clusters.firm | clusters.drawn)[rows].all():
        raise UserError(
            "No rule changes a box that you drew or corrected. Choose one of the labelers' boxes."
        )
    return rows


def _changes(clusters: Clusters, rules: Sequence[Rule], rule: Rule, rows: Ints) -> bool:
    return bool(np.isin(rows, rows_changed(Derivation(clusters, rules), rule)).all())


class _Example:
    def __init__(self, derivation: Derivation, rows: Ints) -> None:
        self._derivation, self._rows = derivation, rows
        self._evidence = derivation.clusters.evidence
        self._all: Boxes = derivation.after_rules.boxes
        self._boxes = self._all[rows]
        self._sizes = geometry.area(self._boxes.xyxy)
        self._classes = self._names(self._boxes.label)
        self._final = self._all[derivation.is_final]

    def by_surroundings(self) -> Iterator[tuple[Rule, Ints]]:
        """Rules, each with the rows that it must change: of a box and its container, only the box."""
        near = np.flatnonzero(
            self._derivation.after_rules.alive & np.isin(self._all.image, self._boxes.image)
        )
        others = self._all[near]
        beside = (others.image == self._boxes.image[:, None]) & (near != self._rows[:, None])
        inside = geometry.intersection(self._boxes.xyxy[:, None], others.xyxy) / self._sizes[:, None]
        inside *= beside & (geometry.area(others.xyxy) > self._sizes[:, None])
        for container in np.unique(others.label[(inside >= 0.1).any(axis=0)]):
            best = (inside * (others.label == container)).max(axis=1)
            rows = self._rows[best >= 0.1]
            share = min(0.5, floor(best[best >= 0.1].min() * 20) / 20)
            containers, labels = self._names(np.array([container])), self._all.label[rows]
            if container in labels and share < 0.5:
                continue  # Neighbours of one class are a case for merging.
            yield kinds.RemoveInside(classes=self._names(labels), containers=containers, share=share), rows
            wider = self._names(np.append(labels, self._nested_in(int(container))))
            yield kinds.RemoveInside(classes=wider, containers=containers, share=share), rows

        if len(self._classes) == 1:
            paired = len(self._rows) > 1 and len(set(self._boxes.image)) == 1
            mates = (
                beside & (others.label == self._boxes.label[0]) & (np.isin(near, self._rows) | (not paired))
            )
            gaps = np.where(mates, geometry.gap(self._boxes.xyxy[:, None], others.xyxy), np.inf)
            gap = float(gaps.min(axis=1).max())
            if gap < 0:
                yield kinds.Merge(classes=self._classes), self._rows
            elif paired or gap <= np.sqrt(self._sizes.min()):
                yield kinds.Merge(classes=self._classes, within=float(ceil(gap))), self._rows

    def by_class(self) -> Iterator[Rule]:
        """Towards the classes whose boxes are most like these in size."""
        if len(self._classes) > 1:
            return
        final, own, size = self._final, int(self._boxes.label[0]), float(np.median(self._sizes))
        areas = geometry.area(final.xyxy)
        typical = {
            int(label): float(np.median(areas[final.label == label])) for label in np.unique(final.label)
        }
        usual = typical.pop(own, None)
        for label in sorted(typical, key=lambda label: abs(np.log(typical[label] / size)))[:_MOST_TARGETS]:
            name = self._evidence.names[label]
            yield kinds.Rename(classes=self._classes, to=name)
            if usual and typical[label] > usual and self._sizes.min() > 1.5 * usual:
                limit = float(round(np.sqrt(usual * self._sizes.min())))
                yield kinds.ReclassifyBySize(
                    classes=self._classes, size=limit, larger=name, otherwise=self._classes[0]
                )
            elif usual and typical[label] < usual and self._sizes.max() < usual / 1.5:
                limit = float(ceil(self._sizes.max()))
                yield kinds.ReclassifyBySize(
                    classes=self._classes, size=limit, larger=self._classes[0], otherwise=name
                )

    def by_looks(self) -> Iterator[Rule]:
        """Removals whose limits only just take in the chosen boxes."""
        classes, boxes = self._classes, self._boxes
        kin = self._derivation.after_rules.alive & np.isin(self._all.label, boxes.label)
        usual = np.median(geometry.area(self._all.xyxy[kin]))
        if self._sizes.max() <= usual:
            yield kinds.RemoveBySize(classes=classes, size=float(floor(self._sizes.max()) + 1))
        if self._sizes.min() > usual:
            yield kinds.RemoveBySize(classes=classes, size=float(ceil(self._sizes.min()) - 1), side="larger")

        sides = boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
        if (ratio := float((sides.max(axis=1) / sides.min(axis=1)).min())) > _ELONGATED:
            yield kinds.RemoveByShape(classes=classes, ratio=(ceil(ratio * 10) - 1) / 10)

        support = self._derivation.after_rules.support()[self._rows]
        if (support < self._evidence.voters(boxes.image)).all():
            fewer_than = int(support.max()) + 1
            yield kinds.RemoveBySupport(classes=classes, fewer_than=fewer_than)
            clusters = self._derivation.clusters
            behind = np.isin(self._derivation.after_rules.merged_into[clusters.cluster_of], self._rows)
            who = tuple(self._evidence.labelers[one] for one in np.unique(clusters.members.labeler[behind]))
            yield kinds.RemoveBySupport(classes=classes, fewer_than=fewer_than, labelers=who)

        frame = self._evidence.frame[boxes.image]
        clear = np.hstack([boxes.xyxy[:, :2], frame - boxes.xyxy[:, 2:]]).clip(0)
        if (margin := clear.min(axis=1).max()) <= _NEAR_EDGE * frame.min():
            nearest = set(clear.argmin(axis=1).tolist())
            edge: kinds.Edge = _EDGES[nearest.pop()] if len(nearest) == 1 else "any"
            yield kinds.RemoveByPosition(edge=edge, margin=float(ceil(margin)))

    def _nested_in(self, container: int) -> Ints:
        """The other classes that lie inside boxes of this class anywhere in the project."""
        inner, outer = (
            self._final[self._final.label != container],
            self._final[self._final.label == container],
        )
        i, j = geometry.pairs_between(inner.xyxy, inner.image, outer.xyxy, outer.image)
        within = 2 * geometry.intersection(inner.xyxy[i], outer.xyxy[j]) >= geometry.area(inner.xyxy[i])
        return np.unique(inner.label[i[within]])

    def _names(self, labels: Ints) -> tuple[str, ...]:
        return tuple(self._evidence.names[label] for label in np.unique(labels))
