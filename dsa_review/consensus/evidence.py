"""All labelers' boxes as one table, in an order that does not depend on how they arrived."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dsa_review.consensus.omissions import silently_checked
from dsa_review.consensus.settings import Settings
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import ranges
from dsa_review.model.groups import hash_columns, marked
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key


@dataclass(frozen=True, eq=False)
class Evidence:
    """Holds all labelers' boxes as one table, and says who looked at which image."""

    boxes: Boxes
    """Sorted by image, then by corners."""
    names: tuple[str, ...]
    """The project's classes, then the stray ones."""
    class_count: int
    labelers: tuple[str, ...]
    is_model: Flags
    record_starts: Ints
    record_labeler: Ints
    """Those with a record for image i are `record_labeler[record_starts[i]:record_starts[i + 1]]`."""
    people: Ints
    """Per image, how many people (not models) have a record."""
    passed_over: Flags
    """Per image: it has no record, not even an unreadable one, though people worked on its batch."""
    frame: Floats
    """Per image, width and height."""
    partition: Ints
    partitions: tuple[str, ...]
    silently_checked: dict[str, int] = field(default_factory=dict)
    """By labeler, how many images that their tool left out count as checked and empty."""

    def of_images(self, start: int, stop: int) -> Evidence:
        """Only the boxes of these images. Image numbers stay as they are."""
        first, last = np.searchsorted(self.boxes.image, (start, stop))
        return replace(self, boxes=self.boxes[first:last])

    def voters(self, image: Ints) -> Ints:
        return self.record_starts[image + 1] - self.record_starts[image]

    def witnesses(self, image: Ints) -> tuple[Ints, Ints]:
        """A pair (row of `image`, labeler) for each labeler who has a record for that row's image."""
        counts = self.voters(image)
        rows = np.repeat(np.arange(len(image)), counts)
        return rows, self.record_labeler[ranges(self.record_starts[image], counts)]

    def label_of(self, name: str) -> int | None:
        return next((label for label, own in enumerate(self.names) if name_key(own) == name_key(name)), None)


def spellings(labelers: Iterable[Labeler], renames: dict[str, str]) -> dict[str, str]:
    """Each class name in use after renaming, by key, in the spelling that most labelers have."""
    counts = Counter(
        renames.get(name_key(name), name) for labeler in labelers for name in labeler.class_names
    )
    ranked = sorted((name for name in counts if name), key=lambda name: (counts[name], name.swapcase()))
    return dict(sorted({name_key(name): name for name in ranked}.items()))


def box_ids(labeler: Labeler) -> Ints:
    """Return the ids that a project gave the boxes, or else make them from their content.

    That is the image, the labeler, the class as written, the corners to 0.1 px, and which repeat it is.
    """
    boxes = labeler.boxes
    if boxes.id.all():
        return boxes.id
    ids = hash_columns(_hashes(labeler.images)[boxes.image], _hashes([labeler.name]))
    ids = hash_columns(ids, _hashes(map(name_key, labeler.class_names))[boxes.label])
    for edge in boxes.xyxy.T:
        # The nudge keeps x.x5 on one side, whatever noise a format's arithmetic adds.
        ids = hash_columns(ids, np.floor(edge * 10 + 0.5037).astype(np.int64))
    order = np.argsort(ids)
    if (ids[order][1:] == ids[order][:-1]).any():
        order = np.lexsort((boxes.score, *boxes.xyxy.T, ids))
    occurrence = np.empty_like(ids)
    occurrence[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return hash_columns(ids, occurrence)


def gather(images: Sequence[ImageInfo], labelers: Sequence[Labeler], settings: Settings) -> Evidence:
    """Join the labelers' work by image path and class name. `images` is sorted by path."""
    labelers = sorted(labelers, key=lambda labeler: labeler.name)
    by_key = {name_key(name): name for name in settings.classes}
    by_key |= {key: name for key, name in spellings(labelers, settings.renames).items() if key not in by_key}
    label_of = {key: label for label, key in enumerate(by_key)}
    image_of = {image.path: index for index, image in enumerate(images)}

    batch = np.unique([image.batch for image in images], return_inverse=True)[1]
    worked_on, unread = np.zeros((2, len(images)), bool)
    partition_of = [image.partition for image in images]
    partitions = {name: number for number, name in enumerate(sorted(set(partition_of)))}
    partition = np.array([partitions[name] for name in partition_of], np.int64)
    omitted = _omitted_as_clean(labelers, settings, image_of, partition)
    assumed: dict[str, int] = {}
    tables, records = [], [np.empty(0, np.int64)]
    for number, labeler in enumerate(labelers):
        seen = np.array([image_of[path] for path in labeler.images], np.int64)
        meant = [name_key(settings.renames.get(name_key(name), name)) for name in labeler.class_names]
        labels = np.array([label_of.get(key, -1) for key in meant], np.int64)
        own = labeler.boxes
        score = np.nan_to_num(own.score, nan=1.0) if labeler.is_model else own.score
        table = Boxes.of(own.xyxy, seen[own.image], labels[own.label], number, score, box_ids(labeler))
        tables.append(table if labels.min(initial=0) >= 0 else table[table.label >= 0])
        # What a labeler left out may be clean, but not in a batch that they never opened.
        within_reach = marked(batch[seen], len(images))[batch] & (not labeler.is_model)
        unread[own_unread := [image_of[path] for path in labeler.unread if path in image_of]] = True
        worked_on |= within_reach
        if labeler.name in settings.checked_everything:
            seen = np.union1d(seen, np.setdiff1d(np.flatnonzero(within_reach), own_unread))
        elif labeler.name in omitted:
            clean = np.setdiff1d(np.flatnonzero(omitted[labeler.name] & within_reach), own_unread)
            seen = np.union1d(seen, clean)
            assumed |= {labeler.name: len(clean)} if len(clean) else {}
        records.append(seen * len(labelers) + number)

    boxes = Boxes.concat(tables)
    del tables
    record_image, record_labeler = np.divmod(np.sort(np.concatenate(records)), max(len(labelers), 1))
    is_model = np.array([labeler.is_model for labeler in labelers], bool)
    return Evidence(
        boxes=boxes[_canonical_order(boxes)],
        names=tuple(by_key.values()),
        class_count=len(settings.classes),
        labelers=tuple(labeler.name for labeler in labelers),
        is_model=is_model,
        record_starts=np.searchsorted(record_image, np.arange(len(images) + 1)),
        record_labeler=record_labeler,
        people=np.bincount(record_image[~is_model[record_labeler]], minlength=len(images)),
        passed_over=worked_on & ~unread & ~marked(record_image, len(images)),
        frame=np.array([[image.width for image in images], [image.height for image in images]], float).T,
        partition=partition,
        silently_checked=assumed,
        partitions=tuple(partitions),
    )


def _omitted_as_clean(
    labelers: Sequence[Labeler], settings: Settings, image_of: dict[str, int], partition: Ints
) -> dict[str, Flags]:
    """For each labeler whose tool leaves out clean images, flag those that they must have seen."""
    people = [one for one in labelers if not one.is_model]
    wanted = [
        one.name for one in people if one.reading.omits_clean and one.name not in settings.only_recorded
    ]
    recorded, drew = {}, {}
    for one in people if wanted else ():
        seen = np.array([image_of[path] for path in one.images], np.int64)
        recorded[one.name], drew[one.name] = (
            marked(own, len(partition)) for own in (seen, seen[one.boxes.image])
        )
    checked_by, marked_by = (np.sum(list(flags.values()), axis=0) for flags in (recorded, drew))
    return {
        name: silently_checked(recorded[name], checked_by - recorded[name], marked_by - drew[name], partition)
        for name in wanted
    }


def _canonical_order(boxes: Boxes) -> Ints:
    """By image, x1, y1 and id. One packed key settles nearly all; only its repeats need the slow sort."""
    steps = (boxes.xyxy[:, :2] * 8).astype(np.int64) & 0xFFFFF
    key = boxes.image << 40 | steps[:, 0] << 20 | steps[:, 1]
    order = np.argsort(key)
    repeated = np.diff(key[order], prepend=-1) == 0
    places = np.flatnonzero(repeated | np.roll(repeated, -1))
    rows = order[places]
    order[places] = rows[np.lexsort((boxes.id[rows], boxes.label[rows], *boxes.xyxy[rows].T, key[rows]))]
    return order


def _hashes(texts: Iterable[str]) -> Ints:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")
