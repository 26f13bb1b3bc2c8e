"""YOLO text files: a line for each box, in fractions of the image's size."""

from collections.abc import Mapping

from dsa_review.formats import limits
from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.class_lists import ClassLists
from dsa_review.formats.readers.records import NO_SCORE, LabelFile, NotLabels, Record, number, text_of
from dsa_review.model.errors import UserError


def read(
    data: bytes, file: LabelFile, class_lists: ClassLists, original: str, scores: Mapping[int, float]
) -> list[Record]:
    """An export of this program also knows the image's `original` path, and `scores` by line."""
    record = file.record([original, file.place] if original else [file.place])
    if original and not record.match.fits:
        record.reference = file.place
    if len(data) > limits.ONE_IMAGE_LABEL_FILE_BYTES or data.count(b"\n") > 3 * limits.BOXES_PER_IMAGE:
        raise UserError(f"The file is over the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image.")
    rows = [
        (line, cells)
        for line, cells in enumerate(map(str.split, text_of(data).splitlines()), 1)
        if cells and not cells[0].startswith("#")
    ]
    if rows and not any(len(cells) >= 5 and cells[0][0].isdigit() for _, cells in rows):
        error = UserError if record.match.fits else NotLabels
        raise error("The text is not YOLO labels: no line is a class number and four fractions.")
    file.format = "YOLO"
    if not rows:
        return [record]

    classes = class_lists.nearest(file.name.rpartition("/")[0])
    for line, cells in rows:
        try:
            label = classes.names.get(cells[0]) or classes.names.get(f"{number(cells[0]):g}")
            if label is None:
                raise ValueError(
                    f"class {cells[0]} is not among the {len(classes.names)} names in {classes.file}. "
                    "If that list was rewritten, other boxes may have the wrong class too"
                )
            _add(label, list(map(number, cells[1:])), scores.get(line, NO_SCORE), record)
        except ValueError as error:
            record.reject(f"line {line}: {error}")
    if classes.stock and (stock := classes.stock.intersection(record.labels)):
        record.notices += (
            f"It uses {min(stock)!r}, one of LabelImg's example classes. "
            f"{classes.file} was probably rewritten after this file was saved.",
        )
    return [record]


def _add(label: str, values: list[float], score: float, record: Record) -> None:
    if len(values) < 4:
        raise ValueError(f"it has {len(values) + 1} values and not 5")
    if len(values) % 2:
        score = values.pop()
    if 2 < max(values) < float("inf"):
        raise ValueError("its values are not fractions of the image's size")
    width, height = record.width, record.height
    if len(values) == 4:
        x, y, across, down = values
        record.add(label, shapes.around_centre(x * width, y * height, across * width, down * height), score)
    else:  # A polygon, or the corners of a rotated box.
        box = shapes.around_polygon([x * width for x in values[::2]], [y * height for y in values[1::2]])
        record.add(label, box, score, envelope=True)
