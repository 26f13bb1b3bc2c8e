"""Measure each site by its radial profile: the mean grey at each distance from its centre."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.grid import Points, as_xy, tree_of
from dsa_review.lattice.spectrum import Plane, resized
from dsa_review.model.boxes import Flags, Floats

_RADII = np.linspace(0, 0.52, 13)
"""In pitches."""
_WEIGHTS = (_RADII + 0.03) / (_RADII + 0.03).sum()
_TURNS = np.exp(2j * np.pi * np.arange(16) / 16)
_SIZES = np.arange(0.15, 1.46, 0.05)
"""The diameters that a site is tried against, as shares of the typical one."""
_LARGEST_PITCH = 40
_SITES_AT_ONCE = 30_000
"""OpenCV samples fewer than 32,767 rows in one call."""
_NEIGHBOURS = 16
_NO_DEPTH, _FULL_DEPTH = 0.15, 0.85
"""As shares of the neighbours' depth. Between the two, a hole's width counts less and less."""


class Gauge:
    """Measures sites against the typical hole of one image.

    A site's profile is fitted with the typical one, its wall moved in or out and its depth scaled.
    """

    def __init__(self, grey: NDArray[np.uint8], holes: Points, pitch: float) -> None:
        self._scale = 1.0
        while pitch * self._scale > _LARGEST_PITCH:
            self._scale /= 2
        self._pitch = pitch * self._scale
        plane = cv2.GaussianBlur(resized(grey, self._scale), (5, 5), max(0.03 * self._pitch, 0.3))
        self._plane = np.asarray(plane, np.float32)
        some = _profiles(self._samples(holes[:: len(holes) // 300 + 1]))
        typical = np.nanmedian(some - (some @ _WEIGHTS)[:, None], axis=0)
        wall = int(np.abs(np.diff(typical) * _RADII[1:] ** 0.5).argmax())
        self.bright = bool(typical[: max(wall // 2, 2)].mean() > typical[wall + 1 : wall + 3].mean())
        if self.bright:
            self._plane, typical = -self._plane, -typical
        self._contrast = max(float(np.ptp(typical)), 1e-3)
        radius, blur = _wall(typical)
        # Blur pulls the wall of a round hole inwards, and a narrow one's most.
        self._radius, self._blur = radius, 1.4 * blur
        self._diameter = 2 * np.hypot(radius, self._blur) * pitch
        shapes = np.interp(_RADII + radius * (1 - _SIZES[:, None]), _RADII, typical)
        shapes -= (shapes @ _WEIGHTS)[:, None]
        self._norms = np.maximum(np.sqrt(np.square(shapes) @ _WEIGHTS), 1e-6)
        self._filters = (shapes * _WEIGHTS / self._norms[:, None]).T.astype(np.float32)
        # A wall that is moved out of the profile leaves nothing to fit.
        self._filters[:, radius * _SIZES > max(0.5, radius * 1.03)] = 0

    def fit(self, points: Points, rounds: int) -> tuple[Points, Floats]:
        """Centre each point on its hole, if it has one, in at most so many steps.

        Return the centres, and (4, N) readings: size and depth as shares of the typical hole's, and the
        grey of the floor and of the rim.
        """
        points, rows = points.copy(), np.arange(len(points))
        readings = np.empty((4, len(points)))
        for remaining in range(rounds, -1, -1):
            samples = self._samples(points[rows])
            profiles = _profiles(samples)
            size, depth = self._size_and_depth(profiles)
            readings[:, rows] = size, depth, profiles[:, :4].mean(axis=1), profiles.max(axis=1)
            if not remaining:
                break
            shift = _centring(samples, self._radius * np.where(size < 0.6, size, 1))
            shift *= depth * np.minimum(2 * size, 1) > 0.25
            points[rows] += shift * self._pitch / self._scale
            # A small shift leaves the profile as it is.
            if not len(rows := rows[np.abs(shift) > 0.012]):
                break
        return points, readings

    def judge(self, points: Points, readings: Floats, plain: Flags) -> tuple[Floats, Floats]:
        """Return each site's diameter in pixels and its openness against the `plain` holes around it."""
        size, depth, floor, _ = readings
        sound = plain & (size >= 0.82 * np.nanquantile(size[plain], 0.7))
        pitch = self._pitch / self._scale
        usual_size, usual_depth, _, usual_rim = _among_neighbours(
            points, np.flatnonzero(sound), pitch, readings
        )
        share = size / usual_size
        # Charging dims a hole's neighbours with it, but an edge that glows says nothing of the next hole.
        depth = depth / np.clip(usual_depth, 1e-3, 1)
        # Blur makes a narrow hole look shallow, and a very wide fit feeds on the neighbours' rims.
        full = _FULL_DEPTH * np.minimum(0.25 + 0.75 * share, 1)
        none = _NO_DEPTH * np.clip(share, 1, 1.4) ** 3
        openness = share * np.sin(np.pi / 2 * np.clip((depth - none) / (full - none), 0, 1))
        if not self.bright:
            # Dust is brighter than any rim. Deep in a patch, the lighting may have changed on the way.
            glare = (floor - usual_rim) / self._contrast
            specks = np.flatnonzero(glare > 0.3)
            away = tree_of(points[sound]).query(as_xy(points[specks]))[0] / pitch
            openness[specks[glare[specks] > 0.3 * away]] = np.nan
        return size * self._diameter, openness

    def local_depth(self, points: Points, readings: Floats) -> Floats:
        """Return the depth of holes as a share of their neighbours', where that is the kinder measure."""
        depth = readings[1].copy()
        shallow = np.flatnonzero(depth < 0.6)
        _, nearest = tree_of(points).query(
            as_xy(points[shallow]), range(1, min(_NEIGHBOURS, len(points)) + 1)
        )
        depth[shallow] /= np.clip(np.quantile(readings[1][nearest], 0.75, axis=1), 1e-3, 1)
        return depth

    def _size_and_depth(self, profiles: Plane) -> tuple[Floats, Floats]:
        match = profiles @ self._filters
        rows, best = np.arange(len(match)), match.argmax(axis=1)
        middle = np.clip(best, 1, len(_SIZES) - 2)
        before, at, after = (match[rows, middle + step] for step in (-1, 0, 1))
        between = np.clip((after - before) / np.maximum(4 * at - 2 * (before + after), 1e-9), -1, 1)
        radius = self._radius * (_SIZES[middle] + between * (_SIZES[1] - _SIZES[0]))
        size = np.hypot(radius, self._blur) / np.hypot(self._radius, self._blur)
        return size, match[rows, best] / self._norms[best]

    def _samples(self, points: Points) -> Plane:
        return _samples(self._plane, points * self._scale, self._pitch)


def _samples(plane: Plane, points: Points, pitch: float) -> Plane:
    """Sample the image on rings around each point: (N, rings, turns), NaN beyond the border."""
    offsets = (pitch * _RADII[:, None] * _TURNS).ravel().astype(np.complex64)
    centres = (points - (0.5 + 0.5j)).astype(np.complex64)
    samples = np.empty((len(points), len(offsets)), np.float32)
    for start in range(0, len(points), _SITES_AT_ONCE):
        rows = slice(start, start + _SITES_AT_ONCE)
        where = (centres[rows, None] + offsets).view(np.float32).reshape(-1, len(offsets), 2)
        samples[rows] = cv2.remap(plane, where, None, cv2.INTER_LINEAR, borderValue=np.nan)
    return samples.reshape(-1, len(_RADII), len(_TURNS))


def _profiles(samples: Plane) -> Plane:
    """Average each ring over its part inside the image: (N, rings)."""
    profiles = samples @ np.full(samples.shape[2], 1 / samples.shape[2], np.float32)
    cut = np.flatnonzero(np.isnan(profiles[:, -1] + profiles[:, -2]))
    seen = (~np.isnan(samples[cut])).sum(axis=2)
    profiles[cut] = np.nansum(samples[cut], axis=2) / np.where(seen, seen, np.nan)
    return profiles


def _wall(profile: Floats) -> tuple[float, float]:
    """Return where a profile rises through half its depth, and that wall's blur, in pitches."""
    rim = 2 + int(profile[2:].argmax())
    floor = profile[: max(rim // 3, 1)].mean()
    level = (floor + profile[rim]) / 2
    last = int(np.flatnonzero(profile[:rim] <= level).max(initial=0))
    rise = max(profile[last + 1] - profile[last], 1e-6)
    radius = last + np.clip((level - profile[last]) / rise, 0, 1)
    blur = (profile[rim] - floor) / max(np.diff(profile).max(), 1e-6) / np.sqrt(2 * np.pi)
    return float(radius * _RADII[1]), float(blur * _RADII[1])


def _centring(samples: Plane, radius: Floats) -> Points:
    """Return the shift, in pitches, that makes each hole's wall equally far away in all directions.

    Each ray finds the wall by its own slope, so a side that glows counts for no more than the others.
    """
    between = (_RADII[1:] + _RADII[:-1]) / 2 - radius[:, None]
    window = np.exp(-np.square(between / 0.16))
    rise = np.square(np.fmax(np.diff(samples, axis=1), 0))
    sums = np.stack([window, window * between], axis=1).astype(np.float32) @ rise
    seen = ~np.isnan(samples[:, -3])
    beyond = sums[:, 1] / (sums[:, 0] + 0.02 * sums[:, 0].mean(axis=1, keepdims=True) + 1e-9) * seen
    beyond -= beyond.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1) * seen
    x, y = (beyond @ as_xy(_TURNS).astype(np.float32) * (2.2 / len(_TURNS))).T
    return x + 1j * y


def _among_neighbours(points: Points, sound: NDArray[np.intp], pitch: float, values: Floats) -> Floats:
    """Return, for each row of (K, N) values, its median over the sound holes nearest to each site."""
    # Sites in one cell of two pitches share their neighbours, which spares most of the search.
    cell = (points.real // (2 * pitch)) * 2**20 + points.imag // (2 * pitch)
    _, first, own = np.unique(cell, return_index=True, return_inverse=True)
    middles = (as_xy(points[first]) // (2 * pitch) + 0.5) * 2 * pitch
    _, nearest = tree_of(points[sound]).query(middles, range(1, min(_NEIGHBOURS, len(sound)) + 1))
    return np.median(values[:, sound[nearest]], axis=2)[:, own]
