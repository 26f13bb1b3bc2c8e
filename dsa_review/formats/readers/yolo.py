"""YOLO text files: a line for each box, in fractions of the image's size."""

import re
from collections.abc import Mapping

from dsa_review.formats import limits
from dsa_review.formats.readers import shapes
from dsa_review.formats.readers.class_lists import ClassLists
from dsa_review.formats.readers.records import NO_SCORE, ImageRecord, LabelFile, NotLabels, number
from dsa_review.model.errors import UserError

START = re.compile(r"\s*(\d+(\.0*)?[ \t]+[-.\d]|#|$)")
_SETTING = re.compile(r"\s*(\[.*\]|\$.*|[^\W\d][^=:]*[=:].*)\s*")


def read(
    text: str, class_lists: ClassLists, original: str, scores: Mapping[int, float], file: LabelFile
) -> list[ImageRecord]:
    """An export of this program also knows the image's `original` path, and `scores` by line."""
    record = file.record([original, file.place] if original else [file.place])
    if original and not record.match.fits:
        record.reference = file.place
    if len(text) > limits.ONE_IMAGE_LABEL_FILE_BYTES or text.count("\n") > 3 * limits.BOXES_PER_IMAGE:
        raise UserError(f"The file is over the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image.")
    lines, folder = text.splitlines(), file.name.rpartition("/")[0]
    rows = [
        (line, cells) for line, cells in enumerate(map(str.split, lines), 1) if cells and cells[0][0] != "#"
    ]
    box_lines = sum(len(cells) >= 5 and cells[0][0].isdigit() for _, cells in rows)
    if box_lines < len(rows) or (lines and not rows):
        # A microscope saves its settings beside each image, as `Name=value` or `$NAME value`.
        if sum(bool(_SETTING.fullmatch(line.lstrip("#"))) for line in lines) > box_lines:
            raise NotLabels("The text holds settings, such as a microscope's, and no labels.")
        if rows and not box_lines:
            error = UserError if record.match.fits and class_lists.exists(folder) else NotLabels
            raise error("The text is not YOLO labels: no line is a class number and four fractions.")
    file.format, file.in_fractions = "YOLO", True
    if not rows:
        return [record]

    classes = class_lists.nearest(folder)
    for line, cells in rows:
        try:
            label = classes.names.get(cells[0]) or classes.names.get(f"{number(cells[0]):g}")
            if label is None:
                raise ValueError(
                    f"class {cells[0]} is not among the {len(classes.names)} names in {classes.file}. "
                    "If that list was rewritten, other boxes may have the wrong class too"
                )
            values = list(map(number, cells[1:]))
            if len(values) > 5:
                values = _without_extras(values, class_lists.keypoint_values(folder))
            _add(label, values, scores.get(line, NO_SCORE), record)
        except ValueError as error:
            record.reject(f"line {line}: {error}")
    if classes.stock and (stock := classes.stock.intersection(record.labels)):
        record.notices += (
            f"It uses {min(stock)!r}, one of LabelImg's example classes. "
            f"{classes.file} was probably rewritten after this file was saved.",
        )
    return [record]


def _without_extras(values: list[float], keypoint_values: int) -> list[float]:
    """Take a pose's keypoints and a tracker's id off a long line, which is otherwise a polygon."""
    if not keypoint_values and _has_keypoints(values):
        keypoint_values = len(values) - 4
    if keypoint_values:
        return values[:4] + values[4 + keypoint_values :][:1]
    # The id follows the score. A triangle could end in 1 too, but only on the image's bottom edge.
    has_id = not len(values) % 2 and values[-1] % 1 == 0 and values[-1] >= (1 if len(values) == 6 else 3)
    return values[:-1] if has_id else values


def _has_keypoints(values: list[float]) -> bool:
    """Whether the box is followed by triples of x, y and a visibility of 0, 1 or 2."""
    flags = values[6::3]
    if len(values) % 3 != 1 or not set(flags) <= {0, 1, 2}:
        return False
    x, y, width, height = values[:4]
    points = zip(values[4::3], values[5::3], flags, strict=True)
    return 2 in flags or all(
        not seen or (abs(u - x) <= width and abs(v - y) <= height) for u, v, seen in points
    )


def _add(label: str, values: list[float], score: float, record: ImageRecord) -> None:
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
