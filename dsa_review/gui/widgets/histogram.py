"""A chart of a distribution with marks on it, one of which may be dragged."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from dsa_review.editing.distribution import Distribution
from dsa_review.gui import theme

_LINE = 20
_KEY_STEP = 0.01
_MIDDLE = Qt.AlignmentFlag.AlignVCenter


class Histogram(QWidget):
    """Paints each group in a lane of its own: the first in grey, the others in `colour_of` their names."""

    def __init__(self, name: str, colour_of: Callable[[str], str], corner: str = "") -> None:
        super().__init__()
        self.distribution: Distribution | None = None
        self.marks: Sequence[float] = ()
        self._colour_of, self._corner = colour_of, corner
        self._chart: QPixmap | None = None
        self.setAccessibleName(name)
        self.setFixedHeight(112)

    def show_distribution(self, distribution: Distribution | None, marks: Sequence[float] = ()) -> None:
        if distribution is not self.distribution:
            self.distribution, self._chart = distribution, None
        self.show_marks(marks)

    def show_marks(self, marks: Sequence[float]) -> None:
        self.marks = marks
        self.update()

    def x_of(self, value: float) -> float:
        assert self.distribution
        return self._plot().left() + self.distribution.place(value) * self._plot().width()

    def paintEvent(self, _event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        # From one box to the next only the mark moves.
        if self._chart is None or self._chart.size() != self.size() * ratio:
            self._chart = QPixmap(self.size() * ratio)
            self._chart.setDevicePixelRatio(ratio)
            self._chart.fill(QColor(theme.FIELD))
            if self.distribution:
                with QPainter(self._chart) as painter:
                    self._paint_groups(painter, self.distribution)
                    self._paint_axis(painter, self.distribution)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._chart)
            if self.hasFocus():
                painter.setPen(QColor(theme.ACCENT))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            if self.distribution:
                self._paint_marks(painter, self.distribution)

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(8, _LINE + 1, -8, -_LINE)

    def _paint_groups(self, painter: QPainter, distribution: Distribution) -> None:
        plot, left, advance = self._plot(), 8.0, self.fontMetrics().horizontalAdvance
        room = self.width() - advance(self._corner) - 16
        lane = plot.height() / len(distribution.counts)
        for number, (name, counts) in enumerate(distribution.counts.items()):
            colour = QColor(self._colour_of(name) if number else theme.MUTED)
            if left + 12 + advance(name) < room:
                painter.fillRect(QRectF(left, 8, 8, 8), colour)
                painter.setPen(QColor(theme.TEXT))
                painter.drawText(QRectF(left + 12, 2, 400, _LINE), _MIDDLE, name)
            left += 22 + advance(name)
            base = plot.top() + (number + 1) * lane
            painter.fillRect(QRectF(plot.left(), base, plot.width(), 1), QColor(theme.RAISED))
            # The root keeps a lone outlier in sight beside a peak of thousands.
            heights, width = (
                np.sqrt(counts / counts.max(initial=1)) * (lane - 1),
                plot.width() / len(counts),
            )
            for place in np.flatnonzero(counts).tolist():
                height = max(float(heights[place]), 1.5)
                painter.fillRect(QRectF(plot.left() + place * width, base - height, width, height), colour)
        painter.setPen(QColor(theme.MUTED))
        painter.drawText(
            QRectF(0, 2, self.width() - 8, _LINE), _MIDDLE | Qt.AlignmentFlag.AlignRight, self._corner
        )

    def _paint_axis(self, painter: QPainter, distribution: Distribution) -> None:
        plot, free = self._plot(), -1.0
        painter.setPen(QColor(theme.MUTED))
        for value in distribution.ticks():
            text, x = distribution.unit.text(value), self.x_of(value)
            width = self.fontMetrics().horizontalAdvance(text)
            if free < (left := max(x - width / 2, 2)) and left + width < self.width():
                painter.drawLine(QPointF(x, plot.bottom()), QPointF(x, plot.bottom() + 3))
                painter.drawText(QPointF(left, self.height() - 4), text)
                free = left + width + 12

    def _paint_marks(self, painter: QPainter, distribution: Distribution) -> None:
        plot = self._plot()
        for mark in self.marks:
            x = self.x_of(mark)
            for colour, width in ((theme.BACKDROP, 5), (theme.TEXT, 2)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawLine(QPointF(x, plot.top()), QPointF(x, plot.bottom()))


class LimitChart(Histogram):
    """Lets the mouse or the arrow keys move a rule's limit along its distribution."""

    dragged = Signal(float)
    finished = Signal()

    def __init__(self, colour_of: Callable[[str], str]) -> None:
        super().__init__(
            "Drag, or use the left and right arrows, to move the limit", colour_of, "Drag the line"
        )
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.SizeHorCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.distribution and event.buttons() & Qt.MouseButton.LeftButton:
            self._drag(
                self.distribution.value_at(
                    (event.position().x() - self._plot().left()) / self._plot().width()
                )
            )

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self.finished.emit()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and _way(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (shown := self.distribution) and (way := _way(event)):
            now = self.marks[0] if self.marks else shown.value_at(0.5)
            step = abs(shown.value_at(shown.place(now) + way * _KEY_STEP) - shown.value_at(shown.place(now)))
            self._drag(now + way * max(step, 1 / shown.unit.factor))
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if _way(event) and not event.isAutoRepeat():
            self.finished.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.finished.emit()

    def _paint_marks(self, painter: QPainter, distribution: Distribution) -> None:
        super()._paint_marks(painter, distribution)
        plot = self._plot()
        for x in map(self.x_of, self.marks):
            painter.fillRect(QRectF(x - 4, plot.center().y() - 8, 8, 16), QColor(theme.ACCENT))
        if len(self.marks) == 1:
            text = distribution.unit.text(self.marks[0])
            width = self.fontMetrics().horizontalAdvance(text) + 8
            plate = QRectF(x + 4 if x + width < plot.right() else x - width - 4, plot.top(), width, 16)
            painter.fillRect(plate, QColor(theme.BACKDROP))
            painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)

    def _drag(self, value: float) -> None:
        assert self.distribution
        self.dragged.emit(self.distribution.unit.rounded(max(value, 0)))


def _way(event: QKeyEvent) -> int:
    return (event.key() == Qt.Key.Key_Right) - (event.key() == Qt.Key.Key_Left)
