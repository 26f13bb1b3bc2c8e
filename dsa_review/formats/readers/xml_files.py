"""Parsing XML safely, and telling Pascal VOC from CVAT."""

import io
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from dsa_review.formats import limits
from dsa_review.formats.readers import cvat, voc
from dsa_review.formats.readers.records import ImageRecord, LabelFile, NotLabels, text_of
from dsa_review.model.errors import UserError

_SAFE: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_PARSER = etree.XMLParser(**_SAFE)
_DECLARES_CODE_PAGE = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)""", re.IGNORECASE)
_DECLARATION = re.compile(r"\A<\?xml[^>]*>")
_PARSED_WHOLE_BYTES = 1 << 20
_HAS_ENTITIES = "The XML declares entities, which no labeling tool writes and which are not expanded."


def read(data: bytes, file: LabelFile) -> list[ImageRecord]:
    if not _DECLARES_CODE_PAGE.match(data):
        data = _DECLARATION.sub("", text_of(data).lstrip(), 1).encode()
    data = data.lstrip()
    try:
        if len(data) > _PARSED_WHOLE_BYTES:
            events = etree.iterparse(io.BytesIO(data), ("start", "end"), **_SAFE)
            _, root = next(events)
            if _kind(root) == "annotations":
                return cvat.read(_children(root, events), file)
            if len(data) > limits.ONE_IMAGE_LABEL_FILE_BYTES:
                limit = limits.ONE_IMAGE_LABEL_FILE_BYTES >> 20
                raise UserError(f"The file is over the limit of {limit} MB for one image's labels.")
        root = etree.fromstring(data, _PARSER)
        return voc.read(root, file) if _kind(root) == "annotation" else cvat.read(root, file)
    except etree.XMLSyntaxError as error:
        if "amplification" in error.msg:
            raise UserError(_HAS_ENTITIES) from error
        if "Excessive depth" in error.msg:
            raise UserError("The XML is nested too deeply to be labels.") from error
        raise UserError(f"The XML is damaged or cut short ({error.msg}).") from error


def _kind(root: Any) -> str:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise UserError(_HAS_ENTITIES)
    if root.tag not in ("annotation", "annotations"):
        raise NotLabels(f"The XML is not Pascal VOC or CVAT labels: it starts with <{root.tag[:40]}>.")
    return root.tag


def _children(root: Any, events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    """Each child of the root when it is complete, so that a large file is never in memory as a tree."""
    held = 0
    for event, element in events:
        if event == "start":
            held += 1
            if held > 10 * limits.BOXES_PER_IMAGE:
                raise UserError(f"An image is over the limit of {limits.BOXES_PER_IMAGE:,} boxes.")
        elif element.getparent() is root:
            yield element
            element.clear()
            while element.getprevious() is not None:
                del root[0]
            held = 0
