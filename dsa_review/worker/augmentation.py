"""Varying a sample's pixels as they vary from one sitting at the microscope to the next."""

import cv2
import numpy as np

from dsa_review.formats.pixels import Pixels


def relit(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Vary brightness and contrast."""
    levels = 255 * np.linspace(0, 1, 256) ** random.uniform(0.85, 1.18)
    levels = (levels - 128) * random.uniform(0.8, 1.2) + 128 + random.uniform(-20, 20)
    return np.asarray(cv2.LUT(pixels, np.clip(levels, 0, 255).round().astype(np.uint8)))


def rescanned(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Vary focus, charging and noise. Each is left as it is in about half of the samples."""
    height, width = pixels.shape[:2]
    values = pixels.astype(np.float32)
    mean, contrast = float(values.mean()), float(values.std())
    if random.random() < 0.4:
        # Two widths, for astigmatism. The exposure of a blurred frame would have been stretched again.
        across, down = random.uniform(0.3, 1.3, 2)
        values = np.asarray(cv2.GaussianBlur(values, (7, 7), sigmaX=across, sigmaY=down))
        values = (values - mean) * (contrast / (float(values.std()) + 1e-6)) ** random.random() + mean
    values = np.atleast_3d(values)
    if random.random() < 0.5:
        # Charging makes smooth bright and dark areas, and streaks along the scan lines.
        cells = random.normal(0, random.uniform(0, 1), (2, 3, 3)).astype(np.float32)
        gain, offset = (
            cv2.resize(one, (width, height), interpolation=cv2.INTER_CUBIC)[..., None] for one in cells
        )
        lines = random.standard_normal((height, 1, 1) if random.random() < 0.5 else (width, 1), np.float32)
        values = (
            (values - mean) * (1 + 0.2 * gain)
            + mean
            + contrast * (0.5 * offset + random.uniform(0, 0.15) * lines)
        )
    if random.random() < 0.5:
        values = values + random.uniform(0, 0.5) * contrast * random.standard_normal(
            (height, width, 1), np.float32
        )
    return np.asarray(values.clip(0, 255).round().reshape(pixels.shape), np.uint8)
