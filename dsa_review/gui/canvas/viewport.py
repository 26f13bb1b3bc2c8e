"""Which part of an image shows. Canvases that share a viewport zoom and pan together."""

from PySide6.QtCore import QObject, QPointF, QSize, Signal
from PySide6.QtGui import QTransform

from dsa_review.model.boxes import Corners

_LARGEST_SCALE = 64.0


class Viewport(QObject):
    """Holds the region of the image that each canvas fits into its own size."""

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.image_size = 1, 1
        self.region: Corners = (0, 0, 1, 1)

    @property
    def shows_whole_image(self) -> bool:
        return self.region == (0, 0, *self.image_size)

    def fit(self) -> None:
        self.show((0, 0, *self.image_size))

    def show(self, region: Corners) -> None:
        self.region = region
        self.changed.emit()

    def frame(self, box: Corners) -> None:
        """Show a box with its neighbours. At the image's edge, show more image and not the void."""
        edges = []
        margin = max(min(2.5 * max(box[2] - box[0], box[3] - box[1]), 0.1 * max(self.image_size)), 24)
        for axis, size in enumerate(self.image_size):
            length = min(box[axis + 2] - box[axis] + 2 * margin, size)
            start = min(max(box[axis] - margin, 0), size - length)
            edges.append((start, start + length))
        (x1, x2), (y1, y2) = edges
        self.show((x1, y1, x2, y2))

    def scale(self, canvas: QSize) -> float:
        x1, y1, x2, y2 = self.region
        return min(max(canvas.width(), 1) / (x2 - x1), max(canvas.height(), 1) / (y2 - y1))

    def transform(self, canvas: QSize) -> QTransform:
        """From the image's pixels to the canvas's."""
        (x1, y1, x2, y2), scale = self.region, self.scale(canvas)
        left, top = (canvas.width() - scale * (x1 + x2)) / 2, (canvas.height() - scale * (y1 + y2)) / 2
        return QTransform(scale, 0, 0, scale, left, top)

    def zoom(self, factor: float, canvas: QSize, about: QPointF | None = None) -> None:
        """`about` is the point of the image that stays where it is; by default the middle."""
        (x1, y1, x2, y2), scale = self.region, self.scale(canvas)
        smallest = min(canvas.width() / self.image_size[0], canvas.height() / self.image_size[1]) / 2
        factor = min(max(scale * factor, smallest), max(_LARGEST_SCALE, scale)) / scale
        x, y = ((x1 + x2) / 2, (y1 + y2) / 2) if about is None else (about.x(), about.y())
        self.show(
            (x + (x1 - x) / factor, y + (y1 - y) / factor, x + (x2 - x) / factor, y + (y2 - y) / factor)
        )

    def pan(self, dx: float, dy: float) -> None:
        """In the image's pixels. The middle stays on the image, so that it cannot be lost."""
        x1, y1, x2, y2 = self.region
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        dx = min(max(x + dx, 0), self.image_size[0]) - x
        dy = min(max(y + dy, 0), self.image_size[1]) - y
        self.show((x1 + dx, y1 + dy, x2 + dx, y2 + dy))
