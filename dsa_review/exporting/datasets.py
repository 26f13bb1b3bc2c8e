"""The final, the combined and each labeler's dataset."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.consensus.rules.proposals import with_proposed
from dsa_review.model.boxes import Boxes, Flags
from dsa_review.model.dataset import MERGED_DATASETS, Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.groups import marked
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.advice import with_advised_answers
from dsa_review.project.questions import open_questions
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

OpenTies = Literal["refuse", "suggested", "skip"]


@dataclass(frozen=True, eq=False)
class Blockers:
    """Counts the open items that stop a combined or final dataset, and flags the images that they are on."""

    ties: int
    strays: int
    stale: int
    images: Flags
    moot: int = 0
    """Of the ties, those that matter to combined alone."""
    rules: int = 0
    questions: int = 0
    """About how a labeler's files are to be read."""

    def __bool__(self) -> bool:
        return bool(self.ties or self.strays or self.stale or self.rules or self.questions)

    def __str__(self) -> str:
        counts = (
            (self.questions, "import question"),
            (self.ties, "open tie"),
            (self.strays, "stray-class box"),
            (self.stale, "stale decision"),
            (self.rules, "proposed rule"),
        )
        listed = " and ".join(counted(number, noun) for number, noun in counts if number)
        moot = f" ({self.moot:,} of them in the queue `moot`)" if self.moot else ""
        return f"{listed}{moot} on {counted(int(self.images.sum()), 'image')}"


class Unsettled(UserError):
    """Refuses a dataset that has open items."""

    def __init__(self, blockers: Blockers) -> None:
        suggest = "" if blockers.questions else ", take the suggestions (--open-ties suggested)"
        super().__init__(
            f"The labels still have {blockers}.\nResolve them (`queue`, `decide`){suggest} "
            "or skip those images (--open-ties skip)."
        )
        self.blockers = blockers


def dataset_names(snapshot: Snapshot) -> tuple[str, ...]:
    return (*MERGED_DATASETS, *snapshot.evidence.labelers)


def blockers(snapshot: Snapshot, name: str) -> Blockers:
    asked = open_questions(snapshot.contents)
    asked = [one for one in asked if name in MERGED_DATASETS or name_key(name) == name_key(one.labeler.name)]
    in_doubt = marked(
        np.array([image for one in asked for image in one.images], np.int64), len(snapshot.images)
    )
    if name not in MERGED_DATASETS:
        return Blockers(0, 0, 0, in_doubt, questions=len(asked))
    whole, clusters = snapshot.whole, snapshot.clusters
    ties = whole.ties if name == "final" else clusters.ties & ~clusters.drawn
    strays = whole.strays if name == "final" else (whole.combined_label != OPEN) & ~whole.in_combined
    done = image_states(snapshot) == ImageState.DONE  # The other images are left out anyway.
    ties, strays = ties & done[clusters.fused.image], strays & done[clusters.fused.image]
    stale = [one for one in clusters.placed_decisions if one.state == "stale" and done[one.image]]
    images = marked(clusters.fused.image[ties | strays], len(snapshot.images))
    images[[placed.image for placed in stale]] = True
    stale_items = int((clusters.stale & done[clusters.fused.image]).sum()) + sum(
        not placed.clusters for placed in stale
    )
    proposals = snapshot.proposals if name == "final" else ()
    for proposal in proposals:
        images[proposal.changed.image] = True
    moot = int((ties & whole.moot).sum())
    return Blockers(
        int(ties.sum()), int(strays.sum()), stale_items, images | in_doubt, moot, len(proposals), len(asked)
    )


def build_dataset(snapshot: Snapshot, name: str = "final", open_ties: OpenTies = "refuse") -> Dataset:
    """`suggested` records no decision. Raises `Unsettled` under `refuse`."""
    if any(rule.enabled and rule.needs_lattice for rule in snapshot.settings.rules):
        # Derived afresh, since an image may have been out of reach when the rules last ran.
        snapshot = snapshot.with_settings(snapshot.settings)
    open_items = blockers(snapshot, name)
    if (open_items and open_ties == "refuse") or (open_items.questions and open_ties == "suggested"):
        raise Unsettled(open_items)
    if name not in MERGED_DATASETS:
        return _labelers_own(snapshot, name, open_items.images)
    derivation, included = snapshot.whole, image_states(snapshot) == ImageState.DONE
    if open_items and open_ties == "suggested":
        snapshot = with_advised_answers(snapshot)
        stale = [placed.decision for placed in snapshot.clusters.placed_decisions if placed.state == "stale"]
        clusters = snapshot.without(stale).clusters if stale else snapshot.clusters
        proposed = [proposal.rule for proposal in snapshot.proposals] if open_items.rules else []
        derivation = Derivation(clusters, with_proposed(snapshot.settings.rules, proposed), suggested=True)
    boxes = derivation.final if name == "final" else derivation.combined
    if open_ties == "skip":
        included &= ~open_items.images
    return _dataset(snapshot, name, snapshot.settings.classes, boxes, included)


def _labelers_own(snapshot: Snapshot, name: str, skipped: Flags) -> Dataset:
    evidence = snapshot.evidence
    found = [number for number, own in enumerate(evidence.labelers) if name_key(own) == name_key(name)]
    if not found:
        raise UserError(f"There is no dataset called {name}. Choose {', '.join(dataset_names(snapshot))}.")
    boxes = evidence.boxes[evidence.boxes.labeler == found[0]]
    used = marked(boxes.label, len(evidence.names)) | (np.arange(len(evidence.names)) < evidence.class_count)
    image, labeler = evidence.witnesses(np.arange(len(snapshot.images)))
    return _dataset(
        snapshot,
        evidence.labelers[found[0]],
        tuple(evidence.names[label] for label in np.flatnonzero(used)),
        boxes.with_columns(label=(np.cumsum(used) - 1)[boxes.label]),
        marked(image[labeler == found[0]], len(snapshot.images)) & ~skipped,
    )


def _dataset(
    snapshot: Snapshot, name: str, classes: tuple[str, ...], boxes: Boxes, included: Flags
) -> Dataset:
    catalog = snapshot.contents.catalog
    keys = tuple(map(snapshot.settings.class_key, classes))
    whole = Dataset(
        name, classes, snapshot.image_root, snapshot.measurements.images, catalog.splits, boxes, keys
    )
    return whole.select(included.tolist())
