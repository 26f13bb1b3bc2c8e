"""The canvas: one image under layers of boxes, with zoom and pan."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from dsa_review.formats.pixels import Pixels
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer, paint_layers
from dsa_review.gui.canvas.picture import FULL_RANGE, Levels, Picture
from dsa_review.gui.canvas.viewport import Viewport
from dsa_review.gui.images import ImageCache
from dsa_review.model.boxes import Corners
from dsa_review.model.errors import UserError

_UNREAD = QColor(theme.RAISED)


class Canvas(QWidget):
    """Shows one image under layers of boxes, with zoom and pan."""

    clicked = Signal(QPointF, Qt.KeyboardModifier)
    """In the image's pixels."""
    loaded = Signal(str)
    """With what is wrong with the file, or with nothing."""

    def __init__(self, images: ImageCache, viewport: Viewport | None = None) -> None:
        super().__init__()
        self.viewport = viewport or Viewport(self)
        self.viewport.changed.connect(self.update)
        self.path: Path | None = None
        self.picture: Picture | None = None
        self.layers: Sequence[Layer] = ()
        self.caption = ""
        self.is_bare = False
        self.levels: Levels = FULL_RANGE
        self.blur = 0.0
        """How far the picture is smoothed against its noise, in its own pixels."""
        self._images = images
        self._loading: Future[Any] | None = None
        self._pressed: QPointF | None = None
        self._is_panning = False
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Image with boxes")
        self.setMinimumSize(120, 120)

    def show_image(self, path: Path | None, size: tuple[int, int] = (1, 1)) -> None:
        """`size` is the width and height that the boxes refer to. An image of another size is fitted."""
        if size != self.viewport.image_size:
            self.viewport.image_size = size
            self.viewport.fit()
        if path == self.path and self.picture:
            return
        if self._loading:
            self._loading.cancel()
        self.path, self.picture = path, None
        if path and (pixels := self._images.cached(path)) is not None:
            self._take(path, pixels)
        elif path:
            self._loading = self._images.request(self, path, partial(self._take, path))
        self.update()

    def set_layers(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.update()

    def zoom(self, factor: float, about: QPointF | None = None) -> None:
        self.viewport.zoom(factor, self.size(), about)

    def pan(self, across: int, down: int) -> None:
        step = min(self.width(), self.height()) / 16 / self.viewport.scale(self.size())
        self.viewport.pan(across * step, down * step)

    def to_image(self, point: QPointF) -> QPointF:
        return self.viewport.transform(self.size()).inverted()[0].map(point)

    def to_canvas(self, box: Corners) -> QRectF:
        x1, y1, x2, y2 = box
        return self.viewport.transform(self.size()).mapRect(QRectF(x1, y1, x2 - x1, y2 - y1))

    def paint_over(self, painter: QPainter) -> None:
        """For a subclass to add to the boxes."""

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKDROP))
            if self.path is None:
                return
            frame = self.to_canvas((0, 0, *self.viewport.image_size))
            if self.picture:
                self.picture.paint(painter, frame, QRectF(self.rect()), self.levels, self.blur)
            else:
                painter.fillRect(frame.intersected(QRectF(self.rect())), _UNREAD)
            if not self.is_bare:
                paint_layers(painter, self.layers, self.viewport.transform(self.size()), self.size())
                self.paint_over(painter)
            if self.caption:
                text = self.fontMetrics().elidedText(
                    self.caption, Qt.TextElideMode.ElideMiddle, self.width() - 16
                )
                plate = QRectF(0, 0, self.fontMetrics().horizontalAdvance(text) + 16, 24)
                painter.fillRect(plate, QColor(0, 0, 0, 200))
                painter.setPen(QColor(theme.TEXT))
                painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom(1 + event.value(), self.to_image(event.position()))
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(1.25 ** (event.angleDelta().y() / 120), self.to_image(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._pressed, self._is_panning = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        step = self._pressed - event.position()
        if self._is_panning or step.manhattanLength() >= QApplication.startDragDistance() / 2:
            self._pressed, self._is_panning = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            step /= self.viewport.scale(self.size())
            self.viewport.pan(step.x(), step.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_click = self._pressed is not None and not self._is_panning
        self._pressed = None
        self.unsetCursor()
        if was_click and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.to_image(event.position()), event.modifiers())

    def _take(self, path: Path, result: Pixels | UserError) -> None:
        if path == self.path:
            self.picture = None if isinstance(result, UserError) else Picture(result)
            self.loaded.emit(str(result) if isinstance(result, UserError) else "")
            self.update()
