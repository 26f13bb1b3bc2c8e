"""A canvas on which boxes are drawn, moved and resized with the mouse."""

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication

from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import pen
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.canvas.viewport import Viewport
from dsa_review.gui.images import ImageCache
from dsa_review.model.boxes import Corners
from dsa_review.model.wording import length

Grip = tuple[bool, bool, bool, bool]
"""Which of a box's four sides follow the mouse."""
_WHOLE: Grip = (True, True, True, True)
_REACH = 6
_LEVEL = 0.04


class EditCanvas(Canvas):
    """Lets the mouse draw a box, or move and resize the one that has handles."""

    drawn = Signal(object)
    pointed = Signal(QPointF)
    """A click without a drag while drawing, in the image's pixels."""
    reshaped = Signal(object)
    ruler_moved = Signal()
    ruler_laid = Signal()

    def __init__(self, images: ImageCache, viewport: Viewport) -> None:
        super().__init__(images, viewport)
        self.editable: Corners | None = None
        """The box that has handles."""
        self.is_drawing = False
        self.has_ruler = False
        self.ruler: Corners | None = None
        """The two ends of the line that was measured."""
        self.pixel_nm: float | None = None
        self._drag: tuple[QPointF, Grip, Corners] | None = None
        self._dragged: Corners | None = None
        self._pointer: QPointF | None = None
        self.setMouseTracking(True)

    def set_editing(self, box: Corners | None, drawing: bool) -> None:
        """Ends any drag, which began on something else."""
        if (box, drawing) != (self.editable, self.is_drawing):
            self.editable, self.is_drawing = box, drawing
            self._drag = self._dragged = None
            self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
            self.update()

    def set_ruler(self, is_on: bool) -> None:
        if is_on != self.has_ruler:
            self.has_ruler, self.ruler = is_on, None

    def paint_over(self, painter: QPainter) -> None:
        if self.ruler:
            self._paint_ruler(painter, self.ruler)
        if (self.is_drawing or self.has_ruler) and self._pointer and not self._dragged:
            x, y = self._pointer.x(), self._pointer.y()
            painter.setPen(pen(QColor(255, 255, 255, 120), 1))
            painter.drawLine(QLineF(x, 0, x, self.height()))
            painter.drawLine(QLineF(0, y, self.width(), y))
        if (box := self._dragged or self.editable) is None:
            return
        rect = self.to_canvas(box)
        for colour, width in (("black", 4), (theme.TEXT, 2)):
            painter.setPen(pen(colour, width))
            painter.drawRect(rect)
        painter.setPen(pen("black", 1))
        painter.setBrush(QColor(theme.TEXT))
        # The handles stand outside the box, to leave a small defect in sight.
        for x in (rect.left() - _REACH, rect.right()):
            for y in (rect.top() - _REACH, rect.bottom()):
                painter.drawRect(QRectF(x, y, _REACH, _REACH))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at, is_left = event.position(), event.button() == Qt.MouseButton.LeftButton
        if is_left and self.has_ruler:
            self.ruler = (self.to_image(at).x(), self.to_image(at).y()) * 2
        elif is_left and self.is_drawing:
            start = self.to_image(at)
            self._drag = at, (False, False, True, True), (start.x(), start.y(), start.x(), start.y())
        elif is_left and self.editable and (grip := self._grip(at)):
            self._drag = at, grip, self.editable
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer = at = event.position()
        if self.ruler and event.buttons() & Qt.MouseButton.LeftButton:
            (x1, y1), end = self.ruler[:2], self.to_image(at)
            # A scale bar is level, and a hand is not.
            is_level = abs(end.y() - y1) < _LEVEL * abs(end.x() - x1)
            self.ruler = x1, y1, end.x(), y1 if is_level else end.y()
            self.ruler_moved.emit()
        elif self._drag:
            start, grip, box = self._drag
            if self._dragged or (at - start).manhattanLength() >= QApplication.startDragDistance() / 2:
                self._dragged = self._stretched(box, grip, (at - start) / self.viewport.scale(self.size()))
        elif event.buttons() != Qt.MouseButton.NoButton:
            super().mouseMoveEvent(event)
        else:
            self.setCursor(Qt.CursorShape.CrossCursor if self.is_drawing else _cursor(self._grip(at)))
        if self._drag or self.is_drawing or self.has_ruler:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.ruler and event.button() == Qt.MouseButton.LeftButton:
            self.ruler_laid.emit()
        if self._drag is None:
            super().mouseReleaseEvent(event)
            return
        box, self._drag, self._dragged = self._dragged, None, None
        self.update()
        if box:
            (self.drawn if self.is_drawing else self.reshaped).emit(box)
        elif self.is_drawing:
            self.pointed.emit(self.to_image(event.position()))
        else:
            self.clicked.emit(self.to_image(event.position()), event.modifiers())

    def leaveEvent(self, _event: QEvent) -> None:
        self._pointer = None
        if self.is_drawing or self.has_ruler:
            self.update()

    def _paint_ruler(self, painter: QPainter, ends: Corners) -> None:
        line = self.viewport.transform(self.size()).map(QLineF(*ends))
        if not line.length():
            return
        across = line.normalVector().unitVector()
        tick = QPointF(across.dx(), across.dy()) * _REACH
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in (("black", 3), (theme.TEXT, 1)):
            painter.setPen(pen(colour, width))
            painter.drawLine(line)
            for end in (line.p1(), line.p2()):
                painter.drawLine(end - tick, end + tick)
        pixels = QLineF(*ends).length()
        text = f" {length(pixels, None)}{f' = {length(pixels, self.pixel_nm)}' if self.pixel_nm else ''} "
        plate = QRectF(self.fontMetrics().boundingRect(text)).adjusted(-4, -2, 4, 2)
        plate.moveCenter(line.center() - QPointF(0, plate.height()))
        painter.fillRect(plate, QColor(0, 0, 0, 200))
        painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)

    def _grip(self, at: QPointF) -> Grip | None:
        if self.editable is None:
            return None
        rect = self.to_canvas(self.editable)
        if not rect.adjusted(-_REACH, -_REACH, _REACH, _REACH).contains(at):
            return None
        inset = min(_REACH, rect.width() / 4, rect.height() / 4)
        inner = rect.adjusted(inset, inset, -inset, -inset)
        grip = at.x() < inner.left(), at.y() < inner.top(), at.x() > inner.right(), at.y() > inner.bottom()
        return grip if any(grip) else _WHOLE

    def _stretched(self, box: Corners, grip: Grip, by: QPointF) -> Corners:
        sides = []
        for axis, (step, size) in enumerate(zip((by.x(), by.y()), self.viewport.image_size, strict=True)):
            if grip == _WHOLE:
                step = min(max(step, -box[axis]), size - box[axis + 2])
            sides.append(
                sorted(min(max(box[side] + step * grip[side], 0), size) for side in (axis, axis + 2))
            )
        (x1, x2), (y1, y2) = sides
        return x1, y1, x2, y2


def _cursor(grip: Grip | None) -> Qt.CursorShape:
    if grip is None or grip == _WHOLE:
        return Qt.CursorShape.SizeAllCursor if grip else Qt.CursorShape.ArrowCursor
    left, top, right, bottom = grip
    if (left or right) and (top or bottom):
        return Qt.CursorShape.SizeFDiagCursor if left == top else Qt.CursorShape.SizeBDiagCursor
    return Qt.CursorShape.SizeHorCursor if left or right else Qt.CursorShape.SizeVerCursor
