"""An image's pixels, painted at any zoom and contrast."""

import math
from functools import cached_property

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QImage, QPainter

from dsa_review.formats.pixels import Pixels
from dsa_review.gui.images import as_qimage

Levels = tuple[int, int]
"""The values that show as black and as white."""
FULL_RANGE: Levels = (0, 255)
_SHARP_FROM = 2.0


class Picture:
    """Paints an image's pixels, and keeps its reduced copies."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self._halved = {0: pixels}

    @cached_property
    def stretched_levels(self) -> Levels:
        step = max(1, max(self.pixels.shape) // 256)
        low, high = np.percentile(self.pixels[::step, ::step], (0.5, 99.5)).astype(int).tolist()
        return (low, high) if low < high else FULL_RANGE

    def paint(
        self, painter: QPainter, frame: QRectF, canvas: QRectF, levels: Levels, blur: float = 0
    ) -> None:
        """Paint only what shows, so the cost follows the canvas. `blur` is a Gaussian's sigma in pixels."""
        zoom = frame.width() * painter.device().devicePixelRatioF() / self.pixels.shape[1]
        pixels = self._reduced(max(0, int(-math.log2(zoom))))
        across, down = frame.width() / pixels.shape[1], frame.height() / pixels.shape[0]
        seen = canvas.translated(-frame.topLeft())
        part = QRectF(seen.x() / across, seen.y() / down, seen.width() / across, seen.height() / down)
        whole = part.toAlignedRect().intersected(QRect(0, 0, pixels.shape[1], pixels.shape[0]))
        if whole.isEmpty():
            return
        x, y, width, height = whole.x(), whole.y(), whole.width(), whole.height()
        cut = np.ascontiguousarray(pixels[y : y + height, x : x + width])
        if blur:
            from PIL import Image, ImageFilter

            radius = blur * pixels.shape[1] / self.pixels.shape[1]
            cut = np.array(Image.fromarray(cut).filter(ImageFilter.GaussianBlur(radius)))
        if levels != FULL_RANGE:
            low, high = levels
            cut = np.interp(np.arange(256), (low, max(high, low + 1)), (0, 255)).astype(np.uint8).take(cut)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < _SHARP_FROM or blur > 0)
        painter.drawImage(
            QRectF(frame.x() + x * across, frame.y() + y * down, width * across, height * down),
            as_qimage(cut).convertToFormat(QImage.Format.Format_RGB32),
        )

    def _reduced(self, halvings: int) -> Pixels:
        """Averaged down, because skipping pixels would turn a regular array of holes into moiré."""
        if halvings not in self._halved:
            from PIL import Image

            self._halved[halvings] = np.array(Image.fromarray(self.pixels).reduce(2**halvings))
        return self._halved[halvings]
