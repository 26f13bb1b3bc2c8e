"""Measure the lattice of a decoded image."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.data_bar import find_field
from dsa_review.lattice.grid import as_xy, empty_sites, placement_error
from dsa_review.lattice.holes import find_holes
from dsa_review.lattice.measurement import CLOSED_BELOW, FAILED_BELOW, Measurement, Rows
from dsa_review.lattice.profiles import Gauge
from dsa_review.model.boxes import Flags, Floats

_UNSEEN = 0.1
"""In pitches. Too little shows of a site that is nearer to the border."""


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
    gauge = Gauge(grey, grid.points, grid.pitch)
    holes, readings = gauge.fit(grid.points, 1 + gauge.bright)
    # A void among glowing rims can look like a faint hole, and must not steer the lattice.
    plain = (readings[0] > 0.5) & (gauge.local_depth(holes, readings) > 0.45)
    if not plain.any():
        return Measurement(width, (top, bottom), pixel_nm)
    empty, doubtful = empty_sites(replace(grid, points=holes[plain], step=grid.step[plain]), width, height)
    others, more = gauge.fit(np.concatenate([empty, doubtful]), 3)
    points = np.concatenate([holes[plain], others])
    found = np.arange(len(points)) < plain.sum()
    diameter, openness = gauge.judge(points, np.hstack([readings[:, plain], more]), found)

    xy = as_xy(points)
    inset = np.minimum(xy, (width, height) - xy).min(axis=1)
    is_site = (inset >= 0) & ((np.arange(len(points)) < len(points) - len(doubtful)) | (openness > 0.3))
    is_site &= ~_beyond_the_array(xy, is_site, openness > 0.5, grid.pitch)
    openness[inset < _UNSEEN * grid.pitch] = np.nan
    diameter = np.where(np.isnan(openness), np.nan, diameter * (openness >= CLOSED_BELOW))
    rows = np.flatnonzero(is_site)
    rows = rows[np.argsort(xy[rows, 1], kind="stable")]
    return Measurement(
        width,
        (top, bottom),
        pixel_nm,
        "hexagonal" if grid.fold == 6 else "square",
        grid.pitch,
        gauge.bright,
        placement_error(points[found & (openness >= FAILED_BELOW)], grid.pitch),
        (xy[rows] + (0, top)).round(2),
        diameter[rows].round(2),
        openness[rows].round(3),
    )


def find_pitch(pixels: NDArray[np.uint8], field_rows: Rows | None = None) -> float | None:
    """Return the pitch that `measure_pixels` would, in under half of its time; None without a lattice."""
    top, bottom = field_rows or find_field(pixels)
    grid = find_holes(_grey(pixels[top:bottom]))
    return grid.pitch if grid else None


def _beyond_the_array(xy: Floats, is_site: Flags, is_open: Flags, pitch: float) -> Flags:
    """Mark the rows of sites that were grown into a narrow bare margin, along any side of the frame."""
    outwards = np.hstack([xy, -xy])
    beyond = outwards > outwards[is_site & is_open].max(axis=0, initial=-np.inf) + 0.1 * pitch
    return (beyond & ((beyond & is_site[:, None]).sum(axis=0) >= 4)).any(axis=1)


def _grey(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
