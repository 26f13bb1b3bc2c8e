"""Find the plainly open holes of a lattice, by their likeness to the image's own typical hole."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.grid import Grid, Points, as_xy, fit_grid, tree_of
from dsa_review.lattice.spectrum import Plane, guess_periods, resized

_PERIOD = 8.0
"""The image is searched at the scale where its rows of sites are this many pixels apart."""
_HALF = 5
_SMALLEST_SIDE = 24
_LEAST_ORDER, _PLAIN_ORDER = 0.45, 0.75
_Y, _X = np.mgrid[-_HALF : _HALF + 1, -_HALF : _HALF + 1]
_RADIUS = np.hypot(_X, _Y)


def find_holes(grey: NDArray[np.uint8]) -> Grid | None:
    """Return the open holes, or pillars, of an (H, W) image, or None if it shows no lattice."""
    if min(grey.shape) < _SMALLEST_SIDE:
        return None
    best = None
    for period in guess_periods(grey):
        grid = _holes_at(grey, period)
        if grid and grid.order > (best.order if best else _LEAST_ORDER):
            best = grid
            if grid.order > _PLAIN_ORDER:
                break
    return best


def _holes_at(grey: NDArray[np.uint8], period: float) -> Grid | None:
    scale = _PERIOD / period
    plane = resized(grey, scale)
    band = _blurred(plane, 0.17 * _PERIOD)
    band -= _blurred(band, 0.35 * _PERIOD)
    template = _typical_hole(plane, band)
    if template is None:
        return None
    window = np.clip(_HALF + 0.3 - _RADIUS, 0, 1)
    window /= window.sum()
    template = template - (template * window).sum()
    kernel = (template * window / np.sqrt((np.square(template) * window).sum())).astype(np.float32)
    response = np.asarray(cv2.filter2D(plane, -1, kernel, borderType=cv2.BORDER_REFLECT), np.float32)
    plane -= plane.mean()
    size = (2 * _HALF - 1,) * 2
    spread = np.sqrt(np.maximum(cv2.sqrBoxFilter(plane, -1, size) - np.square(cv2.blur(plane, size)), 1e-2))
    likeness = np.asarray(response / spread, np.float32)
    y, x = _peaks(likeness, 3)
    if not len(y):
        return None
    like, strength = likeness[y, x], response[y, x]
    # Weighted, since noise outnumbers the holes where the array fills little of the frame.
    typical_like, typical_strength = (_weighted_median(values, like**6) for values in (like, strength))
    keep = (like > 0.5 * typical_like) & (
        strength > np.where(like > 0.85 * typical_like, 0.08, 0.3) * typical_strength
    )
    points = _refined(likeness, y[keep], x[keep]) / scale
    grid = fit_grid(points, period)
    if grid is None or grid.order < _PLAIN_ORDER:
        # A narrow hole's bright rim can cancel the first ring of the spectrum, so `period` is a harmonic.
        clearest = (like > 0.8 * typical_like) & (strength > 0.6 * typical_strength)
        points = points[clearest[keep]]
        if len(points) > 1:
            spacing = float(np.median(tree_of(points).query(as_xy(points), [2])[0]))
            grid = (spacing > 1.3 * period and fit_grid(points, 0.93 * spacing)) or grid
    return grid


def _weighted_median(values: Plane, weights: Plane) -> float:
    return float(np.quantile(values, 0.5, weights=weights.astype(float) + 1e-30, method="inverted_cdf"))


def _blurred(plane: Plane, sigma: float) -> Plane:
    size = 2 * round(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(plane, (size, size), sigma), np.float32)


def _peaks(plane: Plane, margin: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows and columns of the positive local maxima, at least `margin` pixels inside."""
    inner = (slice(margin, -margin),) * 2
    peak = ((plane == cv2.dilate(plane, np.ones((7, 7), np.uint8))) & (plane > 0))[inner]
    # Of two equal neighbours, only one is a peak.
    peak[1:] &= ~peak[:-1]
    peak[:, 1:] &= ~peak[:, :-1]
    y, x = np.divmod(np.flatnonzero(peak), peak.shape[1])
    return y + margin, x + margin


def _refined(plane: Plane, y: NDArray[np.intp], x: NDArray[np.intp]) -> Points:
    """Place peaks between pixels, by a parabola along each axis."""

    def vertex(before: Plane, after: Plane) -> Plane:
        return (after - before) / np.maximum(4 * plane[y, x] - 2 * (before + after), 1e-9)

    dx, dy = vertex(plane[y, x - 1], plane[y, x + 1]), vertex(plane[y - 1, x], plane[y + 1, x])
    return (x + 0.5 + dx) + 1j * (y + 0.5 + dy)


def _typical_hole(plane: Plane, band: Plane) -> NDArray[np.float64] | None:
    """Average the image around its dark spots and around its bright ones, and return the rounder."""
    rings = np.maximum(1 - np.abs(_RADIUS.ravel()[:, None] - np.arange(_HALF + 1)), 0)
    disc = _RADIUS.ravel() <= _HALF
    best, template = -np.inf, None
    for signed in (-band, band):
        y, x = _peaks(signed, _HALF)
        if len(y) < 4:
            continue
        strength = signed[y, x]
        strong = np.flatnonzero(strength > 0.4 * _weighted_median(strength, strength**2))
        strong = strong[:: len(strong) // 300 + 1]
        patches = plane[y[strong, None] + _Y.ravel(), x[strong, None] + _X.ravel()][:, disc]
        patches -= patches.mean(axis=1, keepdims=True)
        patches /= patches.std(axis=1, keepdims=True) + 1e-6
        profile = np.linalg.lstsq(rings[disc], patches.mean(axis=0))[0]
        roundness = float((rings[disc] @ profile).var())
        if roundness > best:
            best, template = roundness, np.interp(_RADIUS, np.arange(_HALF + 1), profile)
    return template if best > 0 else None
