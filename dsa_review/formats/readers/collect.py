"""From a labeler's records to checked boxes: the repairs and rejections that hold for every format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from dsa_review.formats.readers.claims import boxes_in_words, choose
from dsa_review.formats.readers.records import NUMBERS_PER_BOX, Record
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.errors import Problem
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler, Tally

_NO_AREA = "left out: no area"
_DECIMALS = 4
_ROUNDING_PX = 0.01
"""A box that crosses the edge by less was on it before its file rounded the numbers."""


def collect(name: str, records: Sequence[Record], images: Sequence[ImageInfo]) -> Labeler:
    """The result does not depend on the order of the records or of their boxes."""
    problems: list[Problem] = []
    chosen = choose(records, images, problems)
    paths = [images[record.match.fits[0]].path for record in chosen]
    for record, path in zip(chosen, paths, strict=True):
        problems.extend(_remarks(record, path))

    numbers = np.frombuffer(b"".join([record.numbers for record in chosen])).reshape(-1, NUMBERS_PER_BOX)
    owner = np.repeat(np.arange(len(chosen)), np.array([len(record.labels) for record in chosen], np.int64))
    sizes = np.array([(record.width, record.height) for record in chosen], np.float64).reshape(-1, 2)
    xyxy, rejections, repairs = _checked(numbers, sizes[owner])
    usable = ~np.any(list(rejections.values()), axis=0)
    repairs = {words: flags & usable for words, flags in repairs.items()}
    for findings, kind in ((rejections, "rejected"), (repairs, "repaired")):
        for words, flags in findings.items():
            counts = np.bincount(owner[flags])
            for index in np.flatnonzero(counts).tolist():
                message = f"{boxes_in_words(counts[index])} {words}."
                problems.append(Problem(chosen[index].file.name, message, paths[index], kind))  # type: ignore[arg-type]

    # A box without area is a stray click. Any other lost box marked something: its image is not clean.
    lost = {paths[index] for index in owner[~usable & ~rejections[_NO_AREA]].tolist()}
    if lost:
        lost -= {paths[index] for index in np.flatnonzero(np.bincount(owner[usable])).tolist()}
    files = {path: record.file.name for record, path in zip(chosen, paths, strict=True) if path not in lost}
    position = {path: index for index, path in enumerate(files)}

    names = sorted(set().union(*(record.labels for record in chosen)))
    number_of = {label: index for index, label in enumerate(names)}
    written = chain.from_iterable(record.labels for record in chosen)
    used, label = np.unique(
        np.fromiter(map(number_of.__getitem__, written), np.int64)[usable], return_inverse=True
    )
    image = np.array([position.get(path, -1) for path in paths], np.int64)[owner[usable]]
    xyxy, score = xyxy[usable], numbers[usable, 4]
    order = np.lexsort((score, label, *xyxy.T[::-1], image))

    boxes, images_seen = Boxes.of(xyxy[order], image[order], label[order], score=score[order]), tuple(files)
    for index, count in Counter(boxes.image[_repeats(boxes)].tolist()).items():
        message = f"{boxes_in_words(count)} drawn twice, exactly alike. The copies are kept."
        problems.append(Problem(files[images_seen[index]], message, images_seen[index]))

    repaired = int(np.any(list(repairs.values()), axis=0).sum())
    return Labeler(
        name,
        images=images_seen,
        class_names=tuple(names[index] for index in used),
        boxes=boxes,
        format=", ".join(sorted({record.file.format for record in chosen})),
        files=tuple(files.values()),
        tally=Tally(
            kept=len(order) - repaired,
            repaired=repaired,
            rejected=sum(record.boxes_read for record in records) - len(order),
            ignored=sum(record.ignored for record in records),
        ),
        problems=tuple(problems),
        is_model=bool(len(score) and np.isfinite(score).all()),
    )


def _repeats(boxes: Boxes) -> Ints:
    """The rows of a sorted table that equal the one before."""
    alike = (np.diff(boxes.image) == 0) & (np.diff(boxes.label) == 0)
    return np.flatnonzero(alike & (boxes.xyxy[1:] == boxes.xyxy[:-1]).all(axis=1)) + 1


def _checked(numbers: Floats, sizes: Floats) -> tuple[Floats, dict[str, Flags], dict[str, Flags]]:
    """Sorted and clipped corners, and the boxes with each cause for rejection and for repair."""
    finite = np.isfinite(numbers[:, :4]).all(axis=1) & ~np.isinf(numbers[:, 4])
    raw = np.where(finite[:, None], numbers[:, :4], 0).clip(-1e9, 1e9).round(_DECIMALS)
    low, high = np.minimum(raw[:, :2], raw[:, 2:]), np.maximum(raw[:, :2], raw[:, 2:])
    xyxy = np.hstack([low.clip(0, sizes), high.clip(0, sizes)]) + 0.0  # Adding zero turns -0 into 0.
    has_area = (low < high).all(axis=1)
    rejections = {
        "left out: a value is not a finite number": ~finite,
        _NO_AREA: finite & ~has_area,
        "left out: outside the image": has_area & (xyxy[:, :2] >= xyxy[:, 2:]).any(axis=1),
    }
    repairs = {
        "made from the envelope of a polygon, ellipse or rotated box": numbers[:, 5] > 0,
        "had corners in the wrong order, now sorted": (raw[:, :2] > raw[:, 2:]).any(axis=1),
        "clipped to the edge of the image": ((low < -_ROUNDING_PX) | (high > sizes + _ROUNDING_PX)).any(
            axis=1
        ),
    }
    return xyxy, rejections, repairs


def _remarks(record: Record, image: str) -> Iterator[Problem]:
    file, (width, height) = record.file.name, record.declared_size
    if width > 0 and height > 0 and (width, height) != (record.width, record.height):
        message = (
            f"The file gives the image's size as {width:g} x {height:g}, but it is {record.width} x "
            f"{record.height}. Check that the boxes fit: the labels may be for another version of it."
        )
        yield Problem(file, message, image)
    if record.match.moved:
        yield Problem(file, f"It names another subfolder, but {image} is the only image of that name.", image)
    if record.ignored:
        yield Problem(file, f"Points, lines or tags ignored: {record.ignored:,}.", image, "ignored")
    for notice in record.notices:
        yield Problem(file, notice, image)
