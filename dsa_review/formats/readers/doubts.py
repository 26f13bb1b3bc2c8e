"""Where files allow several readings: the answers so far, and which folder of images a file means."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from dsa_review.formats.files import suffix_of
from dsa_review.formats.readers.matching import path_parts
from dsa_review.formats.readers.records import ImageRecord
from dsa_review.model.images import ImageInfo
from dsa_review.model.reading import FOLDER, ImportQuestion
from dsa_review.model.wording import counted

NO_FOLDER, _TOP = "none", "."
REORDER = "classes:"
_MOST_FOLDERS = 12


def answered(question: ImportQuestion, answers: Mapping[str, str], shown: str = "") -> ImportQuestion:
    """Give the question its stored answer, or else the one that the file itself has `shown`, if any."""
    stored = answers.get(question.key, "")
    return msgspec.structs.replace(question, answer=stored if stored in question.choices else shown)


def reorder_question(meant: Mapping[str, str]) -> ImportQuestion:
    """Ask whether a class list was reordered. `meant` gives the right name for each written one."""
    pairs = sorted(meant.items())
    cases = ", and ".join(f"{written} where the others have {name}" for written, name in pairs)
    changes = ", ".join(f"{written} means {name}" for written, name in pairs)
    choices = {
        "keep": "The classes are right as they are written",
        "swap": f"Its class list was reordered: {changes}",
    }
    return ImportQuestion(
        REORDER + msgspec.json.encode(dict(pairs)).decode(), f"It nearly always has {cases}.", choices
    )


def meant_classes(names: Sequence[str], answers: Mapping[str, str]) -> tuple[list[str], list[ImportQuestion]]:
    """Give each class name as the answers say that it was meant, and list those questions."""
    for key in (key for key in answers if key.startswith(REORDER)):
        meant = msgspec.json.decode(key.removeprefix(REORDER), type=dict[str, str])
        question = answered(reorder_question(meant), answers)
        return [meant.get(name, name) if question.taken == "swap" else name for name in names], [question]
    return list(names), []


def settle_folders(
    records: Sequence[ImageRecord], images: Sequence[ImageInfo], root: str, answers: Mapping[str, str]
) -> None:
    """Narrow each record that fits images in several folders down to one, and note the question on it.

    Records whose paths begin alike come from one folder, so those that fit a single image show which it is.
    """
    if all(len(record.match.fits) < 2 for record in records):
        return
    groups = defaultdict(list)
    for record in records:
        if record.match.fits:
            if len(record.match.fits) > 1 and record.match.via == record.file.place:
                _prefer_image_beside(record, images)
            start = len(path_parts(root)) if record.match.via == record.file.place else 0
            groups["/".join(path_parts(record.match.via)[start : -record.match.tail])].append(record)
    for head, group in groups.items():
        folders = [[_folder(images[image], one.match.tail) for image in one.match.fits] for one in group]
        doubtful = [(record, own) for record, own in zip(group, folders, strict=True) if len(set(own)) > 1]
        if doubtful:
            # A record that spells out fewer folders than the doubtful ones says nothing about them.
            tail = min(record.match.tail for record, _ in doubtful)
            pairs = zip(group, folders, strict=True)
            sure = [own[0] for record, own in pairs if len(set(own)) == 1 and record.match.tail >= tail]
            question = _ask(FOLDER + head, doubtful, sure, images, answers)
            for record, own in doubtful:
                fits = tuple(
                    image for image, at in zip(record.match.fits, own, strict=True) if at == question.taken
                )
                record.match, record.question = (
                    record.match._replace(fits=fits or record.match.fits),
                    question,
                )


def _folder(image: ImageInfo, tail: int) -> str:
    """The part of the image's path that a record does not spell out."""
    return "/".join(image.path.split("/")[:-tail]) or _TOP


def _prefer_image_beside(record: ImageRecord, images: Sequence[ImageInfo]) -> None:
    """A label file that lies beside one of the images is that image's."""
    for number in record.match.fits:
        image = images[number]
        with suppress(OSError):
            beside = os.stat(record.file.place + image.path[-len(suffix_of(image.path)) :])  # noqa: PTH116
            if (beside.st_size, beside.st_mtime_ns) == (image.byte_size, image.modified_ns):
                twins = [one for one in record.match.fits if images[one].digest == image.digest]
                record.match = record.match._replace(fits=tuple(twins))
                return


def _ask(
    key: str,
    doubtful: list[tuple[ImageRecord, list[str]]],
    sure: list[str],
    images: Sequence[ImageInfo],
    answers: Mapping[str, str],
) -> ImportQuestion:
    first, _ = doubtful[0]
    folders = sorted({folder for _, own in doubtful for folder in own}, key=lambda one: (one != _TOP, one))
    # Bare names may come from all the folders at once, so it takes more of them to show that they do not.
    is_path = _TOP in folders or first.match.tail > 1
    shown = (
        sure[0] if len(set(sure)) == 1 and len(sure) >= (1 if is_path else 3) and sure[0] in folders else ""
    )
    choices = {
        folder: "They are the images of the image folder itself"
        if folder == _TOP
        else f"They are in {folder}"
        for folder in dict.fromkeys([*folders[:_MOST_FOLDERS], *filter(None, [shown])])
    }
    own_place = path_parts(first.file.place)
    named = [folder for folder in choices if folder != _TOP and path_parts(folder)[-1] in own_place]
    neither = {NO_FOLDER: "Their boxes are left out"}
    example = " and ".join(sorted(images[image].path for image in first.match.fits)[:2])
    text = f"Of its records, {counted(len(doubtful), 'name')} could mean several images, such as {example}."
    paths = tuple(sorted({images[image].path for record, _ in doubtful for image in record.match.fits}))
    ordered = neither | choices if sure and not is_path else choices | neither
    question = ImportQuestion(key, text, ordered, paths, named[0] if len(named) == 1 else "")
    return answered(question, answers, shown)
