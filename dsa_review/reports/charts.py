"""The report's charts as plain geometry, which its template turns into SVG.

Both lie on their side with a row per bar or violin, so that any number of classes and long names fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dsa_review.model.boxes import Floats
from dsa_review.reports.insights import Insights, size_text, size_ticks

LEFT, RIGHT = 250.0, 810.0
"""Of the plot, in a picture that is 900 wide."""
_GROUP_GAP = 14.0


@dataclass(frozen=True)
class ChartRow:
    """One bar or violin with its captions. Lengths are in the picture's units."""

    y: float
    group: str
    """Only on the first row of a group."""
    name: str
    label: int
    outline: str
    note: str
    note_x: float
    quartiles: Sequence[float] = ()


@dataclass
class Chart:
    """Collects the rows of a chart from the top down."""

    row_height: float
    marks: list[ChartRow] = field(default_factory=list)
    ticks: list[tuple[float, str]] = field(default_factory=list)
    height: float = 0.0

    def next_row(self, starts_group: bool) -> float:
        """Add a row, and return the height of its middle."""
        self.height += self.row_height + _GROUP_GAP * starts_group
        return self.height - self.row_height / 2


def count_chart(insights: Insights, labelers: Sequence[int]) -> Chart:
    counts, chart = insights.counts, Chart(19)
    datasets = [*labelers, len(counts.rows) - 2, len(counts.rows) - 1]
    scale = (RIGHT - LEFT) / max(counts.values[datasets].max(), 1)
    for row in datasets:
        for label, count in enumerate(counts.values[row].tolist()):
            if count or label < insights.evidence.class_count:
                y, end = chart.next_row(label == 0), LEFT + count * scale
                outline = _points(np.array([LEFT, end, end, LEFT]), y + np.array([-7, -7, 7, 7]))
                group = counts.rows[row] if label == 0 else ""
                note = counts.text(row, label)
                chart.marks.append(ChartRow(y, group, counts.columns[label], label, outline, note, end + 6))
    return chart


def size_chart(insights: Insights, labelers: Sequence[int]) -> Chart:
    evidence, chart = insights.evidence, Chart(30)
    violins = sorted((label, who, one) for who in labelers for label, one in insights.violins(who).items())
    if not violins:
        return chart
    ticks = size_ticks(min(one.sizes[0] for *_, one in violins), max(one.sizes[-1] for *_, one in violins))

    def place(sizes: Floats) -> Floats:
        return LEFT + (RIGHT - LEFT) * np.log(sizes / ticks[0]) / np.log(ticks[-1] / ticks[0])

    chart.ticks = list(zip(place(np.array(ticks)).tolist(), map(size_text, ticks), strict=True))
    for label, who, one in violins:
        first = not chart.marks or chart.marks[-1].label != label
        x, y = place(one.sizes), chart.next_row(first)
        outline = _points(np.r_[x, x[::-1]], y + 13 * np.r_[one.widths, -one.widths[::-1]])
        group, note = evidence.names[label] if first else "", f"n = {one.count:,}"
        quartiles = place(one.quartiles[1:4]).tolist()
        chart.marks.append(
            ChartRow(y, group, evidence.labelers[who], label, outline, note, RIGHT + 12, quartiles)
        )
    return chart


def _points(x: Floats, y: Floats) -> str:
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in zip(x.tolist(), y.tolist(), strict=True))
