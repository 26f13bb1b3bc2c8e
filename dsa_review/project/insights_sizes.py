"""The distribution of box sizes per labeler and class, as violins on a logarithmic axis."""

from dataclasses import dataclass

import numpy as np

from dsa_review.model.boxes import Floats, Ints

_STEPS = 48
_BINS = 256


@dataclass(frozen=True, eq=False)
class Violin:
    count: int
    quartiles: Floats
    """Smallest, first quartile, median, third quartile and largest, in px²."""
    sizes: Floats
    widths: Floats
    """At each of `sizes`, which run from the smallest box to the largest. The widest is 1."""


def violin(sizes: Floats) -> Violin:
    """A Gaussian density of the logarithm, with Silverman's bandwidth. There is at least one size."""
    logs = np.log10(sizes)
    quartiles = np.percentile(sizes, (0, 25, 50, 75, 100))
    low, first, _, third, high = np.log10(quartiles)
    spread = min(float(logs.std()), (third - first) / 1.34)
    bandwidth = max(0.9 * spread * len(logs) ** -0.2, (high - low) / _STEPS, 0.01)
    counts, edges = np.histogram(logs, _BINS, (low - 1e-6, high + 1e-6))
    steps = np.linspace(low, high, _STEPS)
    density = np.exp(-0.5 * ((steps[:, None] - (edges[1:] + edges[:-1]) / 2) / bandwidth) ** 2) @ counts
    return Violin(len(sizes), quartiles, 10**steps, density / density.max())


def size_ticks(smallest: float, largest: float) -> list[float]:
    """Round sizes for a logarithmic axis, from one at or below the smallest to one above the largest."""
    low, high = np.log10(smallest), np.log10(largest)
    steps = (1, 2, 5) if high - low < 3 else (1,)
    ticks = [step * 10.0**power for power in range(int(np.floor(low)), int(high) + 2) for step in steps]
    first, last = np.searchsorted(ticks, (smallest, largest), "right").tolist()
    return ticks[max(first - 1, 0) : last + 1]


def size_text(size: float) -> str:
    return f"{size:,.0f}" if size >= 1 else f"{size:.2g}"


def busiest(boxes: Ints, most: int) -> list[int]:
    """The `most` labelers with the most boxes, in their own order."""
    return sorted(np.argsort(-boxes, kind="stable")[:most].tolist())
