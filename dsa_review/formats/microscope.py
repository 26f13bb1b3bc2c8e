"""Read the pixel size and the data bar's height that a microscope writes into its file or beside it."""

import io
import logging
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dsa_review.formats.pixels import Pixels, read_pixels
from dsa_review.lattice.data_bar import find_field
from dsa_review.lattice.measurement import Measurement, Rows
from dsa_review.model.images import DataBar

_NM_PER = {"pm": 1e-3, "å": 0.1, "nm": 1.0, "um": 1e3, "µm": 1e3, "μm": 1e3, "micron": 1e3, "microns": 1e3}
_NM_PER |= {"\\u00b5m": 1e3, "\\u00c5": 0.1, "mm": 1e6}
_ZEISS_WIDTH = 1024
_TESCAN_TAG = 50431
_LONGEST_SIDECAR = 2**16
_NUMBER = r"[ \t=]+([0-9.]+(?:e[-+]?\d+)?)"

# tifffile logs every odd vendor tag.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class MicroscopeData:
    """What a file says about its own scale. None stands for what it does not say."""

    pixel_nm: float | None = None
    bar_height: int | None = None
    picture_height: int | None = None

    def field_rows(self, pixels: Pixels, data_bar: DataBar | None = None) -> Rows:
        """Return the rows that show the sample: by the user's `data_bar`, the file, or else the pixels."""
        height = len(pixels)
        if data_bar and sum(data_bar) < height:
            return data_bar[0], height - data_bar[1]
        named = height - self.bar_height if self.bar_height else self.picture_height
        return (0, named) if named and height / 2 <= named < height else find_field(pixels)


def measure_file(
    path: Path, pixels: Pixels | None = None, data_bar: DataBar | None = None, pixel_nm: float | None = None
) -> Measurement:
    """Measure an image file. Pass `pixels` if it is decoded already; the other two overrule the file."""
    from dsa_review.lattice.measure import measure_pixels

    pixels = read_pixels(path) if pixels is None else pixels
    stated = read_microscope_data(path)
    return measure_pixels(pixels, stated.field_rows(pixels, data_bar), pixel_nm or stated.pixel_nm)


def read_microscope_data(path: Path) -> MicroscopeData:
    """Read what Zeiss, FEI, Tescan, JEOL, Hitachi or ImageJ wrote. Damaged metadata counts as none."""
    readings = []
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(Exception):  # tifffile raises errors of any kind on a damaged tag.
            readings.append(_from_tags(path))
    for name in (f"{path.stem}-{path.suffix[1:]}.hdr", f"{path.stem}.txt"):
        with suppress(OSError, ValueError, ZeroDivisionError), io.FileIO(path.with_name(name)) as file:
            readings.append(_from_text(file.read(_LONGEST_SIDECAR)))
    for data in readings:
        if not (data.pixel_nm and 0 < data.pixel_nm < math.inf):
            data = replace(data, pixel_nm=None)
        if data != MicroscopeData():
            return data
    return MicroscopeData()


def _from_tags(path: Path) -> MicroscopeData:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if zeiss := tiff.sem_metadata:
            if "ap_image_pixel_size" in zeiss:
                return MicroscopeData(_nm(*zeiss["ap_image_pixel_size"][1:]))
            return MicroscopeData(_nm(*zeiss["ap_pixel_size"][1:]) * _ZEISS_WIDTH / page.imagewidth)
        if fei := tiff.fei_metadata:
            metres = fei.get("Scan", {}).get("PixelWidth") or 0
            return MicroscopeData(metres * 1e9, int(fei.get("PrivateFei", {}).get("DatabarHeight") or 0))
        if _TESCAN_TAG in page.tags:
            return _from_text(bytes(page.tags[_TESCAN_TAG].value))
        if imagej := tiff.imagej_metadata:
            pixels, units = page.tags["XResolution"].value
            return MicroscopeData(_nm(units / pixels, imagej["unit"]))
    return MicroscopeData()


def _from_text(data: bytes) -> MicroscopeData:
    # The keys are ASCII. Dropping zero bytes also reads Hitachi's UTF-16.
    text = data.replace(b"\0", b"").decode("latin-1")

    def number(key: str) -> float:
        found = re.search(key + _NUMBER, text, re.IGNORECASE)
        return float(found[1]) if found else 0.0

    if metres := number("PixelSizeX"):
        return MicroscopeData(metres * 1e9, int(number("ImageStripSize")))
    if marker := re.search(r"\$\$SM_MICRON_MARKER" + _NUMBER + r" *\S*?([nmuµ]m)", text):
        rows = int(number(r"\$CM_FULL_SIZE +\d+"))
        return MicroscopeData(_nm(float(marker[1]), marker[2]) / number(r"\$\$SM_MICRON_BAR"), None, rows)
    return MicroscopeData(number(r"\bPixelSize"))


def _nm(value: float, unit: str) -> float:
    return float(value) * _NM_PER.get(unit.lower(), 0.0)
