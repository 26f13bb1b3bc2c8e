"""A dataset's images as a network sees them: without a data bar, at the model's scale and exposure."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from dsa_review.detector.recipes import STRIDE, Plan
from dsa_review.formats.microscope import measure_file, read_microscope_data
from dsa_review.formats.pixels import Pixels, read_pixels
from dsa_review.lattice.measure import find_pitch
from dsa_review.lattice.measurement import Measurement, Rows
from dsa_review.model.boxes import Floats
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError

PADDING = 114
"""The grey that Ultralytics puts beyond a frame's edge."""
_MOST_ENLARGEMENT = 2.5


@dataclass(frozen=True, eq=False)
class Frame:
    """Holds one image's pixels for the network, and the way between their coordinates and the image's."""

    pixels: Pixels
    """H x W grey, or H x W x 3 BGR."""
    image_size: tuple[int, int]
    """The width and height of the whole image."""
    rows: Rows
    """The image's rows that the frame shows."""

    @property
    def size(self) -> Floats:
        """The frame's width and height."""
        return np.array(self.pixels.shape[1::-1], float)

    def from_image(self, xyxy: Floats) -> Floats:
        return (xyxy - (0, self.rows[0]) * 2) * self._factors

    def to_image(self, xyxy: Floats) -> Floats:
        return xyxy / self._factors + (0, self.rows[0]) * 2

    @property
    def _factors(self) -> Floats:
        return np.tile(self.size / (self.image_size[0], self.rows[1] - self.rows[0]), 2)


class Frames:
    """Reads a dataset's frames, from any thread, and keeps about `cache_bytes` of the labelled ones."""

    def __init__(self, dataset: Dataset, plan: Plan, cache_bytes: int = 0) -> None:
        self.dataset, self._plan = dataset, plan
        largest = 3 * plan.scale**2 * max((one.width * one.height for one in dataset.images), default=1)
        self.capacity = max(int(cache_bytes / largest), 1) if cache_bytes else 0
        """How many frames stay in memory."""
        self.labelled = lru_cache(self.capacity)(self._labelled)

    def __len__(self) -> int:
        return len(self.dataset.images)

    def _labelled(self, index: int) -> Frame:
        """Read a frame to train or validate on. One whose scale cannot be told gets the usual scale."""
        pixels, appearance = self._read(index), self._plan.appearance
        image = self.dataset.images[index]
        stated = read_microscope_data(image.file_in(self.dataset.image_root))
        rows, pixel_nm = stated.field_rows(pixels, image.data_bar), image.pixel_nm or stated.pixel_nm
        pitch = find_pitch(pixels, rows) if appearance and appearance.pitch else None
        return self._prepared(pixels, rows, min(self._scale(pitch, pixel_nm), _MOST_ENLARGEMENT))

    def unseen(self, index: int, pixel_nm: float | None = None) -> tuple[Frame, Measurement]:
        """Read and measure a frame to predict on. Raises UserError if it cannot be judged."""
        pixels, appearance = self._read(index), self._plan.appearance
        measured = self.measure(index, pixels, pixel_nm)
        if np.ptp(pixels[slice(*measured.field_rows)]) <= 2:
            raise UserError("Not judged. It is blank.")
        if objection := appearance and appearance.objection(pixels, measured):
            raise UserError(f"Not judged. {objection}")
        scale = self._scale(measured.pitch, measured.pixel_nm)
        if scale > max(_MOST_ENLARGEMENT, self._plan.scale):
            raise UserError("Not judged. Its magnification is too low to show what the model looks for.")
        return self._prepared(pixels, measured.field_rows, scale), measured

    def measure(self, index: int, pixels: Pixels | None = None, pixel_nm: float | None = None) -> Measurement:
        image = self.dataset.images[index]
        file = image.file_in(self.dataset.image_root)
        return measure_file(file, pixels, image.data_bar, pixel_nm or image.pixel_nm)

    def _read(self, index: int) -> Pixels:
        image = self.dataset.images[index]
        pixels = read_pixels(image.file_in(self.dataset.image_root))
        if image.width and pixels.shape[:2] != (image.height, image.width):
            raise UserError(f"The image {image.path} has changed its size since it was labelled.")
        return pixels

    def _scale(self, pitch: float | None, pixel_nm: float | None) -> float:
        zoom = (self._plan.appearance and self._plan.appearance.zoom(pitch, pixel_nm)) or 1.0
        # A pitch varies a little from frame to frame, and following that would only blur the pixels.
        return self._plan.scale * (zoom if abs(zoom - 1) > 0.03 else 1)

    def _length(self, scaled: float) -> int:
        """On a lattice, grey padding looks like a closed patch, so a slight stretch takes its place."""
        step = STRIDE if self._plan.on_lattice and scaled >= 8 * STRIDE else 1
        return max(round(scaled / step) * step, 1)

    def _prepared(self, image: Pixels, rows: Rows, scale: float) -> Frame:
        pixels = field = image[slice(*rows)]
        size = tuple(self._length(side * scale) for side in field.shape[1::-1])
        if size != field.shape[1::-1]:
            # Averaging keeps small features in a strong reduction, but blurs in a slight one.
            method = cv2.INTER_AREA if scale < 0.75 else cv2.INTER_LINEAR
            pixels = np.asarray(cv2.resize(field, size, interpolation=method))
        if appearance := self._plan.appearance:
            if pixels.ndim == 3 and True not in appearance.colour:
                pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
            pixels = np.asarray(cv2.LUT(pixels, appearance.levels_for(field)))
        return Frame(pixels, (image.shape[1], image.shape[0]), rows)
