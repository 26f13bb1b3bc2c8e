"""What a reader is given and what it hands back."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dsa_review.formats import limits
from dsa_review.formats.readers.matching import ImageIndex, Match
from dsa_review.model.errors import Progress, UserError

NO_SCORE = math.nan
NUMBERS_PER_BOX = 6
_CAUSES_KEPT = 10

Shape = tuple[float, float, float, float]


class NotLabels(UserError):
    """The file is sound, but is not any tool's labels."""


@dataclass(slots=True, eq=False)
class Record:
    """What one file says that one labeler drew on one image."""

    file: LabelFile
    reference: str
    match: Match
    width: int
    height: int
    labeler: str
    declared_size: tuple[float, float] = (0, 0)
    labels: list[str] = field(default_factory=list)
    numbers: array[float] = field(default_factory=lambda: array("d"))
    """For each box: x1, y1, x2, y2, the score, and 1 if it is another shape's envelope."""
    unreadable: int = 0
    causes: tuple[str, ...] = ()
    excess: int = 0
    ignored: int = 0
    notices: tuple[str, ...] = ()

    def add(self, label: str | None, box: Shape, score: float = NO_SCORE, envelope: bool = False) -> None:
        if not label or not (label := label.strip()):
            self.reject("it has no class")
        elif len(self.labels) == limits.BOXES_PER_IMAGE:
            self.excess += 1
        else:
            self.labels.append(self.file.labels.setdefault(label, label))
            self.numbers.extend((*box, score, envelope))

    def reject(self, cause: str) -> None:
        """Count a box that could not be read."""
        self.unreadable += 1
        if len(self.causes) < _CAUSES_KEPT:
            self.causes += (cause,)

    @property
    def boxes_read(self) -> int:
        return len(self.labels) + self.unreadable + self.excess


@dataclass(slots=True, eq=False)
class LabelFile:
    name: str
    """Relative to the source's folder."""
    place: str
    """The whole path without its suffix, which names the image in a format with a file per image."""
    index: ImageIndex
    progress: Progress
    labels: dict[str, str]
    """One string for each class name, however many boxes have it."""
    format: str = ""
    records_begun: int = 0

    def record(
        self, references: Sequence[str], labeler: str = "", respell: Callable[[str], str] | None = None
    ) -> Record:
        """An empty record for the image that `references` name, the most trusted first."""
        self.records_begun += 1
        if self.records_begun > limits.RECORDS_PER_FILE:
            raise UserError(f"The file is over the limit of {limits.RECORDS_PER_FILE:,} image records.")
        match = self.index.find(references, respell)
        image = self.index.images[match.fits[0]] if len(match.fits) == 1 else None
        width, height = (image.width, image.height) if image else (1, 1)
        return Record(self, next(filter(None, references), ""), match, width, height, labeler.strip())

    def step(self, done: int, total: int) -> None:
        if not done % 4096 and done:
            self.progress(f"Reading {self.name}", done, max(done, total))


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(
            f'Line {line} is not UTF-8 text. Save the file as UTF-8 (in Excel: "CSV UTF-8").'
        ) from error


def number(text: str | None) -> float:
    """Raises ValueError with the words for a rejection. A decimal comma is as good as a point."""
    try:
        return float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        if not text or text.isspace():
            raise ValueError("a coordinate is missing") from None
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise ValueError(f"{text.strip()[:40]!r} is not a number") from None


def size_of(width: Any, height: Any) -> tuple[float, float]:
    """A declared size, which is only ever compared. One that cannot be read is as good as none."""
    try:
        return float(width), float(height)
    except (TypeError, ValueError, OverflowError):
        return 0, 0
