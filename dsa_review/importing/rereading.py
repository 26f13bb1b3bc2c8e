"""Reading labels for images that have been renamed, so that each record stays with its picture.

A label file may call an image by its path of today or by a former one, and a former path may by now belong
to another picture. So the source is read under each naming, and the boxes already known say which holds.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from dsa_review.formats.readers.doubts import answered
from dsa_review.importing.cross_checks import with_doubts_settled
from dsa_review.importing.sources import Source, cached_reader, read_source, reread
from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.geometry import best_overlap
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler, joined
from dsa_review.model.reading import ImportQuestion
from dsa_review.model.wording import counted
from dsa_review.project.contents import Contents

Reader = Callable[[Sequence[ImageInfo]], list[Labeler]]
"""Reads one source's labelers, matching their records to these images."""
_SAME_DEFECT, _SAME_BOX = 0.3, 0.8
_MISNAMED, _KEEP, _MOVE = "misnamed", "keep", "move"


class _Claim(NamedTuple):
    """Says that under one naming a record is about a picture, and what speaks for that."""

    record: tuple[str, str]
    """Its file, and the name that it has there."""
    path: str
    reading: int
    closeness: int
    has_boxes: bool
    agreement: int
    """1 if what the project knows of the picture bears the record out, -1 if not, 0 if it knows nothing."""
    is_same: bool
    """Most of its boxes are boxes that the picture has already."""


def read_by_picture(read: Reader, contents: Contents, earlier: Sequence[Labeler] = ()) -> list[Labeler]:
    """Read a source for a project. `earlier` are the imports that came from that source before."""
    images = [*contents.catalog.images, *(image for image, _ in contents.catalog.removed)]
    namings = set(map(_naming, earlier or contents.imports)) - {frozenset()}
    if not namings:
        return read(images)
    by_name: dict[str, list[Labeler]] = {}
    failure = None
    for naming in [*map(dict, sorted(namings, key=sorted)), {}]:
        try:
            for one in _read_under(read, images, naming):
                by_name.setdefault(one.name, []).append(one)
        except UserError as error:
            failure = error
    if failure and not by_name:
        raise failure
    number_of = {image.path: number for number, image in enumerate(images)}
    return [_combined(own, _claims(own, contents, number_of), bool(earlier)) for own in by_name.values()]


class Rereader:
    """Reads imports again under the choices in their `reading`, each source once for all its labelers."""

    def __init__(self, contents: Callable[[], Contents], progress: Progress) -> None:
        """`contents` gives the project's images of today, and its imports as they were."""
        self._contents, self._progress = contents, progress
        self.labelers_in_source = cached_reader(self._read)

    def __call__(self, labeler: Labeler) -> Labeler:
        new, contents = reread(self.labelers_in_source, labeler), self._contents()
        for old in (one for one in contents.imports if (one.name, one.source) == (new.name, new.source)):
            new = in_place_of(old, new, contents)
        return new

    def settled(self, arrivals: Sequence[Labeler], present: Sequence[Labeler]) -> list[Labeler]:
        """Settle the arrivals' doubts first, since their images decide which imports they replace."""
        if not any(one.reading.open_questions for one in arrivals):
            return list(arrivals)
        others = [one for one in present if all(one.source != new.source for new in arrivals)]
        return with_doubts_settled([*arrivals, *others], self, self._contents().imports)[: len(arrivals)]

    def _read(self, source: Source) -> list[Labeler]:
        contents = self._contents()
        earlier = [one for one in contents.imports if Path(one.source) == source.path]
        return read_by_picture(partial(read_source, source, progress=self._progress), contents, earlier)


def in_place_of(old: Labeler, new: Labeler, contents: Contents) -> Labeler:
    """Give what replaces an import whose source has been read again as `new`."""
    if question := _misnamed(old, new):
        others = (one for one in new.reading.questions if one.key != _MISNAMED)
        reading = msgspec.structs.replace(new.reading, questions=(*others, question))
        if question.taken == _KEEP:
            return replace(old, boxes=_unnumbered(old), hashes=new.hashes, reading=reading)
        new = replace(new, reading=reading)
    # A record stays if the source has only dropped it since its name went to another picture.
    present, taken = set(new.images) | new.unread, {"", *contents.index_of, *new.former_paths.values()}
    lost = {path for path in old.images if path not in present and old.former_paths.get(path) in taken}
    if not lost:
        return new
    both = _with_records(new, replace(old, boxes=_unnumbered(old)).on_images(lost))
    return replace(both, former_paths=new.former_paths | dict.fromkeys(lost, ""))


def _unnumbered(labeler: Labeler) -> Boxes:
    return labeler.boxes.with_columns(id=np.zeros_like(labeler.boxes.id))


def _misnamed(old: Labeler, new: Labeler) -> ImportQuestion | None:
    """Ask about records whose boxes have gone over to another picture, exactly as they were.

    The files were then renamed in a way that the project never saw, or else a mix-up was corrected.
    """
    if old.hashes == new.hashes and all(one.key != _MISNAMED for one in old.reading.questions):
        return None
    was, now = _drawings(old), _drawings(new)
    left = {drawing: path for path, drawing in was.items() if now.get(path) != drawing}
    moves = {
        left[drawing]: path for path, drawing in now.items() if drawing in left and was.get(path) != drawing
    }
    if not moves:
        return None
    text = (
        f"The boxes of {counted(len(moves), 'image')} are now under another image's name, "
        f"such as those of {min(moves)} under {moves[min(moves)]}."
    )
    choices = {
        _KEEP: "The names are wrong: the earlier boxes stay until the files are mended",
        _MOVE: "The names are right: the boxes move",
    }
    return answered(ImportQuestion(_MISNAMED, text, choices), new.reading.answers)


def _drawings(labeler: Labeler) -> dict[str, bytes]:
    """Give each record that has boxes a value which only the same boxes share."""
    boxes = labeler.boxes[np.lexsort((*labeler.boxes.xyxy.T, labeler.boxes.image))]
    images, starts = np.unique(boxes.image, return_index=True)
    parts = np.split(boxes.xyxy, starts[1:])
    return {labeler.images[image]: part.tobytes() for image, part in zip(images, parts, strict=False)}


def _naming(labeler: Labeler) -> frozenset[tuple[str, str]]:
    return frozenset((path, name) for path, name in labeler.former_paths.items() if name)


def _read_under(read: Reader, images: Sequence[ImageInfo], naming: Mapping[str, str]) -> list[Labeler]:
    """`naming` gives a former path for some images. Others that have such a path today are left out."""
    by_name = {image.path: image for image in images if image.path not in naming}
    by_name |= {naming[image.path]: image for image in images if image.path in naming}
    renamed = [msgspec.structs.replace(image, path=name) for name, image in sorted(by_name.items())]
    moves = {name: image.path for name, image in by_name.items() if name != image.path}
    return [one.with_paths(moves) for one in read(renamed)]


def _claims(readings: Sequence[Labeler], contents: Contents, number_of: Mapping[str, int]) -> list[_Claim]:
    """Hold every record of each reading against what the project knows of its picture."""
    known = Boxes.concat([one.boxes.with_columns(image=_images(one, number_of)) for one in contents.imports])
    seen = {path for one in contents.imports for path in one.images}
    clean = {
        one.images[image]
        for one in contents.imports
        for image in np.setdiff1d(np.arange(len(one.images)), one.boxes.image)
    }
    claims = []
    for number, one in enumerate(readings):
        fit = best_overlap(one.boxes.xyxy, _images(one, number_of), known.xyxy, known.image)
        counts = (
            np.bincount(one.boxes.image[fit >= least], minlength=len(one.images)).tolist()
            for least in (0, _SAME_DEFECT, _SAME_BOX)
        )
        for path, boxes, shared, same in zip(one.images, *counts, strict=True):
            reference, closeness = one.mentions[one.former_paths.get(path, path)]
            agreement = (
                0
                if path not in seen
                else 1
                if (2 * shared >= boxes > 0) or (not boxes and path in clean)
                else -1
            )
            record = one.file_of(path), reference
            claims.append(_Claim(record, path, number, closeness, boxes > 0, agreement, 2 * same > boxes))
    return claims


def _combined(readings: Sequence[Labeler], claims: Sequence[_Claim], read_before: bool) -> Labeler:
    """Give each record to one picture. The last reading is that under today's names."""
    # Most pictures may be clean, so that two agree in being clean says little.
    weighty, slight, closeness = Counter[int](), Counter[int](), Counter[int]()
    for claim in claims:
        (weighty if claim.has_boxes or claim.agreement < 0 else slight)[claim.reading] += claim.agreement
        closeness[claim.reading] += claim.closeness
    merits = [(weighty[number], slight[number], closeness[number]) for number in range(len(readings))]
    today = len(readings) - 1
    best = max(range(len(readings)), key=lambda number: (merits[number], number))
    base = readings[best]
    newcomers = set(readings[today].images) - base.former_paths.keys() if read_before else set()

    def rank(claim: _Claim) -> tuple[int, ...]:
        # A record without its old boxes, under a name that a new picture has taken, is about that picture.
        is_foreign = (
            claim.has_boxes and claim.agreement < 0 and base.former_paths.get(claim.path) in newcomers
        )
        return claim.is_same, claim.closeness, claim.reading == best and not is_foreign, claim.reading

    by_record = {claim.record: claim for claim in sorted(claims, key=rank)}
    chosen = {claim.path: claim.reading for claim in sorted(by_record.values(), key=rank)}
    result = base.on_images({path for path, number in chosen.items() if number == best})
    for number in set(chosen.values()) - {best}:
        part = readings[number].on_images({path for path, own in chosen.items() if own == number})
        result = _with_records(result, part)

    # Pictures without a record keep their former names too, unless the files show that those are given up.
    names = {path: readings[number].former_paths.get(path, path) for path, number in chosen.items()}
    likely = next(one for one, merit in zip(readings, merits, strict=True) if merit == merits[best])
    in_use = set(names.values())
    names = {path: name for path, name in likely.former_paths.items() if name not in in_use} | names
    found = {result.file_of(path) for path, number in chosen.items() if number != best}
    problems = (
        one
        for one in base.problems
        if one.file not in found or (one.image and result.file_of(one.image) in ("", one.file))
    )
    former = {path: name for path, name in names.items() if name != path}
    return replace(result, former_paths=former, problems=tuple(problems))


def _with_records(labeler: Labeler, more: Labeler) -> Labeler:
    both = joined([labeler, more])
    return replace(
        labeler, images=both.images, files=both.files, class_names=both.class_names, boxes=both.boxes
    )


def _images(labeler: Labeler, number_of: Mapping[str, int]) -> Ints:
    return np.array([number_of[path] for path in labeler.images], np.int64)[labeler.boxes.image]


def successor(old: Labeler, read: Sequence[Labeler]) -> Labeler:
    """Among the labelers in a source, find the one that was imported under this name."""
    named = [one for one in read if old.name == one.name or old.name.endswith(f"/{one.name}")]
    if len(read) == 1 or (len(named) == 1 and 2 * boxes_in_common(old, named[0]) >= len(old.boxes)):
        return replace((named or read)[0], name=old.name)
    # The user gave another name than the file does: know the labeler by their boxes.
    shared = [boxes_in_common(old, one) for one in read]
    if 2 * max(shared) > len(old.boxes):
        return replace(read[shared.index(max(shared))], name=old.name)
    if len(named) != 1:
        raise UserError(f"{old.source} no longer holds the labeler {old.name}.")
    return replace(named[0], name=old.name)


def boxes_in_common(old: Labeler, new: Labeler, least_iou: float = 0.8) -> int:
    number_of = {path: number for number, path in enumerate(old.images)}
    image = np.array([number_of.get(path, len(number_of)) for path in new.images], np.int64)[new.boxes.image]
    return int((best_overlap(old.boxes.xyxy, old.boxes.image, new.boxes.xyxy, image) >= least_iou).sum())
