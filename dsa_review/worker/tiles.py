"""Cutting a frame that is much larger than the training frames into overlapping tiles."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dsa_review.detector.recipes import Plan, padded
from dsa_review.model.boxes import Flags, Floats

_SIDE = 1280
_CONTEXT = 64


@dataclass(frozen=True)
class Tile:
    """Describes one piece of a frame that is too large for the network at once."""

    columns: slice
    rows: slice
    core: tuple[float, float, float, float]
    """The part of the frame that this tile answers for. The cores cover the frame."""

    def owns(self, xyxy: Floats) -> Flags:
        """Cores overlap a little, since two tiles place the same box a little differently."""
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        return np.asarray(((centres >= self.core[:2]) & (centres <= self.core[2:])).all(axis=1))


def tiles(width: int, height: int, plan: Plan) -> list[Tile]:
    """Any object up to the largest in training lies whole in the tile that owns its centre."""
    overlap = padded(plan.largest_object + 2 * _CONTEXT)
    side = max(_SIDE, 2 * overlap)
    return [
        Tile(columns, rows, (left, top, right, bottom))
        for rows, top, bottom in _cuts(height, side, overlap)
        for columns, left, right in _cuts(width, side, overlap)
    ]


def _cuts(length: int, side: int, overlap: int) -> list[tuple[slice, float, float]]:
    count = max(math.ceil((length - overlap) / (side - overlap)), 1)
    step = padded((length - overlap) / count)
    starts = [number * step for number in range(count)]
    borders = [-math.inf, *(start + overlap / 2 for start in starts[1:]), math.inf]
    return [
        (slice(start, min(start + step + overlap, length)), low - _CONTEXT / 4, high + _CONTEXT / 4)
        for start, (low, high) in zip(starts, itertools.pairwise(borders), strict=True)
    ]
