"""Measure each site by its radial profile: the mean grey at each distance from its centre."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.lattice.grid import Points, as_xy, tree_of
from dsa_review.lattice.measurement import CLOSED_BELOW
from dsa_review.lattice.spectrum import Plane, resized
from dsa_review.model.boxes import Floats

_RADII = np.linspace(0, 0.55, 14)
"""In pitches."""
_TURNS = np.exp(2j * np.pi * (np.arange(12) + 0.5 * (np.arange(len(_RADII))[:, None] % 2)) / 12)
_LARGEST_PITCH = 40
_SITES_AT_ONCE = 30_000
"""OpenCV samples fewer than 32,767 rows in one call."""
_NEIGHBOURS = 12
_FULL_DEPTH = 0.6
"""A hole of at least this share of its neighbours' depth is judged by its width alone."""
_NO_DEPTH = 0.12


@dataclass(frozen=True, eq=False)
class SiteSizes:
    """The refined centres, diameters in pixels and openness of N sites."""

    points: Points
    diameter: Floats
    openness: Floats
    bright: bool


def measure_sites(grey: NDArray[np.uint8], holes: Points, empty: Points, pitch: float) -> SiteSizes:
    """Measure the open holes and then the empty sites of an (H, W) image."""
    scale = 1.0
    while pitch * scale > _LARGEST_PITCH:
        scale /= 2
    pitch *= scale
    plane = np.asarray(cv2.GaussianBlur(resized(grey, scale), (5, 5), max(0.03 * pitch, 0.3)), np.float32)
    points, count = np.concatenate([holes, empty]) * scale, len(holes)

    typical = np.median(_profiles(_samples(plane, points[: count : count // 200 + 1], pitch)), axis=0)
    edge = int(np.abs(np.diff(typical[:-1])).argmax())
    bright = bool(typical[:3].mean() > typical[edge + 1 :].mean())
    if bright:
        plane, typical = -plane, -typical
    contrast = max(float(typical.max() - typical[:3].mean()), 1e-3)
    floor_rings = max(2, int(np.argmax(typical > typical[:3].mean() + contrast / 2)) // 2)

    points[:count] += _centring(_samples(plane, points[:count], pitch), pitch)
    for _ in range(2):
        samples = _samples(plane, points[count:], pitch)
        points[count:] += _centring(samples, pitch) * (_depth(_profiles(samples), 2) > 0.25 * contrast)
    profiles = _profiles(_samples(plane, points, pitch))
    depth = _depth(profiles, floor_rings)
    diameter = 2 * pitch * _radius(profiles, depth)

    usual = (depth[:count] > 0.5 * np.median(depth[:count])) & (
        diameter[:count] >= 0.85 * np.quantile(diameter[:count], 0.7)
    )
    sound = np.flatnonzero(usual) if usual.any() else np.arange(count)
    usual_depth, usual_diameter = _among_neighbours(points, sound, pitch, np.stack([depth, diameter]))
    deep = (depth / np.maximum(usual_depth, 1e-3) - _NO_DEPTH) / (_FULL_DEPTH - _NO_DEPTH)
    openness = diameter / np.maximum(usual_diameter, 1e-3) * np.clip(deep, 0, 1)
    return SiteSizes(points / scale, np.where(openness < CLOSED_BELOW, 0, diameter / scale), openness, bright)


def _samples(plane: Plane, points: Points, pitch: float) -> Plane:
    """Sample the image on rings around each point: (N, rings, turns), NaN beyond the border."""
    offsets = (pitch * _RADII[:, None] * _TURNS).ravel().astype(np.complex64)
    centres = (points - (0.5 + 0.5j)).astype(np.complex64)
    samples = np.empty((len(points), len(offsets)), np.float32)
    for start in range(0, len(points), _SITES_AT_ONCE):
        rows = slice(start, start + _SITES_AT_ONCE)
        where = (centres[rows, None] + offsets).view(np.float32).reshape(-1, len(offsets), 2)
        samples[rows] = cv2.remap(plane, where, None, cv2.INTER_LINEAR, borderValue=np.nan)  # type: ignore[call-overload]
    return samples.reshape(-1, *_TURNS.shape)


def _profiles(samples: Plane) -> Plane:
    """Average each ring over its part inside the image: (N, rings)."""
    profiles = samples @ np.full(samples.shape[2], 1 / samples.shape[2], np.float32)
    cut = np.flatnonzero(np.isnan(profiles[:, -1] + profiles[:, -2]))
    seen = (~np.isnan(samples[cut])).sum(axis=2)
    profiles[cut] = np.nansum(samples[cut], axis=2) / np.where(seen, seen, np.nan)
    return profiles


def _depth(profiles: Plane, floor_rings: int) -> Plane:
    """Return the rise from each site's floor to the highest ring around it."""
    weights = np.arange(floor_rings + 1, dtype=np.float32) + 0.5
    floor = np.minimum(
        profiles[:, : floor_rings + 1] @ (weights / weights.sum()), profiles[:, :3].mean(axis=1)
    )
    return np.maximum(profiles[:, 2:].max(axis=1) - floor, 0)


def _radius(profiles: Plane, depth: Plane) -> Floats:
    """Return where each profile last rises through half its depth on the way to its rim, in pitches."""
    rim = 2 + profiles[:, 2:].argmax(axis=1)
    rows = np.arange(len(profiles))
    level = profiles[rows, rim] - depth / 2
    below = (profiles < level[:, None]) & (np.arange(len(_RADII)) < rim[:, None])
    last = np.where(below, np.arange(len(_RADII)), 0).max(axis=1)
    inner, outer = profiles[rows, last], profiles[rows, last + 1]
    return (last + np.clip((level - inner) / np.maximum(outer - inner, 1e-6), 0, 1)) * _RADII[1]


def _centring(samples: Plane, pitch: float) -> Points:
    """Return the shift that makes each hole's wall equally far away in all directions."""
    slope = np.maximum(np.gradient(_profiles(samples), pitch * _RADII[1], axis=1), 0)
    slope[:, -2:] = 0
    weight = slope * slope * _RADII
    lean = np.einsum("nrt,rt->nr", samples, _TURNS.real.astype(np.float32))
    lean = lean + 1j * np.einsum("nrt,rt->nr", samples, _TURNS.imag.astype(np.float32))
    pull = np.where(weight > 0, weight * lean, 0).sum(axis=1) * (-2 / _TURNS.shape[1])
    shift = np.nan_to_num(pull) / np.fmax((weight * slope).sum(axis=1), 1e-9)
    return shift / np.maximum(np.abs(shift) / (0.08 * pitch), 1)


def _among_neighbours(points: Points, sound: NDArray[np.intp], pitch: float, values: Floats) -> Floats:
    """Return, for each row of (K, N) values, its median over the sound holes nearest to each site."""
    # Sites that share a cell of two pitches share their neighbours, which spares three quarters of the search.
    cell = (points.real // (2 * pitch)) * 2**20 + points.imag // (2 * pitch)
    _, first, own = np.unique(cell, return_index=True, return_inverse=True)
    middles = (as_xy(points[first]) // (2 * pitch) + 0.5) * 2 * pitch
    _, nearest = tree_of(points[sound]).query(middles, range(1, min(_NEIGHBOURS, len(sound)) + 1))
    return np.median(values[:, sound[nearest]], axis=2)[:, own]
