"""Listing a lot's image files with their digests. Nothing is decoded here: the worker does that, once."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dsa_review.formats import limits
from dsa_review.formats.files import (
    IMAGE_SUFFIXES,
    cause,
    digest,
    in_threads,
    read_file,
    suffix_of,
    users_files,
)
from dsa_review.model.errors import Problem, Progress, UserError
from dsa_review.model.images import ImageInfo

Listing = tuple[tuple[ImageInfo, ...], tuple[Problem, ...]]
"""The images, sorted by path and not yet sized, and the files that cannot be read."""


def list_images(root: Path, known: Sequence[ImageInfo], progress: Progress) -> Listing:
    """List the images under `root`, and those of `known` that lie outside it.

    One of `known` is read again only if its size or time has changed.
    """
    problems: list[Problem] = []
    earlier = {image.path: image for image in known}

    def describe(path: str) -> ImageInfo | None:
        image = earlier.get(path) or ImageInfo(path, 0, 0)
        try:
            stat = image.file_in(root).stat()
            if (image.byte_size, image.modified_ns) == (stat.st_size, stat.st_mtime_ns):
                return image
            own = digest(read_file(image.file_in(root), limits.IMAGE_FILE_BYTES))
        except (UserError, OSError) as error:
            problems.append(Problem(path, cause(error), path, "rejected"))
            return None
        return replace(
            image, width=0, height=0, digest=own, byte_size=stat.st_size, modified_ns=stat.st_mtime_ns
        )

    inside = {path for path, _ in users_files(root, problems) if suffix_of(path) in IMAGE_SUFFIXES}
    paths = sorted(inside | {image.path for image in known if image.outside})
    images = tuple(filter(None, in_threads(describe, paths, "Listing the images", progress)))
    if not images:
        why = f" {problems[0].file}: {problems[0].message}" if problems else ""
        raise UserError(f"{root} holds no readable PNG, JPEG, BMP or TIFF image.{why}")
    return images, tuple(problems)


def is_intact(root: Path, image: ImageInfo) -> bool:
    """Tell whether the file can be read, and still is the one that was listed."""
    try:
        return digest(read_file(image.file_in(root), limits.IMAGE_FILE_BYTES)) == image.digest
    except UserError:
        return False
