"""Draw one image of a simulated wafer, as a scanning electron microscope might show it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.demo.layout import CP, DATA_BAR, MH, PITCH, SIZE, WaferPlan
from dsa_review.model.boxes import Flags, Floats, Ints

Plane = NDArray[np.float32]

PITCH_NM = 30.0
_RADIUS = 7.0
_TILE = 20
"""Each hole is drawn in a square this wide, which level rows of holes just leave room for."""


@dataclass(frozen=True, eq=False)
class TrueSites:
    """Every site of one image as it is drawn, open or closed."""

    xy: Floats
    """(N, 2) centres in pixels."""
    radius: Floats
    depth: Floats
    opening: Floats
    """1 for a sound hole. For a failed one, its diameter as a share of a sound hole's."""

    def __getitem__(self, rows: Flags) -> TrueSites:
        return TrueSites(self.xy[rows], self.radius[rows], self.depth[rows], self.opening[rows])

    @property
    def failed(self) -> Flags:
        return self.opening < 1

    @property
    def cd(self) -> float:
        """The mean diameter of the sound holes, in pixels."""
        return float(2 * self.radius[~self.failed].mean())


def true_sites(layout: WaferPlan, image: int) -> TrueSites:
    """Return the sites whose centres lie in an image's field, for judging a measurement."""
    sites = _sites_of(layout, image, np.random.default_rng([layout.seed, 2, image]))
    x, y = sites.xy.T
    return sites[(x >= 0) & (x <= SIZE) & (y >= 0) & (y <= layout.field_height)]


def render_image(layout: WaferPlan, image: int) -> NDArray[np.uint8]:
    rng = np.random.default_rng([layout.seed, 2, image])
    zoom = float(layout.lattice.pitch[image]) / PITCH
    hole = _draw_holes(_sites_of(layout, image, rng), zoom, rng)

    # Secondary electrons escape more easily at an edge, and most on the side that faces the detector.
    towards_detector = np.array([[1, 0, 0.5 * zoom], [0, 1, 0.4 * zoom]])
    glow = cv2.warpAffine(_blurred(hole, 2.0 * zoom, 4 * zoom), towards_detector, (SIZE, SIZE))
    surface = rng.uniform(112, 132) + 4 * _smooth_noise(rng, 200) + rng.uniform(230, 290) * glow
    sharp = surface + hole * (rng.uniform(34, 46) - surface)
    signal = _blurred(sharp, rng.uniform(0.7, 1.0) * zoom, 2 * zoom)
    signal *= 1 + 0.05 * _smooth_noise(rng, 3)
    signal *= 1 + 0.01 * rng.standard_normal((SIZE, 1), np.float32)
    if layout.rough:
        signal = _roughened(signal, zoom, rng)

    shot_noise = np.sqrt(signal) * rng.standard_normal(signal.shape, np.float32)
    pixels = np.clip(signal + rng.uniform(0.7, 1.1) * (1 + layout.rough) * shot_noise, 0, 255).astype(
        np.uint8
    )
    if layout.rough:
        _draw_data_bar(pixels[-DATA_BAR:], PITCH_NM / (PITCH * zoom))
    return pixels


def _sites_of(layout: WaferPlan, image: int, rng: np.random.Generator) -> TrueSites:
    """Place and size every hole that shows in the frame."""
    lattice, pitch = layout.lattice, layout.lattice.pitch[image]
    zoom = pitch / PITCH
    if pitch == PITCH:
        columns, rows = np.arange(-30, 50), np.arange(-5, 55)
    else:
        reach = int((0.9 if layout.rough else 1.3) * SIZE / pitch) + 3
        columns = rows = np.arange(-reach, reach + 1)
    grains = np.arange(lattice.origin.shape[1])
    site: Ints = np.stack(np.meshgrid(grains, rows, columns, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    centre = lattice.centres(image, site) + rng.normal(
        0, (0.7 if layout.rough else 0.45) * zoom, (len(site), 2)
    )
    usual = np.full(len(site), _RADIUS * zoom)
    if layout.rough:
        usual *= rng.uniform(0.9, 1.1) * (1 + (centre / SIZE - 0.5) @ rng.uniform(-0.08, 0.08, 2))
        radius = usual * np.clip(rng.normal(1, 0.055, len(site)), 0.86, 1.14)
    else:
        radius = usual * np.clip(rng.normal(1, 0.035, len(site)), 0.9, 1.08)
    depth = rng.uniform(0.85 if layout.rough else 0.92, 1, len(site))

    defects = layout.truth.rows_of_image(image)
    own = slice(*np.searchsorted(layout.holes.defect, (defects.start, defects.stop)))
    column, row, grain = layout.holes.site[own].T
    index = (grain * len(rows) + row - rows[0]) * len(columns) + column - columns[0]
    defect, opening = layout.holes.defect[own], layout.holes.opening[own]
    label = layout.truth.label[defect]
    dimple = np.select([(label == MH) & layout.ambiguous[defect], label == CP], [0.2, 0.07], 0.02)
    radius[index] = usual[index] * np.where(opening > 0, opening, 0.7)
    depth[index] = np.where(opening > 0, 0.62 + 0.4 * opening, dimple)
    openings = np.ones(len(site))
    openings[index] = opening

    visible = (np.abs(centre - SIZE / 2) < SIZE / 2 + pitch / 2).all(axis=1)
    visible[visible] = lattice.exist(image, site[visible])
    return TrueSites(centre, radius, depth, openings)[visible]


def _draw_holes(sites: TrueSites, zoom: float, rng: np.random.Generator) -> Plane:
    """Draw 0 on the surface and 1 at the bottom of an open hole, with slightly oval, rough walls."""
    centre = sites.xy
    tile = _TILE if zoom == 1 else int(1.2 * _TILE * zoom) + 2
    border = 2 * tile

    def per_hole(values: Floats) -> Plane:
        return values.astype(np.float32)[:, None, None]

    corner = np.rint(centre).astype(np.int64) - tile // 2
    steps = np.arange(tile, dtype=np.float32) + 0.5
    x = per_hole(corner[:, 0] - centre[:, 0]) + steps
    y = per_hole(corner[:, 1] - centre[:, 1]) + steps[:, None]
    stretch, shear = (per_hole(rng.normal(0, 0.035, len(centre))) for _ in range(2))
    distance = np.sqrt(np.square(x * (1 + stretch) + y * shear) + np.square(y * (1 - stretch)))
    walls = _blurred(rng.standard_normal((64 * tile, tile), np.float32), 1.4 * zoom, 3 * zoom)
    distance += 1.3 * zoom**2 * walls.reshape(64, tile, tile)[rng.integers(64, size=len(centre))]
    tiles = np.clip(0.5 + (per_hole(sites.radius) - distance) / max(1.6 * zoom, 1), 0, 1) * per_hole(
        sites.depth
    )

    plane = np.zeros((SIZE + 2 * border,) * 2, np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(plane, (tile, tile), writeable=True)
    if zoom == 1:
        windows[corner[:, 1] + border, corner[:, 0] + border] = tiles
    else:  # The tiles overlap.
        for (left, top), drawn in zip((corner + border).tolist(), tiles, strict=True):
            np.maximum(windows[top, left], drawn, out=windows[top, left])
    return np.ascontiguousarray(plane[border:-border, border:-border])


def _roughened(signal: Plane, zoom: float, rng: np.random.Generator) -> Plane:
    """Add dust, charging, lines that slip sideways, and a focus that drifts across the frame."""
    dust = np.zeros((SIZE, SIZE), np.uint8)
    for _ in range(rng.poisson(2)):
        centre, axes = rng.integers(SIZE, size=2), np.rint(zoom * rng.uniform(3, 14, 2)).astype(int)
        cv2.ellipse(dust, centre.tolist(), axes.tolist(), rng.uniform(0, 180), 0, 360, 255, cv2.FILLED)
    signal += _blurred(dust / np.float32(255), 1.2 * zoom, 3 * zoom) * (rng.uniform(200, 250) - signal)

    charge = np.maximum(_smooth_noise(rng, 7) - 0.7, 0)
    signal = signal * (0.9 + 0.08 * _smooth_noise(rng, 4) - 0.15 * charge) + rng.uniform(25, 60) * charge
    signal *= 1 + 0.03 * rng.standard_normal((SIZE, 1), np.float32)

    x, y = np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2)
    slip = 0.4 * rng.standard_normal((SIZE, 1), np.float32)
    slipped: Plane = np.asarray(
        cv2.remap(signal, x + slip, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    )
    unfocused = _blurred(slipped, rng.uniform(0.6, 1.7) * zoom, 4 * zoom)
    return np.maximum(slipped + np.clip(0.6 + 0.3 * _smooth_noise(rng, 2), 0, 1) * (unfocused - slipped), 1)


def _draw_data_bar(bar: NDArray[np.uint8], pixel_nm: float) -> None:
    bar[:] = 0
    for text, left in (("SIMULATED   1.00 kV   WD 3.0 mm", 16), ("100 nm", SIZE - 120)):
        cv2.putText(bar, text, (left, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 1, cv2.LINE_AA)
    bar[28:36, SIZE - 135 - round(100 / pixel_nm) : SIZE - 135] = 255


def _blurred(plane: NDArray[np.floating], sigma: float, reach: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (2 * round(reach) + 1,) * 2, sigma))


def _smooth_noise(rng: np.random.Generator, cells: int) -> Plane:
    coarse = np.clip(rng.standard_normal((cells, cells), np.float32), -2, 2)
    return np.asarray(cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC), np.float32)
