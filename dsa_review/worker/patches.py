"""The fast recipe's samples: patches around labels and of background, drawn afresh each epoch."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from dsa_review.detector.recipes import BACKGROUND_SHARE, Plan
from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Floats, Ints
from dsa_review.model.geometry import area
from dsa_review.worker.augmentation import distorted, relit, rescanned
from dsa_review.worker.frames import PADDING, Frames

_ZOOM = 0.15
_LATE = 0.75
_DISTORTED_SHARE = 0.4
_EASING = (3000, 12000)
"""Between these numbers of samples, degraded ones go from none to all. Noise at the start slows learning."""
_TURN_DEGREES = 15
"""With flips and quarter turns, this reaches every orientation of a hexagonal lattice."""
_VISIBLE_SHARE = 0.35
_POOL_FRAMES, _POOL_SAMPLES = 48, 192
_OVERHANG = 24
"""Patches may reach this far past a frame's edge, as the padded frames in prediction do."""


@dataclass(frozen=True)
class Sample:
    """One picture to train on, with its boxes."""

    pixels: Pixels
    """H x W grey, or H x W x 3 BGR."""
    xyxy: Floats
    label: Ints


@dataclass(frozen=True)
class _Pool:
    images: Ints
    rows: Ints
    cumulative: Floats
    """The chance of drawing each of `rows` or an earlier one."""


class Patches:
    """Draws each sample from the seed, the epoch and its number alone, so a resumed run draws the same."""

    def __init__(self, frames: Frames, plan: Plan, seed: int) -> None:
        self._frames, self._seed, self._whole_frames = frames, seed, plan.whole_frames
        self._boxes, self._epoch_size = frames.dataset.boxes, plan.samples
        self._on_lattice = plan.on_lattice
        self._early_size = np.array([plan.width, plan.height])
        self._late_size = np.maximum(self._early_size, plan.late_side or 0)
        # Rare classes are drawn more often than their share, though not as often as common ones.
        self._weights = np.bincount(self._boxes.label)[self._boxes.label] ** -0.5
        self._pool = lru_cache(2)(self._choose_pool)

    def sample(self, epoch: int, number: int, fraction: float = 0) -> Sample:
        """Draw a sample for the moment when `fraction` of the schedule is done."""
        size = self._late_size if fraction >= _LATE else self._early_size
        random = np.random.default_rng((self._seed, epoch, number))
        # Half the samples keep their exact pixels: resampling smooths the noise that prediction will meet.
        zoom = 1.0 if random.random() < 0.5 else random.uniform(1 - _ZOOM, 1 + _ZOOM)
        image, origin = self._place(random, zoom, size, self._pool(epoch, number // _POOL_SAMPLES))
        matrix = np.array([[zoom, 0, (zoom - 1) / 2 - origin[0]], [0, zoom, (zoom - 1) / 2 - origin[1]]])
        frame, rows = self._frames.labelled(image), self._boxes.rows_of_image(image)
        whole = frame.from_image(self._boxes.xyxy[rows]) * zoom - np.tile(origin, 2)
        if self._on_lattice and zoom != 1:
            matrix, whole = _turned(matrix, whole, size / 2, random.uniform(-1, 1) * _TURN_DEGREES)
        pixels: Pixels = np.asarray(
            cv2.warpAffine(frame.pixels, matrix, size.tolist(), borderValue=(PADDING,) * 3)
        )

        seen = epoch * self._epoch_size + number
        degraded = self._on_lattice and random.random() < np.interp(seen, _EASING, (0, 1))
        if degraded and random.random() < _DISTORTED_SHARE:
            pixels, whole = distorted(pixels, whole, random)
        xyxy = np.clip(whole, 0, np.tile(size, 2))
        visible = area(xyxy) > np.minimum(_VISIBLE_SHARE * area(whole), size.prod() / 4)
        for axis in (0, 1):
            if random.random() < 0.5:
                pixels = np.asarray(cv2.flip(pixels, 1 - axis))
                xyxy[:, [axis, axis + 2]] = size[axis] - xyxy[:, [axis + 2, axis]]
        if self._on_lattice and size[0] == size[1] and random.random() < 0.5:
            pixels, xyxy = np.asarray(cv2.transpose(pixels)), xyxy[:, [1, 0, 3, 2]]
        pixels = relit(rescanned(pixels, random) if degraded else pixels, random)
        return Sample(pixels, xyxy[visible], self._boxes.label[rows][visible])

    def _choose_pool(self, epoch: int, block: int) -> _Pool:
        """Where the frames do not fit in memory, a block of samples shares a few, each decoded once."""
        images = np.arange(len(self._frames))
        if len(images) > self._frames.capacity:
            random, count = (
                np.random.default_rng((self._seed, epoch, block, 1)),
                min(self._frames.capacity, _POOL_FRAMES),
            )
            labelled = random.choice(
                self._boxes.image, count - count // 4, p=self._weights / self._weights.sum()
            )
            images = np.union1d(labelled, random.choice(images, count // 4))
        rows = np.flatnonzero(np.isin(self._boxes.image, images))
        return _Pool(images, rows, np.cumsum(self._weights[rows]) / self._weights[rows].sum())

    def _place(self, random: np.random.Generator, zoom: float, size: Ints, pool: _Pool) -> tuple[int, Floats]:
        """Choose an image, and the patch's top left corner in that image after zooming."""
        if self._whole_frames or random.random() < BACKGROUND_SHARE:
            image = int(pool.images[random.integers(len(pool.images))])
            # Centres are even over the frame, so that its edges get their share.
            origin = random.random(2) * self._frames.labelled(image).size * zoom - size / 2
        else:
            row = pool.rows[np.searchsorted(pool.cumulative[:-1], random.random())]
            image = int(self._boxes.image[row])
            box = self._frames.labelled(image).from_image(self._boxes.xyxy[row]) * zoom
            origin = box[:2] - random.random(2) * (size - (box[2:] - box[:2]))
        spare = self._frames.labelled(image).size * zoom - size
        overhang = random.integers(_OVERHANG, size=2) * (random.random() < 0.5)
        return image, np.rint(np.clip(origin, np.minimum(spare, 0), np.maximum(spare, 0) + overhang))


def _turned(matrix: Floats, xyxy: Floats, centre: Floats, degrees: float) -> tuple[Floats, Floats]:
    """Add a turn about `centre` to a 2 x 3 pixel transform. Boxes turn as the ellipses inside them do."""
    turn = np.asarray(cv2.getRotationMatrix2D((centre - 0.5).tolist(), degrees, 1), float)
    middles = ((xyxy[:, :2] + xyxy[:, 2:]) / 2 - centre) @ turn[:, :2].T + centre
    halves = np.sqrt(np.square((xyxy[:, 2:] - xyxy[:, :2]) / 2) @ np.square(turn[:, :2]).T)
    return turn @ np.vstack([matrix, (0, 0, 1)]), np.hstack([middles - halves, middles + halves])
