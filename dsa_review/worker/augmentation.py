"""Varying a sample as a micrograph varies from one wafer, and one sitting at the microscope, to the next."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Floats

_DISORDER_CELL, _MOST_DISORDER = 16, 1.5
"""In pixels, at a pitch of about 16: the reach of one displacement, and its largest standard deviation."""
_CHARGING_CELL = 48
_NOISE = 0.6


def relit(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Vary brightness and contrast."""
    levels = 255 * np.linspace(0, 1, 256) ** random.uniform(0.85, 1.18)
    levels = (levels - 128) * random.uniform(0.8, 1.2) + 128 + random.uniform(-20, 20)
    return np.asarray(cv2.LUT(pixels, np.clip(levels, 0, 255).round().astype(np.uint8)))


def distorted(pixels: Pixels, xyxy: Floats, random: np.random.Generator) -> tuple[Pixels, Floats]:
    """Move the sites of a lattice a little, each its own way, and their boxes (N, 4) with them."""
    height, width = pixels.shape[:2]
    strength = random.uniform(0, _MOST_DISORDER)
    shift = np.dstack([strength * _smooth_noise(pixels, _DISORDER_CELL, random) for _ in range(2)])
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32) + shift
    moved = cv2.remap(
        pixels, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    x, y = np.clip((xyxy[:, :2] + xyxy[:, 2:]) / 2, 0, (width - 1, height - 1)).astype(int).T
    is_one_site = (xyxy[:, 2:] - xyxy[:, :2]) < 1.5 * _DISORDER_CELL
    return np.asarray(moved), xyxy - np.tile(shift[y, x] * is_one_site, 2)


def rescanned(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Vary focus, charging and noise. Each is left as it is in many of the samples."""
    height, width = pixels.shape[:2]
    mean, contrast = float(pixels.mean()), float(pixels.std())
    values = pixels.astype(np.float32) - mean
    if random.random() < 0.5:
        # Two widths, for astigmatism. The exposure of a blurred frame would have been stretched again.
        across, down = random.uniform(0.3, 1.4, 2)
        values = np.asarray(cv2.GaussianBlur(values, (7, 7), sigmaX=across, sigmaY=down))
        values *= (contrast / (float(values.std()) + 1e-6)) ** random.random()
    values = np.atleast_3d(values)
    if random.random() < 0.6:
        # Charging makes smooth bright and dark areas, flattens the contrast, and streaks the scan lines.
        gain, offset = (random.random() * _smooth_noise(pixels, _CHARGING_CELL, random) for _ in range(2))
        values *= np.exp(random.uniform(-0.5, 0) + 0.25 * gain)
        values += contrast * (0.8 * offset + random.normal(0, 0.5))
        lines = random.standard_normal((height, 1, 1) if random.random() < 0.5 else (width, 1), np.float32)
        values += contrast * random.uniform(0, 0.15) * lines
    if random.random() < 0.6:
        values += (
            contrast * random.uniform(0, _NOISE) * random.standard_normal((height, width, 1), np.float32)
        )
    return np.asarray((values + mean).clip(0, 255).round().reshape(pixels.shape), np.uint8)


def _smooth_noise(like: Pixels, cell: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Make an H x W x 1 field of about unit spread that changes over `cell` pixels."""
    coarse = random.standard_normal([side // cell + 1 for side in like.shape[:2]], np.float32)
    return np.asarray(cv2.resize(coarse, like.shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)[
        ..., None
    ]
