"""Small helpers for messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """Word a count, as in "1 box" and "1,200 boxes"."""
    plural = noun + ("es" if noun.endswith(("x", "s")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def boxes_on_images(boxes: int, images: int) -> str:
    return f"{counted(boxes, 'box')} on {counted(images, 'image')}"


def length(pixels: float, pixel_nm: float | None) -> str:
    """Write a length in nm where the scale is known, and otherwise in pixels."""
    value, unit = (pixels * pixel_nm, "nm") if pixel_nm else (pixels, "px")
    return f"{value:,.{int(value < 100)}f} {unit}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(5 * round(seconds / 5), 5)} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Markdown that also reads well in a terminal. The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
