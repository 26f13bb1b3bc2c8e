"""The upright box around another shape. All arguments are pixels, and angles are clockwise degrees."""

import math
from collections.abc import Sequence

from dsa_review.formats.readers.records import Shape

_NOT_FINITE = (math.nan,) * 4


def around_centre(x: float, y: float, width: float, height: float) -> Shape:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around_points(xs: Sequence[float], ys: Sequence[float]) -> Shape:
    if not xs or len(xs) != len(ys):
        raise ValueError("its points are missing or incomplete")
    return (min(xs), min(ys), max(xs), max(ys)) if math.isfinite(sum(xs) + sum(ys)) else _NOT_FINITE


def around_polygon(xs: Sequence[float], ys: Sequence[float]) -> Shape:
    """Points on one line enclose nothing, though a box around them would."""
    box = around_points(xs, ys)
    steps = [(x - xs[0], y - ys[0]) for x, y in zip(xs, ys, strict=True)]
    along_x, along_y = max(steps, key=lambda step: abs(step[0]) + abs(step[1]))
    if all(abs(along_x * y - along_y * x) < 1e-6 for x, y in steps):
        return box[0], box[1], box[0], box[1]
    return box


def around_ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float) -> Shape:
    cos, sin = _turn(angle)
    width, height = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return around_centre(x, y, 2 * width, 2 * height)


def around_turned_box(box: Shape, angle: float, pivot: tuple[float, float] | None = None) -> Shape:
    """Without a pivot, the box turns about its centre."""
    x1, y1, x2, y2 = box
    pivot_x, pivot_y = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    cos, sin = _turn(angle)
    arms = [(x - pivot_x, y - pivot_y) for x in (x1, x2) for y in (y1, y2)]
    return around_points(
        [pivot_x + x * cos - y * sin for x, y in arms], [pivot_y + x * sin + y * cos for x, y in arms]
    )


def _turn(angle: float) -> tuple[float, float]:
    radians = math.radians(angle) if math.isfinite(angle) else math.nan
    return math.cos(radians), math.sin(radians)
