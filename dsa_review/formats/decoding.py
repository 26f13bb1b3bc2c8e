"""Decoding an image file to the values that it stores, and refusing one that is damaged."""

import io
import logging
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsa_review.formats import limits
from dsa_review.model.errors import UserError

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_END = b"\xff\xd9"
_ORIENTATION_TAG = 274
# Spare bytes in the header do no harm. After the pixels, they show that the decoder lost its place.
_JPEG_DAMAGE = re.compile(
    r"Premature end|Corrupt JPEG data: (?!\d+ extraneous bytes before marker 0x(?!d\d))"
)

# The libraries remark on every odd vendor tag, and a filter cannot be set per call in a thread-safe way.
warnings.filterwarnings("ignore", module=r"PIL\.")
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
# glibc hands each image's arrays back to the system until it has once freed a larger block. Fetching them
# again takes two fifths of an import.
bytes(30 << 20)


class StoredImage(NamedTuple):
    """Holds the first page of an image file at the file's own depth."""

    values: NDArray[Any]
    """H x W grey or H x W x 3 RGB, upright and without alpha. Three equal channels are one."""
    orientation: int
    """The EXIF orientation that was applied, 1 to 8."""
    plain: bool
    """True if a trainer that reads the file itself gets these same 8-bit values."""


def load_image(data: bytes) -> StoredImage:
    """Decode a PNG, JPEG, BMP or TIFF file. Raises UserError if it is damaged or over the limit."""
    try:
        values, orientation, plain = _load_tiff(data) if data.startswith(_TIFF_STARTS) else _load_other(data)
    except UserError:
        raise
    except Exception as error:  # Decoders raise every kind of exception on a damaged file.
        raise UserError(f"The image is damaged or cut short ({error}).") from error
    if values.ndim == 3:
        is_grey = values.shape[2] < 3 or (_is_grey(values[::16, ::16]) and _is_grey(values))
        values = values[..., 0] if is_grey else values[..., :3]
    orientation = int(orientation) if orientation in range(1, 9) else 1
    plain = plain and orientation == 1 and values.dtype == np.uint8
    return StoredImage(_upright(values, orientation), orientation, plain)


def _load_tiff(data: bytes) -> StoredImage:
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        _check_size(page.imagewidth, page.imagelength * page.imagedepth * -(-page.samplesperpixel // 4))
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        if values.dtype.kind not in "buif":
            raise UserError(f"The image holds {values.dtype} values, which are not grey levels.")
        kind, bits = page.photometric, page.bitspersample
        if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = page.colormap.T  # Some tools write 8 bits for 16.
            values = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[values[..., 0] * 1]
        elif kind not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
            return _load_other(data, "TIFF")  # Pillow converts print and video colours.
        elif kind != PHOTOMETRIC.RGB:
            values = values[..., 0]
            if bits < 8:
                values, bits = values.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
            if kind == PHOTOMETRIC.MINISWHITE:
                values = (2**bits - 1 if values.dtype.kind == "u" else np.nanmax(values)) - values
        common = COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.PACKBITS
        plain = (
            (kind, page.samplesperpixel) in ((PHOTOMETRIC.MINISBLACK, 1), (PHOTOMETRIC.RGB, 3))
            and page.bitspersample == 8
            and page.compression in common
            and len(file.pages) == 1
        )
        return StoredImage(values, page.tags.valueof(_ORIENTATION_TAG, 1), plain)


def _load_other(data: bytes, *formats: str) -> StoredImage:
    # Naming the plugins spares loading the forty others.
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin  # noqa: F401, I001
    from PIL import Image, UnidentifiedImageError

    has_end = not data.startswith(b"\xff\xd8") or data.endswith(_JPEG_END)
    data += b"" if has_end else _JPEG_END
    try:
        image = Image.open(io.BytesIO(data), formats=formats or ("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnidentifiedImageError as error:
        raise UserError("The file is damaged, or is not a PNG, JPEG, BMP or TIFF image.") from error
    with image:
        _check_size(*image.size)
        try:  # Pillow turns a TIFF upright by itself, and would decode a PNG to look for EXIF.
            orientation = image.getexif().get(_ORIENTATION_TAG, 1) if "exif" in image.info else 1
        except Exception:  # Damaged metadata does not spoil the picture.
            orientation = 1
        values = None
        if image.format == "PNG":
            import imagecodecs

            image.verify()  # Ultralytics drops a file with a wrong checksum.
            values = imagecodecs.png_decode(data)
        elif image.format in ("JPEG", "MPO"):
            values = _jpeg_values(data, image.mode)
        if values is None:
            values = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
        modes = ("1", "L", "P", "RGB", "RGBA") if image.format == "PNG" else ("1", "L", "P", "RGB")
        return StoredImage(values, orientation, has_end and image.mode in modes and not formats)


def _jpeg_values(data: bytes, mode: str) -> NDArray[np.uint8] | None:
    """Decode with a library that reports damage, which Pillow paints over. None for an unusual file."""
    import simplejpeg

    try:
        values = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else "RGB", strict=True)
    except ValueError as error:
        if _JPEG_DAMAGE.search(str(error)):
            raise
        return None
    return values if mode in ("L", "RGB") else None


def _check_size(width: int, height: int) -> None:
    if width * height > limits.PIXELS_PER_IMAGE:
        raise _too_large()
    if width * height == 0:
        raise UserError("The image has no pixels.")


def _too_large() -> UserError:
    return UserError(f"The image is over the limit of {limits.PIXELS_PER_IMAGE // 10**6} million pixels.")


def _is_grey(values: NDArray[Any]) -> bool:
    return np.array_equal(values[..., 0], values[..., 1]) and np.array_equal(values[..., 0], values[..., 2])


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation > 4:
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    return values[::-1] if orientation in (3, 4, 7, 8) else values
