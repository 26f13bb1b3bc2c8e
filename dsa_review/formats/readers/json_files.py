"""Telling the tools that write JSON apart."""

import re

import msgspec
from msgspec import Raw

from dsa_review.formats.readers import coco, createml, label_studio, labelme, supervisely, via
from dsa_review.formats.readers.json_values import parse
from dsa_review.formats.readers.records import ImageRecord, LabelFile, NotLabels
from dsa_review.model.errors import UserError

START = re.compile(r'\s*(\[\s*)?\{\s*"')
_LIST_OF_OTHER_THINGS = re.compile(rb"\s*\[\s*[^\s{]")
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(-?Infinity|NaN)')
_OTHER_TOOLS = {
    "image_id bbox": "This is a COCO results list, which names no images or classes. Use a full COCO file.",
    "annotation_id": 'This is Label Studio\'s "JSON-MIN". Export as "JSON" instead.',
    "items categories": 'This is a Datumaro export. Export as "CVAT for images 1.1" or COCO instead.',
    "project file metadata": "This is a VIA 3 project. VIA 2's files are read, and so is COCO.",
    "asset regions": "This is VoTT's own JSON. Export as Pascal VOC or CSV instead.",
    "item annotations": "This is V7 Darwin's own JSON. Export as COCO or Pascal VOC instead.",
}


def read(text: str, file: LabelFile) -> list[ImageRecord]:
    data = text.encode(errors="replace")
    try:
        return _read(_top_level(data), data, file)
    except RecursionError as error:
        raise UserError("The JSON is nested too deeply to be labels.") from error
    except msgspec.ValidationError as error:
        raise UserError(
            f"The file is not laid out as {file.format or 'labels'} should be: {error}."
        ) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(f"The JSON is damaged or cut short ({_by_line(str(error), data)}).") from error


def _by_line(message: str, data: bytes) -> str:
    """An editor shows lines, and the parser counts bytes."""

    def line(found: re.Match[str]) -> str:
        return ", line " + str(data.count(b"\n", 0, int(found[1])) + 1)

    return re.sub(r" \(byte (\d+)\)", line, message.removeprefix("JSON is malformed: "))


def _top_level(data: bytes) -> dict[str, Raw] | list[Raw]:
    if _LIST_OF_OTHER_THINGS.match(data):  # Measurements, say, which could be too many to list.
        parse(data, Raw)
        return []
    either = dict[str, Raw] | list[Raw]
    try:
        return msgspec.json.decode(data, type=either)
    except msgspec.DecodeError:
        if b"NaN" not in data and b"Infinity" not in data:
            raise
    # Python writes these bare, which is not JSON. In quotes they cost one box, and not the file.
    quoted = _STRING_OR_NOT_FINITE.sub(lambda found: b'"%b"' % found[1] if found[1] else found[0], data)
    return msgspec.json.decode(quoted, type=either)


def _read(top: dict[str, Raw] | list[Raw], data: bytes, file: LabelFile) -> list[ImageRecord]:
    if isinstance(top, dict):
        if "images" in top and ("annotations" in top or "categories" in top):
            return coco.read(top, file)
        if "shapes" in top:
            return labelme.read(top, file)
        if "objects" in top and "size" in top:
            return supervisely.read(top, file)
        if entries := _via_entries(top):
            return via.read(entries, file)
        keys, items = set(top), [Raw(data)]
    else:
        keys, items = set(parse(top[0], dict[str, Raw])) if top else set(), top
    if "data" in keys and keys & {"annotations", "completions", "predictions"}:
        return label_studio.read(items, file)
    if keys & {"image", "imagefilename"} and keys & {"annotations", "annotation"}:
        return createml.read(items, file)
    if {"filename", "regions"} <= keys:
        return via.read(items, file)
    for marks, advice in _OTHER_TOOLS.items():
        if keys.issuperset(marks.split()):
            raise UserError(advice)
    raise NotLabels("The JSON is not COCO, CreateML, Label Studio, LabelMe, VIA or Supervisely labels.")


def _via_entries(top: dict[str, Raw]) -> list[Raw]:
    """VIA's export has an entry for each image, under a key of its own making. Its project holds the same."""
    if "_via_img_metadata" in top:
        top = parse(top["_via_img_metadata"], dict[str, Raw])
    first = bytes(next(iter(top.values()), b""))
    is_via = first.startswith(b"{") and {"filename", "regions"} <= parse(first, dict[str, Raw]).keys()
    return list(top.values()) if is_via else []
