"""The one way from an image file to 8-bit pixels, for the viewer, the export and inference alike."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dsa_review.formats import limits
from dsa_review.formats.decoding import load_image
from dsa_review.formats.files import read_file
from dsa_review.model.errors import UserError

Pixels = NDArray[np.uint8]

_WHITE = 65535
_SAMPLED_PIXELS = 250_000
_CLIPPED_SHARE = 0.0001
_BULK = (0.02, 0.98)
_REACH = 0.75
"""Values further from the bulk than this share of its width have no say in the stretch."""


def read_pixels(path: Path) -> Pixels:
    """Read the upright first page as H x W grey, or as H x W x 3 BGR if it has colour."""
    return to_8_bits(read_values(path))


def read_values(path: Path) -> NDArray[Any]:
    """Read the upright first page at the file's own depth, unstretched: H x W grey or H x W x 3 RGB."""
    try:
        return load_image(read_file(path, limits.IMAGE_FILE_BYTES)).values
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def decode(data: bytes) -> Pixels:
    """Do as `read_pixels` does, for a file's bytes."""
    return to_8_bits(load_image(data).values)


def to_8_bits(values: NDArray[Any]) -> Pixels:
    """Turn stored values into grey or BGR pixels. A deeper image is stretched to the bulk of its values."""
    if values.ndim == 3:
        values = values[..., ::-1]
    if values.dtype == np.uint8:
        return np.require(values, requirements=("C", "W"))
    sample = values[:: max(1, values.size // _SAMPLED_PIXELS)]
    low, high = _range_of(_scanned_rows(sample)) or _range_of(sample) or (0.0, _full_scale(sample))
    if values.dtype != np.uint16:
        return _spread(np.nan_to_num(values, nan=low, posinf=high, neginf=low), low, high)
    return np.ascontiguousarray(_spread(np.arange(_WHITE + 1), low, high)[values])


def encode(pixels: Pixels, suffix: str) -> bytes:
    """Write grey or BGR pixels as the kind of file that `suffix` names."""
    from PIL import Image

    file = io.BytesIO()
    image = Image.fromarray(pixels if pixels.ndim == 2 else pixels[..., ::-1])
    if suffix in (".jpg", ".jpeg"):
        image.save(file, "JPEG", quality=100, subsampling=0)
    elif suffix == ".png":
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "BMP" if suffix == ".bmp" else "TIFF")
    return file.getvalue()


def _spread(values: NDArray[Any], low: float, high: float) -> Pixels:
    levels = (values.clip(low, high).astype(np.float64) - low) * (255 / (high - low))
    return np.ascontiguousarray(levels.round(), np.uint8)


def _scanned_rows(values: NDArray[Any]) -> NDArray[Any]:
    """Leave out a data bar, at the top or bottom: it is drawn, so its rows are mostly equal pixels."""
    repeats = (values[:, 1:] == values[:, :-1]).sum(axis=tuple(range(1, values.ndim)))
    drawn = np.flatnonzero(repeats > values[0].size / 2)
    top, bottom = drawn[drawn < len(values) // 3], drawn[drawn > len(values) * 2 // 3]
    return values[top.max(initial=-1) + 1 : bottom.min(initial=len(values))]


def _range_of(sample: NDArray[Any]) -> tuple[float, float] | None:
    """Find the values that become black and white. None for a blank sample."""
    sample = sample[np.isfinite(sample) & (sample != np.int64(_WHITE))]
    if not sample.size or sample.min() == sample.max():
        return None
    if sample.dtype.kind != "f" and sample.min() >= 0:
        # Eight bits in a wider file come out as they went in.
        if sample.max() <= 255:
            return 0.0, 255.0
        if sample.max() < _WHITE and not (sample % 257).any():
            return 0.0, float(_WHITE)
    # However much of a frame is saturated or masked, that is one value at either end.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.quantile(inner, _BULK).tolist() if inner.size > sample.size / 4 else (0.0, 0.0)
    if low < high:
        reach = _REACH * (high - low)
        sample = sample[(sample >= low - reach) & (sample <= high + reach)]
    low, high = np.quantile(sample, (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE)).tolist()
    return (low, high) if low < high else (float(sample.min()), float(sample.max()))


def _full_scale(blank: NDArray[Any]) -> float:
    return 1.0 if blank.dtype.kind == "f" else 4095.0 if blank.min() <= 4095 else float(_WHITE)
