"""Reading labels for images that have been renamed, so that each record stays with its picture.

A label file may call an image by its path of today or by a former one, and a former path may by now belong
to another picture. So the source is read under each naming, and the boxes already known say which holds.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from dsa_review.consensus.agreement import ratio
from dsa_review.importing.cross_checks import with_doubts_settled
from dsa_review.importing.sources import Source, cached_reader, read_source, reread
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.geometry import best_overlap
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler, joined
from dsa_review.project.contents import Contents

Reader = Callable[[Sequence[ImageInfo]], list[Labeler]]
"""Reads one source's labelers, matching their records to these images."""
_SAME_DEFECT, _SAME_BOX = 0.3, 0.8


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
    known = Boxes.concat([one.boxes.with_columns(image=_images(one, number_of)) for one in contents.imports])

    def fit(one: Labeler) -> Floats:
        return best_overlap(one.boxes.xyxy, _images(one, number_of), known.xyxy, known.image)

    return [_combined(readings, list(map(fit, readings)), bool(earlier)) for readings in by_name.values()]


class Rereader:
    """Reads imports again under the choices in their `reading`, each source once for all its labelers."""

    def __init__(self, contents: Callable[[], Contents], progress: Progress) -> None:
        """`contents` gives the project's images of today, and its imports as they were."""
        self._contents, self._progress = contents, progress
        self.labelers_in_source = cached_reader(self._read)

    def __call__(self, labeler: Labeler) -> Labeler:
        new, contents = reread(self.labelers_in_source, labeler), self._contents()
        for old in (one for one in contents.imports if (one.name, one.source) == (new.name, new.source)):
            new = keeping_lost_records(new, old, contents)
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


def keeping_lost_records(new: Labeler, old: Labeler, contents: Contents) -> Labeler:
    """Keep the earlier records of images whose names have gone to other pictures since."""
    present = set(new.images) | new.unread
    lost = {
        path for path in old.images if path not in present and old.former_paths.get(path) in contents.index_of
    }
    if not lost:
        return new
    former = new.former_paths | {path: old.former_paths[path] for path in lost}
    unnumbered = old.boxes.with_columns(id=np.zeros_like(old.boxes.id))
    return replace(_with_records(new, replace(old, boxes=unnumbered).on_images(lost)), former_paths=former)


def _naming(labeler: Labeler) -> frozenset[tuple[str, str]]:
    """Pair images with their former paths, but for those that the files now use for another picture."""
    in_use = set(labeler.images) - labeler.former_paths.keys()
    return frozenset((path, name) for path, name in labeler.former_paths.items() if name not in in_use)


def _read_under(read: Reader, images: Sequence[ImageInfo], naming: Mapping[str, str]) -> list[Labeler]:
    """`naming` gives a former path for some images. Others that have such a path today are left out."""
    by_name = {image.path: image for image in images if image.path not in naming}
    by_name |= {naming[image.path]: image for image in images if image.path in naming}
    renamed = [msgspec.structs.replace(image, path=name) for name, image in sorted(by_name.items())]
    moves = {name: image.path for name, image in by_name.items() if name != image.path}
    return [one.with_paths(moves) for one in read(renamed)]


def _combined(readings: Sequence[Labeler], fits: Sequence[Floats], read_before: bool) -> Labeler:
    """Choose among one labeler's readings, record by record. `fits` are each box's IoU with a known one."""

    def merit(number: int) -> tuple[bool, int, int]:
        one, agrees = readings[number], fits[number] >= _SAME_DEFECT
        renamed = np.array([path in one.former_paths for path in one.images], bool)[one.boxes.image]
        return bool(2 * agrees[renamed].sum() >= renamed.sum()), int(agrees.sum()), -len(one.problems)

    best = max(range(len(readings)), key=merit)
    base, today = readings[best], len(readings) - 1
    chosen: dict[str, int] = {}
    owner: dict[tuple[str, str], int] = {}

    def take(number: int, wanted: Sequence[bool]) -> None:
        one = readings[number]
        for path in (path for path, flag in zip(one.images, wanted, strict=True) if flag):
            record = one.file_of(path), PurePosixPath(one.former_paths.get(path, path)).stem
            if path not in chosen and owner.setdefault(record, number) == number:
                chosen[path] = number

    for number in (best, *range(len(readings))):
        take(number, (_shares(readings[number], fits[number] >= _SAME_BOX) > 0.5).tolist())
    # A record with none of its old boxes, under a name that a new picture has taken, is about that picture.
    newcomers = set(readings[today].images) - base.former_paths.keys() if read_before else set()
    foreign = (_shares(base, fits[best] >= _SAME_DEFECT) == 0).tolist()
    take(
        best,
        [
            not (odd and base.former_paths.get(path) in newcomers)
            for path, odd in zip(base.images, foreign, strict=True)
        ],
    )
    if not readings[today].former_paths:
        take(today, [True] * len(readings[today].images))

    result = base.on_images({path for path, number in chosen.items() if number == best})
    former = dict(base.former_paths)
    for number in set(chosen.values()) - {best}:
        part = readings[number].on_images({path for path, own in chosen.items() if own == number})
        result = _with_records(result, part)
        former = {path: name for path, name in former.items() if path not in part.images}
        former |= {path: name for path, name in part.former_paths.items() if path in part.images}
    found = {result.file_of(path) for path, number in chosen.items() if number != best}
    problems = tuple(one for one in base.problems if one.image or one.file not in found)
    return replace(result, former_paths=former, problems=problems)


def _with_records(labeler: Labeler, more: Labeler) -> Labeler:
    both = joined([labeler, more])
    return replace(
        labeler, images=both.images, files=both.files, class_names=both.class_names, boxes=both.boxes
    )


def _images(labeler: Labeler, number_of: Mapping[str, int]) -> Ints:
    return np.array([number_of[path] for path in labeler.images], np.int64)[labeler.boxes.image]


def _shares(labeler: Labeler, flags: Flags) -> Floats:
    """Per record, the share of its boxes that are flagged. NaN for a record without boxes."""
    image, records = labeler.boxes.image, len(labeler.images)
    return ratio(np.bincount(image[flags], minlength=records), np.bincount(image, minlength=records))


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
