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
    drawn = np.flatnonzero((repeats[1:] > _DRAWN) & (repeats[1:] > repeats[:-1] + 0.2)) + 1
    for start in drawn[(drawn >= 2 * height // 3) & (drawn <= height - _LOWEST_BAR)].tolist():
        if np.median(repeats[start:]) > max(0.5, usual + 0.15):
            return height - _upper_edge(grey, start)
    return 0


def _upper_edge(grey: NDArray[np.uint8], drawn: int) -> int:
    """Follow a bar's colour upwards from a drawn row, through text that JPEG has surrounded with ripples."""
    first = drawn - len(grey) // 20 - _LOWEST_BAR
    rows = grey[first : drawn + _LOWEST_BAR].astype(np.int16)
    alike = (np.abs(rows - np.median(rows[-_LOWEST_BAR:])) <= 8).mean(axis=1)
    edges = range(4, drawn - first + 1)
    steps = np.array(
        [min(alike[edge:].mean(), alike[edge]) - alike[edge - 4 : edge].mean() for edge in edges]
    )
    return first + edges[steps.argmax()] if steps.max() > steps[-1] + 0.05 and steps.max() > 0.3 else drawn
