"""The queues and the counts per image, kept current one image at a time."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from dsa_review.consensus.derivation import Derivation
from dsa_review.model.boxes import Flags, Ints
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.groups import sums
from dsa_review.project.contents import Finding
from dsa_review.project.items import (
    ASKED_BEFORE_DONE,
    KINDS,
    REJECT,
    Item,
    Kind,
    id_text,
    items_of,
    rule_items,
    unreviewed_item,
)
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
        self.answered: Counter[str] = Counter()
        """Per queue, how many of its items the expert has decided."""
        self.combined: Ints = np.zeros(images, np.int64)
        self.final: Ints = np.zeros(images, np.int64)
        self.set_aside: Ints = np.zeros(images, np.int64)
        self.states: Ints = np.zeros(images, np.int64)
        self.within: Flags = np.array([batch in (None, image.batch) for image in snapshot.images], bool)
        """Per image: its `ImageState`, and whether it is in the batch."""
        self.open: dict[Kind, Ints] = {kind: np.zeros(images, np.int64) for kind in KINDS}
        """Per queue and image, the number of items."""
        self._on_image: defaultdict[int, list[Item]] = defaultdict(list)
        self._decisions: dict[int, tuple[Decision, ...]] = {}
        self._findings: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in snapshot.contents.findings:
            self._findings[finding.image].append(finding)

        self._rule_items = rule_items(snapshot.proposals, snapshot.images)
        for span in snapshot.spans(_BOXES_AT_ONCE):
            progress("Merging the labels", span.start, images)
            for item in self._take_in(snapshot, snapshot.span(span), span):
                self.by_kind[item.kind].append(item)
        for queue in self.by_kind.values():
            queue.sort(key=queue_order)

    def __getitem__(self, kind: Kind) -> list[Item]:
        return self.by_kind[kind]

    def on_image(self, image: int) -> Sequence[Item]:
        return self._on_image.get(image, ())

    def place_in_queue(self, item: Item) -> int:
        """Where the item is in its queue, or if it has been decided, where the next one is."""
        return bisect_left(self.by_kind[item.kind], queue_order(item), key=queue_order)

    def is_close_to(self, snapshot: Snapshot) -> bool:
        """Tell whether the snapshot differs only in the decisions on a few images."""
        shown = self._shown
        same_input = snapshot.contents is shown.contents and snapshot.settings == shown.settings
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
        before = {(item.kind, item.id): item for item in self._on_image.pop(image, ())}
        for counts in self.open.values():
            counts[image] = 0
        self.answered.subtract(_prompts(self._decisions.pop(image, ())))
        now = {
            (item.kind, item.id): item
            for item in self._take_in(snapshot, snapshot.image(image), range(image, image + 1))
        }
        for item in (item for key, item in before.items() if now.get(key) != item):
            del self.by_kind[item.kind][self.place_in_queue(item)]
        for item in (item for key, item in now.items() if before.get(key) != item):
            insort(self.by_kind[item.kind], item, key=queue_order)

    def _take_in(self, snapshot: Snapshot, derivation: Derivation, span: range) -> list[Item]:
        fused = derivation.clusters.fused
        place, within = fused.image - span.start, self.within[fused.image]
        self.states[span.start : span.stop] = image_states(snapshot, span)
        for counts, flags in (
            (self.combined, derivation.in_combined),
            (self.final, derivation.is_final),
            (self.set_aside, derivation.clusters.set_aside),
        ):
            counts[span.start : span.stop] = np.bincount(place[flags & within], minlength=len(span))
        items = list(items_of(derivation, snapshot.images))
        for image in span:
            if decisions := snapshot.decisions.get(image, ()):
                self._decisions[image] = decisions
                self.answered.update(_prompts(decisions))
            if findings := self._findings.get(snapshot.images[image].key):
                items += _audit_items(findings, snapshot, image, derivation)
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
            self.open[item.kind][item.image_index] += 1
        return items


def queue_order(item: Item) -> tuple[float, int, str]:
    return -item.priority, item.image_index, item.id


def _prompts(decisions: Sequence[Decision]) -> list[str]:
    """The queue of each answered item. One answer can be several decisions."""
    return [
        queue for queue, _ in {(decision.queue, decision.item) for decision in decisions if decision.queue}
    ]


def _audit_items(
    findings: Sequence[Finding], snapshot: Snapshot, image: int, derivation: Derivation
) -> Iterator[Item]:
    clusters, after_rules = derivation.clusters, derivation.after_rules
    evidence, members = clusters.evidence, clusters.members
    settled = {decision.item for decision in snapshot.decisions.get(image, ())}
    for finding in findings:
        about = finding.box_id or [round(edge) for edge in finding.box]
        number = xxhash.xxh3_64_intdigest(f"{finding.kind}/{finding.image}/{about}".encode()) >> 1
        row = clusters.row_of(finding.box_id)
        if number in settled or (
            finding.box_id and (row is None or not derivation.is_final[after_rules.merged_into[row]])
        ):
            continue
        settled.add(number)
        votes, label = {}, ""
        if row is not None:
            drawn = members[after_rules.merged_into[clusters.cluster_of] == after_rules.merged_into[row]]
            votes = {
                evidence.labelers[who]: evidence.names[said]
                for who, said in zip(drawn.labeler, drawn.label, strict=True)
            }
            label = evidence.names[after_rules.boxes.label[after_rules.merged_into[row]]]
        seen = snapshot.settings.class_name(finding.label)
        yield Item(
            id_text(number),
            finding.kind,
            snapshot.images[image].path,
            image,
            finding.box,
            votes,
            seen if finding.kind != "false" and seen in snapshot.classes else REJECT,
            finding.priority,
            finding.box_id,
            chance=finding.priority,
            label=label,
            note=finding.reason,
        )
