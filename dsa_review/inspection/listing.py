"""Listing a lot's image files with their digests. Nothing is decoded here: the worker does that, once."""

from collections.abc import Sequence
from pathlib import Path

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
"""The images, sorted by path and without their sizes, and the files that cannot be read."""


def list_images(root: Path, known: Sequence[ImageInfo], progress: Progress) -> Listing:
    """List the images under `root`. One of `known` is read again only if its size or time has changed."""
    problems: list[Problem] = []
    earlier = {image.path: image for image in known}

    def describe(path: str) -> ImageInfo | None:
        try:
            stat, image = (root / path).stat(), earlier.get(path)
            if image and (image.byte_size, image.modified_ns) == (stat.st_size, stat.st_mtime_ns):
                return image
            own = digest(read_file(root / path, limits.IMAGE_FILE_BYTES))
        except (UserError, OSError) as error:
            problems.append(Problem(path, cause(error), path, "rejected"))
            return None
        return ImageInfo(path, 0, 0, own, byte_size=stat.st_size, modified_ns=stat.st_mtime_ns)

    paths = sorted(path for path, _ in users_files(root, problems) if suffix_of(path) in IMAGE_SUFFIXES)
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
