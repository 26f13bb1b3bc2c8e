"""The one box table, for imported labels, fused labels and predictions alike."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Corners = tuple[float, float, float, float]

NOBODY = -1
"""In `Boxes.labeler`: no single labeler drew this box."""


@dataclass(frozen=True, slots=True, eq=False)
class Boxes:
    """Holds N boxes as parallel arrays: `xyxy` is (N, 4), and the others are (N,).

    `image`, `label` and `labeler` are indexes into lists that the table's owner keeps.
    """

    xyxy: Floats
    """Float pixels, 0-based edges: x1, y1, x2, y2."""
    image: Ints
    label: Ints
    labeler: Ints
    score: Floats
    """A model's confidence. NaN where a person stands behind the box."""
    id: Ints

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        image: ArrayLike = 0,
        label: ArrayLike = 0,
        labeler: ArrayLike = NOBODY,
        score: ArrayLike = np.nan,
        id: ArrayLike = 0,
    ) -> Boxes:
        """Build a table from lists or arrays. A single value fills its column."""
        corners = np.array(xyxy, dtype=np.float64).reshape(-1, 4)

        def column(values: ArrayLike, dtype: type = np.int64) -> NDArray[Any]:
            filled: NDArray[Any] = np.empty(len(corners), dtype)
            filled[:] = values
            return filled

        return cls(
            corners, column(image), column(label), column(labeler), column(score, np.float64), column(id)
        )

    @classmethod
    def concat(cls, tables: Sequence[Boxes]) -> Boxes:
        if not tables:
            return cls.of()
        return cls(*(np.concatenate([getattr(table, name) for table in tables]) for name in COLUMNS))

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Ints | Flags | slice) -> Boxes:
        return Boxes(*(getattr(self, name)[rows] for name in COLUMNS))

    def with_columns(self, **columns: NDArray[Any]) -> Boxes:
        return replace(self, **columns)

    def rows_of_image(self, image: int) -> slice:
        """Find the rows of one image, in a table that is sorted by image."""
        start, stop = np.searchsorted(self.image, (image, image + 1))
        return slice(int(start), int(stop))

    def corners(self, row: int) -> Corners:
        x1, y1, x2, y2 = self.xyxy[row].tolist()
        return x1, y1, x2, y2

    @property
    def model_made(self) -> Flags:
        return ~np.isnan(self.score)


COLUMNS = tuple(field.name for field in fields(Boxes))
