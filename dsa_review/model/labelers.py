"""One labeler's imported work, complete in itself."""

from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Problem


class Tally(msgspec.Struct, frozen=True):
    """Boxes read = kept + repaired + rejected. Shapes that are not boxes are ignored."""

    kept: int = 0
    repaired: int = 0
    rejected: int = 0
    ignored: int = 0


@dataclass(frozen=True, eq=False)
class Labeler:
    name: str
    images: tuple[str, ...]
    """The images that this labeler has a record for, with or without boxes, as `ImageInfo.path`."""
    class_names: tuple[str, ...]
    """As the labeler wrote them, without outer spaces. Each is used by at least one box."""
    boxes: Boxes
    """`image` points into `images` and `label` into `class_names`. `labeler` and `id` are unset."""
    source: str = ""
    """The file or folder that was imported."""
    format: str = ""
    files: tuple[str, ...] = ()
    """For each of `images`, the file that holds its record, relative to the source's folder."""
    hashes: dict[str, str] = field(default_factory=dict)
    """SHA-256 of each file that was read, named as in `files`."""
    tally: Tally = field(default_factory=Tally)
    problems: tuple[Problem, ...] = ()
    is_model: bool = False
    """The boxes are a model's, with scores, and not a person's."""

    @property
    def unread(self) -> set[str]:
        """Images whose record could not be read. Nothing may count them as checked and empty."""
        named = {problem.image for problem in self.problems if problem.image and problem.kind == "rejected"}
        return named - set(self.images) if named else named

    def file_of(self, image: str) -> str:
        """The file that holds the record for an image."""
        return self._file_by_image.get(image, "")

    @cached_property
    def _file_by_image(self) -> dict[str, str]:
        return dict(zip(self.images, self.files, strict=False))
