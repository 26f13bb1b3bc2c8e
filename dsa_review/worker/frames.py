"""A dataset's pixels at the scale that a model works in."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.formats.pixels import read_pixels
from dsa_review.model.boxes import Floats
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError

Pixels = NDArray[np.uint8]
PADDING = 114
"""The grey that Ultralytics puts beyond a frame's edge."""


class Frames:
    """Reads as the export does, and keeps up to `cache_bytes` of pixels. Safe to use from several threads."""

    def __init__(self, dataset: Dataset, scale: float, cache_bytes: int = 0) -> None:
        self.dataset = dataset
        self._sizes = np.array([(image.width, image.height) for image in dataset.images]).reshape(-1, 2)
        self.sizes = np.maximum(np.rint(self._sizes * scale), 1).astype(int)
        """Width and height of each frame, scaled."""
        largest = 3 * int(self.sizes.prod(axis=1).max(initial=1))
        self.capacity = max(cache_bytes // largest, 1) if cache_bytes else 0
        """How many frames stay in memory."""
        self.pixels = lru_cache(self.capacity)(self._read)

    def __len__(self) -> int:
        return len(self.sizes)

    def factors(self, index: int) -> Floats:
        """What one frame's corners are multiplied by when it is scaled."""
        return np.tile(self.sizes[index] / self._sizes[index], 2)

    def _read(self, index: int) -> Pixels:
        """Rows × columns if grey, else with blue, green and red."""
        image = self.dataset.images[index]
        pixels = read_pixels(self.dataset.image_root / image.path)
        if pixels.shape[:2] != (image.height, image.width):
            raise UserError(f"The image {image.path} has changed its size since it was labelled.")
        width, height = self.sizes[index].tolist()
        if (width, height) == (image.width, image.height):
            return pixels
        # Averaging keeps small features in a strong reduction, but blurs in a slight one.
        method = cv2.INTER_AREA if width < 0.75 * image.width else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def in_colour(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 3 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
