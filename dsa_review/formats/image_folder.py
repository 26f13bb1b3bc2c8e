"""Finding and describing the images in a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from dsa_review.formats import limits
from dsa_review.formats.copies import fingerprint
from dsa_review.formats.decoding import load_image
from dsa_review.formats.files import (
    IMAGE_SUFFIXES,
    cause,
    digest,
    in_threads,
    read_file,
    suffix_of,
    users_files,
)
from dsa_review.formats.pixels import to_8_bits
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo

__all__ = ["IMAGE_SUFFIXES", "scan_images"]


def scan_images(
    root: Path, known: Sequence[ImageInfo] = (), progress: Progress = no_progress
) -> tuple[list[ImageInfo], list[Problem]]:
    """List the readable images under `root` by path, each with its fingerprint, and the problems found.

    A file that is one of `known`, under any name, is decoded again only if that has no fingerprint.
    """
    if not root.is_dir():
        raise UserError(f"The image folder {root} does not exist, or is not a folder.")
    problems: list[Problem] = []
    earlier = {image.path: image for image in known}
    images: list[ImageInfo] = []
    unread = []
    for path, entry in users_files(root, problems):
        if suffix_of(path) not in IMAGE_SUFFIXES:
            continue
        if len(images) % 1024 == 1023:
            progress("Checking images", min(len(images), len(earlier)), len(earlier))
        try:
            stat = entry.stat()
        except OSError as error:
            problems.append(Problem(path, f"The file cannot be read: {cause(error)}.", path, "rejected"))
            continue
        image = earlier.get(path)
        if (
            image
            and image.fingerprint
            and (image.byte_size, image.modified_ns) == (stat.st_size, stat.st_mtime_ns)
        ):
            images.append(image)
        else:
            unread.append(ImageInfo(path, 0, 0, byte_size=stat.st_size, modified_ns=stat.st_mtime_ns))

    by_digest = {image.digest: image for image in known if image.fingerprint}

    def describe(image: ImageInfo) -> ImageInfo | None:
        try:
            data = read_file(f"{root}{os.sep}{image.path}", limits.IMAGE_FILE_BYTES)
            if same := by_digest.get(file_digest := digest(data)):
                return replace(same, path=image.path, modified_ns=image.modified_ns)
            values, orientation, plain = load_image(data)
        except UserError as error:
            problems.append(Problem(image.path, str(error), image.path, "rejected"))
            return None
        return replace(
            image,
            width=values.shape[1],
            height=values.shape[0],
            digest=file_digest,
            plain=plain,
            orientation=orientation,
            fingerprint=fingerprint(to_8_bits(values)),
        )

    images += filter(None, in_threads(describe, unread, "Reading images", progress))
    problems += [_turned(image) for image in images if image.orientation != 1]
    images.sort(key=lambda image: image.path)
    return images, sorted(problems, key=lambda problem: (problem.file, problem.message))


def _turned(image: ImageInfo) -> Problem:
    message = (
        f"The image has EXIF orientation {image.orientation}, and is shown and exported upright. Check its "
        "boxes: COCO Annotator, and LabelImg before 1.8.4, draw on the unturned picture."
    )
    return Problem(image.path, message, image.path)
