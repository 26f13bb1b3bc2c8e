"""Finding the images in a folder, and which of them hold the same picture.

Decoding every image would take far longer than the rest of an import. So `ImageInfo.picture` says only as
much as it takes to tell the images apart, and grows when a look-alike turns up:

    tables/stream    a JPEG, among others of its size that were all coded with the same tables
    row              a hash of the first row
    row:top          with a hash of the top eighth, where other files begin with the same row
    row:top:whole    with a hash of all pixels, where they share that too
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from dsa_review.formats import limits, pixels
from dsa_review.formats.files import (
    IMAGE_SUFFIXES,
    cause,
    digest,
    in_threads,
    read_file,
    suffix_of,
    users_files,
)
from dsa_review.formats.image_headers import any_header, glimpse_of_top, read_header
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo

__all__ = ["IMAGE_SUFFIXES", "scan_images"]


def scan_images(
    root: Path, known: Sequence[ImageInfo] = (), progress: Progress = no_progress
) -> tuple[list[ImageInfo], list[Problem]]:
    """The readable images under `root`, by path. One of `known` is not read again unless it has changed."""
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
        if image and (image.byte_size, image.modified_ns) == (stat.st_size, stat.st_mtime_ns):
            images.append(image)
        else:
            unread.append(ImageInfo(path, 0, 0, byte_size=stat.st_size, modified_ns=stat.st_mtime_ns))

    def read(
        chosen: list[ImageInfo], describe: Callable[[ImageInfo, bytes], ImageInfo], what: str
    ) -> list[ImageInfo]:
        def one(image: ImageInfo) -> ImageInfo | None:
            try:
                return describe(image, read_file(f"{root}{os.sep}{image.path}", limits.IMAGE_FILE_BYTES))
            except UserError as error:
                problems.append(Problem(image.path, str(error), image.path, "rejected"))
                return None

        return [image for image in in_threads(one, chosen, what, progress) if image]

    images += read(unread, _described, "Reading images")
    images, doubtful = _apart(images, _jpegs_among_other_codings(images))
    images += read(doubtful, _glimpsed, "Comparing images")
    for hashes, look_closer in enumerate((_with_top, _with_whole), 1):
        images, doubtful = _apart(images, _look_alikes(images, hashes))
        images += read(doubtful, look_closer, "Comparing images")

    problems += [_turned(image) for image in images if image.orientation != 1]
    images.sort(key=lambda image: image.path)
    return images, sorted(problems, key=lambda problem: (problem.file, problem.message))


def _described(image: ImageInfo, data: bytes) -> ImageInfo:
    header = read_header(data)
    return replace(
        image,
        width=header.width,
        height=header.height,
        digest=digest(data),
        picture=header.glimpse or header.coding,
        plain=header.plain,
        orientation=header.orientation,
    )


def _glimpsed(image: ImageInfo, data: bytes) -> ImageInfo:
    return replace(image, picture=any_header(data).glimpse)


def _with_top(image: ImageInfo, data: bytes) -> ImageInfo:
    return replace(image, picture=f"{image.picture}:{glimpse_of_top(data, image.height // 8 + 1)}")


def _with_whole(image: ImageInfo, data: bytes) -> ImageInfo:
    return replace(image, picture=f"{image.picture}:{digest(pixels.decode(data).tobytes())}")


def _mixed(pairs: Iterable[tuple[Hashable, Hashable]]) -> set[Hashable]:
    """The keys that come with more than one value."""
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key for key, found in values.items() if len(found) > 1}


def _jpegs_among_other_codings(images: list[ImageInfo]) -> list[bool]:
    sizes = _mixed(((image.width, image.height), image.picture.rpartition("/")[0]) for image in images)
    return ["/" in image.picture and (image.width, image.height) in sizes for image in images]


def _look_alikes(images: list[ImageInfo], hashes: int) -> list[bool]:
    """Images whose `picture` has that many hashes, and is how another file's begins."""
    forms = ((image.picture.split(":"), image.digest) for image in images if "/" not in image.picture)
    # A copy of a file that had a closer look earlier needs the longer form too.
    shared = _mixed(
        (":".join(parts[:hashes]), (file, len(parts) > hashes))
        for parts, file in forms
        if len(parts) >= hashes and parts[0]
    )
    return [image.picture in shared for image in images]


def _apart(images: list[ImageInfo], flags: list[bool]) -> tuple[list[ImageInfo], list[ImageInfo]]:
    parts: tuple[list[ImageInfo], list[ImageInfo]] = [], []
    for image, flag in zip(images, flags, strict=True):
        parts[flag].append(image)
    return parts


def _turned(image: ImageInfo) -> Problem:
    message = (
        f"The image has EXIF orientation {image.orientation}, and is shown and exported upright. Check its "
        "boxes: COCO Annotator, and LabelImg before 1.8.4, draw on the unturned picture."
    )
    return Problem(image.path, message, image.path)
