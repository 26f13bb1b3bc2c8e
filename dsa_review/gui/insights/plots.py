"""Bars and violins: a group for each class, and in it a mark for each dataset, in the labeler's own hue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPolygonF, QResizeEvent
from PySide6.QtWidgets import QGraphicsPolygonItem, QGraphicsRectItem, QWidget

from dsa_review.gui import theme
from dsa_review.gui.session import Session
from dsa_review.model.wording import counted
from dsa_review.reports.insights import Insights, Selection, size_text, size_ticks

_HALF_WIDTH = 0.42


@dataclass(frozen=True)
class PlotMark:
    """Describes one bar or violin."""

    x: float
    group: str
    name: str
    description: str
    behind: Callable[[], Selection | None]


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """Draws bars or violins. The whole height above a mark's name is its target, so a small one is hit."""

    opened = Signal(object)
    described = Signal(str)

    def __init__(self, session: Session, name: str, axis: str) -> None:
        super().__init__(background=theme.FIELD, enableMenu=False)
        self._session = session
        self.setAccessibleName(name)
        self.setAntialiasing(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.marks: list[PlotMark] = []
        self._current = 0
        plot = self.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.setContentsMargins(*[3 * theme.GRID] * 4)
        plot.showAxis("top")
        plot.showGrid(y=True, alpha=0.5)
        for side in ("left", "bottom", "top"):
            plot.getAxis(side).setPen(theme.LINE if side != "top" else theme.FIELD)
            plot.getAxis(side).setTextPen(theme.MUTED if side == "left" else theme.TEXT)
            plot.getAxis(side).setStyle(tickLength=0, tickTextOffset=6)
            plot.getAxis(side).setZValue(-10)
        bold = self.font()
        bold.setBold(True)
        plot.getAxis("top").setTickFont(bold)
        plot.getAxis("top").setHeight(2 * self.fontMetrics().height())
        plot.getAxis("left").setLabel(axis)
        plot.getAxis("left").enableAutoSIPrefix(False)
        self._spotlight = QGraphicsRectItem()
        self._spotlight.setPen(pg.mkPen(None))
        self._spotlight.setBrush(QColor(255, 255, 255, 18))

    def show_counts(self, insights: Insights, labelers: Sequence[int]) -> None:
        counts, people = insights.counts, len(insights.evidence.labelers)
        colours = {row: self._colour(insights, row) for row in labelers} | {
            people: theme.MUTED,
            people + 1: theme.TEXT,
        }
        self._start()
        heights, brushes = [], []
        for label, name in enumerate(counts.columns):
            for row, colour in colours.items():
                if (count := int(counts.values[row, label])) or label < insights.evidence.class_count:
                    said = f"{counts.rows[row]}, {name}: {counted(count, 'box')}"
                    x = self._add(name, counts.rows[row], said, partial(counts.behind, row, label))
                    heights.append(count)
                    brushes.append(colour)
                    if len(counts.columns) * len(colours) <= 60:
                        number = pg.TextItem(f"{count:,}", theme.TEXT, anchor=(0.5, 1))
                        number.setPos(x, count)
                        self.addItem(number)
        places = [mark.x for mark in self.marks]
        self.addItem(
            pg.BarGraphItem(x=places, height=heights, width=2 * _HALF_WIDTH, brushes=brushes, pen=None)
        )
        top = 1.1 * max(*heights, 1)
        ticks = np.unique(np.round(self.getAxis("left").tickValues(0, top, 600)[0][1]))
        self._finish(0, top, [(tick, f"{tick:,.0f}") for tick in ticks.tolist()])

    def show_sizes(self, insights: Insights, labelers: Sequence[int]) -> None:
        evidence = insights.evidence
        violins = sorted(
            (label, who, one) for who in labelers for label, one in insights.violins(who).items()
        )
        self._start()
        for label, who, one in violins:
            low, first, median, third, high = map(size_text, one.quartiles)
            said = (
                f"{evidence.labelers[who]}, {evidence.names[label]}: {counted(one.count, 'box')} "
                f"from {low} to {high} px², median {median}, middle half {first} to {third}"
            )
            x = self._add(
                evidence.names[label], evidence.labelers[who], said, partial(insights.by_size, who, label)
            )
            across, up = (
                _HALF_WIDTH * np.r_[one.widths, -one.widths[::-1]],
                np.log10(np.r_[one.sizes, one.sizes[::-1]]),
            )
            shape = QGraphicsPolygonItem(
                QPolygonF([QPointF(x + a, b) for a, b in zip(across, up, strict=True)])
            )
            shape.setPen(pg.mkPen(self._colour(insights, who)))
            shape.setBrush(QColor(self._colour(insights, who)))
            self.addItem(shape)
        if not violins:
            self._finish(0, 1, [])
            return
        places, quartiles = [mark.x for mark in self.marks], np.log10([one.quartiles for *_, one in violins])
        half = pg.mkPen(theme.BACKDROP, width=4)
        self.addItem(
            pg.PlotCurveItem(np.repeat(places, 2), quartiles[:, [1, 3]].ravel(), pen=half, connect="pairs")
        )
        self.addItem(
            pg.ScatterPlotItem(places, quartiles[:, 2], size=8, brush=theme.TEXT, pen=theme.BACKDROP)
        )
        low_end, high_end = quartiles.min() - 0.1, quartiles.max() + 0.1
        ticks = size_ticks(10**low_end, 10**high_end)
        self._finish(low_end, high_end, [(np.log10(tick), size_text(tick)) for tick in ticks])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (number := self._mark_at(event)) is not None:
            self._point_at(number)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (number := self._mark_at(event)) is not None:
            self._point_at(number)
            self.opened.emit(self.marks[number].behind())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.marks and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._point_at((self._current + (1 if event.key() == Qt.Key.Key_Right else -1)) % len(self.marks))
        elif self.marks and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit(self.marks[self._current].behind())
        else:
            QWidget.keyPressEvent(self, event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if self.marks:
            self._point_at(self._current)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if "_spotlight" in vars(self):  # The base class resizes itself while it is being built.
            self._name_marks()

    def _colour(self, insights: Insights, labeler: int) -> str:
        return theme.labeler_colour(self._session.labeler_style(insights.evidence.labelers[labeler]))

    def _start(self) -> None:
        self.getPlotItem().clear()
        self.marks = []

    def _add(self, group: str, name: str, description: str, behind: Callable[[], Selection | None]) -> float:
        x = self.marks[-1].x + (1 if self.marks[-1].group == group else 1.8) if self.marks else 0
        self.marks.append(PlotMark(x, group, name, description, behind))
        return x

    def _finish(self, low: float, high: float, ticks: list[tuple[float, str]]) -> None:
        last = self.marks[-1].x if self.marks else 0
        spare = max(1, (8 - last) / 2)
        self.getPlotItem().setRange(xRange=(-spare, last + spare), yRange=(low, high), padding=0)
        self.getAxis("left").setTicks([ticks])
        self._name_marks()
        self._spotlight.setRect(-0.5, low, 1, high - low)
        self._spotlight.hide()
        self.addItem(self._spotlight, ignoreBounds=True)
        self._current = min(self._current, max(len(self.marks) - 1, 0))
        self.described.emit("")

    def _name_marks(self) -> None:
        room = max(self.width() - 100, 1) / max(self.marks[-1].x + 2 if self.marks else 0, 8)

        def fitted(text: str, marks: float) -> str:
            return self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(room * marks))

        groups = [list(marks) for _, marks in groupby(self.marks, lambda mark: mark.group)]
        # A long name may spread into the room that short neighbours leave.
        used = [
            0,
            *(min(self.fontMetrics().horizontalAdvance(mark.name) / room, 1) for mark in self.marks),
            0,
        ]
        spans = [1.8 - max(before, after) for before, after in zip(used, used[2:], strict=False)]
        names = [(mark.x, fitted(mark.name, span)) for mark, span in zip(self.marks, spans, strict=True)]
        self.getAxis("bottom").setTicks([names])
        self.getAxis("top").setTicks(
            [[((own[0].x + own[-1].x) / 2, fitted(own[0].group, len(own))) for own in groups]]
        )

    def _mark_at(self, event: QMouseEvent) -> int | None:
        x = self.getPlotItem().vb.mapSceneToView(self.mapToScene(event.position().toPoint())).x()
        return next((number for number, mark in enumerate(self.marks) if abs(mark.x - x) <= 0.5), None)

    def _point_at(self, number: int) -> None:
        self._current = number
        self._spotlight.setX(self.marks[number].x)
        self._spotlight.show()
        self.setAccessibleDescription(self.marks[number].description)
        self.described.emit(self.marks[number].description)
