"""How a labeler's files were read, kept so that an update reads them the same way."""

from collections.abc import Iterable, Mapping

import msgspec

FOLDER = "folder:"
"""Begins the key of a question about which folder's images a file means."""
COLUMN_ROLES = {
    "ignore": "Not used",
    "image": "The image's name",
    "class": "The class",
    "labeler": "The labeler",
    "x1": "Left edge",
    "y1": "Top edge",
    "x2": "Right edge",
    "y2": "Bottom edge",
    "cx": "Centre, across",
    "cy": "Centre, down",
    "w": "Width of the box",
    "h": "Height of the box",
    "rotation": "Rotation, clockwise degrees",
    "score": "A model's confidence",
    "image-width": "Width of the image",
    "image-height": "Height of the image",
}
"""What a table's column can mean. The command line takes the keys, and the window shows the titles."""


class ImportQuestion(msgspec.Struct, frozen=True):
    """Asks which reading of a labeler's files is right. Until it has an answer, it stops an export."""

    key: str
    """Names the doubt in `Reading.answers`. It is the same each time that the files are read."""
    text: str
    choices: dict[str, str]
    """What each possible answer means. The first is how the files are read until there is an answer."""
    images: tuple[str, ...] = ()
    """The images in doubt, by the paths under which the files were read. Empty for all the labeler's."""
    likely: str = ""
    """The answer that the files alone make probable. It is taken unless the other labelers contradict it."""
    answer: str = ""

    def images_among(self, paths: Iterable[str], former_paths: Mapping[str, str]) -> set[str]:
        """Pick the images in doubt from today's `paths`. The files know some of them by a former path."""
        doubtful = set(self.images)
        return {path for path in paths if not doubtful or former_paths.get(path, path) in doubtful}

    @property
    def taken(self) -> str:
        """The choice by which the files were read."""
        return self.answer or next(iter(self.choices))


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """The choices under which a labeler's files are read, and what that reading found."""

    columns: dict[str, str] = {}
    """The role of a table's column or a COCO key, by its header, where the header alone does not decide."""
    classes: tuple[str, ...] = ()
    """The names of YOLO's class numbers, for files that have no class list."""
    answers: dict[str, str] = {}
    """By the question's key."""
    digest: str = ""
    """Of the files that were read. The answers lapse when the files change."""
    roles: dict[str, str] = {}
    """The role in which each column was read, by its header."""
    questions: tuple[ImportQuestion, ...] = ()
    person: str = ""
    """The labeler's name inside the files, where they hold several."""
    lacks_class_list: bool = False
    reach: float = 0
    """How far across or down its images the labeler drew, as a share of their size."""
    omits_clean: bool = False
    """The tool leaves out the images on which the labeler drew nothing."""

    def with_column(self, header: str, role: str) -> Reading:
        """Give a column a role, which another column then no longer has."""
        others = {one: own for one, own in self.columns.items() if own != role or role == "ignore"}
        return Reading(columns=others | {header: role}, classes=self.classes)

    def overruled_by(self, newer: Reading) -> Reading:
        """Add the user's newer choices to these. The answers stay only if there is none."""
        reading = self
        for header, role in newer.columns.items():
            reading = reading.with_column(header, role)
        return Reading(columns=reading.columns, classes=newer.classes) if newer.classes else reading

    @property
    def open_questions(self) -> list[ImportQuestion]:
        return [question for question in self.questions if not question.answer]


NO_CHOICES = Reading()
