"""The queues and the counts per image, kept current one image at a time."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.groups import sums
from dsa_review.project.advice import advice_on
from dsa_review.project.items import (
    ACCEPTABLE,
    ASKED_BEFORE_DONE,
    ESTIMATED,
    KINDS,
    SURE,
    TITLES,
    Item,
    Kind,
    Listing,
    advised_items,
    items_of,
    once_each,
    rule_items,
    unreviewed_item,
)
from dsa_review.project.questions import open_questions
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

_BOXES_AT_ONCE = 50_000
_FEW_IMAGES = 25
"""So many can be derived again one by one without a noticeable wait."""


class Queues:
    """Holds every open item by kind and by image, and counts each image's boxes."""

    def __init__(
        self, snapshot: Snapshot, progress: Progress = no_progress, batch: str | None = None
    ) -> None:
        """With `batch`, only its images have items and counts."""
        self._shown, self.batch = snapshot, batch
        images = len(snapshot.images)
        self.by_kind: dict[Kind, list[Item]] = {kind: [] for kind in KINDS}
        """Most useful first."""
        self._all: list[Item] = []
        self._errors: Floats = np.zeros(images)
        self.answered: Counter[str] = Counter()
        """Per queue, how many of its items the expert has decided."""
        self.combined: Ints = np.zeros(images, np.int64)
        self.final: Ints = np.zeros(images, np.int64)
        self.set_aside: Ints = np.zeros(images, np.int64)
        self.states: Ints = np.zeros(images, np.int64)
        self.within: Flags = np.array([batch in (None, image.batch) for image in snapshot.images], bool)
        """Per image: its `ImageState`, and whether it is in the batch."""
        self.open: dict[Listing, Ints] = {kind: np.zeros(images, np.int64) for kind in TITLES}
        """Per queue and image, the number of items."""
        self._on_image: defaultdict[int, list[Item]] = defaultdict(list)
        self._decisions: dict[int, tuple[Decision, ...]] = {}

        self.import_questions = len(open_questions(snapshot.contents))
        """These stop an export too, but are about files and not about a place on an image."""
        self._rule_items = rule_items(snapshot.proposals, snapshot.images)
        if any(rule.enabled and rule.needs_lattice for rule in snapshot.settings.rules):
            # The rules would measure by themselves, but with no progress to show or to cancel.
            snapshot.measurements.measure_missing(progress, np.unique(snapshot.evidence.boxes.image).tolist())
        for span in snapshot.spans(_BOXES_AT_ONCE):
            progress("Merging the labels", span.start, images)
            for kind, item in self._take_in(snapshot, snapshot.span(span), span):
                self[kind].append(item)
        for queue in (*self.by_kind.values(), self._all):
            queue.sort(key=queue_order)

    def __getitem__(self, kind: Listing) -> list[Item]:
        """Return a queue, or with "all" the queues in `ESTIMATED` together, with each box once."""
        return self.sure() if kind == "sure" else self._all if kind == "all" else self.by_kind[kind]

    def sure(self, confidence: float = SURE) -> list[Item]:
        """List the suggestions about boxes that have at least this confidence, the least sure first."""
        items = (item for kind in ACCEPTABLE for item in self.by_kind[kind] if item.chance >= confidence)
        return sorted(once_each(items, ACCEPTABLE), key=lambda item: (item.chance, item.image_index, item.id))

    @property
    def errors_left(self) -> float | None:
        """Estimate the spurious plus the missed boxes on the done images. None until they are examined."""
        examinations = self._shown.opinions.examinations
        if not examinations or (others := examinations[-1].other_errors) is None:
            return None
        done = self.states == ImageState.DONE
        counted = done & self.within
        return float(self._errors[counted].sum() + others * counted.sum() / max(done.sum(), 1))

    def on_image(self, image: int) -> Sequence[Item]:
        return self._on_image.get(image, ())

    def place_in_queue(self, item: Item, kind: Listing | None = None) -> int:
        """Find an item in its queue or in the list `kind`; or if it has been decided, the next one."""
        return bisect_left(self[kind or item.kind], queue_order(item), key=queue_order)

    def is_close_to(self, snapshot: Snapshot) -> bool:
        """Tell whether the snapshot differs only in the decisions on a few images."""
        shown = self._shown
        same_input = snapshot.contents is shown.contents and snapshot.settings == shown.settings
        same_input &= snapshot.opinions is shown.opinions
        return same_input and len(self._changed_in(snapshot)) <= _FEW_IMAGES

    def follow(self, snapshot: Snapshot) -> None:
        """Catch up with a snapshot that is close."""
        for image in self._changed_in(snapshot):
            self._update(snapshot, image)
        self._shown = snapshot

    def _changed_in(self, snapshot: Snapshot) -> list[int]:
        was, now = self._shown.decisions, snapshot.decisions
        return [] if was is now else [image for image, made in now.items() if made != was.get(image, ())]

    def _update(self, snapshot: Snapshot, image: int) -> None:
        before = {(kind, item.id): item for kind, item in _listed(self._on_image.pop(image, []))}
        for counts in self.open.values():
            counts[image] = 0
        self.answered.subtract(_prompts(self._decisions.pop(image, ())))
        items = self._take_in(snapshot, snapshot.image(image), range(image, image + 1))
        now = {(kind, item.id): item for kind, item in items}
        for (kind, number), item in before.items():
            if now.get((kind, number)) != item:
                del self[kind][self.place_in_queue(item, kind)]
        for (kind, number), item in now.items():
            if before.get((kind, number)) != item:
                insort(self[kind], item, key=queue_order)

    def _take_in(self, snapshot: Snapshot, derivation: Derivation, span: range) -> list[tuple[Listing, Item]]:
        fused = derivation.clusters.fused
        place, within = fused.image - span.start, self.within[fused.image]
        self.states[span.start : span.stop] = image_states(snapshot, span)
        for counts, flags in (
            (self.combined, derivation.in_combined),
            (self.final, derivation.is_final),
            (self.set_aside, derivation.clusters.set_aside),
        ):
            counts[span.start : span.stop] = np.bincount(place[flags & within], minlength=len(span))
        advice = list(advice_on(snapshot, derivation, span))
        items = advised_items(items_of(derivation, snapshot.images), advice, snapshot, derivation)
        self._errors[span.start : span.stop] = 0
        for one in advice:
            self._errors[one.image] += one.errors
        for item in (item for item in items if item.kind in ESTIMATED and not item.advised):
            self._errors[item.image_index] += item.priority
        for image in span:
            if decisions := snapshot.decisions.get(image, ()):
                self._decisions[image] = decisions
                self.answered.update(_prompts(decisions))
        doubts = Counter(item.image_index for item in items if item.kind in ASKED_BEFORE_DONE)
        hesitation = sums(place, np.nan_to_num(4 * fused.score * (1 - fused.score)), len(span))
        for image in (
            np.flatnonzero(self.states[span.start : span.stop] != ImageState.DONE) + span.start
        ).tolist():
            if doubts[image] or self.states[image] != ImageState.UNLABELLED:
                unsure = float(hesitation[image - span.start])
                items.append(unreviewed_item(snapshot.images[image], image, doubts[image], unsure))
        items = [item for item in items if self.within[item.image_index]]
        items += [item for item in self._rule_items if item.image_index in span]
        for item in items:
            self._on_image[item.image_index].append(item)
        listed = _listed(items)
        for kind, item in listed:
            self.open[kind][item.image_index] += 1
        return listed


def _listed(items: list[Item]) -> list[tuple[Listing, Item]]:
    """Pair items with the lists that they belong in."""
    own: list[tuple[Listing, Item]] = [(item.kind, item) for item in items]
    return [*own, *(("all", item) for item in once_each(items, ESTIMATED))]


def queue_order(item: Item) -> tuple[float, int, str]:
    return -item.priority, item.image_index, item.id


def _prompts(decisions: Sequence[Decision]) -> list[str]:
    """The queue of each answered item. One answer can be several decisions."""
    return [
        queue for queue, _ in {(decision.queue, decision.item) for decision in decisions if decision.queue}
    ]
