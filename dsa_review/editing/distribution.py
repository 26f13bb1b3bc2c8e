"""Histograms of one quantity for several groups of boxes or holes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dsa_review.model.boxes import Floats, Ints

BINS = 60


@dataclass(frozen=True)
class Unit:
    """Says how a number is written, and how finely a limit on it can be set."""

    symbol: str
    factor: float = 1
    """From the stored number to the one that is shown."""
    is_logarithmic: bool = False

    def text(self, value: float) -> str:
        shown = value * self.factor
        return f"{shown:.2g} {self.symbol}" if shown < 10 else f"{shown:,.0f} {self.symbol}"

    def rounded(self, value: float) -> float:
        return round(value * self.factor) / self.factor


AREA, OPENNESS, SITES = Unit("px²", is_logarithmic=True), Unit("%", 100), Unit("sites")
OPENNESS_EDGES = np.linspace(0, 1.2, BINS + 1)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Counts each group's values in the same bins. The first group is the one to compare the others with."""

    unit: Unit
    edges: Floats
    counts: dict[str, Ints]

    @classmethod
    def of(cls, unit: Unit, edges: Floats, groups: Mapping[str, Floats]) -> Distribution:
        """Values beyond the edges count in the outer bins, and NaN in none."""
        inside = {name: own[~np.isnan(own)].clip(edges[0], edges[-1]) for name, own in groups.items()}
        return cls(unit, edges, {name: np.histogram(own, edges)[0] for name, own in inside.items()})

    def place(self, value: float) -> float:
        """Find where a value lies along the axis, from 0 to 1."""
        return float(np.interp(value, self.edges, np.linspace(0, 1, len(self.edges))))

    def value_at(self, place: float) -> float:
        return float(np.interp(place, np.linspace(0, 1, len(self.edges)), self.edges))

    def ticks(self) -> list[float]:
        """List round values within the edges."""
        low, high = self.edges[[0, -1]] * self.unit.factor
        rounds = [step * 10.0**power for power in range(-2, 10) for step in (1, 2, 5)]
        if not self.unit.is_logarithmic:
            step = next(one for one in rounds if 7 * one > high - low and (one >= 1 or self.unit != SITES))
            rounds = np.arange(0, high + step, step).tolist()
        return [one / self.unit.factor for one in rounds if low <= one <= high]
