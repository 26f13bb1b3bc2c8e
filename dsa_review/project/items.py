"""The questions that a derivation leaves for the expert."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

import msgspec
import numpy as np
import xxhash

from dsa_review.consensus.derivation import SURE_SCORE, Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.consensus.near_misses import near_misses
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import RuleProposal
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.model.boxes import Corners, Flags, Floats, Ints
from dsa_review.model.decisions import past_tense
from dsa_review.model.groups import marked, maxima
from dsa_review.model.images import ImageInfo
from dsa_review.model.wording import counted
from dsa_review.project.advice import Advice, reason_for
from dsa_review.project.snapshot import Snapshot

Kind = Literal[
    "rule",
    "tie",
    "stray",
    "stale",
    "unreviewed",
    "doubtful",
    "flagged",
    "lone",
    "near_miss",
    "overruled",
    "moot",
    "false",
    "misclassified",
    "missed",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
BLOCKING: tuple[Kind, ...] = ("rule", "tie", "stray", "stale")
ASKED_BEFORE_DONE: tuple[Kind, ...] = ("tie", "stray", "stale", "doubtful", "missed")
"""The questions that come up while the expert goes through the unreviewed images."""
ESTIMATED: tuple[Kind, ...] = ("tie", "stray", "lone", "overruled", "false", "misclassified", "missed")
"""In these queues an item's priority is the number of errors that its answer is expected to remove."""
ACCEPTABLE: tuple[Kind, ...] = (*ESTIMATED, "doubtful", "near_miss", "moot")
"""The queues about boxes that no person has decided."""
SURE = 0.75
"""The confidence from which suggestions are accepted together, unless the expert names another."""
MOST_BY_VOTES = 0.67
"""The votes alone are right on about two items in three, however clear they seem."""
Listing = Kind | Literal["all", "sure"]
"""A queue, or one of the two lists across the queues."""
TITLES: dict[Listing, str] = {
    "sure": "Sure suggestions",
    "all": "Likeliest errors",
    "rule": "Proposed rules",
    "tie": "Ties",
    "stray": "Stray classes",
    "stale": "Stale decisions",
    "unreviewed": "Unreviewed images",
    "doubtful": "Doubtful proposals",
    "flagged": "Flagged decisions",
    "lone": "Lone boxes",
    "near_miss": "Near misses",
    "overruled": "Overruled votes",
    "moot": "Ties without effect",
    "false": "Probably false",
    "misclassified": "Probably the wrong class",
    "missed": "Probably missed",
}
REJECT, JOIN, ACCEPT = "reject", "join", "accept"


class Item(msgspec.Struct, frozen=True, gc=False):
    """Asks the expert one question, about one place on an image."""

    id: str
    kind: Kind
    image: str
    image_index: int
    box: Corners
    votes: dict[str, str]
    suggestion: str
    """A class, REJECT, JOIN or, for a proposed rule or an unreviewed image, ACCEPT."""
    priority: float
    """The higher, the sooner it is asked."""
    box_id: int
    """The cluster that it is about, or 0 where there is none."""
    chance: float = 0.5
    """That the suggestion is right."""
    label: str = ""
    """The class that the cluster has now, if any."""
    set_aside: bool = False
    partner: int = 0
    """For a near miss, the other cluster."""
    note: str = ""
    advised: bool = False
    """The suggestion rests on a model's opinion."""


def id_text(number: int) -> str:
    return f"{number:016x}"


def rule_id(rule: Rule) -> str:
    """Name the item that proposes this rule."""
    return id_text(xxhash.xxh3_64_intdigest(msgspec.json.encode(rule)) >> 1)


def rule_items(proposals: Sequence[RuleProposal], images: Sequence[ImageInfo]) -> list[Item]:
    """Ask about each proposed rule, in the order to apply them, at a box that it would change."""
    return [
        Item(
            rule_id(one.rule),
            "rule",
            images[image := int(one.changed.image[0])].path,
            image,
            one.changed.corners(0),
            {},
            ACCEPT,
            -place,
            0,
            note=f"{sentence(one.rule)}. It would change {one.reach}. {one.evidence}",
        )
        for place, one in enumerate(proposals)
    ]


def unreviewed_item(image: ImageInfo, number: int, doubts: int, hesitation: float) -> Item:
    """Ask whether an image is finished. `hesitation` sums how unsure the model is of each box, 0 to 1."""
    note = f"Only a model has seen this image, and it has doubts about {counted(doubts, 'place')}."
    return Item(
        id_text(xxhash.xxh3_64_intdigest(f"image/{image.key}".encode(errors="replace")) >> 1),
        "unreviewed",
        image.path,
        number,
        (0, 0, image.width, image.height),
        {},
        ACCEPT,
        round(doubts + hesitation, 9),
        0,
        note=note if doubts else "Only a model has seen this image.",
    )


def advised_items(
    items: Iterable[Item], advice: Sequence[Advice], snapshot: Snapshot, derivation: Derivation
) -> list[Item]:
    """Give the items the suggestions of the opinions, and add the doubts that the opinions raise."""
    ids, none = derivation.clusters.fused.id, len(snapshot.classes)
    by_box = {int(ids[one.row]): one for one in advice if one.row is not None}

    def advised(item: Item, one: Advice) -> Item:
        return msgspec.structs.replace(
            item,
            suggestion=REJECT if one.best == none else snapshot.classes[one.best],
            chance=one.confidence,
            priority=round(one.errors, 9),
            note=reason_for(one, snapshot),
            advised=True,
        )

    result = [
        advised(item, by_box[item.box_id])
        if item.box_id in by_box and item.kind in (*ESTIMATED, "doubtful")
        else item
        for item in items
    ]
    asked = {item.box_id for item in result if item.advised}
    doubts = []
    for one in advice:
        is_asked = one.row is not None and int(ids[one.row]) in asked
        is_wrong = one.best != one.now and one.now != OPEN and not (is_asked and one.now == none)
        if is_wrong or (one.confidence < SURE and not is_asked and not one.accepted):
            doubts.append(one)
    rows = np.array([one.row for one in doubts if one.row is not None], np.int64)
    about_boxes = _ItemMaker(derivation, snapshot.images).items(
        "false", rows, rows * 0, *np.zeros((2, len(rows)))
    )
    for one in doubts:
        kind: Kind = (
            "missed"
            if one.now == none
            else "false"
            if 3 * one.chance_of_none > one.errors
            else "misclassified"
        )
        opinion, path = one.opinion, snapshot.images[one.image].path
        item = (
            Item("", kind, path, one.image, opinion.box, {}, "", 0, 0)
            if one.row is None
            else next(about_boxes)
        )
        about = opinion.box_id or [round(edge) for edge in opinion.box]
        number = xxhash.xxh3_64_intdigest(f"{kind}/{opinion.image}/{about}".encode(errors="replace")) >> 1
        result.append(advised(msgspec.structs.replace(item, id=id_text(number), kind=kind), one))
    return result


def once_each(items: Iterable[Item], kinds: Sequence[Kind]) -> list[Item]:
    """Keep one item for each box: that of the first of these queues which asks about it."""
    chosen: dict[object, Item] = {}
    for item in sorted(
        (item for item in items if item.kind in kinds), key=lambda item: kinds.index(item.kind)
    ):
        chosen.setdefault(item.box_id or item.id, item)
    return list(chosen.values())


def items_of(derivation: Derivation, images: Sequence[ImageInfo]) -> Iterator[Item]:
    """List the open questions about boxes, with the suggestions that the votes give."""
    clusters, after_rules = derivation.clusters, derivation.after_rules
    count, classes = len(clusters), clusters.evidence.class_count
    maker = _ItemMaker(derivation, images)

    for kind, flags in (("tie", derivation.ties), ("moot", derivation.moot), ("stray", derivation.strays)):
        rows = np.flatnonzero(flags)
        label, chance = derivation.suggestions(rows)
        # What only some drew is often a piece of something else, where the class matters less.
        drew = clusters.support[rows] / np.maximum(clusters.evidence.voters(clusters.fused.image[rows]), 1)
        yield from maker.items(kind, rows, label, chance, 2 * (1 - chance) * drew**2)  # type: ignore[arg-type]

    settled = marked(after_rules.merged_into[clusters.confirmed], count)
    several = clusters.evidence.voters(clusters.fused.image) > 1
    lone = derivation.is_final & (after_rules.support() == 1) & several & ~settled
    if len(rows := np.flatnonzero(lone | (clusters.set_aside & ~clusters.faint & ~derivation.needless))):
        real = maxima(after_rules.merged_into, clusters.chance_real, count)[rows]
        own = after_rules.boxes.label[rows]
        label = np.where((own == OPEN) | (own >= classes), derivation.suggestions(rows)[0], own)
        wrong = np.where(clusters.set_aside[rows], real, 1 - real)
        yield from maker.items(
            "lone", rows, np.where(real < 0.5, OPEN, label), np.maximum(real, 1 - real), wrong
        )

    rows = np.flatnonzero(derivation.doubtful)
    real = clusters.fused.score[rows] / SURE_SCORE
    label = np.where(real < 0.5, OPEN, derivation.suggestions(rows)[0])
    yield from maker.items("doubtful", rows, label, np.full(len(rows), 0.5) + abs(real - 0.5) / 2, real)

    rows, partner, overlap = near_misses(derivation, derivation.is_final & ~settled & ~clusters.grouped)
    for item, other in zip(maker.items("near_miss", rows, rows * 0, overlap, overlap), partner, strict=True):
        yield msgspec.structs.replace(item, suggestion=JOIN, partner=int(clusters.fused.id[other]))

    members = clusters.members
    dissent = (members.label != clusters.voted[clusters.cluster_of]) & (members.label < classes)
    matters = derivation.is_final[after_rules.merged_into] & ~clusters.answered & (clusters.voted < classes)
    if len(
        rows := np.flatnonzero(
            marked(clusters.cluster_of[dissent], count) & matters & (clusters.voted != OPEN)
        )
    ):
        chances = clusters.class_chances(rows)
        doubt = 1 - chances[np.arange(len(rows)), clusters.voted[rows]]
        yield from maker.items("overruled", rows, *derivation.suggestions(rows), 2 * doubt)

    yield from maker.unsettled_decisions()


class _ItemMaker:
    def __init__(self, derivation: Derivation, images: Sequence[ImageInfo]) -> None:
        self._derivation, self._images = derivation, images

    def items(self, kind: Kind, rows: Ints, label: Ints, chance: Floats, priority: Floats) -> Iterator[Item]:
        """`label` is the suggestion, with OPEN for reject."""
        if not len(rows):
            return
        clusters, after_rules = self._derivation.clusters, self._derivation.after_rules
        names = clusters.evidence.names
        whole_box = kind in ("lone", "stray", "near_miss", "false")
        shown = (after_rules.boxes if whole_box else clusters.fused.with_columns(xyxy=clusters.placed))[rows]
        votes = self._votes(
            marked(rows, len(clusters)), after_rules.merged_into if whole_box else np.arange(len(clusters))
        )
        columns = (rows, shown.id, shown.image, shown.xyxy, shown.label, label, chance, np.round(priority, 9))
        for row, box_id, image, box, now, suggested, sure, rank in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            yield Item(
                id_text(box_id),
                kind,
                self._images[image].path,
                image,
                tuple(box),
                votes.get(row, {}),
                REJECT if suggested == OPEN else names[suggested],
                rank,
                box_id,
                min(sure, MOST_BY_VOTES),
                "" if now == OPEN else names[now],
                bool(clusters.set_aside[row]),
            )

    def unsettled_decisions(self) -> Iterator[Item]:
        """An item per cluster with a stale or flagged decision, and per decision whose boxes are gone."""
        derivation, clusters = self._derivation, self._derivation.clusters
        classes = clusters.evidence.names[: clusters.evidence.class_count]
        notes: dict[Kind, dict[int, str]] = {"stale": {}, "flagged": {}}
        for placed in clusters.placed_decisions:
            decision = placed.decision
            if placed.state != "applied":
                note = f"You {past_tense(decision)}. {placed.reason}"
                notes[placed.state] |= dict.fromkeys(placed.clusters, note)
                if not placed.clusters:
                    suggestion = decision.label if decision.label in classes else REJECT
                    place = self._images[placed.image].path, placed.image, decision.box
                    yield Item(id_text(decision.id), "stale", *place, {}, suggestion, 0, 0, note=note)
        for kind, by_row in notes.items():
            rows = np.array(
                sorted(row for row in by_row if kind == "stale" or not clusters.stale[row]), np.int64
            )
            label, chance = derivation.suggestions(rows)
            own = clusters.fused.label[rows]
            label = np.where((own == OPEN) | (own >= len(classes)), label, own)
            label[clusters.rejected[rows]] = OPEN
            for row, item in zip(rows, self.items(kind, rows, label, chance, chance * 0), strict=True):
                yield msgspec.structs.replace(item, note=by_row[row])

    def _votes(self, wanted: Flags, owner_of: Ints) -> dict[int, dict[str, str]]:
        clusters = self._derivation.clusters
        evidence, members = clusters.evidence, clusters.members
        owner = owner_of[clusters.cluster_of]
        rows = np.flatnonzero(wanted[owner])
        rows = rows[np.argsort(members.labeler[rows], kind="stable")]
        votes: dict[int, dict[str, str]] = {}
        columns = owner[rows].tolist(), members.labeler[rows].tolist(), members.label[rows].tolist()
        for row, labeler, label in zip(*columns, strict=True):
            votes.setdefault(row, {}).setdefault(evidence.labelers[labeler], evidence.names[label])
        return votes
