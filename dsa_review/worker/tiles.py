"""Choosing the pieces of a frame that the network looks at: all of it in tiles, or only where it is odd."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from dsa_review.detector.recipes import STRIDE, Plan, padded
from dsa_review.model.boxes import Flags, Floats

_SIDE = 1280
_CONTEXT = 64
_SHEET_WIDTH, _WINDOW = 12 * STRIDE, 3 * STRIDE
"""Each new shape of input costs the network as long as a whole frame, so sheets come in a few sizes."""


@dataclass(frozen=True)
class Tile:
    """Describes one piece of a frame."""

    columns: slice
    rows: slice
    core: tuple[float, float, float, float]
    """The part of the frame that this tile answers for."""

    @property
    def size(self) -> tuple[int, int]:
        return self.columns.stop - self.columns.start, self.rows.stop - self.rows.start

    def owns(self, xyxy: Floats) -> Flags:
        """Cores overlap a little, since two tiles place the same box a little differently."""
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        return np.asarray(((centres >= self.core[:2]) & (centres <= self.core[2:])).all(axis=1))


@dataclass(frozen=True)
class Sheet:
    """Holds pieces of a frame that the network looks at together, each with its top left corner here."""

    width: int
    height: int
    pieces: list[tuple[Tile, tuple[int, int]]]


def whole_frame(width: int, height: int, plan: Plan) -> list[Sheet]:
    """Any object up to the largest in training lies whole in the tile that owns its centre."""
    overlap = padded(plan.largest_object + 2 * _CONTEXT)
    side = max(_SIDE, 2 * overlap)
    tiles = (
        Tile(columns, rows, (left, top, right, bottom))
        for rows, top, bottom in _cuts(height, side, overlap)
        for columns, left, right in _cuts(width, side, overlap)
    )
    return [Sheet(padded(tile.size[0]), padded(tile.size[1]), [(tile, (0, 0))]) for tile in tiles]


def odd_places(width: int, height: int, sites: Floats, odd: Flags) -> list[Sheet] | None:
    """Gather windows around the odd ones of the (N, 2) sites, and around the places without sites.

    Returns None if that would save little.
    """
    wanted = np.ones((padded(height) // STRIDE, padded(width) // STRIDE), np.uint8)
    x, y = np.clip(sites // STRIDE, 0, np.array(wanted.shape[::-1]) - 1).astype(np.int64).T
    wanted[y, x] = 0
    wanted[y[odd], x[odd]] = 1
    grown = cv2.dilate(wanted, np.ones((3, 3), np.uint8))
    places = cv2.connectedComponentsWithStats(grown, connectivity=4)[2][1:, :4] * STRIDE
    pieces, across, down, bottom = [], 0, 0, 0
    for left, top, wide, high in sorted(places.tolist(), key=lambda place: -place[3]):
        (columns, x1, x2), (rows, y1, y2) = _span(left, wide, width), _span(top, high, height)
        tile = Tile(columns, rows, (x1, y1, x2, y2))
        if tile.size[0] > _SHEET_WIDTH:
            return None
        if across + tile.size[0] > _SHEET_WIDTH:
            across, down = 0, bottom
        pieces.append((tile, (across, down)))
        across, bottom = across + padded(tile.size[0]), max(bottom, down + padded(tile.size[1]))
    sheet = Sheet(_SHEET_WIDTH, math.ceil(bottom / _WINDOW) * _WINDOW, pieces)
    if sheet.width * sheet.height > min(width * height, _SIDE**2) / 2:
        return None
    return [sheet] if pieces else []


def _span(start: int, length: int, side: int) -> tuple[slice, float, float]:
    """Give a window three cells or more along one axis. It answers for all but its cut edges."""
    length = max(length, _WINDOW)
    start = max(min(start, padded(side) - length), 0)
    low = start + STRIDE / 2 if start else 0
    high = start + length - STRIDE / 2 if start + length < side else side
    return slice(start, min(start + length, side)), low, high


def _cuts(length: int, side: int, overlap: int) -> list[tuple[slice, float, float]]:
    count = max(math.ceil((length - overlap) / (side - overlap)), 1)
    step = padded((length - overlap) / count)
    starts = [number * step for number in range(count)]
    borders = [-math.inf, *(start + overlap / 2 for start in starts[1:]), math.inf]
    return [
        (slice(start, min(start + step + overlap, length)), low - _CONTEXT / 4, high + _CONTEXT / 4)
        for start, (low, high) in zip(starts, itertools.pairwise(borders), strict=True)
    ]
