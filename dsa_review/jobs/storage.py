"""The files that pass between the application and its workers. Each appears whole or not at all."""

import io
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.formats.whole_file import write_whole
from dsa_review.model.boxes import COLUMNS, Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo, Split

_Header = tuple[str, tuple[str, ...], tuple[ImageInfo, ...], tuple[Split, ...]]


def write_json(file: Path, value: object) -> None:
    write_whole(file, msgspec.json.format(msgspec.json.encode(value)))


def read_json[T](file: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{file} is damaged: {error}.") from error


def write_table(file: Path, dataset: Dataset) -> None:
    """Store labels or predictions. The image folder is left out, because projects move."""
    header = msgspec.json.encode((dataset.name, dataset.classes, dataset.images, dataset.splits))
    columns = {name: getattr(dataset.boxes, name) for name in COLUMNS}
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(header, np.uint8), **columns)
    write_whole(file, content.getvalue())


def read_table(file: Path, image_root: Path) -> Dataset:
    with np.load(file) as arrays:
        name, classes, images, splits = msgspec.json.decode(arrays["header"].tobytes(), type=_Header)
        boxes = Boxes(*(arrays[column] for column in COLUMNS))
    return Dataset(name, classes, image_root, images, splits, boxes)
