"""Plan where a simulated wafer's holes and defects are: the truth, without any pixels."""

from dataclasses import dataclass

import numpy as np

from dsa_review.demo.grains import Grains
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import covers, grown, ranges, touching_pairs
from dsa_review.model.images import ImageInfo

SIZE = 1000
PITCH = 24.0
HOLE_BOX = 20.0
DATA_BAR = 64
"""The height of the bar on a rough wafer's images."""
CLASSES = ("CP", "MH", "PCH")
CP, MH, PCH = range(3)

# Per partition: images in the paper's Table 1, fewest and most defects on one, and the share of each class.
_PARTITIONS = {
    "CP": (104, (2, 5), (1.0, 0.0, 0.0)),
    "MD": (89, (6, 11), (0.22, 0.26, 0.52)),
    "MH": (42, (2, 6), (0.0, 1.0, 0.0)),
    "PCH": (104, (2, 7), (0.0, 0.0, 1.0)),
}
_ROW = np.sqrt(3) / 2
_FAINT_SHARE = 0.2
_IRREGULAR_SHARE = 0.2
_NEIGHBOUR_SHARE = 0.04
_BORDER_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class FailedHoles:
    """The defective holes: one for an MH or PCH, several for a CP. Sorted by defect, then by row."""

    defect: Ints
    site: Ints
    row: Ints
    """Counted from the top of the defect."""
    xyxy: Floats
    opening: Floats
    """Diameter as a share of a sound hole's; 0 where it is closed."""


@dataclass(frozen=True, eq=False)
class WaferPlan:
    """The truth of a simulated wafer, from which its images and its labelers' boxes are drawn."""

    seed: int
    rough: bool
    images: tuple[ImageInfo, ...]
    """Sorted by path."""
    lattice: Grains
    truth: Boxes
    """A box per defect, sorted by image. `label` points into `CLASSES`."""
    faint: Flags
    """Per defect: a PCH that is only a little smaller than a sound hole, and easily missed."""
    ambiguous: Flags
    """Per defect: a PCH down to a pinhole or an MH that left a dimple, each easily taken for the other."""
    irregular: Flags
    """Per defect: a long, slanting CP that one box fits badly."""
    holes: FailedHoles

    @property
    def field_height(self) -> int:
        return SIZE - DATA_BAR * self.rough


def plan_wafer(images: int, seed: int = 0, rough: bool = False, zoom: float = 1.0) -> WaferPlan:
    """Plan a wafer. A rough one has grains, scan distortion, a varying pitch and defects at the border.

    `zoom`, from 1/3 to 2.5, multiplies the magnification. The frame keeps its size.
    """
    rng = np.random.default_rng([seed, 0])
    counts = _partition_sizes(images)
    infos = tuple(
        ImageInfo(f"{name}/sim_{number + 1:0{max(3, len(str(images)))}d}.png", SIZE, SIZE)
        for name, count in zip(_PARTITIONS, counts, strict=True)
        for number in range(count)
    )
    pitch, field = PITCH * zoom, np.array([SIZE, SIZE - DATA_BAR * rough])
    lattice = Grains.rough(rng, images, pitch, SIZE) if rough else Grains.perfect(rng, images, pitch)

    image, label = _choose_defects(rng, counts)
    irregular = (label == CP) & (rng.random(len(label)) < _IRREGULAR_SHARE)
    defect, row, offset = _shape_defects(rng, label, irregular)
    site = _place_defects(rng, lattice, image, label, defect, offset, field, rough)[defect] + offset
    centres = lattice.centres(image[defect], site)
    possible = lattice.exist(image[defect], site) & ((centres > 0) & (centres < field)).all(axis=1)
    xyxy = np.clip(hole_boxes(centres, lattice.pitch[image[defect]]), 0, np.tile(field, 2))
    truth = Boxes.of(covers(xyxy, defect, len(label)), image, label)

    # A small wafer gets more doubtful holes, so that a short demo still has ties to break.
    ambiguous = (label != CP) & (rng.random(len(label)) < np.clip(13 / images, 0.04, 0.6))
    faint = (label == PCH) & ~ambiguous & (rng.random(len(label)) < _FAINT_SHARE)
    opening = _choose_openings(rng, label[defect], faint[defect], ambiguous[defect])

    keep = _standing_clear(truth, pitch) & (np.bincount(defect, ~possible) == 0)
    kept = keep[defect]
    holes = FailedHoles((np.cumsum(keep) - 1)[defect[kept]], site[kept], row[kept], xyxy[kept], opening[kept])
    return WaferPlan(
        seed, rough, infos, lattice, truth[keep], faint[keep], ambiguous[keep], irregular[keep], holes
    )


def hole_boxes(centres: Floats, pitch: Floats) -> Floats:
    """Return the box of a hole at each of (N, 2) centres, in lattices of (N,) pitches."""
    return np.tile(centres, 2) + np.outer(HOLE_BOX / 2 * (pitch / PITCH), (-1, -1, 1, 1))


def _partition_sizes(images: int) -> Ints:
    table = np.array([count for count, _, _ in _PARTITIONS.values()])
    return np.diff(np.rint(np.cumsum(table) * images / table.sum()).astype(np.int64), prepend=0)


def _choose_defects(rng: np.random.Generator, counts: Ints) -> tuple[Ints, Ints]:
    """Return the image and the class of each defect."""
    partition = np.repeat(np.arange(len(counts)), counts)
    fewest, most = np.array([span for _, span, _ in _PARTITIONS.values()])[partition].T
    image = np.repeat(np.arange(len(partition)), rng.integers(fewest, most, endpoint=True))
    bounds = np.cumsum([shares for _, _, shares in _PARTITIONS.values()], axis=1)[partition[image], :-1]
    return image, (rng.random((len(image), 1)) >= bounds).sum(axis=1)


def _shape_defects(rng: np.random.Generator, label: Ints, irregular: Flags) -> tuple[Ints, Ints, Ints]:
    """Return each hole's defect, row, and offset in sites. A CP is a stack of short, drifting rows."""
    count = len(label)
    rows = np.select([irregular, label == CP], [rng.integers(5, 8, count), rng.integers(2, 5, count)], 1)
    drift = irregular * rng.choice([-1, 1], count) * rng.uniform(0.5, 0.95, count)
    owner, row = np.repeat(np.arange(count), rows), ranges(np.zeros_like(rows), rows)
    width = np.where(label[owner] == CP, rng.integers(2, np.where(irregular[owner], 4, 5)), 1)
    first = np.rint((drift[owner] - 0.5) * row - (width - 1) / 2).astype(np.int64)
    row = np.repeat(row, width)
    return np.repeat(owner, width), row, np.stack([ranges(first, width), row, 0 * row], axis=1)


def _place_defects(
    rng: np.random.Generator,
    lattice: Grains,
    image: Ints,
    label: Ints,
    defect: Ints,
    offset: Ints,
    field: Ints,
    rough: bool,
) -> Ints:
    """Return the site of each defect's first hole. On a clean wafer, defects keep away from the border."""
    if rough:
        points = rng.uniform(0, field, (len(label), 2))
        pushed = np.flatnonzero(rng.random(len(label)) < _BORDER_SHARE)
        axis, inset = rng.integers(2, size=len(pushed)), rng.uniform(-1, 1, len(pushed))
        points[pushed, axis] = inset * lattice.pitch[image[pushed]] % field[axis]
    else:
        pitch = lattice.pitch[0]
        relative = np.stack([offset[:, 0] + offset[:, 1] / 2, offset[:, 1] * _ROW], axis=1) * pitch
        extent = grown(covers(np.tile(relative, 2), defect, len(label)), 2.5 * pitch)
        points = rng.uniform(-extent[:, :2], field - extent[:, 2:])
    anchor = lattice.sites_near(image, points)
    # Some single holes fail right beside another, which tempts a matcher to join them.
    single = label != CP
    beside = single[1:] & single[:-1] & (image[1:] == image[:-1])
    follower = 1 + np.flatnonzero(beside & (rng.random(len(beside)) < _NEIGHBOUR_SHARE))
    anchor[follower] = anchor[follower - 1] + (1, 0, 0)
    return anchor


def _choose_openings(rng: np.random.Generator, label: Ints, faint: Flags, ambiguous: Flags) -> Floats:
    draw = rng.random(len(label))
    half_open_in_patch = (label == CP) & (rng.random(len(label)) < 0.15)
    return np.select(
        [faint, (label == PCH) & ambiguous, label == PCH, half_open_in_patch],
        [0.68 + 0.08 * draw, 0.22 + 0.08 * draw, 0.38 + 0.24 * draw, 0.25 + 0.2 * draw],
        0.0,
    )


def _standing_clear(truth: Boxes, pitch: float) -> Flags:
    """Mark the defects that are clear of earlier ones. Single holes only need sites of their own."""
    earlier, later = touching_pairs(grown(truth.xyxy, pitch / 2), truth.image)
    same_site = np.abs(truth.xyxy[earlier] - truth.xyxy[later]).max(axis=1) < 1
    clash = same_site | (truth.label[earlier] == CP) | (truth.label[later] == CP)
    keep = np.ones(len(truth), bool)
    keep[later[clash]] = False
    return keep
