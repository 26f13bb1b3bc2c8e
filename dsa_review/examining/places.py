"""The places that get an opinion, with the labelers' votes and the expert's answers on them."""

from dataclasses import dataclass, replace

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.consensus.rules.proposals import with_proposed
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import area, intersection, iou, pairs_between, touching_pairs
from dsa_review.model.groups import marked, maxima, sums
from dsa_review.project.advice import SAME_PLACE
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

UNKNOWN = -1
"""In place of an answer: nobody has settled it."""
UNMARKED = -1
"""In `Places.vote`: the labeler saw the image and drew nothing there."""
RULED_OUT = -60.0
"""The log-chance of an answer other than the expert's."""
_SHARED_ERRORS = 0.35
"""The correlation between labelers' errors: what one overlooks or mistakes, another tends to as well."""
_BESIDE = 0.15
_BY_PLACE = "boxes", "known", "ruled", "checked", "members", "proposal"


@dataclass(frozen=True, eq=False)
class Places:
    """Holds a row per place. Answers are numbered as the classes are, and "not a defect" comes last."""

    classes: int
    labelers: int
    boxes: Boxes
    """`label` is the class that the place has now, or OPEN. `id` is 0 for a proposal, which nobody drew."""
    known: Ints
    """The expert's answer, or UNKNOWN."""
    ruled: Flags
    """One of the expert's rules gave the class, which is therefore not in doubt."""
    checked: Flags
    """A person has looked at the whole image."""
    members: Ints
    """How many of the labelers' boxes stand behind the place."""
    proposal: Ints
    """For a box, the row of the proposal that it marks, or -1."""
    vote_place: Ints
    vote_labeler: Ints
    vote: Ints
    """An entry per place and labeler who saw its image: the label that they gave, or UNMARKED."""

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def support(self) -> Ints:
        return np.bincount(self.vote_place[self.vote != UNMARKED], minlength=len(self))

    @property
    def witnesses(self) -> Ints:
        return np.bincount(self.vote_place, minlength=len(self))

    @property
    def agreed(self) -> Ints:
        """Give the answer that the expert gave or that the labelers agree on, or UNKNOWN.

        They agree when its vote is won and half of them drew it: at least two, unless only one saw the image.
        """
        enough = self.support >= np.maximum(self.witnesses // 2, np.where(self.witnesses > 1, 2, 1))
        voted = np.where(enough & self.checked, self.boxes.label, UNKNOWN)
        return np.where(self.known != UNKNOWN, self.known, voted)

    def vote_shares(self) -> Floats:
        """[place, class]: the share of the place's class votes. A stray class casts none."""
        cast = (self.vote != UNMARKED) & (self.vote < self.classes)
        counts = sums(self.vote_place[cast], np.eye(self.classes)[self.vote[cast]], len(self))
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def select(self, rows: Ints) -> Places:
        """Keep only these places, which are named in rising order. `proposal` is not renumbered."""
        kept = marked(rows, len(self))[self.vote_place]
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in _BY_PLACE},
            vote_place=np.searchsorted(rows, self.vote_place[kept]),
            vote_labeler=self.vote_labeler[kept],
            vote=self.vote[kept],
        )

    def with_proposals(self, proposals: Boxes, snapshot: Snapshot) -> Places:
        """Add the places that a search or a detector proposes, after the marked ones.

        A box counts as a vote for the proposal that it fits best, even if a hasty hand set it beside it.
        """
        count = len(proposals)
        own, other = widened(self.boxes.xyxy), widened(proposals.xyxy)
        box, proposal = pairs_between(own, self.boxes.image, other, proposals.image)
        overlap = iou(own[box], other[proposal])
        best = (overlap >= _BESIDE) & (overlap == maxima(box, overlap, len(self))[box])
        proposal_of = np.full(len(self), -1)
        proposal_of[box[best]] = proposal[best]
        place, labeler = snapshot.evidence.witnesses(proposals.image)
        vote = _votes((place, labeler), proposal_of[self.vote_place], self.vote_labeler, self.vote)

        def inherited(values: Ints | Flags, otherwise: int) -> Ints:
            rows = np.flatnonzero(proposal_of >= 0)
            return maxima(proposal_of[rows], values[rows].astype(float), count, float(otherwise)).astype(
                np.int64
            )

        refused = [
            (image, one.box)
            for image, made in snapshot.decisions.items()
            for one in made
            if one.kind == "dismiss" and one.queue == "missed" and not one.by_model
        ]
        closed = ~is_free(proposals, Boxes.of([box for _, box in refused], [image for image, _ in refused]))
        closed |= np.isin(proposals.image, _marked_done(snapshot))
        # A rejected box that lies askew says nothing against the place beside it.
        lies_on = marked(proposal[best][overlap[best] >= 0.45], count)
        known = np.where(lies_on, inherited(self.known, UNKNOWN), UNKNOWN)
        known[closed & ~marked(proposal[best], count)] = self.classes
        return Places(
            self.classes,
            self.labelers,
            Boxes.concat(
                [self.boxes, Boxes.of(proposals.xyxy, proposals.image, inherited(self.boxes.label, OPEN))]
            ),
            np.append(self.known, known),
            np.append(self.ruled, inherited(self.ruled, 0) > 0),
            np.append(self.checked, checked_images(snapshot)[proposals.image]),
            np.append(self.members, np.zeros(count, np.int64)),
            np.append(np.where(proposal_of >= 0, proposal_of + len(self), -1), np.full(count, -1)),
            np.append(self.vote_place, place + len(self)),
            np.append(self.vote_labeler, labeler),
            np.append(self.vote, vote),
        )


def people_only(snapshot: Snapshot) -> Derivation:
    """Derive the labels without the model's accepted answers, which must not teach it, and under the rules
    that are still only proposed. On an image that the expert marked done, every box has their word."""
    done = set(_marked_done(snapshot))
    accepted = [
        one for image, made in snapshot.decisions.items() if image not in done for one in made if one.by_model
    ]
    rules = with_proposed(snapshot.settings.rules, [proposal.rule for proposal in snapshot.proposals])
    return Derivation(snapshot.without(accepted).clusters, rules)


def checked_images(snapshot: Snapshot) -> Flags:
    return image_states(snapshot) == ImageState.DONE


def marked_places(snapshot: Snapshot, derivation: Derivation) -> Places:
    """List every box that is final, in question, set aside or rejected, in the order of the images.

    What the rules remove is left out, and what they merge is one place.
    """
    clusters, after_rules = derivation.clusters, derivation.after_rules
    evidence, members, none = clusters.evidence, clusters.members, clusters.evidence.class_count
    aside = clusters.set_aside & ~derivation.needless
    rows = np.flatnonzero(after_rules.alive | derivation.ties | aside | clusters.rejected)
    rows = rows[np.argsort(clusters.fused.image[rows], kind="stable")]
    boxes = after_rules.boxes[rows]
    label = np.where(boxes.label < none, boxes.label, OPEN)

    done = clusters.on_done_image
    answered = marked(after_rules.merged_into[clusters.confirmed | done], len(clusters))[rows]
    known = np.where((clusters.rejected | (aside & done))[rows], none, np.where(answered, label, UNKNOWN))
    voted = clusters.voted[rows]
    ruled = (label != OPEN) & (voted != OPEN) & (voted < none) & (voted != label)

    place_of = np.full(len(clusters), -1)
    place_of[rows] = np.arange(len(rows))
    place = place_of[after_rules.merged_into[clusters.cluster_of]]
    witnesses = evidence.witnesses(boxes.image)
    return Places(
        none,
        len(evidence.labelers),
        boxes.with_columns(label=label),
        known,
        ruled,
        checked_images(snapshot)[boxes.image],
        np.bincount(place[place >= 0], minlength=len(rows)),
        np.full(len(rows), -1),
        *witnesses,
        _votes(witnesses, place, members.labeler, members.label),
    )


def merged_pieces(derivation: Derivation) -> Boxes:
    """List the clusters that a rule merged into a final box, each with that box's id, by image."""
    clusters, lead = derivation.clusters, derivation.after_rules.merged_into
    rows = np.flatnonzero((np.bincount(lead)[lead] > 1) & derivation.after_rules.alive[lead])
    rows = rows[np.argsort(clusters.fused.image[rows], kind="stable")]
    return clusters.fused[rows].with_columns(id=clusters.fused.id[lead[rows]])


def independence(voices: Ints) -> Floats:
    """Say what each of so many labelers counts for, as a share of an independent witness."""
    return 1 / (1 + _SHARED_ERRORS * np.maximum(voices - 1, 0))


def widened(xyxy: Floats) -> Floats:
    """Return the boxes at one and a half times their size."""
    return xyxy + (xyxy - np.roll(xyxy, 2, axis=1)) / 4


def is_distinct(found: Boxes, taken: Boxes) -> Flags:
    """Flag the found boxes that are not just a small part of a taken one."""
    i, j = pairs_between(found.xyxy, found.image, taken.xyxy, taken.image)
    own, other = found.xyxy[i], taken.xyxy[j]
    return ~marked(i[(area(own) < area(other) / 2) & (intersection(own, other) > area(own) / 2)], len(found))


def is_free(found: Boxes, taken: Boxes) -> Flags:
    """Flag the found boxes that lie neither on a taken one nor inside it."""
    i, j = pairs_between(found.xyxy, found.image, taken.xyxy, taken.image)
    return is_distinct(found, taken) & ~marked(i[iou(found.xyxy[i], taken.xyxy[j]) >= SAME_PLACE], len(found))


def without_repeats(found: Boxes) -> Boxes:
    """Of two boxes on one place, keep the one with the higher score."""
    i, j = touching_pairs(found.xyxy, found.image)
    close = iou(found.xyxy[i], found.xyxy[j]) >= 0.3
    return found[~marked(np.where(found.score[i] < found.score[j], i, j)[close], len(found))]


def _marked_done(snapshot: Snapshot) -> list[int]:
    return [image for image, made in snapshot.decisions.items() if any(one.kind == "done" for one in made)]


def _votes(witnesses: tuple[Ints, Ints], place: Ints, labeler: Ints, label: Ints) -> Ints:
    """Find the label that each (place, labeler) of `witnesses` gave. A `place` of -1 is none."""
    cast = place >= 0
    entry = np.searchsorted(witnesses[0] << 24 | witnesses[1], place[cast] << 24 | labeler[cast])
    return maxima(entry, label[cast].astype(float), len(witnesses[0]), float(UNMARKED)).astype(np.int64)
