"""Measure the lattice of a decoded image."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.data_bar import find_field
from dsa_review.lattice.grid import as_xy, empty_sites, placement_error
from dsa_review.lattice.holes import find_holes
from dsa_review.lattice.measurement import FAILED_BELOW, Measurement, Rows
from dsa_review.lattice.profiles import measure_sites


def measure_pixels(
    pixels: NDArray[np.uint8], field_rows: Rows | None = None, pixel_nm: float | None = None
) -> Measurement:
    """Measure every site of an (H, W) grey or (H, W, 3) BGR image.

    Without `field_rows`, the data bar is looked for in the pixels.
    """
    top, bottom = field_rows or find_field(pixels)
    grey = _grey(pixels[top:bottom])
    height, width = grey.shape
    grid = find_holes(grey)
    if grid is None:
        return Measurement(width, (top, bottom), pixel_nm)
    sites = measure_sites(grey, grid.points, empty_sites(grid, width, height), grid.pitch)
    xy = as_xy(sites.points)
    rows = np.flatnonzero(((xy >= 0) & (xy <= (width, height))).all(axis=1))
    rows = rows[np.argsort(xy[rows, 1], kind="stable")]
    found = slice(len(grid.points))
    return Measurement(
        width,
        (top, bottom),
        pixel_nm,
        "hexagonal" if grid.fold == 6 else "square",
        grid.pitch,
        sites.bright,
        placement_error(sites.points[found][sites.openness[found] >= FAILED_BELOW], grid.pitch),
        np.round(xy[rows] + (0, top), 2),
        np.round(sites.diameter[rows].astype(np.float64), 2),
        np.round(sites.openness[rows].astype(np.float64), 3),
    )


def find_pitch(pixels: NDArray[np.uint8], field_rows: Rows | None = None) -> float | None:
    """Return the pitch that `measure_pixels` would, in about a third of its time; None without a lattice."""
    top, bottom = field_rows or find_field(pixels)
    grid = find_holes(_grey(pixels[top:bottom]))
    return grid.pitch if grid else None


def _grey(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
