"""Line plots whose legends stay plain text."""

import html
from collections.abc import Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import pen
from dsa_review.gui.widgets import Label, column

Line = tuple[Sequence[float], Sequence[float]]
_MARKED_POINTS = 30
_LEGEND_ENTRIES = 8


class LinePlot(QWidget):
    """Plots named lines over one axis."""

    def __init__(self, title: str, x_name: str, y_name: str = "", up_to_one: bool = False) -> None:
        super().__init__()
        self.lines: Mapping[str, Line] = {}
        self._view = pg.PlotWidget(background=theme.FIELD, enableMenu=False)
        self._view.setAccessibleName(title)
        self._view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._view.setMinimumSize(200, 110)
        self.plot = plot = self._view.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.15)
        plot.setContentsMargins(*[theme.GRID] * 4)
        for side, name in (("bottom", x_name), ("left", y_name)):
            axis = plot.getAxis(side)
            axis.setPen(theme.LINE)
            axis.setTextPen(theme.MUTED)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, maxTextLevel=0)
            if name:
                axis.setLabel(name, color=theme.MUTED)
        if up_to_one:
            plot.setYRange(0, 1, padding=0.04)
        self._legend = plot.addLegend(labelTextColor=theme.TEXT, brush=pg.mkBrush(27, 27, 27, 200))
        self.setLayout(column(Label(title, "heading"), self._view, gap=1))

    def place_legend(self, x: int, y: int) -> None:
        """From the left and the top, or if negative from the right and the bottom."""
        self._legend.setOffset((x, y))

    def show_lines(self, lines: Mapping[str, Line]) -> None:
        self.lines = lines
        self.plot.clear()
        for number, (name, (xs, ys)) in enumerate(lines.items()):
            stroke = pen(theme.class_colour(number), 2, theme.dashes(number - 1) if number else ())
            stroke.setCosmetic(True)
            self.plot.plot(
                list(xs),
                list(ys),
                name=html.escape(name) if number < _LEGEND_ENTRIES else None,
                pen=stroke,
                antialias=True,
                symbol="o" if 0 < len(xs) <= _MARKED_POINTS else None,
                symbolSize=5,
                symbolPen=None,
                symbolBrush=theme.class_colour(number),
            )
