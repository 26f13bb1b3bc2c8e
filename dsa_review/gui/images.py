"""Decoded images, read in the background and ahead of need."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter
from shiboken6 import isValid

from dsa_review.formats.pixels import Pixels, read_pixels
from dsa_review.gui import theme
from dsa_review.model.boxes import Corners
from dsa_review.model.errors import UserError

_CACHE_BYTES = 192 * 2**20


def as_qimage(pixels: Pixels) -> QImage:
    """A view of the pixels, which the caller keeps alive."""
    kind = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_BGR888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind)


def crop_square(box: Corners) -> tuple[float, float, float]:
    """Find the left, top and side of the square that shows a box with its neighbours."""
    x1, y1, x2, y2 = box
    side = max(x2 - x1, y2 - y1, 4)
    side = min(side * 2.5, side * 1.3 + 30)  # A large object needs little around it.
    return (x1 + x2 - side) / 2, (y1 + y2 - side) / 2, side


def crop(pixels: Pixels, box: Corners, size: int) -> QImage:
    """Cut a box's `crop_square`, scaled to `size` pixels. Safe in any thread."""
    left, top, side = crop_square(box)
    x, y = max(int(left), 0), max(int(top), 0)
    part = np.ascontiguousarray(pixels[y : max(int(top + side) + 1, 0), x : max(int(left + side) + 1, 0)])
    result = QImage(size, size, QImage.Format.Format_RGB32)
    result.fill(QColor(theme.BACKDROP))
    with QPainter(result) as painter:
        painter.scale(size / side, size / side)
        painter.translate(-left, -top)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, side > size / 2)
        if part.size:
            painter.drawImage(x, y, as_qimage(part))
    return result


class ImageCache(QObject):
    """Reads images and cuts crops in background threads, and keeps the latest images."""

    _arrived = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._pixels: dict[Path, Pixels] = {}
        self._lock = threading.Lock()
        # What the expert waits for never queues behind thumbnails or reading ahead.
        self._urgent = ThreadPoolExecutor(1, "image")
        self._patient = ThreadPoolExecutor(1, "image ahead")
        self._ahead: list[Future[Any]] = []
        self._reading: dict[Path, threading.Lock] = {}
        self._closed = False
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def cached(self, path: Path) -> Pixels | None:
        with self._lock:
            if (pixels := self._pixels.pop(path, None)) is not None:
                self._pixels[path] = pixels
            return pixels

    def read(self, path: Path) -> Pixels:
        """Waits for the file, so call it from a job. Raises UserError."""
        with self._lock:
            turn = self._reading.setdefault(path, threading.Lock())
        try:
            with turn:
                if (pixels := self.cached(path)) is None:
                    pixels = read_pixels(path)
                    self._keep(path, pixels)
                return pixels
        finally:
            self._reading.pop(path, None)

    def request(
        self, owner: QObject, path: Path, done: Callable[[Pixels | UserError], object]
    ) -> Future[Any]:
        """`done` runs in the window's thread, unless `owner` is gone or the future was cancelled."""
        return self._submit(self._urgent, owner, lambda: self.read(path), done)

    def request_crops(
        self,
        owner: QObject,
        path: Path,
        boxes: Sequence[Corners],
        size: int,
        done: Callable[[list[QImage] | UserError], object],
    ) -> Future[Any]:
        def cut() -> list[QImage]:
            # Thumbnails come from many images, which must not push out the ones under review.
            pixels = self.cached(path)
            pixels = read_pixels(path) if pixels is None else pixels
            return [crop(pixels, box, size) for box in boxes]

        return self._submit(self._patient, owner, cut, done)

    def read_ahead(self, paths: Iterable[Path]) -> None:
        """Takes the place of the earlier wishes."""
        for future in self._ahead:
            future.cancel()
        wanted = [path for path in dict.fromkeys(paths) if self.cached(path) is None and not self._closed]
        self._ahead = [self._patient.submit(self.read, path) for path in wanted]

    def clear(self) -> None:
        with self._lock:
            self._pixels.clear()

    def close(self) -> None:
        self._closed = True
        for pool in (self._urgent, self._patient):
            pool.shutdown(cancel_futures=True)
        self.clear()

    def _keep(self, path: Path, pixels: Pixels) -> None:
        with self._lock:
            self._pixels[path] = pixels
            while len(self._pixels) > 2 and sum(one.nbytes for one in self._pixels.values()) > _CACHE_BYTES:
                del self._pixels[next(iter(self._pixels))]

    def _submit(
        self, pool: ThreadPoolExecutor, owner: QObject, work: Callable[[], Any], done: Callable[[Any], object]
    ) -> Future[Any]:
        if self._closed:
            return Future()
        future = pool.submit(work)
        future.add_done_callback(
            lambda _: None if future.cancelled() else self._arrived.emit(owner, done, future)
        )
        return future

    def _deliver(self, owner: QObject, done: Callable[[Any], object], future: Future[Any]) -> None:
        if isValid(owner) and not self._closed:
            error = future.exception()
            done(error if isinstance(error, UserError) else future.result())
