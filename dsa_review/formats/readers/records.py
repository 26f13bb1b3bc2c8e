"""What a reader is given and what it hands back."""

import locale
import math
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import normalize

from dsa_review.formats import limits
from dsa_review.formats.readers.matching import ImageIndex, Match
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.names import name_key
from dsa_review.model.reading import ImportQuestion

NO_SCORE = math.nan
NUMBERS_PER_BOX = 6
DEFAULT_CLASS = "defect"
"""The class of a shape from a tool that does not ask for one."""
_CAUSES_KEPT = 10
_FIRST_ROWS, _MOST_ROWS, _IMAGES_SPREAD = 1_000, 100_000, 250
"""The sample holds the images of the first rows, and so many more from all over the image folder."""

Shape = tuple[float, float, float, float]


class NotLabels(UserError):
    """The file is sound, but is not any tool's labels."""


@dataclass(slots=True, eq=False)
class ImageRecord:
    """What one file says that one labeler drew on one image."""

    file: LabelFile
    reference: str
    """The image, as the file names it."""
    match: Match
    width: int
    height: int
    """In pixels, of the first image that fits. Formats that count in fractions multiply by these."""
    labeler: str
    declared_size: tuple[float, float] = (0, 0)
    labels: list[str] = field(default_factory=list)
    numbers: array[float] = field(default_factory=lambda: array("d"))
    """For each box: x1, y1, x2, y2, the score, and 1 if it is another shape's envelope."""
    unreadable: int = 0
    causes: tuple[str, ...] = ()
    excess: int = 0
    """Boxes past the limit for one image."""
    marks: int = 0
    """Points and lines. They are no boxes, but say that the image is not clean."""
    tags: int = 0
    notices: tuple[str, ...] = ()
    question: ImportQuestion | None = None
    """Which folder's image it means, if its name fits several."""

    def add(self, label: str | None, box: Shape, score: float = NO_SCORE, envelope: bool = False) -> None:
        names = self.file.class_names
        if (label := label or "") not in names:
            names[label] = label.strip() if name_key(label) else ""
        if not names[label]:
            self.reject("it has no class")
        elif len(self.labels) == limits.BOXES_PER_IMAGE:
            self.excess += 1
        else:
            self.labels.append(names[label])
            self.numbers.extend((*box, score, envelope))

    def reject(self, cause: str) -> None:
        """Count a box that could not be read."""
        self.unreadable += 1
        if len(self.causes) < _CAUSES_KEPT:
            self.causes += (cause,)

    @property
    def boxes_read(self) -> int:
        return len(self.labels) + self.unreadable + self.excess


class SampledRow(NamedTuple):
    """A box, or a row that says "nothing found", with the values that the reader had no use for."""

    box: Sequence[float]
    unused: Callable[[], Mapping[str, str]]


@dataclass(slots=True, eq=False)
class LabelFile:
    """One file while it is read: what its reader needs to know, and what it finds out besides the records."""

    name: str
    """Relative to the source's folder."""
    place: str
    """The whole path without its suffix, which names the image in a format with a file per image."""
    index: ImageIndex
    progress: Progress
    class_names: dict[str, str]
    """One string for each class name, however many boxes have it."""
    columns: Mapping[str, str]
    """The roles that were chosen, by header."""
    format: str = ""
    in_fractions: bool = False
    """The file gives coordinates as fractions of the image's size."""
    from_coco_annotator: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    """The role in which each column or key was read."""
    sample: dict[tuple[int, ...], list[SampledRow]] = field(default_factory=dict)
    """The rows of some images, by image, in which to look for a column that names the labeler."""
    likely_labelers: Sequence[str] = ()
    """Unused columns that name the labeler if any image has two values in them."""
    _records_begun: int = 0
    _sampled: int = 0

    def record(
        self, references: Sequence[str], labeler: str = "", respell: Callable[[str], str] | None = None
    ) -> ImageRecord:
        """Begin an empty record for the image that `references` name, the most trusted first."""
        self._records_begun += 1
        if self._records_begun > limits.RECORDS_PER_FILE:
            raise UserError(f"The file is over the limit of {limits.RECORDS_PER_FILE:,} image records.")
        match = self.index.find(references, respell)
        image = self.index.images[match.fits[0]] if match.fits else None
        width, height = (image.width, image.height) if image else (1, 1)
        return ImageRecord(self, next(filter(None, references), ""), match, width, height, labeler.strip())

    def chosen(self, role: str) -> list[str]:
        """The headers that were given this role."""
        return [header for header, own in self.columns.items() if own == role]

    def sampled_rows(self, record: ImageRecord) -> list[SampledRow] | None:
        """The list to which the record's next row belongs, if its image is in the sample."""
        if self._sampled >= _MOST_ROWS or not record.match.fits:
            return None
        # By all fits: a name that may mean several images must not pile its boxes on those of the first.
        fits, stride = record.match.fits, len(self.index.images) // _IMAGES_SPREAD + 1
        if fits[0] % stride and self._sampled >= _FIRST_ROWS and fits not in self.sample:
            return None
        self._sampled += 1
        return self.sample.setdefault(fits, [])

    def step(self, done: int, total: int) -> None:
        if not done % 4096 and done:
            self.progress(f"Reading {self.name}", done, max(done, total))


def text_of(data: bytes) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or this Windows' code page: elsewhere the Western one."""
    from charset_normalizer import from_bytes

    own = locale.getencoding()
    page = own if own.startswith("cp") and own != "cp65001" else "cp1252"
    # Labels are not prose. Judged by how it reads, a class named "270°C" is garbled, so nothing is judged.
    found = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", page],
        steps=1,
        chunk_size=1,
        threshold=10,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise UserError(f"The file is not text in UTF-8, UTF-16 or the code page {page}. Save it as UTF-8.")
    return str(found)


def number(text: str | None) -> float:
    """Raises ValueError with the words for a rejection. A decimal comma is as good as a point."""
    try:
        return float(text)  # type: ignore[arg-type]
    except TypeError, ValueError:
        if not text or text.isspace():
            raise ValueError("a coordinate is missing") from None
    try:
        return float(normalize("NFKC", text).replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise ValueError(f"{text.strip()[:40]!r} is not a number") from None


def size_of(width: Any, height: Any) -> tuple[float, float]:
    """A declared size. One that cannot be read, or cannot be an image's, is as good as none."""
    try:
        size = float(width), float(height)
    except TypeError, ValueError, OverflowError:
        return 0, 0
    return size if all(1 < side <= limits.PIXELS_PER_IMAGE for side in size) else (0, 0)
