"""From a labeler's records to checked boxes: the repairs and rejections that hold for every format."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from dsa_review.formats.readers.claims import choose
from dsa_review.formats.readers.doubts import meant_classes
from dsa_review.formats.readers.frames import DrawnFrames
from dsa_review.formats.readers.people import piled_pairs
from dsa_review.formats.readers.records import NUMBERS_PER_BOX, ImageRecord
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.errors import Problem
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler, Mention, Tally
from dsa_review.model.names import name_key
from dsa_review.model.reading import Reading
from dsa_review.model.wording import counted

_NO_AREA = "left out: no area"
_TWICE = "drawn twice, exactly alike: the copies are left out"
_DECIMALS = 4
_PILE_SAMPLE = 1000
_ROUNDING_PX = 0.01
"""A box that crosses the edge by less was on it before its file rounded the numbers."""
_NOTHING_FOUND = re.compile(
    r"no[ _-]?(findings?|defects?|objects?)( found)?|"
    r"none|nothing|empty|negative|background|normal|clean|good|ok"
)


def collect(
    name: str, records: Sequence[ImageRecord], images: Sequence[ImageInfo], reading: Reading
) -> Labeler:
    """Make a labeler of the records. The result does not depend on their order, or on that of their boxes."""
    problems: list[Problem] = []
    chosen = choose(records, images, problems)
    own_images = [images[record.match.fits[0]] for record in chosen]
    paths = [image.path for image in own_images]
    for record, image in zip(chosen, own_images, strict=True):
        problems.extend(_remarks(record, image))

    numbers = np.frombuffer(b"".join([record.numbers for record in chosen])).reshape(-1, NUMBERS_PER_BOX)
    owner = np.repeat(np.arange(len(chosen)), np.array([len(record.labels) for record in chosen], np.int64))
    names = sorted(set().union(*(record.labels for record in chosen)))
    number_of = {label: index for index, label in enumerate(names)}
    written = chain.from_iterable(record.labels for record in chosen)
    label = np.fromiter(map(number_of.__getitem__, written), np.int64)
    names, reordered = meant_classes(names, reading.answers)
    finite = np.isfinite(numbers[:, :4]).all(axis=1) & ~np.isinf(numbers[:, 4])
    raw = np.where(finite[:, None], numbers[:, :4], 0).clip(-1e9, 1e9)

    sizes = np.array([(record.width, record.height) for record in chosen], float).reshape(-1, 2)
    real = ~_placeholders(raw, label, names, sizes[owner])
    for number in np.unique(label[~real]).tolist():
        message = f"{names[number]!r} has no real box, so it is read as: checked, and nothing found."
        problems.append(Problem("", message, kind="inferred"))
    numbers, owner, label, finite, raw = numbers[real], owner[real], label[real], finite[real], raw[real]

    frames = DrawnFrames(chosen, own_images, raw, owner)
    raw = frames.boxes(reading.answers).round(_DECIMALS)
    xyxy, rejections, repairs = _checked(raw, finite, frames.size[owner])
    repairs["made from the envelope of a polygon, ellipse, mask or rotated box"] = numbers[:, 5] > 0
    usable = ~np.any(list(rejections.values()), axis=0)
    score = _confidences(numbers[:, 4], usable, "score" in reading.columns.values(), problems)
    rank = {path: index for index, path in enumerate(dict.fromkeys(paths))}
    image_of = np.array([rank[path] for path in paths], np.int64)[owner]
    order, rejections[_TWICE] = _without_repeats(Boxes.of(xyxy, image_of, label, score=score), names, usable)
    repairs = {words: flags & usable & ~rejections[_TWICE] for words, flags in repairs.items()}
    kinds: tuple[tuple[dict[str, Flags], Any], ...] = ((rejections, "rejected"), (repairs, "repaired"))
    for findings, kind in kinds:
        for words, flags in findings.items():
            counts = np.bincount(owner[flags])
            for index in np.flatnonzero(counts).tolist():
                message = f"{counted(counts[index], 'box')} {words}."
                problems.append(Problem(chosen[index].file.name, message, paths[index], kind))

    # A box without area is a stray click, unless the class is often marked by a point. Any other lost box
    # marked something, so its image is not clean.
    is_point = (raw[:, :2] == raw[:, 2:]).all(axis=1) & (raw > 0).any(axis=1)
    is_point &= (np.bincount(label, is_point) >= 0.5 * np.bincount(label))[label]
    lost = {paths[index] for index in owner[~usable & (~rejections[_NO_AREA] | is_point)].tolist()}
    if lost:
        lost -= {paths[index] for index in np.flatnonzero(np.bincount(owner[usable])).tolist()}
    files = {path: record.file.name for record, path in zip(chosen, paths, strict=True) if path not in lost}
    position = np.cumsum([path in files for path in rank], dtype=np.int64) - 1
    used, label = np.unique(label[order], return_inverse=True)

    asked = {record.question.key: record.question for record in records if record.question}
    reach = (raw[:, 2:] / frames.size[owner]).max(axis=1, initial=0)
    is_model = bool(len(order) and np.isfinite(score[order]).all())
    sample = order[:_PILE_SAMPLE]
    if not is_model and len(np.union1d(*piled_pairs(xyxy[sample], image_of[sample]))) > max(
        0.5 * len(sample), 10
    ):
        message = "Most of its boxes lie on others. If several people drew them, say which column names them."
        problems.append(Problem("", message))
    repaired = int(np.any(list(repairs.values()), axis=0).sum())
    return Labeler(
        name,
        images=tuple(files),
        class_names=tuple(names[index] for index in used),
        boxes=Boxes.of(
            xyxy[order], position[image_of[order]], label, score=score[order] if is_model else np.nan
        ),
        format=", ".join(sorted({record.file.format for record in chosen})),
        files=tuple(files.values()),
        tally=Tally(
            kept=len(order) - repaired,
            repaired=repaired,
            rejected=sum(record.boxes_read for record in records) - int((~real).sum()) - len(order),
            ignored=sum(record.marks + record.tags for record in records),
        ),
        problems=tuple(problems),
        is_model=is_model,
        mentions={
            path: Mention(record.reference, 0 if record.match.moved else record.match.tail)
            for record, path in zip(chosen, paths, strict=True)
        },
        reading=msgspec.structs.replace(
            reading,
            person=name_key(records[0].labeler),
            questions=(*(asked[key] for key in sorted(asked)), *frames.questions, *reordered),
            reach=float(np.quantile(reach, 0.95)) if len(reach) else 0,
            omits_clean=any(record.file.from_coco_annotator for record in chosen)
            and sum(not record.boxes_read for record in chosen) <= 0.02 * len(chosen),
        ),
    )


def _placeholders(xyxy: Floats, label: Ints, names: Sequence[str], sizes: Floats) -> Flags:
    """Flag the boxes of a class that only says "nothing found", in a format that demands a box.

    All of them are the image's first pixel. Under a name such as "No finding" they may also be tiny,
    the whole image, or all alike.
    """
    flags = np.zeros(len(label), bool)
    sides = abs(xyxy[:, 2:] - xyxy[:, :2])
    first_pixel = (abs(xyxy) <= 1).all(axis=1) & (sides >= 1).all(axis=1)
    only_first_pixel = np.bincount(label[~first_pixel], minlength=len(names)) == 0
    for number, name in enumerate(names):
        if _NOTHING_FOUND.fullmatch(name_key(name)):
            own = label == number
            no_place = (sides[own] <= 2).all(axis=1) | (sides[own] >= 0.97 * sizes[own]).all(axis=1)
            is_plain = name_key(name).startswith("no") and name_key(name) != "normal"
            flags[own] = no_place.all() or (is_plain and (xyxy[own] == xyxy[own][0]).all())
    return flags | only_first_pixel[label]


def _confidences(score: Floats, usable: Flags, is_chosen: bool, problems: list[Problem]) -> Floats:
    """Drop numbers that are no model's confidence: track ids, or the 1 that a tool gives every box."""
    given = score[usable & np.isfinite(score)]
    if is_chosen or not len(given) or (given % 1).any():
        return score
    message = "Its scores are all whole numbers, so its boxes are read as a person's."
    problems.append(Problem("", message, kind="inferred"))
    return np.full_like(score, np.nan)


def _without_repeats(boxes: Boxes, names: Sequence[str], usable: Flags) -> tuple[Ints, Flags]:
    """Sort the usable rows, and flag each that repeats another. A person's, or the surer one, stays."""
    keys = np.unique(np.array(list(map(name_key, names)), object), return_inverse=True)[1]
    rows = np.flatnonzero(usable)
    own, key = boxes[rows], keys[boxes.label[rows]]
    order = np.lexsort((own.label, -np.nan_to_num(own.score, nan=np.inf), key, *own.xyxy.T[::-1], own.image))
    table = np.column_stack([own.image, key, own.xyxy])[order]
    repeats = np.zeros(len(boxes), bool)
    repeats[rows[order[1:]]] = (table[1:] == table[:-1]).all(axis=1)
    return rows[order][~repeats[rows[order]]], repeats


def _checked(raw: Floats, finite: Flags, sizes: Floats) -> tuple[Floats, dict[str, Flags], dict[str, Flags]]:
    """Sorted and clipped corners (N, 4), and the boxes with each cause for rejection and for repair."""
    low, high = np.minimum(raw[:, :2], raw[:, 2:]), np.maximum(raw[:, :2], raw[:, 2:])
    xyxy = np.hstack([low.clip(0, sizes), high.clip(0, sizes)]) + 0.0  # Adding zero turns -0 into 0.
    has_area = (low < high).all(axis=1)
    rejections = {
        "left out: a value is not a finite number": ~finite,
        _NO_AREA: finite & ~has_area,
        "left out: outside the image": has_area & (xyxy[:, :2] >= xyxy[:, 2:]).any(axis=1),
    }
    repairs: dict[str, Any] = {
        "had corners in the wrong order, now sorted": (raw[:, :2] > raw[:, 2:]).any(axis=1),
        "clipped to the edge of the image": ((low < -_ROUNDING_PX) | (high > sizes + _ROUNDING_PX)).any(
            axis=1
        ),
    }
    return xyxy, rejections, repairs


def _remarks(record: ImageRecord, image: ImageInfo) -> Iterator[Problem]:
    file, path, (width, height) = record.file.name, image.path, record.declared_size
    if record.file.in_fractions and width and abs(width * image.height / (height * image.width) - 1) > 0.01:
        message = (
            f"The file gives the image's size as {width:g} x {height:g}, but it is {image.width} x "
            f"{image.height}. Check that the boxes fit: the labels may be for another version of it."
        )
        yield Problem(file, message, path)
    if record.match.moved:
        yield Problem(file, f"It names another subfolder, but {path} is the only image of that name.", path)
    if ignored := record.marks + record.tags:
        yield Problem(file, f"Points, lines or tags ignored: {ignored:,}.", path, "ignored")
    for notice in record.notices:
        yield Problem(file, notice, path)
