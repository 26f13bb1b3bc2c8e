"""ImageJ's and Fiji's regions of interest: a `.roi` file for each, alone or in the ROI Manager's zip."""

import logging
import re
import struct
from typing import Any

from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.matching import without_suffix
from dsa_review.formats.readers.records import DEFAULT_CLASS, ImageRecord, LabelFile
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key

_SET_WORD = re.compile(r"[-_ .]*(roi[-_ ]?set|(?<![a-z])rois?(?![a-z]))[-_ ]*", re.IGNORECASE)
_SERIAL_NUMBER = re.compile(r"^[\d-]+$|(-\d+)+$|[_ ]\d+$")


def _raise(warning: logging.LogRecord) -> bool:
    raise ValueError(warning.getMessage())


# roifile only logs that a file is cut short, and goes on without the region's name, which is its class.
logging.getLogger("roifile").addFilter(_raise)


def read(data: bytes, sets: dict[str, ImageRecord], file: LabelFile) -> list[ImageRecord]:
    """Add the region to its image's record in `sets`, since one image has many files."""
    from roifile import ImagejRoi

    file.format, name = "ImageJ ROI", file.name.rpartition("/")[2]
    file.place = _place_of_image(file)
    if file.place not in sets:
        sets[file.place] = file.record([file.place])
    record = sets[file.place]
    try:
        _add(ImagejRoi.frombytes(data), name[:-4], record)
    except (ValueError, TypeError, IndexError, RuntimeError, struct.error) as error:
        record.reject(f"{name} is damaged ({error})")
    return []


def class_of(name: str, image: str) -> str:
    """A region's name is its class, without a serial number. ImageJ's own names are only numbers."""
    name = _SERIAL_NUMBER.sub("", name.strip()).strip()
    stem = without_suffix(image.rpartition("/")[2])
    is_the_images = name_key(without_suffix(name)) in map(name_key, (stem, _SERIAL_NUMBER.sub("", stem)))
    return "" if is_the_images else name


def _place_of_image(file: LabelFile) -> str:
    """A region does not name its image. Its file does, or its zip, or the folder of either."""
    folder, _, stem = file.place.rpartition("/")
    above, _, name = folder.replace("\\", "/").rpartition("/")
    is_set = name.lower().endswith(".zip")
    name = name[:-4] if is_set else name
    sets = [f"{above}/{name}", f"{above}/{_SET_WORD.sub('', name)}".rstrip("/")]
    own = [file.place, f"{folder}/{_SERIAL_NUMBER.sub('', stem)}"] if _SERIAL_NUMBER.sub("", stem) else []
    for place in [*own, *sets, file.place]:
        if file.index.find([place]).fits:
            return place
    images = file.index.images
    if not is_set or _SET_WORD.sub("", name):
        return sets[0] if is_set else file.place
    if len(images) > 1:
        raise UserError("The ROI set names no image. Name it after its image, as a.zip for a.tif.")
    return images[0].path


def _add(roi: Any, stem: str, record: ImageRecord) -> None:
    kind = roi.roitype.name
    if roi.subtype.name in ("TEXT", "IMAGE"):
        record.tags += 1
        return
    if kind in ("POLYGON", "FREEHAND", "TRACED"):
        xs, ys = roi.coordinates().T.tolist()
        box = shapes.around_polygon(xs, ys)
    elif kind not in ("RECT", "OVAL"):
        record.marks += 1
        return
    elif roi.subpixelrect:
        box = roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
    else:
        box = roi.left, roi.top, roi.right, roi.bottom
    label = class_of(roi.name or stem, record.reference) or (
        f"group {roi.group}" if roi.group else DEFAULT_CLASS
    )
    record.add(label, box, envelope=kind != "RECT" or roi.composite)
