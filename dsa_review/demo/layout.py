"""Where the simulated wafer's holes and defects are: the truth, without any pixels."""

from dataclasses import dataclass

import numpy as np

from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import covers, grown, ranges, touching_pairs
from dsa_review.model.images import ImageInfo

SIZE = 1000
PITCH = 24.0
HOLE_BOX = 20.0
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


@dataclass(frozen=True, eq=False)
class Lattice:
    """Each image's hexagonal grid. A site is (column, row), and each row starts half a pitch further on."""

    origin: Floats
    basis: Floats

    def centres(self, image: Ints | int, sites: Ints) -> Floats:
        return self.origin[image] + np.einsum("...ij,...j->...i", self.basis[image], sites)

    def sites_near(self, image: Ints | int, points: Floats) -> Ints:
        inverse = np.linalg.inv(self.basis[image])
        return np.rint(np.einsum("...ij,...j->...i", inverse, points - self.origin[image])).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Holes:
    """The defective holes: one for an MH or PCH, several for a CP. Sorted by defect, then by row."""

    defect: Ints
    site: Ints
    row: Ints
    """Counted from the top of the defect."""
    xyxy: Floats
    opening: Floats
    """Diameter as a share of a sound hole's; 0 where it is closed."""


@dataclass(frozen=True, eq=False)
class Layout:
    seed: int
    images: tuple[ImageInfo, ...]
    """Sorted by path."""
    lattice: Lattice
    truth: Boxes
    """A box per defect, sorted by image. `label` points into `CLASSES`."""
    faint: Flags
    """Per defect: a PCH that is only a little smaller than a sound hole, and easily missed."""
    ambiguous: Flags
    """Per defect: a PCH down to a pinhole or an MH that left a dimple, each easily taken for the other."""
    irregular: Flags
    """Per defect: a long, slanting CP that one box fits badly."""
    holes: Holes


def plan_wafer(images: int, seed: int = 0) -> Layout:
    rng = np.random.default_rng([seed, 0])
    counts = _partition_sizes(images)
    infos = tuple(
        ImageInfo(f"{name}/sim_{number + 1:0{max(3, len(str(images)))}d}.png", SIZE, SIZE)
        for name, count in zip(_PARTITIONS, counts, strict=True)
        for number in range(count)
    )
    angle = rng.uniform(-0.04, 0.04, (images, 1)) + np.array([0, np.pi / 3])
    lattice = Lattice(rng.uniform(0, PITCH, (images, 2)), PITCH * np.stack([np.cos(angle), np.sin(angle)], 1))

    image, label = _choose_defects(rng, counts)
    irregular = (label == CP) & (rng.random(len(label)) < _IRREGULAR_SHARE)
    defect, row, offset = _shape_defects(rng, label, irregular)
    site = _place_defects(rng, lattice, image, label, defect, offset)[defect] + offset
    xyxy = hole_boxes(lattice.centres(image[defect], site))
    truth = Boxes.of(covers(xyxy, defect, len(label)), image, label)

    # A small wafer gets more doubtful holes, so that a short demo still has ties to break.
    ambiguous = (label != CP) & (rng.random(len(label)) < np.clip(13 / images, 0.04, 0.6))
    faint = (label == PCH) & ~ambiguous & (rng.random(len(label)) < _FAINT_SHARE)
    opening = _choose_openings(rng, label[defect], faint[defect], ambiguous[defect])

    keep = _standing_clear(truth)
    kept = keep[defect]
    holes = Holes((np.cumsum(keep) - 1)[defect[kept]], site[kept], row[kept], xyxy[kept], opening[kept])
    return Layout(seed, infos, lattice, truth[keep], faint[keep], ambiguous[keep], irregular[keep], holes)


def hole_boxes(centres: Floats) -> Floats:
    return grown(np.tile(centres, 2), HOLE_BOX / 2)


def _partition_sizes(images: int) -> Ints:
    table = np.array([count for count, _, _ in _PARTITIONS.values()])
    return np.diff(np.rint(np.cumsum(table) * images / table.sum()).astype(np.int64), prepend=0)


def _choose_defects(rng: np.random.Generator, counts: Ints) -> tuple[Ints, Ints]:
    """The image and the class of each defect."""
    partition = np.repeat(np.arange(len(counts)), counts)
    fewest, most = np.array([span for _, span, _ in _PARTITIONS.values()])[partition].T
    image = np.repeat(np.arange(len(partition)), rng.integers(fewest, most, endpoint=True))
    bounds = np.cumsum([shares for _, _, shares in _PARTITIONS.values()], axis=1)[partition[image], :-1]
    return image, (rng.random((len(image), 1)) >= bounds).sum(axis=1)


def _shape_defects(rng: np.random.Generator, label: Ints, irregular: Flags) -> tuple[Ints, Ints, Ints]:
    """Each hole's defect, row, and offset in sites. A CP is a stack of short rows that may drift sideways."""
    count = len(label)
    rows = np.select([irregular, label == CP], [rng.integers(5, 8, count), rng.integers(2, 5, count)], 1)
    drift = irregular * rng.choice([-1, 1], count) * rng.uniform(0.5, 0.95, count)
    owner, row = np.repeat(np.arange(count), rows), ranges(np.zeros_like(rows), rows)
    width = np.where(label[owner] == CP, rng.integers(2, np.where(irregular[owner], 4, 5)), 1)
    first = np.rint((drift[owner] - 0.5) * row - (width - 1) / 2).astype(np.int64)
    row = np.repeat(row, width)
    return np.repeat(owner, width), row, np.stack([ranges(first, width), row], axis=1)


def _place_defects(
    rng: np.random.Generator, lattice: Lattice, image: Ints, label: Ints, defect: Ints, offset: Ints
) -> Ints:
    """The site of each defect's offset (0, 0), such that all of the defect is in the frame."""
    relative = np.stack([offset[:, 0] + offset[:, 1] / 2, offset[:, 1] * _ROW], axis=1) * PITCH
    extent = grown(covers(np.tile(relative, 2), defect, len(label)), 2.5 * PITCH)
    anchor = lattice.sites_near(image, rng.uniform(-extent[:, :2], SIZE - extent[:, 2:]))
    # Some single holes fail right beside another, which tempts a matcher to join them.
    single = label != CP
    beside = single[1:] & single[:-1] & (image[1:] == image[:-1])
    follower = 1 + np.flatnonzero(beside & (rng.random(len(beside)) < _NEIGHBOUR_SHARE))
    anchor[follower] = anchor[follower - 1] + (1, 0)
    return anchor


def _choose_openings(rng: np.random.Generator, label: Ints, faint: Flags, ambiguous: Flags) -> Floats:
    draw = rng.random(len(label))
    half_open_in_patch = (label == CP) & (rng.random(len(label)) < 0.15)
    return np.select(
        [faint, (label == PCH) & ambiguous, label == PCH, half_open_in_patch],
        [0.68 + 0.08 * draw, 0.22 + 0.08 * draw, 0.38 + 0.24 * draw, 0.25 + 0.2 * draw],
        0.0,
    )


def _standing_clear(truth: Boxes) -> Flags:
    """False for a defect on or near an earlier one, unless the two are single holes at different sites."""
    earlier, later = touching_pairs(grown(truth.xyxy, PITCH / 2), truth.image)
    same_site = np.abs(truth.xyxy[earlier] - truth.xyxy[later]).max(axis=1) < 1
    clash = same_site | (truth.label[earlier] == CP) | (truth.label[later] == CP)
    keep = np.ones(len(truth), bool)
    keep[later[clash]] = False
    return keep
