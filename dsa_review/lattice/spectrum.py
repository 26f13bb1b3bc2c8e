"""Guess the lattice's period from the rings in the image's power spectrum."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

_SHORTEST, _LONGEST = 6.0, 290.0
"""Periods of the rows of sites, in pixels: a little beyond pitches of 8 and 250."""
_RINGS_PER_OCTAVE = 16
_GUESSES = 3


def guess_periods(grey: NDArray[np.uint8]) -> list[float]:
    """List the likely distances between rows of sites in an (H, W) image, the likeliest first."""
    small = resized(grey[: len(grey) // 2 * 2, : grey.shape[1] // 2 * 2], 0.5)
    window, ring, counts, periods = _rings(*small.shape)
    padded = np.zeros([cv2.getOptimalDFTSize(side) for side in small.shape], np.float32)
    padded[: len(small), : small.shape[1]] = (small - small.mean()) * window
    spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)[: len(padded) // 2]
    power = np.square(spectrum[..., 0]) + np.square(spectrum[..., 1])
    total = np.convolve(np.bincount(ring, power.ravel(), len(periods) + 1)[:-1], [1, 2, 1], "same")
    density = total / np.maximum(counts, 1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(density, 7, "edge"), 15)
    floor = np.median(around, axis=1)
    excess = (density - floor) * counts
    peak = (excess > np.roll(excess, 1)) & (excess >= np.roll(excess, -1)) & (density > 1.5 * floor)
    found = np.flatnonzero(peak & (excess > 0.03 * excess[peak].max(initial=0)))
    # Small or thin-walled holes put more power into a harmonic, so the longer period gets a head start.
    found = found[np.argsort(-excess[found] * periods[found])][:_GUESSES]
    return periods[found].tolist()


def resized(image: NDArray[np.uint8] | Plane, scale: float) -> Plane:
    """Scale an image by exactly `scale`, averaging where it shrinks."""
    while scale <= 0.5:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
        scale *= 2
    plane = np.asarray(image, np.float32)
    return plane if scale == 1 else np.asarray(cv2.resize(plane, None, fx=scale, fy=scale), np.float32)


@lru_cache(2)
def _rings(height: int, width: int) -> tuple[Plane, NDArray[np.intp], Plane, Plane]:
    """For a half-size image: a window, the ring of each frequency, and each ring's size and period."""
    rows, columns = cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)
    frequency = np.hypot(np.fft.fftfreq(rows)[: rows // 2, None], np.fft.fftfreq(columns)) / 2
    longest = min(_LONGEST, 2 * min(height, width) / 2.5)
    count = int(np.log2(longest / _SHORTEST) * _RINGS_PER_OCTAVE) + 1
    ring = np.rint(-np.log2(np.maximum(frequency, 1e-9) * _SHORTEST) * _RINGS_PER_OCTAVE).astype(np.intp)
    ring = np.where((ring >= 0) & (ring < count), ring, count).ravel()
    counts = np.convolve(np.bincount(ring, minlength=count + 1)[:-1], [1, 2, 1], "same")
    # Flat in the middle, so that an array near the border still counts.
    window = np.outer(*(np.minimum(4 * np.hanning(side), 1) for side in (height, width)))
    periods = _SHORTEST * 2 ** (np.arange(count) / _RINGS_PER_OCTAVE)
    return window.astype(np.float32), ring, counts.astype(np.float32), periods.astype(np.float32)
