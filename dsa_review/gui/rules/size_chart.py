"""The sizes of a rule's boxes, with a limit to drag."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from dsa_review.editing.rule_preview import Sizes
from dsa_review.gui import theme
from dsa_review.model.boxes import Ints
from dsa_review.model.wording import counted

_LINE = 20
_KEY_STEP = 1.05


class SizeChart(QWidget):
    dragged = Signal(float)
    finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.sizes: Sizes | None = None
        self.limits: tuple[float, ...] = ()
        self.setFixedHeight(104)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setAccessibleName("Box sizes. Drag, or use the left and right arrows, to move the size limit")

    def show_sizes(self, sizes: Sizes | None) -> None:
        self.sizes = sizes
        self.show_limits(sizes.limits if sizes else ())

    def show_limits(self, limits: tuple[float, ...]) -> None:
        self.limits = limits
        self.update()

    def x_of(self, size: float) -> float:
        assert self.sizes
        plot = self._plot()
        return float(
            np.interp(np.log(max(size, 1e-9)), np.log(self.sizes.edges[[0, -1]]), (plot.left(), plot.right()))
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.sizes and event.buttons() & Qt.MouseButton.LeftButton:
            plot, ends = self._plot(), np.log(self.sizes.edges[[0, -1]])
            self._drag(float(np.exp(np.interp(event.position().x(), (plot.left(), plot.right()), ends))))

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self.finished.emit()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and _way(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.sizes and (way := _way(event)):
            now = self.limits[0] if self.limits else float(np.median(self.sizes.edges))
            self._drag(max(now * _KEY_STEP**way + way / 2, 0))
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if _way(event) and not event.isAutoRepeat():
            self.finished.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.finished.emit()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.FIELD))
            if self.hasFocus():
                painter.setPen(QColor(theme.ACCENT))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            if self.sizes:
                self._paint_series(painter, self.sizes)
                self._paint_axis(painter, self.sizes)
                self._paint_limits(painter)

    def _drag(self, size: float) -> None:
        self.show_limits((float(round(size)),))
        self.dragged.emit(self.limits[0])

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(8, _LINE + 4, -8, -_LINE)

    def _paint_series(self, painter: QPainter, sizes: Sizes) -> None:
        series = [(f"This rule's {counted(int(sizes.subjects.sum()), 'box')}", sizes.subjects, theme.TEXT)]
        series += [
            (name, counts, theme.class_colour(n)) for n, (name, counts) in enumerate(sizes.others.items())
        ]
        for number, (_, counts, colour) in reversed(list(enumerate(series))):
            self._paint_bars(painter, counts, QColor(colour), is_behind=number > 0)
        left = 8.0
        for text, _, colour in series:
            painter.fillRect(QRectF(left, 8, 8, 8), QColor(colour))
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(QRectF(left + 12, 2, 400, _LINE), Qt.AlignmentFlag.AlignVCenter, text)
            left += 28 + self.fontMetrics().horizontalAdvance(text)
        advice = "Drag the line to set the size"
        if left + self.fontMetrics().horizontalAdvance(advice) < self.width():
            painter.setPen(QColor(theme.MUTED))
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(QRectF(0, 2, self.width() - 8, _LINE), right, advice)

    def _paint_bars(self, painter: QPainter, counts: Ints, colour: QColor, is_behind: bool) -> None:
        plot = self._plot()
        width = plot.width() / len(counts)
        inset = 0 if is_behind else width / 4 if self.sizes and self.sizes.others else 1
        colour.setAlpha(130 if is_behind else 220)
        # The root keeps a lone outlier in sight beside a peak of thousands.
        heights = np.sqrt(counts / max(counts.max(), 1)) * plot.height()
        for number in np.flatnonzero(counts).tolist():
            height, left = max(float(heights[number]), 3), plot.left() + number * width
            painter.fillRect(QRectF(left + inset, plot.bottom() - height, width - 2 * inset, height), colour)

    def _paint_axis(self, painter: QPainter, sizes: Sizes) -> None:
        plot = self._plot()
        painter.setPen(QColor(theme.LINE))
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        painter.setPen(QColor(theme.MUTED))
        free = 0.0
        for size in (step * 10**power for power in range(10) for step in (1, 2, 5)):
            text = f"{size:,} px²"
            x, half = self.x_of(size), self.fontMetrics().horizontalAdvance(text) / 2
            if sizes.edges[0] < size < sizes.edges[-1] and free < x - half and x + half < self.width():
                painter.drawLine(QPointF(x, plot.bottom()), QPointF(x, plot.bottom() + 3))
                painter.drawText(QPointF(x - half, self.height() - 4), text)
                free = x + half + 12

    def _paint_limits(self, painter: QPainter) -> None:
        plot = self._plot()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for limit in self.limits:
            x = self.x_of(limit)
            painter.setPen(QPen(QColor(theme.ACCENT).lighter(130), 2))
            painter.setBrush(QColor(theme.TEXT))
            painter.drawLine(QPointF(x, plot.top()), QPointF(x, plot.bottom()))
            painter.drawRoundedRect(QRectF(x - 4, plot.center().y() - 9, 8, 18), 3, 3)
        if len(self.limits) == 1:
            text = f"{self.limits[0]:,.0f} px²"
            x, width = self.x_of(self.limits[0]), self.fontMetrics().horizontalAdvance(text) + 8
            plate = QRectF(x + 4 if x + width < plot.right() else x - width - 4, plot.top(), width, 16)
            painter.fillRect(plate, QColor(theme.FIELD))
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)


def _way(event: QKeyEvent) -> int:
    return (event.key() == Qt.Key.Key_Right) - (event.key() == Qt.Key.Key_Left)
