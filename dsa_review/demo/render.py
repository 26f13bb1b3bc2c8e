"""One image of the simulated wafer, as a scanning electron microscope might show it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.demo.layout import CP, MH, PITCH, SIZE, Layout
from dsa_review.model.boxes import Floats

Plane = NDArray[np.float32]

_RADIUS = 7.0
_TILE = 20
"""Each hole is drawn in a square this wide, which rows of holes just leave room for."""
_BORDER = 2 * _TILE
_COLUMNS = np.arange(-30, 50)
_ROWS = np.arange(-5, 55)
_SITES = np.stack(np.meshgrid(_COLUMNS, _ROWS), axis=-1).reshape(-1, 2)


def render_image(layout: Layout, image: int) -> NDArray[np.uint8]:
    rng = np.random.default_rng([layout.seed, 2, image])
    hole = _draw_holes(*_holes_of(layout, image, rng), rng)

    # Secondary electrons escape more easily at an edge, and most on the side that faces the detector.
    glow = cv2.warpAffine(
        cv2.GaussianBlur(hole, (9, 9), 2.0), np.array([[1, 0, 0.5], [0, 1, 0.4]]), (SIZE, SIZE)
    )
    surface = rng.uniform(112, 132) + 4 * _smooth_noise(rng, 200) + rng.uniform(230, 290) * glow
    sharp = surface + hole * (rng.uniform(34, 46) - surface)
    signal = cv2.GaussianBlur(sharp, (5, 5), rng.uniform(0.7, 1.0))
    signal *= 1 + 0.05 * _smooth_noise(rng, 3)
    signal *= 1 + 0.01 * rng.standard_normal((SIZE, 1), np.float32)

    shot_noise = np.sqrt(signal) * rng.standard_normal(signal.shape, np.float32)
    return np.clip(signal + rng.uniform(0.7, 1.1) * shot_noise, 0, 255).astype(np.uint8)


def _holes_of(layout: Layout, image: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The centre, radius and depth of every hole in the frame."""
    centre = layout.lattice.centres(image, _SITES) + rng.normal(0, 0.45, _SITES.shape)
    radius = _RADIUS * np.clip(rng.normal(1, 0.035, len(_SITES)), 0.9, 1.08)
    depth = rng.uniform(0.92, 1, len(_SITES))

    defects = layout.truth.rows_of_image(image)
    own = slice(*np.searchsorted(layout.holes.defect, (defects.start, defects.stop)))
    column, row = layout.holes.site[own].T
    index = (row - _ROWS[0]) * len(_COLUMNS) + column - _COLUMNS[0]
    defect, opening = layout.holes.defect[own], layout.holes.opening[own]
    label = layout.truth.label[defect]
    dimple = np.select([(label == MH) & layout.ambiguous[defect], label == CP], [0.2, 0.07], 0.02)
    radius[index] = _RADIUS * np.where(opening > 0, opening, 0.7)
    depth[index] = np.where(opening > 0, 0.62 + 0.4 * opening, dimple)

    visible = (np.abs(centre - SIZE / 2) < SIZE / 2 + PITCH / 2).all(axis=1)
    return centre[visible], radius[visible], depth[visible]


def _draw_holes(centre: Floats, radius: Floats, depth: Floats, rng: np.random.Generator) -> Plane:
    """0 on the surface and 1 at the bottom of an open hole, with slightly oval, rough walls."""

    def per_hole(values: Floats) -> Plane:
        return values.astype(np.float32)[:, None, None]

    corner = np.rint(centre).astype(np.int64) - _TILE // 2
    steps = np.arange(_TILE, dtype=np.float32) + 0.5
    x = per_hole(corner[:, 0] - centre[:, 0]) + steps
    y = per_hole(corner[:, 1] - centre[:, 1]) + steps[:, None]
    stretch, shear = (per_hole(rng.normal(0, 0.035, len(centre))) for _ in range(2))
    distance = np.sqrt(np.square(x * (1 + stretch) + y * shear) + np.square(y * (1 - stretch)))
    walls = cv2.GaussianBlur(rng.standard_normal((64 * _TILE, _TILE), np.float32), (7, 7), 1.4)
    distance += 1.3 * walls.reshape(64, _TILE, _TILE)[rng.integers(64, size=len(centre))]
    tiles = np.clip(0.5 + (per_hole(radius) - distance) / 1.6, 0, 1) * per_hole(depth)

    plane = np.zeros((SIZE + 2 * _BORDER,) * 2, np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(plane, (_TILE, _TILE), writeable=True)
    windows[corner[:, 1] + _BORDER, corner[:, 0] + _BORDER] = tiles
    return np.ascontiguousarray(plane[_BORDER:-_BORDER, _BORDER:-_BORDER])


def _smooth_noise(rng: np.random.Generator, cells: int) -> Plane:
    coarse = np.clip(rng.standard_normal((cells, cells), np.float32), -2, 2)
    return np.asarray(cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC), np.float32)
