"""Reading the paths that the user gives: the image folder, and one or several labelers' files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from dsa_review.formats.files import IMAGE_SUFFIXES, suffix_of, users_files
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.formats.readers.tree import LABEL_SUFFIXES
from dsa_review.importing.cross_checks import with_doubts_settled, without_piles
from dsa_review.model.dataset import MERGED_DATASETS
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.reading import COLUMN_ROLES, NO_CHOICES, Reading

_ARCHIVES = (".zip", ".7z", ".gz", ".tgz", ".tar", ".rar")
_MOST_PARTS = 64


@dataclass(frozen=True)
class ImageFolder:
    """Holds the images that were found in a folder, and what is wrong with the others."""

    root: Path
    images: tuple[ImageInfo, ...]
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Source:
    """Names a file, folder or zip archive of labels, and says how the user wants it read."""

    path: Path
    name: str | None = None
    """Of its labeler."""
    reading: Reading = NO_CHOICES

    @classmethod
    def parse(cls, text: str, reading: Reading = NO_CHOICES) -> Source:
        """Read `[NAME=]PATH`. A path that exists may itself hold an equals sign."""
        name, equals, path = text.partition("=")
        if not equals or Path(text).exists():
            return cls(Path(text), None, reading)
        return cls(Path(path).expanduser(), name.strip() or None, reading)


def parse_columns(texts: Iterable[str]) -> dict[str, str]:
    """Read each `HEADER=ROLE`."""
    columns = {}
    for text in texts:
        header, _, role = text.rpartition("=")
        if not header.strip() or role.strip().lower() not in COLUMN_ROLES:
            raise UserError(f"--column {text} is not HEADER=ROLE. The roles are {', '.join(COLUMN_ROLES)}.")
        columns[" ".join(header.split())] = role.strip().lower()
    return columns


def refuse_unknown_columns(columns: Iterable[str], labelers: Sequence[Labeler]) -> None:
    """A choice for a header that no file has is a typing mistake, and must not pass for having worked."""
    known = dict.fromkeys(header for labeler in labelers for header in labeler.reading.roles)
    if unknown := [header for header in columns if header not in known]:
        raise UserError(f"No label file has a column {unknown[0]}. They have: {', '.join(known) or 'none'}.")


def reading_notes(labelers: Sequence[Labeler]) -> list[str]:
    """Say how the files were read where they allowed several readings, and what is still to be answered."""
    notes = [
        f"{problem.file}: {problem.message}"
        for labeler in labelers
        for problem in labeler.problems
        if problem.kind == "inferred"
    ]
    notes += [
        f"A question about {labeler.name} stops the export until you answer it. {question.text}"
        for labeler in labelers
        for question in labeler.reading.open_questions
    ]
    return list(dict.fromkeys(notes))


def read_image_folder(root: Path, progress: Progress = no_progress) -> ImageFolder:
    if root.is_file():
        is_archive = suffix_of(root.name) in _ARCHIVES
        what = f"a {suffix_of(root.name)[1:]} archive. Unpack it, and" if is_archive else "a file:"
        raise UserError(f"{root} is not a folder but {what} give the folder that holds the images.")
    if not root.is_dir():
        raise UserError(f"The image folder {root} does not exist. Check the path.")
    images, problems = scan_images(root, progress=progress)
    if not images:
        packed = [name for name, _ in users_files(root, []) if suffix_of(name) in _ARCHIVES]
        cause = f" {problems[0].file}: {problems[0].message}" if problems else ""
        cause = cause or (f" If they are in the archive {packed[0]}, unpack it." if packed else "")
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
        for labeler in read_labels(source.path, images, source.name, progress, source.reading)
    ]


def read_parts(
    source: Source, images: Sequence[ImageInfo], progress: Progress
) -> dict[Path, list[Labeler] | UserError]:
    """Read a source, or say why it cannot be.

    In a folder that holds a file or subfolder for each labeler, each of those is a source of its own, so
    that it can be replaced or read again by itself.
    """

    def read(path: Path) -> list[Labeler] | UserError:
        try:
            return read_source(replace(source, path=path), images, progress)
        except UserError as error:
            return error

    whole = read(source.path)
    if isinstance(whole, UserError) or source.name or not source.path.is_dir():
        return {source.path: whole}
    homes = [{file.partition("/")[0] for file in labeler.files} for labeler in whole]
    parts = set().union(*homes)
    can_stand_alone = max(map(len, homes)) == 1 and all(len(labeler.boxes) for labeler in whole)
    if not can_stand_alone or not 1 < len(parts) <= _MOST_PARTS:
        return {source.path: whole}
    lost = (problem.file for labeler in whole for problem in labeler.problems if problem.kind == "rejected")
    parts |= {file.partition("/")[0] for file in lost}
    return {source.path / part: read(source.path / part) for part in sorted(parts)}


def read_sources(sources: Iterable[Source], images: Sequence[ImageInfo], progress: Progress) -> list[Labeler]:
    """Read all their labelers, or raise the first error."""
    labelers = []
    for source in sources:
        for found in read_parts(source, images, progress).values():
            if isinstance(found, UserError):
                raise found
            labelers += found
    return labelers


def cross_checked(
    labelers: Sequence[Labeler], images: Sequence[ImageInfo], progress: Progress = no_progress
) -> list[Labeler]:
    """Settle what the labelers' boxes show of how each other's files are meant, and leave out piles."""
    read = cached_reader(lambda source: read_source(source, images, progress))
    return without_piles(with_doubts_settled(labelers, partial(reread, read)))


def cached_reader(read: Callable[[Source], list[Labeler]]) -> Callable[[Labeler], list[Labeler]]:
    """Make a function that reads a labeler's source as before, once for all who were read in the same way."""
    known: dict[bytes, list[Labeler]] = {}

    def read_again(labeler: Labeler) -> list[Labeler]:
        reading = labeler.reading
        choices = reading.columns, reading.classes, reading.answers, reading.digest
        key = msgspec.json.encode((labeler.source, choices))
        if key not in known:
            known[key] = read(Source(Path(labeler.source), None, reading))
        return known[key]

    return read_again


def reread(read_again: Callable[[Labeler], list[Labeler]], labeler: Labeler) -> Labeler:
    """Read the labeler's source again, and pick the same person from it."""
    for one in read_again(labeler):
        if one.reading.person == labeler.reading.person:
            return replace(one, name=labeler.name)
    raise UserError(f"{labeler.source} no longer holds the labeler {labeler.name}.")


class _Survey(NamedTuple):
    images: int
    labels: int
    beside: bool
    """Label files lie next to their images, as LabelImg and LabelMe save them by default."""


def images_and_labels(
    paths: Sequence[Path], has_images: bool, progress: Progress
) -> tuple[Path | None, list[Path]]:
    """Among dropped paths, find the image folder, if there is one, and the sources of labels."""
    surveys = {path: _survey(path, progress) for path in paths}
    # Once there is an image folder, one that also holds labels is a labeler's copy of it.
    folders = [path for path, has in surveys.items() if has.images and not (has_images and has.labels)]
    root = max(folders, key=lambda path: (not surveys[path].labels, surveys[path].images), default=None)
    pictures = [path for path in paths if suffix_of(path.name) in IMAGE_SUFFIXES and path.is_file()]
    labels = [path for path in paths if path not in pictures and (path != root or surveys[path].beside)]
    return root or (pictures[0].parent if pictures else None), labels


def _survey(path: Path, progress: Progress) -> _Survey:
    images, labels = set(), set()
    for name, _ in users_files(path, []) if path.is_dir() else ():
        progress(f"Looking into {path.name}", 0, 0)
        if (suffix := suffix_of(name)) in IMAGE_SUFFIXES:
            images.add(name[: -len(suffix)])
        elif suffix in LABEL_SUFFIXES:
            labels.add(name[: -len(suffix)])
    return _Survey(len(images), len(labels), not images.isdisjoint(labels))
