"""What an image file is, and whether it is whole, found without decoding the picture."""

from __future__ import annotations

import struct
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsa_review.formats import pixels
from dsa_review.formats.files import digest
from dsa_review.model.errors import UserError

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_CHANNELS = {0: 1, 2: 3, 6: 4}
_JPEG, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_JPEG_FRAMES, _JPEG_SCAN = (0xC0, 0xC1, 0xC2), 0xDA
_TIFF_HEIGHT = 257
_COMMON_TIFF_CODINGS = ("raw", "tiff_lzw", "tiff_adobe_deflate", "tiff_deflate", "packbits")
_CHUNK_FRAME = 12
_CHUNKS_AT_ONCE = 255
_JPEG_BLOCK = 16
_CUT_SHORT = "The image is damaged or cut short."

_U32 = struct.Struct(">I").unpack_from


class Header(NamedTuple):
    width: int
    height: int
    plain: bool
    orientation: int = 1
    glimpse: str = ""
    """A hash of the first row of pixels. A plain JPEG has `coding` instead, which costs no decoding."""
    coding: str = ""
    """`tables/stream`: of two JPEGs with equal tables, the pictures differ if the streams do."""


def read_header(data: bytes) -> Header:
    """Raises UserError for a file that is not a whole image within the limits."""
    try:
        if data.startswith(_PNG):
            header = _common_png(data)
        else:
            header = _common_jpeg(data) if data.startswith(_JPEG) else None
    except (struct.error, zlib.error, IndexError) as error:
        raise UserError(_CUT_SHORT) from error
    return header or any_header(data)


def any_header(data: bytes) -> Header:
    """The slower way through Pillow, which always gives a glimpse."""
    with pixels.opened(data) as image:
        orientation, (width, height) = pixels.orientation_of(image), image.size
        if orientation > 4 and image.format != "TIFF":
            width, height = height, width
        plain = orientation == 1 and _is_plain(image, data)
        top = _top_rows(image, data, 1)
    return Header(width, height, plain, orientation, _glimpse(pixels.stored_values(top)[:1], height))


def glimpse_of_top(data: bytes, rows: int) -> str:
    with pixels.opened(data) as image:
        top = _top_rows(image, data, rows)
    return _glimpse(pixels.stored_values(top)[:rows], rows)


def _glimpse(values: NDArray[Any], height: int) -> str:
    """Equal for equal pixels, whatever the file's depth. Of colours, red is enough."""
    if values.ndim == 3:
        values = values[..., 2]
    if values.dtype != np.uint8:
        with np.errstate(invalid="ignore"):
            low_bytes = values.astype(np.uint8)
            is_8_bit = (values == low_bytes).all() or (values == low_bytes * np.uint16(257)).all()
            values = low_bytes if is_8_bit else values.astype(np.float32)
    return digest(b"%d %b" % (height, values.tobytes()))


def _common_png(data: bytes) -> Header | None:
    """Checks every chunk's sum, since a trainer drops an image with a wrong one."""
    at, kind, stream, has_exif = len(_PNG), b"", b"", False
    while kind != b"IEND":
        size, kind = _U32(data, at)[0] + _CHUNK_FRAME, data[at + 4 : at + 8]
        if kind == b"IDAT" and not stream:
            stream = data[at + 8 : at + size - 4]
        has_exif |= kind == b"eXIf"
        chunk, count = _folded_chunks(data, at, size)
        if _U32(chunk, size - 4)[0] != zlib.crc32(chunk[4:-4]):
            raise UserError(_CUT_SHORT)
        at += size * count
    width, height, depth, colour, interlaced = struct.unpack_from(">IIBBxxB", data, 16)
    pixels.check_size(width, height)
    channels = _PNG_CHANNELS.get(colour)
    if depth != 8 or not channels or interlaced or has_exif:
        return None
    line = zlib.decompressobj().decompress(stream, 1 + width * channels)
    if len(line) <= width * channels or line[0] not in (0, 1, 2, 4):
        return None
    red = np.frombuffer(line, np.uint8)[1::channels]
    # With no row above, filters 1 and 4 store each pixel's step from the left, and 0 and 2 the pixel.
    row = red.cumsum(dtype=np.uint8) if line[0] in (1, 4) else red
    return Header(width, height, True, glimpse=_glimpse(row, height))


def _folded_chunks(data: bytes, at: int, size: int) -> tuple[memoryview, int]:
    """The run of like chunks that starts at `at`, XORed into one, and how many went into it.

    The CRC of an odd number of XORed chunks is the XOR of their CRCs, and XOR is several times faster.
    """
    head = data[at : at + 8]
    if not data.startswith(head, at + size):
        return memoryview(data)[at : at + size], 1
    rows = np.ndarray((min((len(data) - at) // size, _CHUNKS_AT_ONCE), size), np.uint8, data, at)
    heads = np.ndarray(len(rows), np.uint64, data, at, (size,))
    count = int((heads != heads[0]).argmax()) or len(rows)
    count -= 1 - count % 2
    return np.bitwise_xor.reduce(rows[:count]).data, count


def _jpeg_segments(data: bytes) -> list[tuple[int, int, int]]:
    """(marker, start, end) up to the first scan, or nothing if the layout is unusual."""
    segments, at = [], len(_JPEG)
    while data[at] == 0xFF and data[at + 1] not in (0, 0xFF):
        end = at + 2 + (data[at + 2] << 8 | data[at + 3])
        segments.append((data[at + 1], at, end))
        if data[at + 1] == _JPEG_SCAN:
            return segments
        at = end
    return []


def _common_jpeg(data: bytes) -> Header | None:
    segments = _jpeg_segments(data)
    frames = [start for marker, start, _ in segments if marker in _JPEG_FRAMES]
    if not frames or not data.endswith(_JPEG_END) or any(marker in (0xE1, 0xE2) for marker, *_ in segments):
        return None
    depth, height, width, channels = struct.unpack_from(">BHHB", data, frames[0] + 4)
    pixels.check_size(width, height)
    if depth != 8 or channels not in (1, 3):
        return None
    tables = b"".join(data[start:end] for marker, start, end in segments if marker < 0xE0)
    return Header(width, height, True, coding=f"{digest(tables)}/{digest(data[segments[-1][2] :])}")


def _is_plain(image: ImageFile, data: bytes) -> bool:
    if pixels.has_deep_colour(image):
        return False
    if image.format == "TIFF":
        return (
            image.mode in ("L", "RGB")
            and image.info.get("compression") in _COMMON_TIFF_CODINGS
            and getattr(image, "tag_v2", {}).get(262) in (1, 2)
            and set(getattr(image, "tag_v2", {}).get(258, ())) == {8}
            and not getattr(image, "is_animated", False)
        )
    if data.startswith(_JPEG):
        return image.mode in ("L", "RGB") and data.endswith(_JPEG_END)
    return image.mode in ("1", "L", "P", "RGB") or (image.format, image.mode) == ("PNG", "RGBA")


def _top_rows(image: ImageFile, data: bytes, wanted: int) -> bytes:
    """The same file made to say that it ends soon after the wanted rows, if it is known to be whole."""
    rows = wanted + _JPEG_BLOCK
    if rows >= image.height or pixels.orientation_of(image) != 1:
        return data
    if image.format == "PNG" and not image.info.get("interlace"):
        chunk = data[12:20] + struct.pack(">I", rows) + data[24:29]
        return b"".join((data[:12], chunk, struct.pack(">I", zlib.crc32(chunk)), data[33:]))
    if data.startswith(_JPEG) and data.endswith(_JPEG_END):
        for marker, start, _ in _jpeg_segments(data):
            if marker in _JPEG_FRAMES:
                return data[: start + 5] + struct.pack(">H", rows) + data[start + 7 :]
    if image.format == "TIFF":
        return _top_tiff_rows(getattr(image, "tag_v2", {}), data, rows)
    return data


def _top_tiff_rows(tags: Any, data: bytes, rows: int) -> bytes:
    starts, lengths, rows_per_strip = tags.get(273), tags.get(279), tags.get(278, 1 << 32)
    if not starts or not lengths or tags.get(284, 1) != 1 or b"*" not in data[2:4]:
        return data  # Tiles, separate planes or BigTIFF.
    if max(map(sum, zip(starts, lengths, strict=False))) > len(data):
        return data  # Cut short or miscounted: only decoding can tell.
    order = "<" if data.startswith(b"II") else ">"
    strips = -(-rows // rows_per_strip)
    top = bytearray(data)
    for entry in range(struct.unpack_from(order + "H", data, tags.offset)[0]):
        at = tags.offset + 2 + 12 * entry
        tag, _, count = struct.unpack_from(order + "HHI", data, at)
        if tag == _TIFF_HEIGHT:
            struct.pack_into(order + "HHII", top, at, tag, 4, 1, rows)
        elif tag in (273, 279) and count > strips:
            kept = tags[tag][:strips]
            struct.pack_into(order + "HHII", top, at, tag, 4, strips, kept[0] if strips == 1 else len(top))
            top += struct.pack(f"{order}{strips}I", *kept)
    return bytes(top)
