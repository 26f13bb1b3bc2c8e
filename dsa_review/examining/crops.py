"""How a box looks, as a row of numbers that does not change when the crop is turned or mirrored."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Floats

Plane = NDArray[np.float32]

_RADII = np.array([0.08, 0.22, 0.36, 0.5, 0.65, 0.8, 0.95, 1.15, 1.4, 1.7, 2.05, 2.45], np.float32)
"""Of the rings that are sampled, in half widths of the box."""
_INSIDE, _SPOKES = 7, 16
_ANGLES = (np.arange(_SPOKES) + np.arange(len(_RADII))[:, None] % 2 / 2) * 2 * np.pi / _SPOKES
_GRID = (np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=-1) * _RADII[:, None, None]).astype(np.float32)
_WAVES = np.exp(-1j * _ANGLES[..., None] * np.arange(1, 4)).astype(np.complex64) / _SPOKES
_SAMPLED_WIDTH = 12
"""A box is read from the level of the pyramid on which it is at least this wide."""
_BOXES_AT_ONCE = 8192


def _blob_filters() -> Plane:
    """Build [sample, scale, position] differences of Gaussians, which find a mark that is off centre."""
    points = _GRID.reshape(-1, 2)
    positions = points[: 4 * _SPOKES : 3]
    squares = ((points[:, None, None] - positions) ** 2).sum(axis=-1)
    widths = np.array([0.12, 0.24, 0.45, 0.9])[:, None]
    gaussians = (
        np.exp(-squares / (2 * widths**2)) * np.repeat(_RADII * np.gradient(_RADII), _SPOKES)[:, None, None]
    )
    return -np.diff(gaussians / gaussians.sum(axis=0), axis=1).astype(np.float32)


_BLOBS = _blob_filters()


class CropSource:
    """Samples one image at any scale. `unit` is the width of a small defect's box, in pixels."""

    def __init__(self, pixels: Pixels, unit: float) -> None:
        self.unit = unit
        self.size = np.array(pixels.shape[1::-1])
        self.inverted = False
        """Its defects are dark where those of the other images are bright, or the reverse."""
        planes = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2YCrCb)
        self._levels = [np.asarray(cv2.GaussianBlur(planes.astype(np.float32), (3, 3), 0.6), np.float32)]
        small = self.shrunk(unit / 8)
        small = small if small.ndim == 2 else small[..., 0]
        detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 4)
        self.contrast = float(np.median(np.abs(detail[::3, ::3]))) * 1.5 + 0.1
        """The grey levels that its details usually span, at the scale of a defect."""
        self._usual = np.atleast_1d(np.median(self._levels[0][::16, ::16], axis=(0, 1)))

    def shrunk(self, factor: float) -> Plane:
        """Return the picture with `factor` times fewer pixels each way."""
        width, height = np.maximum(np.rint(self.size / factor), 1).astype(int).tolist()
        source = self._level(int(np.log2(max(factor, 1))))
        return np.asarray(cv2.resize(source, (width, height), interpolation=cv2.INTER_LINEAR), np.float32)

    def describe(self, xyxy: Floats, focus: Floats) -> Plane:
        """Compute [box, feature] from rings that fit each box, and from rings of one size around `focus`."""
        centre, size = (xyxy[:, :2] + xyxy[:, 2:]) / 2, np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1)
        fitted, fixed = self._rings(centre, size), self._rings(focus, np.full_like(size, self.unit))
        log_size = np.log(size / self.unit)
        clearance = np.minimum(centre, self.size - centre).min(axis=1) / size.mean(axis=1)
        shape = log_size.mean(axis=1), np.abs(log_size[:, 0] - log_size[:, 1]), np.minimum(clearance, 1.2)
        # Colour needs three channels in every row, since a project may mix grey and colour images.
        colour = np.zeros((len(xyxy), 4, 3), np.float32)
        zones = np.stack([zone.mean(axis=(1, 2)) for zone in np.split(fitted, (3, 6, 9), axis=1)], axis=1)
        colour[..., : zones.shape[-1]] = (zones - self._usual) / 32
        colour[..., 0] *= -1 if self.inverted else 1
        columns = *self._texture(fitted[..., 0]), *self._texture(fixed[..., 0]), *colour.transpose(1, 0, 2)
        return np.column_stack([*columns, *shape]).astype(np.float32)

    def _texture(self, rings: Plane) -> list[Plane]:
        """Turn [box, ring, spoke] grey levels into the profile, its lopsidedness and its extremes."""
        rings = rings - rings[:, _INSIDE:].mean(axis=(1, 2), keepdims=True)
        rings /= -self.contrast if self.inverted else self.contrast
        count, pairs = len(rings), len(_RADII) // 2
        waves = np.matmul(rings.transpose(1, 0, 2), _WAVES).transpose(1, 0, 2)
        lopsided = np.abs(waves.reshape(count, pairs, 2, 3).mean(axis=2)).reshape(count, pairs * 3)
        uneven = rings.std(axis=2).reshape(count, pairs, 2).mean(axis=2)
        core = np.sort(rings[:, :4].reshape(count, 4 * _SPOKES))[:, [1, 8, 32, -9, -2]]
        inside = np.sort(rings[:, :_INSIDE].reshape(count, _INSIDE * _SPOKES))[:, [2, 28, 56, -29, -3]]
        blobs = 3 * np.tensordot(rings.reshape(count, len(_BLOBS)), _BLOBS, 1)
        parts = rings.mean(axis=2), lopsided, uneven, core, inside, blobs.min(axis=2), blobs.max(axis=2)
        return [np.arcsinh(2 * part) for part in parts]

    def _rings(self, centre: Floats, size: Floats) -> Plane:
        """Sample [box, ring, spoke, channel] around each centre."""
        level = np.log2(np.maximum(size.min(axis=1) / _SAMPLED_WIDTH, 1)).astype(np.int64)
        rings = np.empty((len(centre), len(_RADII), _SPOKES, len(self._usual)), np.float32)
        for number in np.unique(level).tolist():
            own = np.flatnonzero(level == number)
            for rows in np.array_split(own, len(own) // _BOXES_AT_ONCE + 1):
                points = centre[rows, None] - 0.5 + _GRID.reshape(-1, 2) * size[rows, None] / 2
                points = (points / 2**number).astype(np.float32)
                values = cv2.remap(
                    self._level(number), points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
                )
                rings[rows] = values.reshape(len(rows), *rings.shape[1:])
        return rings

    def _level(self, number: int) -> Plane:
        while len(self._levels) <= number:
            self._levels.append(np.asarray(cv2.pyrDown(self._levels[-1]), np.float32))
        return self._levels[number]
