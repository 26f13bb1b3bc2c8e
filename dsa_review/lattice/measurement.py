"""What was measured on one image. Importing this loads neither OpenCV nor SciPy."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from dsa_review.model.boxes import Flags, Floats, Ints

METHOD_VERSION = 1
"""Raise this when the same pixels would measure differently, so that stored results are made anew."""

CLOSED_BELOW = 0.15
FAILED_BELOW = 0.8

LatticeKind = Literal["hexagonal", "square", "none"]
Rows = tuple[int, int]
"""The first pixel row of a band of the image, and the one after its last."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """The lattice of one image, with a row per site, open or closed. Lengths are in pixels.

    Positions count as the corners of boxes do: the centre of the first pixel is (0.5, 0.5).
    """

    width: int
    field_rows: Rows
    """The rows that show the sample, without the data bar."""
    pixel_nm: float | None = None
    kind: LatticeKind = "none"
    pitch: float | None = None
    bright: bool = False
    """The sites hold bright pillars or spheres, and not dark holes."""
    placement_error: float | None = None
    """Three standard deviations, per axis, of the sound holes' centres about the local lattice."""
    xy: Floats = field(default_factory=partial(np.empty, (0, 2)))
    """(N, 2) centres."""
    diameter: Floats = field(default_factory=partial(np.empty, 0))
    """(N,) at half of the hole's own depth; 0 where it is closed, NaN where that cannot be seen."""
    openness: Floats = field(default_factory=partial(np.empty, 0))
    """(N,) 1 is as wide and deep as the sound neighbours, 0 is closed; NaN where that cannot be seen."""

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def closed(self) -> Flags:
        return self.openness < CLOSED_BELOW

    @property
    def failed(self) -> Flags:
        """Mark the sites that are closed or partly closed."""
        return self.openness < FAILED_BELOW

    @property
    def sound(self) -> Flags:
        return self.openness >= FAILED_BELOW

    @property
    def cd(self) -> float | None:
        """The mean diameter of the sound holes that lie wholly in the field."""
        diameters = self._sound_diameters()
        return float(diameters.mean()) if len(diameters) else None

    @property
    def lcdu(self) -> float | None:
        """Three standard deviations of the diameters that `cd` averages."""
        diameters = self._sound_diameters()
        return float(3 * diameters.std(ddof=1)) if len(diameters) > 1 else None

    @property
    def field_box(self) -> tuple[int, int, int, int]:
        return 0, self.field_rows[0], self.width, self.field_rows[1]

    def in_nm(self, pixels: float | None) -> float | None:
        return None if pixels is None or self.pixel_nm is None else pixels * self.pixel_nm

    def inside(self, margin: float) -> Flags:
        """Mark the sites that lie at least `margin` pixels inside the field."""
        box = np.array(self.field_box)
        return ((self.xy >= box[:2] + margin) & (self.xy <= box[2:] - margin)).all(axis=1)

    def sites_in(self, xyxy: Floats) -> tuple[Ints, Ints]:
        """Pair each of (M, 4) boxes with the sites whose centres it holds: box rows, sorted, and sites."""
        x, y = self.xy.T
        x1, y1, x2, y2 = np.reshape(xyxy, (-1, 4)).T[..., None]
        box, site = np.nonzero((x >= x1) & (x <= x2) & (y >= y1) & (y <= y2))
        return box, site

    def _sound_diameters(self) -> Floats:
        return self.diameter[self.sound & self.inside((self.pitch or 0) / 2)]
