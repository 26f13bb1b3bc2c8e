"""The one way from an image file to 8-bit pixels, for the viewer, the export and inference alike."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dsa_review.formats import limits
from dsa_review.formats.files import read_file
from dsa_review.model.errors import UserError

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

Pixels = NDArray[np.uint8]

_WHITE = 65535
_TIFF_PALETTE = 320
_SAMPLED_PIXELS = 250_000
_CLIPPED_SHARE = 0.0001

# Pillow warns of every odd vendor tag, and a filter cannot be set per call in a thread-safe way.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_pixels(path: Path) -> Pixels:
    """The upright first page as H x W grey, or as H x W x 3 BGR if it has colour."""
    try:
        return decode(read_file(path, limits.IMAGE_FILE_BYTES))
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def decode(data: bytes) -> Pixels:
    values = stored_values(data)
    return np.require(values, requirements=("C", "W")) if values.dtype == np.uint8 else _to_8_bits(values)


def encode(pixels: Pixels, suffix: str) -> bytes:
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


def check_size(width: int, height: int) -> None:
    if width * height > limits.PIXELS_PER_IMAGE:
        raise _too_large()
    if width * height == 0:
        raise UserError("The image has no pixels.")


def _too_large() -> UserError:
    return UserError(f"The image is over the limit of {limits.PIXELS_PER_IMAGE // 10**6} million pixels.")


@contextmanager
def opened(data: bytes) -> Iterator[ImageFile]:
    """The image with its header read. Whatever a decoder raises in the block becomes a UserError."""
    # Naming the plugins spares loading the forty others.
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin  # noqa: F401, I001
    from PIL import Image, UnidentifiedImageError

    if data.startswith(b"\xff\xd8") and not data.endswith(b"\xff\xd9"):
        data += bytes(16)  # The decoder reads a little ahead, which a lost end marker must not stop.
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF", "BMP")) as image:
            check_size(*image.size)
            yield image
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnidentifiedImageError as error:
        raise UserError("The file is damaged, or is not a PNG, JPEG, BMP or TIFF image.") from error
    except Exception as error:
        raise UserError(f"The image is damaged or cut short ({error}).") from error


def orientation_of(image: ImageFile) -> int:
    if image.format == "PNG" and "exif" not in image.info:  # Asking would decode the whole file.
        return 1
    try:
        orientation = image.getexif().get(0x0112, 1)
    except Exception:  # Damaged metadata does not spoil the picture.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def has_deep_colour(image: ImageFile) -> bool:
    """Pillow would keep only the top byte of such an image."""
    return image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args) and image.format != "BMP"


def stored_values(data: bytes) -> NDArray[Any]:
    """The upright picture at the file's own depth, without alpha. Three equal channels become one."""
    with opened(data) as image:
        # Both libraries turn a TIFF upright as they load it.
        orientation = 1 if image.format == "TIFF" else orientation_of(image)
        if has_deep_colour(image):
            import cv2

            cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
            bands = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            if bands is None:
                raise UserError("The image is damaged or cut short.")
            values = bands[..., :3] if bands.ndim == 3 else bands
        elif image.mode in ("L", "F") or image.mode.startswith("I"):
            values = np.asarray(image)
            if image.mode != "L" and _white_is_zero(image):
                values = (_WHITE if values.dtype.kind == "u" else values.max()) - values
        else:
            colours = getattr(image, "tag_v2", {}).get(_TIFF_PALETTE, ())
            if image.mode == "P" and 0 < max(colours, default=0) < 256:  # Some tools write 8 bits for 16.
                image.putpalette(bytes(np.reshape(colours, (3, -1)).T.ravel().tolist()))
            values = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))[..., ::-1]
    if values.ndim == 3 and _is_grey(values[::16, ::16]) and _is_grey(values):
        values = values[..., 0]
    return _upright(values.astype(values.dtype.newbyteorder("="), copy=False), orientation)


def _white_is_zero(image: ImageFile) -> bool:
    return bool(getattr(image, "tag_v2", {}).get(262) == 0)


def _is_grey(values: NDArray[Any]) -> bool:
    return np.array_equal(values[..., 0], values[..., 1]) and np.array_equal(values[..., 0], values[..., 2])


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation > 4:
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values


def _to_8_bits(values: NDArray[Any]) -> Pixels:
    """Spread the micrograph's own range over 0 to 255. What is brighter, such as a data bar, is white."""
    sample = values[:: max(1, values.size // _SAMPLED_PIXELS)]
    low, high = _range_of(_above_data_bar(sample)) or _range_of(sample) or (0.0, _full_scale(sample))
    if values.dtype != np.uint16:
        return _spread(np.nan_to_num(values, nan=low, posinf=high, neginf=low), low, high)
    return _spread(np.arange(_WHITE + 1), low, high)[values]


def _spread(values: NDArray[Any], low: float, high: float) -> Pixels:
    levels = (values.astype(np.float32) - low) * (255 / (high - low))
    return np.ascontiguousarray(levels.clip(0, 255).round(), np.uint8)


def _above_data_bar(values: NDArray[Any]) -> NDArray[Any]:
    """A data bar is drawn and so has no noise: it starts at the first low row of mostly equal pixels."""
    start = len(values) * 2 // 3 + 1
    rows = values[start:]
    repeats = (rows[:, 1:] == rows[:, :-1]).sum(axis=tuple(range(1, values.ndim)))
    drawn = np.flatnonzero(repeats > values[0].size / 2)
    return values[: start + drawn[0]] if len(drawn) else values


def _range_of(sample: NDArray[Any]) -> tuple[float, float] | None:
    """The values that become black and white, or None for a blank sample."""
    sample = sample[np.isfinite(sample) & (sample != _WHITE)]
    if not sample.size or sample.min() == sample.max():
        return None
    if sample.dtype.kind != "f" and sample.min() >= 0:
        # Eight bits in a wider file come out as they went in.
        if sample.max() <= 255:
            return 0.0, 255.0
        if sample.max() < _WHITE and not (sample % 257).any():
            return 0.0, float(_WHITE)
    low, high = np.quantile(sample, (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE)).tolist()
    return (low, high) if low < high else (float(sample.min()), float(sample.max()))


def _full_scale(blank: NDArray[Any]) -> float:
    return 1.0 if blank.dtype.kind == "f" else 4095.0 if blank.min() <= 4095 else float(_WHITE)
