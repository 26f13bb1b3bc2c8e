"""The pipeline: imported boxes, match, vote, fuse, rules, final. The same for one image as for all."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dsa_review.consensus.basis import Basis
from dsa_review.consensus.fusion import OPEN, fuse, vote
from dsa_review.consensus.moot import moot_ties
from dsa_review.consensus.placement import PlacedDecision, find_boxes, judge, regrouped
from dsa_review.consensus.rules.apply import RuleContext, RuleResult, Subjects
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.settings import Keep
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.decisions import Decision
from dsa_review.model.geometry import area, iou, pairs_between
from dsa_review.model.groups import distinct_pairs, marked, minima, renumbered
from dsa_review.model.names import name_key

SAME_OBJECT = 0.4
"""The IoU from which a drawn box and a cluster mark one object."""
SURE_SCORE = 0.5
"""From this score, a model's box counts without the expert's word."""
FEW_PEOPLE = 3
"""Up to this many on an image, nothing is set aside unasked."""


class Clusters:
    """All that comes before the rules, with a row per cluster. The expert's drawn boxes are the last rows."""

    def __init__(
        self, basis: Basis, keep: Keep, decisions: Sequence[tuple[int, Decision]], images: range | None = None
    ) -> None:
        """`decisions` are (image, decision) for the live ones on `images`, which by default are all."""
        self.basis = basis
        images = range(len(basis.evidence.people)) if images is None else images
        self.evidence = evidence = basis.evidence.of_images(images.start, images.stop)
        self.members = members = evidence.boxes
        first = int(np.searchsorted(basis.evidence.boxes.image, images.start))
        self._label_of = {name_key(name): label for label, name in enumerate(evidence.names)}

        draws = [(image, decision) for image, decision in decisions if decision.kind == "draw"]
        drawn = Boxes.of(
            [decision.box for _, decision in draws], [image for image, _ in draws], OPEN,
            id=[decision.id for _, decision in draws],
        )  # fmt: skip
        self.placed_decisions: list[PlacedDecision] = find_boxes(
            decisions, np.concatenate([members.id, drawn.id])
        )
        root = regrouped(basis.root[first : first + len(members)] - first, members, self.placed_decisions)
        self.cluster_of, self.imported = renumbered(root)
        cluster, count = self.cluster_of, self.imported + len(drawn)
        classes = evidence.names[: evidence.class_count]
        judge(self.placed_decisions, np.concatenate([cluster, np.arange(self.imported, count)]), classes)

        stray_from = None if basis.method == "paper" else evidence.class_count
        # Copies of one proposal that labelers handed back unchanged have one vote between them.
        echo = members.model_made & ~evidence.is_model[members.labeler]
        echoes = np.bincount(cluster[echo], minlength=self.imported)[cluster]
        weight = basis.vote_weight[members.labeler] / np.where(echo, echoes, 1)
        label = vote(members, cluster, self.imported, weight, stray_from)
        xyxy, score = fuse(members, cluster, self.imported, basis.box_weight[members.labeler])
        image, ids = minima(cluster, members.image, self.imported), minima(cluster, members.id, self.imported)
        self.fused = Boxes.concat([Boxes.of(xyxy, image, label, score=score, id=ids), drawn])
        """`label` is the expert's answer or else the vote's; `id` is the lowest among the members."""
        self.voted: Ints = self.fused.label.copy()
        self.drawn: Flags = np.arange(count) >= self.imported
        owner, labeler = distinct_pairs(cluster, members.labeler)
        self.support: Ints = np.bincount(owner, minlength=count)
        self.people: Ints = np.bincount(owner[~evidence.is_model[labeler]], minlength=count)

        self.answered, self.rejected, self.moved, self.firm, self.grouped, self.stale = np.zeros(
            (6, count), bool
        )
        self.placed: Floats = self.fused.xyxy.copy()
        """The fused box, or where the expert moved it."""
        self.part_of: Ints = np.arange(count)
        """The row that stands for each: itself, but for covered clusters and the pieces of a moved box."""
        self.excepted: dict[str, Flags] = {}
        for placed in self.placed_decisions:
            self._follow(placed)
        self.by_model: Flags = self._decided(by_model=True) & ~self._decided(by_model=False)
        """Only a model's answer, which the expert accepted with others, stands on the cluster."""
        self._give_way()
        self.confirmed: Flags = self.answered | self.moved | self.drawn
        self.covered: Flags = self._cover()
        """The expert drew a box over this cluster, and that box stands for it in the final labels."""
        decided = self.confirmed | self.rejected | self.stale | self.covered
        self.faint: Flags = (self.fused.score < SURE_SCORE) & (evidence.people[self.fused.image] == 0)
        """Only a model has seen the image, and it is not sure of this box."""
        self.set_aside: Flags = (self._lacks_support(keep) | self.faint) & ~decided
        self._done = [image for image, decision in decisions if decision.kind == "done"]
        self.kept: Flags = ~(self.rejected | self.set_aside | self.stale)
        self.ties: Flags = self.kept & (self.fused.label == OPEN) & ~self.covered

    def __len__(self) -> int:
        return len(self.fused)

    @property
    def on_done_image(self) -> Flags:
        """Flag the clusters on images that the expert has marked done."""
        return np.isin(self.fused.image, self._done)

    def row_of(self, box_id: int) -> int | None:
        """The cluster that holds an imported or drawn box."""
        if len(found := np.flatnonzero(self.members.id == box_id)):
            return int(self.cluster_of[found[0]])
        found = np.flatnonzero(self.fused.id[self.imported :] == box_id)
        return self.imported + int(found[0]) if len(found) else None

    @cached_property
    def chance_real(self) -> Floats:
        chance = np.ones(len(self))
        chance[: self.imported] = self.basis.reliability.chance_real(
            self.evidence, self.cluster_of, self.fused[: self.imported]
        )
        return chance

    def class_chances(self, rows: Ints) -> Floats:
        """[row, class] for these clusters, each named once."""
        place = np.full(len(self), -1)
        place[rows] = np.arange(len(rows))
        members = np.flatnonzero(place[self.cluster_of] >= 0)
        return self.basis.reliability.class_chances(
            place[self.cluster_of[members]],
            self.members.labeler[members],
            self.members.label[members],
            area(self.fused.xyxy[rows]),
        )

    def _follow(self, placed: PlacedDecision) -> None:
        decision, rows = placed.decision, list(placed.clusters)
        if placed.state == "stale":
            self.stale[rows] = True
        elif decision.kind == "answer":
            self.fused.label[rows], self.fused.score[rows] = self._label_of[name_key(decision.label)], np.nan
            self.answered[rows] = True
            self.firm[rows] |= decision.firm
        elif decision.kind == "reject":
            self.rejected[rows] = True
        elif decision.kind == "move":
            self.placed[rows], self.part_of[rows], self.moved[rows] = decision.box, rows[0], True
        elif decision.kind == "group":
            self.grouped[rows] = True
        elif decision.kind == "except":
            self.excepted.setdefault(decision.rule, np.zeros(len(self), bool))[rows] = True

    def _decided(self, by_model: bool) -> Flags:
        rows = [
            row for one in self.placed_decisions if one.decision.by_model == by_model for row in one.clusters
        ]
        return marked(np.array(rows, np.int64), len(self))

    def _give_way(self) -> None:
        """Drop a box that a model drew once a person has drawn one there."""
        if len(own := np.flatnonzero(self.drawn & self.by_model)):
            others, image = np.flatnonzero(~(self.drawn & self.by_model) & ~self.rejected), self.fused.image
            i, j = pairs_between(self.placed[own], image[own], self.placed[others], image[others])
            self.rejected[own[i][iou(self.placed[own[i]], self.placed[others[j]]) >= SAME_OBJECT]] = True

    def _cover(self) -> Flags:
        """Make each cluster under a drawn box part of it, so that boxes arriving later double nothing."""
        stands = ~(self.rejected | self.stale)
        if not len(drawn := np.flatnonzero(self.drawn & stands)):
            return np.zeros(len(self), bool)
        image, label = self.fused.image, self.fused.label
        rows = np.flatnonzero(~self.drawn & stands & np.isin(image, image[drawn]))
        i, j = pairs_between(self.placed[rows], image[rows], self.placed[drawn], image[drawn])
        i, j = rows[i], drawn[j]
        overlap = iou(self.placed[i], self.placed[j]) * (~self.answered[i] | (label[i] == label[j]))
        close = np.argsort(overlap, kind="stable")[np.count_nonzero(overlap < SAME_OBJECT) :]
        self.part_of[i[close]] = j[close]
        return marked(i[close], len(self))

    def _lacks_support(self, keep: Keep) -> Flags:
        seen_by = self.evidence.people[self.fused.image]
        minority = (2 * self.people <= seen_by) & (seen_by > 0)
        if keep == "majority":
            return minority
        if keep == "all":
            return self.people < seen_by
        doubtful = minority & (seen_by > FEW_PEOPLE)
        if keep == "any" or self.basis.method == "paper" or not doubtful.any():
            return np.zeros(len(self), bool)
        return doubtful & ((self.people < 2) | (self.chance_real < 0.5))


class Derivation:
    """Clusters and what the rules make of them. Rows are the clusters' rows throughout."""

    def __init__(self, clusters: Clusters, rules: Sequence[Rule], suggested: bool = False) -> None:
        """With `suggested`, open ties and strays that no rule resolves take their suggestions."""
        self.clusters, self.rules = clusters, rules
        evidence = clusters.evidence
        self._context = RuleContext(
            evidence.names, evidence.frame, evidence.partition, evidence.partitions, clusters.basis
        )
        self.label: Ints = clusters.fused.label.copy()
        """Each cluster's class as the rules receive it."""
        if suggested:
            plain = Derivation(clusters, rules)
            unsettled = np.flatnonzero(
                clusters.ties | (plain.strays[plain.after_rules.merged_into] & clusters.kept)
            )
            self.label[unsettled] = self.suggestions(unsettled)[0]
        self._open = clusters.kept & (self.label == OPEN) & ~clusters.covered
        score = np.where(clusters.moved, np.nan, clusters.fused.score)
        # A moved box whose pieces were answered differently since is several boxes again.
        lead = clusters.part_of
        together = clusters.covered | (clusters.kept[lead] & (self.label[lead] == self.label))
        lead = np.where(together, lead, np.arange(len(lead)))
        self._subjects = Subjects(
            boxes=clusters.fused.with_columns(xyxy=clusters.placed, label=self.label, score=score),
            group=clusters.fused.image,
            present=clusters.kept & ~self._open & (lead == np.arange(len(lead))),
            pinned=clusters.moved | clusters.firm | (clusters.drawn & ~clusters.by_model),
            acts=np.ones(len(clusters), bool),
            member_row=lead[clusters.cluster_of],
            member_labeler=clusters.members.labeler,
            member_label=clusters.members.label,
            excepted=clusters.excepted,
        )
        self.after_rules: RuleResult = RuleResult(self._subjects, self._context, rules)
        self.after_rules.merged_into = self.after_rules.merged_into[lead]
        self.strays: Flags = self.after_rules.alive & (self.after_rules.boxes.label >= evidence.class_count)
        """Would be final, but for a stray class."""
        self.is_final: Flags = self.after_rules.alive & ~self.strays

    @cached_property
    def final(self) -> Boxes:
        return _by_image(self.after_rules.boxes[self.is_final])

    @cached_property
    def moot(self) -> Flags:
        """Open ties that no answer can affect."""
        return moot_ties(
            self._subjects, self._open, self._context, self.rules, self.clusters.evidence.class_count
        )

    @cached_property
    def ties(self) -> Flags:
        """Open ties that need the expert."""
        return self._open & ~self.moot

    @cached_property
    def needless(self) -> Flags:
        """Flag the set-aside clusters that the rules would remove if the expert kept them."""
        clusters, subjects = self.clusters, self._subjects
        if not (self.rules and len(rows := np.flatnonzero(clusters.set_aside))):
            return np.zeros(len(clusters), bool)
        label = self.label.copy()
        label[rows] = np.where(label[rows] == OPEN, self.suggestions(rows)[0], label[rows])
        trial = replace(
            subjects,
            boxes=subjects.boxes.with_columns(label=label),
            present=subjects.present | clusters.set_aside,
            acts=~clusters.set_aside,
        )
        result = RuleResult(trial, self._context, self.rules)
        return clusters.set_aside & ~result.alive[result.merged_into]

    @cached_property
    def doubtful(self) -> Flags:
        """Flag the faint boxes of a model that wait for the expert."""
        clusters = self.clusters
        waiting = clusters.faint & clusters.set_aside & ~clusters.on_done_image
        return waiting & ~self.needless if waiting.any() else waiting

    @cached_property
    def combined_label(self) -> Ints:
        """The first class that the rules give each stray; OPEN for a cluster that is not in combined."""
        clusters, classes = self.clusters, self.clusters.evidence.class_count
        label = np.where(clusters.kept & ~clusters.drawn, self.label, OPEN)
        if (label >= classes).any():
            merged_into = self.after_rules.merged_into
            for step in self.after_rules.steps:
                rows = step.rows[label[step.rows] >= classes]
                label[rows] = step.before.label[label[step.rows] >= classes]
            rows = np.flatnonzero(label >= classes)
            label[rows] = self.after_rules.boxes.label[merged_into[rows]]
            # A stray that a rule removed is resolved too.
            label[(label >= classes) & ~self.after_rules.alive[merged_into]] = OPEN
        return label

    @cached_property
    def in_combined(self) -> Flags:
        return (self.combined_label != OPEN) & (self.combined_label < self.clusters.evidence.class_count)

    @cached_property
    def combined(self) -> Boxes:
        return _by_image(self.clusters.fused.with_columns(label=self.combined_label)[self.in_combined])

    def suggestions(self, rows: Ints) -> tuple[Ints, Floats]:
        """The likeliest class of each of these clusters, and its chance. It is one voted for, if any was."""
        clusters, classes = self.clusters, self.clusters.evidence.class_count
        if not len(rows):
            return np.empty(0, np.int64), np.empty(0)
        chances = clusters.class_chances(rows)
        place = np.full(len(clusters), -1)
        place[rows] = np.arange(len(rows))
        votes = (place[clusters.cluster_of] >= 0) & (clusters.members.label < classes)
        voted = np.zeros(chances.shape, bool)
        voted[place[clusters.cluster_of[votes]], clusters.members.label[votes]] = True
        best = (np.round(chances, 9) + voted).argmax(axis=1)
        return best, chances[np.arange(len(rows)), best]


def _by_image(boxes: Boxes) -> Boxes:
    return boxes if (np.diff(boxes.image) >= 0).all() else boxes[np.argsort(boxes.image, kind="stable")]
