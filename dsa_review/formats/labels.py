"""Reading a labeler's export, whichever tool wrote it."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dsa_review.formats.files import suffix_of
from dsa_review.formats.readers.claims import boxes_in_words
from dsa_review.formats.readers.class_lists import LIST_NAMES
from dsa_review.formats.readers.collect import collect
from dsa_review.formats.readers.matching import ImageIndex
from dsa_review.formats.readers.records import Record
from dsa_review.formats.readers.source import Source
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key


def read_labels(
    path: Path, images: Sequence[ImageInfo], name: str | None = None, progress: Progress = no_progress
) -> list[Labeler]:
    """The labelers in a file or folder, by name, with their boxes on `images`.

    They are those named inside, or else one with `name` or the file's or folder's own name. Among several,
    `name` picks the one that has it, or else is put before each as `name/inner`. Problems of whole files go
    with the first labeler.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
    if not path.is_dir() and not path.is_file():
        raise UserError(
            f"The labels {path} do not exist. Check the path, or import them from where they are now."
        )
    if path.is_file() and path.name.lower() in LIST_NAMES:
        path = path.parent
    source = Source(path, ImageIndex(images), progress)

    labelers: list[Labeler] = []
    people = _people(source.records, name, path.name if path.is_dir() else path.stem)
    for person, records in people.items():
        progress("Checking boxes", len(labelers), len(people))
        labelers.append(collect(person, records, images))
    if not any(len(labeler.boxes) for labeler in labelers):
        raise UserError(f"{path} has no usable box. {_what_was_found(source, labelers)}")

    # Someone who worked only on images that are not here is no labeler of these, but is still reported.
    shared = [*source.problems, *(problem for own in labelers if not own.images for problem in own.problems)]
    present = [labeler for labeler in labelers if labeler.images]
    return [
        replace(
            labeler,
            source=str(path),
            hashes=dict(sorted(source.hashes.items())),
            problems=_in_order([*labeler.problems, *(shared if labeler is present[0] else ())]),
        )
        for labeler in present
    ]


def _people(records: list[Record], name: str | None, source_name: str) -> dict[str, list[Record]]:
    by_key = defaultdict(list)
    for record in records:
        by_key[name_key(record.labeler or source_name)].append(record)
    people = {min(record.labeler or source_name for record in own): own for own in by_key.values()}
    if name and len(people) == 1:
        return {name: records}
    if name and name_key(name) in by_key:
        return {name: by_key[name_key(name)]}
    return {f"{name}/{person}" if name else person: people[person] for person in sorted(people)}


def _in_order(problems: list[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(problems, key=lambda problem: (problem.file, problem.image or "", problem.message)))


def _what_was_found(source: Source, labelers: list[Labeler]) -> str:
    problems = _in_order([*source.problems, *(problem for own in labelers for problem in own.problems)])
    found = []
    if source.records:
        formats = " and ".join(sorted({record.file.format for record in source.records}))
        boxes = sum(labeler.tally.rejected for labeler in labelers)
        ignored = sum(labeler.tally.ignored for labeler in labelers)
        shapes = f" and {ignored:,} points, lines or tags" if ignored else ""
        found.append(f"Found {formats} labels with {boxes_in_words(boxes)}{shapes}.")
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
    return f"{holds} Labels are .xml, .txt, .json or .csv files."
