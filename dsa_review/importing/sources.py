"""Reading the paths that the user gives: the image folder, and one or several labelers' files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dsa_review.formats.files import suffix_of, users_files
from dsa_review.formats.image_folder import IMAGE_SUFFIXES, scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.model.dataset import MERGED_DATASETS
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler


@dataclass(frozen=True)
class ImageFolder:
    root: Path
    images: tuple[ImageInfo, ...]
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Source:
    """A file or folder of labels, and the name that the user gave its labeler, if any."""

    path: Path
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Source":
        """`[NAME=]PATH`. A path that exists may itself hold an equals sign."""
        name, equals, path = text.partition("=")
        if not equals or Path(text).exists():
            return cls(Path(text))
        return cls(Path(path).expanduser(), name.strip() or None)


def read_image_folder(root: Path, progress: Progress = no_progress) -> ImageFolder:
    if not root.is_dir():
        raise UserError(f"The image folder {root} does not exist. Check the path.")
    images, problems = scan_images(root, progress=progress)
    if not images:
        cause = f" {problems[0].file}: {problems[0].message}" if problems else ""
        raise UserError(f"{root} holds no readable PNG, JPEG, BMP or TIFF image.{cause}")
    return ImageFolder(root.resolve(), tuple(images), tuple(problems))


def read_source(
    source: Source, images: Sequence[ImageInfo], progress: Progress = no_progress
) -> list[Labeler]:
    return [
        replace(
            labeler,
            source=source.path.resolve().as_posix(),
            name=f"{labeler.name} (labeler)" if labeler.name in MERGED_DATASETS else labeler.name,
        )
        for labeler in read_labels(source.path, images, source.name, progress)
    ]


LABEL_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".txt")
_MOST_PARTS = 64
Reading = list[Labeler] | UserError


class _Survey(NamedTuple):
    images: int
    labels: int
    beside: bool
    """Label files lie next to their images, as LabelImg and LabelMe save them by default."""


def images_and_labels(
    paths: Sequence[Path], has_images: bool, progress: Progress
) -> tuple[Path | None, list[Path]]:
    """Among dropped paths, the image folder, if there is one, and the sources of labels."""
    surveys = {path: _survey(path, progress) for path in paths}
    # Once there is an image folder, one that also holds labels is a labeler's copy of it.
    folders = [path for path, has in surveys.items() if has.images and not (has_images and has.labels)]
    root = max(folders, key=lambda path: (not surveys[path].labels, surveys[path].images), default=None)
    pictures = [path for path in paths if suffix_of(path.name) in IMAGE_SUFFIXES and path.is_file()]
    labels = [path for path in paths if path not in pictures and (path != root or surveys[path].beside)]
    return root or (pictures[0].parent if pictures else None), labels


def read_labelers(path: Path, images: Sequence[ImageInfo], progress: Progress) -> dict[Path, Reading]:
    """By source. A folder whose parts label the same images holds several labelers, and is taken apart:
    read as one, it would lose all but one's boxes."""
    whole = _read(path, images, progress)
    if not path.is_dir() or (isinstance(whole, list) and not any(map(_has_rival_records, whole))):
        return {path: whole}
    parts = {part: _read(part, images, progress) for part in _parts(path, progress)}
    covered = [
        {image for labeler in found for image in labeler.images}
        for found in parts.values()
        if isinstance(found, list)
    ]
    # Files of one image each are one labeler's, left behind after a change of format.
    covered = [own for own in covered if len(own) > 1]
    several = len(covered) > 1 and sum(map(len, covered)) >= 1.25 * len(set().union(*covered))
    return parts if several else {path: whole}


def read_sources(sources: Iterable[Source], images: Sequence[ImageInfo], progress: Progress) -> list[Labeler]:
    """All their labelers, or the first error. A source that the user named is never taken apart."""
    labelers = []
    for source in sources:
        if source.name:
            labelers += read_source(source, images, progress)
            continue
        for reading in read_labelers(source.path, images, progress).values():
            if isinstance(reading, UserError):
                raise reading
            labelers += reading
    return labelers


def _read(path: Path, images: Sequence[ImageInfo], progress: Progress) -> Reading:
    try:
        return read_source(Source(path), images, progress)
    except UserError as error:
        return error


def _has_rival_records(labeler: Labeler) -> bool:
    troubled = {problem.image for problem in labeler.problems if problem.kind in ("rejected", "ignored")}
    return len(troubled - {None}) >= 0.25 * len(labeler.images)


def _parts(folder: Path, progress: Progress) -> list[Path]:
    with suppress(OSError):
        children = sorted(child for child in folder.iterdir() if not child.name.startswith((".", "__MACOSX")))
        if len(children) <= _MOST_PARTS:
            whole_exports = set(LABEL_SUFFIXES) - {".txt"}
            return [
                one
                for one in children
                if suffix_of(one.name) in whole_exports or _survey(one, progress).labels
            ]
    return []


def _survey(path: Path, progress: Progress) -> _Survey:
    images, labels = set(), set()
    for name, _ in users_files(path, []) if path.is_dir() else ():
        progress(f"Looking into {path.name}", 0, 0)
        if (suffix := suffix_of(name)) in IMAGE_SUFFIXES:
            images.add(name[: -len(suffix)])
        elif suffix in LABEL_SUFFIXES:
            labels.add(name[: -len(suffix)])
    return _Survey(len(images), len(labels), not images.isdisjoint(labels))
