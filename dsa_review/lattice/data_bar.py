"""Find the data bar that a microscope draws below or above the picture."""

import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.measurement import Rows

_LOWEST_BAR = 10
_DRAWN = 0.7


def find_field(pixels: NDArray[np.uint8]) -> Rows:
    """Return the rows of an (H, W) or (H, W, 3) image that show the sample."""
    grey = pixels if pixels.ndim == 2 else pixels[..., 1]
    if min(grey.shape) < 6 * _LOWEST_BAR:
        return 0, len(grey)
    # A bar is drawn and so has no noise: most of its pixels repeat their neighbour.
    repeats = (grey[:, 1:] == grey[:, :-1]).sum(axis=1, dtype=np.int32) / (grey.shape[1] - 1)
    return _bar_height(grey[::-1], repeats[::-1]), len(grey) - _bar_height(grey, repeats)


def _bar_height(grey: NDArray[np.uint8], repeats: NDArray[np.float64]) -> int:
    """Count the rows from the top of a bar to the bottom of the image, or return 0."""
    height = len(grey)
    usual = np.quantile(repeats[height // 3 : 2 * height // 3], 0.9)
    for start in 2 * height // 3 + np.flatnonzero(repeats[2 * height // 3 : 1 - _LOWEST_BAR] > _DRAWN):
        if np.median(repeats[start:]) > max(0.5, usual + 0.15) and repeats[start - 1] < repeats[start] - 0.2:
            return int(height - start)
    return 0
