"""Reading a labeler's export, whichever tool wrote it."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from dsa_review.formats.files import IMAGE_SUFFIXES, digest, suffix_of
from dsa_review.formats.readers.class_lists import is_class_list, may_be_class_list
from dsa_review.formats.readers.collect import collect
from dsa_review.formats.readers.doubts import settle_folders
from dsa_review.formats.readers.matching import ImageIndex
from dsa_review.formats.readers.people import name_by_folder
from dsa_review.formats.readers.records import ImageRecord
from dsa_review.formats.readers.source import SourceContents
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.reading import NO_CHOICES, Reading
from dsa_review.model.wording import counted


class NoUsableBox(UserError):
    """A source gave no box. `reading` says how it was read, so that the user can choose otherwise."""

    def __init__(self, message: str, reading: Reading) -> None:
        super().__init__(message)
        self.reading = reading


def read_labels(
    path: Path,
    images: Sequence[ImageInfo],
    name: str | None = None,
    progress: Progress = no_progress,
    reading: Reading = NO_CHOICES,
) -> list[Labeler]:
    """Read the labelers in a file, folder or zip archive, with their boxes on `images`, sorted by name.

    They are those named inside, or else one with `name` or the source's own name. Among several,
    `name` picks the one that has it, or else is put before each as `name/inner`. Problems of whole files go
    with the first labeler.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    if not path.is_dir() and not path.is_file():
        raise UserError(
            f"The labels {path} do not exist. Check the path, or import them from where they are now."
        )
    if path.is_file() and is_class_list(path.name):
        path = path.parent
    source = SourceContents(path, ImageIndex(images), reading, progress)
    if path.is_file() and source.passed_over and may_be_class_list(path.name):
        return read_labels(path.parent, images, name, progress, reading)
    reading = _as_found(source, reading)
    settle_folders(source.records, images, str(source.root), reading.answers)
    notes = _notes(reading, name_by_folder(source.records))

    labelers: list[Labeler] = []
    people = _people(source.records, name, path.name if path.is_dir() else path.stem)
    for person, records in people.items():
        progress("Checking boxes", len(labelers), len(people))
        labelers.append(collect(person, records, images, reading))
    if not any(len(labeler.boxes) for labeler in labelers):
        raise NoUsableBox(f"{path} has no usable box. {_what_was_found(source, labelers)}", reading)

    # Someone who worked only on images that are not here is no labeler of these, but is still reported.
    absent = [problem for own in labelers if not own.images for problem in own.problems]
    present = [labeler for labeler in labelers if labeler.images]
    shared = [*source.problems, *notes, *absent]
    return [
        replace(
            labeler,
            source=str(path),
            hashes=dict(sorted(source.hashes.items())),
            problems=_in_order(
                [*labeler.problems, *_answers(labeler), *shared * (labeler is present[0])], path
            ),
        )
        for labeler in present
    ]


def _as_found(source: SourceContents, given: Reading) -> Reading:
    """Keep the choices that apply to these files."""
    files = digest(msgspec.json.encode(sorted(source.hashes.items())))
    return Reading(
        columns={header: role for header, role in source.columns.items() if header in source.roles},
        classes=given.classes if source.class_lists.lacking else (),
        answers=given.answers if given.digest == files else {},
        digest=files,
        roles=source.roles,
        lacks_class_list=source.class_lists.lacking,
    )


def _notes(reading: Reading, by_folder: bool) -> list[Problem]:
    notes = []
    if reading.classes:
        numbered = ", ".join(f"{number} is {name}" for number, name in enumerate(reading.classes))
        notes.append(f"It has no class list, so the given classes name its numbers: {numbered}.")
    if by_folder:
        notes.append("Its subfolders or files label the same images, so each is read as a labeler.")
    return [Problem("", note, kind="inferred") for note in notes]


def _answers(labeler: Labeler) -> list[Problem]:
    return [
        Problem("", f"{one.text} {one.choices[one.answer]}.", kind="inferred")
        if one.answer
        else Problem("", f"{one.text} This is an open question, which stops an export.")
        for one in labeler.reading.questions
    ]


def _people(records: list[ImageRecord], name: str | None, source_name: str) -> dict[str, list[ImageRecord]]:
    by_key = defaultdict(list)
    for record in records:
        by_key[name_key(record.labeler or source_name)].append(record)
    people = {min(record.labeler or source_name for record in own): own for own in by_key.values()}
    if name and len(people) == 1:
        return {name: records}
    if name and name_key(name) in by_key:
        return {name: by_key[name_key(name)]}
    return {f"{name}/{person}" if name else person: people[person] for person in sorted(people)}


def _in_order(problems: list[Problem], source: Path) -> tuple[Problem, ...]:
    """Sort the problems. One without a file is about the whole source."""
    named = (one if one.file else msgspec.structs.replace(one, file=source.name) for one in problems)
    return tuple(sorted(named, key=lambda problem: (problem.file, problem.image or "", problem.message)))


def _what_was_found(source: SourceContents, labelers: list[Labeler]) -> str:
    listed = [*source.problems, *(problem for own in labelers for problem in own.problems)]
    problems = _in_order(listed or source.passed_over, source.root)
    found = []
    if source.records:
        formats = " and ".join(sorted({record.file.format for record in source.records}))
        boxes = sum(labeler.tally.rejected for labeler in labelers)
        ignored = sum(labeler.tally.ignored for labeler in labelers)
        shapes = f" and {ignored:,} points, lines or tags" if ignored else ""
        found.append(f"Found {formats} labels with {counted(boxes, 'box')}{shapes}.")
    if problems:
        first = next((problem for problem in problems if problem.kind == "rejected"), problems[0])
        more = f" ({len(problems) - 1:,} more problems.)" if len(problems) > 1 else ""
        found.append(f"{first.file}: {first.message}{more}")
    if found:
        return " ".join(found)
    if source.hashes:
        return f"{min(source.hashes)} lists no labelled image."
    kinds = Counter(suffix_of(name) or "other" for name in source.other_files).most_common(4)
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds)
    holds = f"It holds only these files: {others}." if kinds else "It is empty."
    if kinds and kinds[0][0] in IMAGE_SUFFIXES and source.root.is_file():
        return f"{holds} If these are the images, unpack the archive and give the folder."
    return f"{holds} Labels are .xml, .txt, .json, .csv, .xlsx or .roi files, or a .zip of them."
