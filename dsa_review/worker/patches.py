"""The fast recipe's samples: patches around labels and of background, drawn afresh each epoch."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from dsa_review.detector.recipes import BACKGROUND_SHARE, Plan
from dsa_review.model.boxes import Floats, Ints
from dsa_review.model.geometry import area
from dsa_review.worker.frames import PADDING, Frames, Pixels, in_colour

_ZOOM = 0.15
_VISIBLE_SHARE = 0.35
_POOL_FRAMES, _POOL_SAMPLES = 48, 192
_OVERHANG = 24
"""Patches may reach this far past a frame's edge, as the padded frames in prediction do."""


@dataclass(frozen=True)
class Sample:
    pixels: Pixels
    """Blue, green, red."""
    xyxy: Floats
    label: Ints


@dataclass(frozen=True)
class _Pool:
    images: Ints
    rows: Ints
    cumulative: Floats
    """The chance of drawing each of `rows` or an earlier one."""


class Patches:
    """A sample depends on the seed, the epoch and its number alone, so a resumed run draws the same."""

    def __init__(self, frames: Frames, plan: Plan, seed: int) -> None:
        self._frames, self._seed, self._whole_frames = frames, seed, plan.whole_frames
        self._boxes = frames.dataset.boxes
        self._size = np.array([plan.width, plan.height])
        # Rare classes are drawn more often than their share, though not as often as common ones.
        self._weights = np.bincount(self._boxes.label)[self._boxes.label] ** -0.5
        self._pool = lru_cache(2)(self._choose_pool)

    def sample(self, epoch: int, number: int) -> Sample:
        random = np.random.default_rng((self._seed, epoch, number))
        # Half the samples keep their exact pixels: resampling smooths the noise that prediction will meet.
        zoom = 1.0 if random.random() < 0.5 else random.uniform(1 - _ZOOM, 1 + _ZOOM)
        image, origin = self._place(random, zoom, self._pool(epoch, number // _POOL_SAMPLES))
        matrix = np.array([[zoom, 0, (zoom - 1) / 2 - origin[0]], [0, zoom, (zoom - 1) / 2 - origin[1]]])
        size = tuple(self._size.tolist())
        pixels = cv2.warpAffine(self._frames.pixels(image), matrix, size, borderValue=(PADDING,) * 3)

        rows = self._boxes.rows_of_image(image)
        whole = self._boxes.xyxy[rows] * self._frames.factors(image) * zoom - np.tile(origin, 2)
        xyxy = np.clip(whole, 0, np.tile(self._size, 2))
        visible = area(xyxy) > np.minimum(_VISIBLE_SHARE * area(whole), self._size.prod() / 4)
        for axis in (0, 1):
            if random.random() < 0.5:
                pixels = cv2.flip(pixels, 1 - axis)
                xyxy[:, [axis, axis + 2]] = self._size[axis] - xyxy[:, [axis + 2, axis]]
        lit = _relight(np.asarray(pixels), random)
        return Sample(in_colour(lit), xyxy[visible], self._boxes.label[rows][visible])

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

    def _place(self, random: np.random.Generator, zoom: float, pool: _Pool) -> tuple[int, Floats]:
        """An image, and the patch's top left corner in that image after zooming."""
        if self._whole_frames or random.random() < BACKGROUND_SHARE:
            image = int(pool.images[random.integers(len(pool.images))])
            # Centres are even over the frame, so that its edges and a data bar get their share.
            origin = random.random(2) * self._frames.sizes[image] * zoom - self._size / 2
        else:
            row = pool.rows[np.searchsorted(pool.cumulative[:-1], random.random())]
            image = int(self._boxes.image[row])
            box = self._boxes.xyxy[row] * self._frames.factors(image) * zoom
            origin = box[:2] - random.random(2) * (self._size - (box[2:] - box[:2]))
        spare = self._frames.sizes[image] * zoom - self._size
        overhang = random.integers(_OVERHANG, size=2) * (random.random() < 0.5)
        return image, np.rint(np.clip(origin, np.minimum(spare, 0), np.maximum(spare, 0) + overhang))


def _relight(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Vary brightness and contrast, as they vary from one sitting at the microscope to the next."""
    levels = 255 * np.linspace(0, 1, 256) ** random.uniform(0.85, 1.18)
    levels = (levels - 128) * random.uniform(0.8, 1.2) + 128 + random.uniform(-20, 20)
    return np.asarray(cv2.LUT(pixels, np.clip(levels, 0, 255).round().astype(np.uint8)))
