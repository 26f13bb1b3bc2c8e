"""One labeler's imported work, complete in itself."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Problem
from dsa_review.model.reading import FOLDER, Reading


class Tally(msgspec.Struct, frozen=True):
    """Boxes read = kept + repaired + rejected. Shapes that are not boxes are ignored."""

    kept: int = 0
    repaired: int = 0
    rejected: int = 0
    ignored: int = 0


class Mention(NamedTuple):
    """Says how a record names its image."""

    reference: str
    """The name as the file has it."""
    closeness: int
    """How many of its last parts the image's path shares, or 0 if it names another subfolder."""


@dataclass(frozen=True, eq=False)
class Labeler:
    """Holds what one labeler drew: as read from one source, or joined from all of theirs."""

    name: str
    images: tuple[str, ...]
    """The images that this labeler has a record for, with or without boxes, as `ImageInfo.path`."""
    class_names: tuple[str, ...]
    """As the labeler wrote them, without outer spaces. Each is used by at least one box."""
    boxes: Boxes
    """`image` points into `images` and `label` into `class_names`. `id` is 0 until a project takes them."""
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
    former_paths: dict[str, str] = field(default_factory=dict)
    """For each image that was renamed after the source was read: the path that the source knows it by.

    That is empty if the source has dropped the record, and given its name to another picture.
    """
    reading: Reading = field(default_factory=Reading)
    mentions: dict[str, Mention] = field(default_factory=dict)
    """By the path under which each image was read. They serve the reading, and are not stored."""

    @property
    def unread(self) -> set[str]:
        """Images whose record could not be read. Nothing may count them as checked and empty."""
        named = {problem.image for problem in self.problems if problem.image and problem.kind == "rejected"}
        return named - set(self.images) if named else named

    @property
    def certain_images(self) -> set[str]:
        """The images with a record, less those that an open question may yet exchange for others."""
        doubts = (one for one in self.reading.open_questions if one.key.startswith(FOLDER))
        return set(self.images).difference(
            *(one.images_among(self.images, self.former_paths) for one in doubts)
        )

    def file_of(self, image: str) -> str:
        """Name the file that holds the record for an image."""
        return self._file_by_image.get(image, "")

    def on_images(self, paths: Collection[str]) -> Labeler:
        """Keep only the records of these images."""
        keep = np.array([path in paths for path in self.images], bool)
        if keep.all():
            return self
        boxes = self.boxes[keep[self.boxes.image]]
        used, label = np.unique(boxes.label, return_inverse=True)
        images = tuple(path for path in self.images if path in paths)
        return replace(
            self,
            images=images,
            files=tuple(map(self.file_of, images)),
            class_names=tuple(self.class_names[number] for number in used),
            boxes=boxes.with_columns(image=(np.cumsum(keep) - 1)[boxes.image], label=label),
        )

    def with_paths(self, moves: Mapping[str, str]) -> Labeler:
        """Refer to each image in `moves` by its new path."""
        problems = (
            msgspec.structs.replace(one, image=moves[one.image]) if one.image and one.image in moves else one
            for one in self.problems
        )
        former = {moves.get(path, path): name for path, name in self.former_paths.items()}
        # A name that the files use for one picture does not pass to another that merely had it since.
        taken = set(former.values())
        former = {new: old for old, new in moves.items() if old not in taken} | former
        return replace(
            self,
            images=tuple(moves.get(path, path) for path in self.images),
            problems=tuple(problems),
            former_paths={path: name for path, name in former.items() if path != name},
        )

    @cached_property
    def _file_by_image(self) -> dict[str, str]:
        return dict(zip(self.images, self.files, strict=False))


def joined(parts: Sequence[Labeler]) -> Labeler:
    """Join the records under the first part's name and source. Of two for one image, the later counts."""
    if len(parts) == 1:
        return parts[0]
    owner = {path: number for number, part in enumerate(parts) for path in part.images}
    kept = [
        part.on_images({path for path in part.images if owner[path] == number})
        for number, part in enumerate(parts)
    ]
    names = sorted({name for part in kept for name in part.class_names})
    tables, first = [], 0
    for part in kept:
        label = np.array([names.index(name) for name in part.class_names], np.int64)[part.boxes.label]
        tables.append(part.boxes.with_columns(image=part.boxes.image + first, label=label))
        first += len(part.images)
    return replace(
        parts[0],
        images=tuple(path for part in kept for path in part.images),
        files=tuple(part.file_of(path) for part in kept for path in part.images),
        class_names=tuple(names),
        boxes=Boxes.concat(tables),
        format=", ".join(dict.fromkeys(part.format for part in parts)),
        hashes={file: digest for part in parts for file, digest in part.hashes.items()},
        tally=Tally(*np.sum([msgspec.structs.astuple(part.tally) for part in parts], axis=0).tolist()),
        problems=tuple(problem for part in parts for problem in part.problems),
    )
