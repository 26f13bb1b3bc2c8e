"""Simulated labelers with the habits that the paper's section 5.1 describes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from dsa_review.demo.layout import CLASSES, CP, MH, PCH, SIZE, WaferPlan, hole_boxes
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import covers, grown, pairs_between
from dsa_review.model.labelers import Labeler, Tally

STRAY = "MD"
_NAMES = (*CLASSES, STRAY)


@dataclass(frozen=True)
class LabelerHabits:
    """How one simulated labeler departs from the truth. A habit that is left out is switched off."""

    margin: float = 0.0
    """Pixels added on each side of a box."""
    jitter: float = 0.0
    """Standard deviation of each edge, in pixels."""
    misses: float = 0.0
    """The chance of overlooking a plain defect."""
    misses_pch: float = 0.0
    """The further chance of not counting a PCH."""
    misses_faint: float = 0.0
    """The further chance of not counting a faint PCH."""
    false_marks: float = 0.0
    """Sound holes marked, per image."""
    slips: float = 0.0
    """The chance of swapping MH and PCH by accident."""
    pinholes_as_mh: float = 0.0
    """The chance of calling a PCH that is nearly shut an MH."""
    dimples_as_pch: float = 0.0
    """The chance of calling an MH that left a dimple a PCH."""
    holes_in_patches: float = 0.0
    """The chance of also labelling each hole of a CP."""
    splits_patches: float = 0.0
    """The chance of drawing an irregular CP as pieces."""
    stray_class: bool = False
    """Calls everything in the MD partition MD."""
    omits_empty: bool = False
    """The tool writes no record for an image without boxes."""


_USUAL = LabelerHabits(jitter=1.4, misses=0.02, false_marks=0.055, slips=0.01, splits_patches=0.85)
PAPER_HABITS: Mapping[str, LabelerHabits] = {
    "A": replace(
        _USUAL,
        margin=-0.5,
        misses_pch=0.25,
        misses_faint=0.6,
        pinholes_as_mh=0.8,
        holes_in_patches=0.7,
        omits_empty=True,
    ),
    "B": replace(_USUAL, margin=1.5, misses_faint=0.1, pinholes_as_mh=0.05, dimples_as_pch=0.7),
    "C": replace(
        _USUAL, margin=0.5, misses_faint=0.25, pinholes_as_mh=0.15, dimples_as_pch=0.1, stray_class=True
    ),
}


def simulate_labelers(
    layout: WaferPlan,
    habits: Mapping[str, LabelerHabits] = PAPER_HABITS,
    deal: bool = False,
    rename: Mapping[str, str] | None = None,
) -> list[Labeler]:
    """Simulate a labeler for each of `habits`, as importing their files would give.

    With `deal`, each image goes to one labeler, who draws on it what they would have drawn anyway.
    `rename` gives other names to any of CP, MH, PCH and MD.
    """
    names = [(rename or {}).get(name, name) for name in _NAMES]
    everything = np.arange(len(layout.images))
    labelers = []
    for number, (name, own) in enumerate(habits.items()):
        boxes = _draw(layout, own, np.random.default_rng([layout.seed, 1, number]))
        seen = everything[number :: len(habits)] if deal else everything
        boxes = boxes[np.isin(boxes.image, seen)]
        if own.omits_empty:
            seen = np.unique(boxes.image)
        used, label = np.unique(boxes.label, return_inverse=True)
        labelers.append(
            Labeler(
                name,
                images=tuple(layout.images[index].path for index in seen.tolist()),
                class_names=tuple(names[index] for index in used),
                boxes=boxes.with_columns(image=np.searchsorted(seen, boxes.image), label=label),
                tally=Tally(kept=len(boxes)),
            )
        )
    return labelers


def _draw(layout: WaferPlan, habits: LabelerHabits, rng: np.random.Generator) -> Boxes:
    truth, holes = layout.truth, layout.holes

    def happens(chance: ArrayLike) -> Flags:
        return np.less(rng.random(len(truth)), chance)

    noticed = ~(
        happens(np.where(truth.label == CP, habits.misses / 4, habits.misses))
        | happens(habits.misses_pch * (truth.label == PCH))
        | happens(habits.misses_faint * layout.faint)
    )
    doubt = layout.ambiguous * np.where(truth.label == PCH, habits.pinholes_as_mh, habits.dimples_as_pch)
    slipped = (truth.label != CP) & (happens(habits.slips) | happens(doubt))
    split = layout.irregular & happens(habits.splits_patches)
    whole = truth.with_columns(label=np.where(slipped, MH + PCH - truth.label, truth.label))[noticed & ~split]

    in_patch = (noticed & (truth.label == CP))[holes.defect]
    nested = in_patch & (rng.random(len(in_patch)) < habits.holes_in_patches)
    inner = Boxes.of(
        holes.xyxy[nested], truth.image[holes.defect[nested]], np.where(holes.opening[nested] > 0, PCH, MH)
    )

    boxes = Boxes.concat([whole, inner, _false_marks(layout, habits, rng)])
    boxes = boxes.with_columns(xyxy=_by_hand(boxes.xyxy, layout, habits, rng))
    boxes = Boxes.concat([boxes, _pieces(layout, noticed & split, habits, rng)])
    if habits.stray_class:
        in_partition = np.array([image.partition == STRAY for image in layout.images])
        boxes.label[in_partition[boxes.image]] = _NAMES.index(STRAY)
    # The labeling tools keep whole pixels.
    return boxes.with_columns(xyxy=np.rint(boxes.xyxy))[np.argsort(boxes.image, kind="stable")]


def _by_hand(xyxy: Floats, layout: WaferPlan, habits: LabelerHabits, rng: np.random.Generator) -> Floats:
    wobble = np.clip(rng.standard_normal(xyxy.shape), -3, 3) * habits.jitter
    corners = np.clip(grown(xyxy, habits.margin) + wobble, 1, (SIZE, layout.field_height) * 2)
    corners[:, :2] = np.minimum(corners[:, :2], corners[:, 2:] - 2).clip(0)
    return corners


def _false_marks(layout: WaferPlan, habits: LabelerHabits, rng: np.random.Generator) -> Boxes:
    count = len(layout.images)
    image = np.repeat(np.arange(count), rng.poisson(habits.false_marks, count))
    sites = layout.lattice.sites_near(image, rng.uniform(40, SIZE - 40, (len(image), 2)))
    label = np.where(rng.random(len(image)) < 0.9, PCH, MH)
    centres = layout.lattice.centres(image, sites)
    marks = Boxes.of(hole_boxes(centres, layout.lattice.pitch[image]), image, label)
    marks = marks[layout.lattice.exist(image, sites) & (marks.xyxy[:, 3] < layout.field_height)]
    on_defect, _ = pairs_between(marks.xyxy, marks.image, layout.truth.xyxy, layout.truth.image)
    return marks[~np.isin(np.arange(len(marks)), on_defect)]


def _pieces(layout: WaferPlan, split: Flags, habits: LabelerHabits, rng: np.random.Generator) -> Boxes:
    """Draw each of these CPs as two or three boxes, cut between rows of the labeler's own choosing."""
    holes = layout.holes
    rows: Ints = np.zeros(len(split), np.int64)
    np.maximum.at(rows, holes.defect, holes.row + 1)
    first_cut = rng.integers(2, np.maximum(rows - 1, 3))
    second_cut = first_cut + rng.integers(2, 6, len(split))

    chosen = split[holes.defect]
    defect, row = holes.defect[chosen], holes.row[chosen]
    keys, piece = np.unique(
        3 * defect + (row >= first_cut[defect]) + (row >= second_cut[defect]), return_inverse=True
    )
    owner = keys // 3
    xyxy = _by_hand(covers(holes.xyxy[chosen], piece, len(keys)), layout, habits, rng)
    # A piece is dragged until it just reaches into the next.
    upper = np.flatnonzero(owner[:-1] == owner[1:])
    reached = xyxy[upper + 1, 1] + rng.uniform(3, 7, len(upper))
    # In a turned grain, the pieces lie side by side and overlap already.
    xyxy[upper, 3] = (
        np.maximum(reached, xyxy[upper, 3]).clip(0, layout.field_height) if layout.rough else reached
    )
    return Boxes.of(xyxy, layout.truth.image[owner], CP)
