"""Telling several people's work apart inside one source, where no known header names them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dsa_review.formats.readers.matching import path_parts
from dsa_review.formats.readers.records import ImageRecord, LabelFile, SampledRow
from dsa_review.model.boxes import Floats, Ints
from dsa_review.model.geometry import iou, touching_pairs
from dsa_review.model.names import name_key

SUBMISSION = "image id"
"""The key under which COCO's entries for one image are offered as a column."""
PERSON_HEADER = re.compile(
    r"person|review|author|expert|observ|user|creat(or|ed.?by)|operator|annotat(or|ed.?by)|label+e(r|d.?by)|"
    r"rater|reader|worker|grader|inspector|analyst|owner|initials|login|e.?mail|\bwho\b",
    re.IGNORECASE,
)
_NEVER_A_PERSON = re.compile(
    r"class|categor|label|area|score|conf|occlu|trunc|difficult|crowd|width|height|rotation", re.IGNORECASE
)
_SERIAL = re.compile(r"(id|index|no|nr|row|_at|^\W*|^unnamed.*|^column \d+)\W*$|time|date", re.IGNORECASE)
_NOT_PEOPLE = {"train", "val", "valid", "test", "labels", "annotations", "voc", "yolo", "xml", "txt", "json"}
_PILED_IOU = 0.4
_BOXES_COMPARED = 200


def labeler_column(file: LabelFile) -> str | None:
    """Find the unused column that names the labeler: boxes pile up, and its values part the piles."""
    rows, image, xyxy = _sample(file)
    drawn = np.flatnonzero((xyxy[:, :2] < xyxy[:, 2:]).all(axis=1))
    i, j = (drawn[side] for side in piled_pairs(xyxy[drawn], image[drawn]))
    if len(np.union1d(i, j)) <= 0.05 * len(drawn) and not file.likely_labelers:
        return None

    unused = [row.unused() for row in rows]
    fitting, named = [], []
    for key in dict.fromkeys(key for values in unused for key in values):
        cells = [name_key(values.get(key, "")) for values in unused]
        value = np.unique(np.array(cells, object), return_inverse=True)[1]
        if file.roles.get(key) == "labeler":
            if len(i) and np.mean(value[i] != value[j]) >= 0.5:
                return None
        elif file.roles.setdefault(key, "ignore") == "ignore" and key not in file.columns:
            if _parts_piles(key, value, image, i, j):
                fitting.append((not PERSON_HEADER.search(key), int(value.max()), key))
            elif key in file.likely_labelers and _values_by_image(value, image).max() > 1:
                named.append(key)
    return min(fitting)[2] if fitting else next(iter(named), None)


def piled_pairs(xyxy: Floats, image: Ints) -> tuple[Ints, Ints]:
    """Find the rows (i, j) of boxes (N, 4) that lie on each other as two people's boxes on one defect do."""
    i, j = touching_pairs(xyxy, image)
    piled = iou(xyxy[i], xyxy[j]) >= _PILED_IOU
    return i[piled], j[piled]


def _sample(file: LabelFile) -> tuple[list[SampledRow], Ints, Floats]:
    """The sampled rows, with the image (N,) and the corners (N, 4) of each. Crowded images are thinned."""
    kept = [sorted(rows, key=lambda row: row.box[0])[:_BOXES_COMPARED] for rows in file.sample.values()]
    rows = [row for own in kept for row in own]
    image = np.repeat(np.arange(len(kept)), np.array(list(map(len, kept)), np.int64))
    return rows, image, np.nan_to_num(np.array([row.box for row in rows], float)).reshape(-1, 4).clip(0, 1e5)


def _values_by_image(value: Ints, image: Ints) -> Ints:
    step = value.max() + 1
    return np.bincount(np.unique(image * step + value) // step)


def _parts_piles(key: str, value: Ints, image: Ints, i: Ints, j: Ints) -> bool:
    """Whether a column behaves like people. The rows `i` and `j` are pairs of boxes in a pile."""
    is_person = key == SUBMISSION or bool(PERSON_HEADER.search(key))
    if not len(i) or (_NEVER_A_PERSON.search(key) and not is_person):
        return False
    # Each pile counts by its boxes and not by its pairs, or one person's repeated clicks would outweigh all.
    pile = np.bincount(np.concatenate([i, j]), minlength=len(image)) + 1
    weight = 1 / np.maximum(pile[i], pile[j])
    unparted = weight[value[i] == value[j]].sum()
    if unparted > 0.15 * weight.sum():
        return False
    values = _values_by_image(value, image)
    shared = values > 1
    deepest = np.zeros(len(values), np.int64)
    np.maximum.at(deepest, image, pile)
    # A row number parts any pile too, but has a value for each box, and not for each layer of the piles.
    if values.sum() == len(image) and not is_person:
        recurs = value.max() + 1 < len(image)
        return bool((recurs or not _SERIAL.search(key)) and values.sum() == deepest.sum())
    if (pile[shared[image]] > 1).mean() < 0.3:
        return False
    # In a crowd, few of an image's people mark any one defect. Then the column must beat chance.
    boxes, own = np.bincount(image), np.unique(image * len(value) + value, return_counts=True)
    alike = np.bincount(own[0] // len(value), own[1] * (own[1] - 1)) / np.maximum(boxes * (boxes - 1), 1)
    by_chance = alike[image[i]] @ weight
    beats_chance = by_chance >= 4 and unparted <= by_chance / 3
    return bool(beats_chance or values[shared].sum() <= 2 * deepest[shared].sum())


def number_submissions(records: Sequence[ImageRecord], key: str) -> None:
    """Where no labeler's name recurs on a second image, call each image's submissions 1, 2 and so on."""
    by_image: dict[tuple[int, ...], dict[str, int]] = defaultdict(dict)
    for record in records:
        own = by_image[record.match.fits]
        own.setdefault(record.labeler, len(own) + 1)
    recurs = sum(map(len, by_image.values())) > len({record.labeler for record in records})
    if key == SUBMISSION or not (recurs or len(by_image) == 1 or PERSON_HEADER.search(key)):
        for record in records:
            record.labeler = str(by_image[record.match.fits][record.labeler])


def name_by_folder(records: Sequence[ImageRecord]) -> bool:
    """Make a labeler of each subfolder or whole export, if they label the same images. Return whether so."""
    by_image = defaultdict(list)
    for record in records:
        if len(record.match.fits) == 1:
            by_image[record.match.fits].append(record)
    rivals = [own for own in by_image.values() if any(one.file is not own[0].file for one in own)]
    if len(rivals) < 0.1 * len(by_image):
        return False
    for depth in range(max((one.file.name.count("/") + 1 for own in rivals for one in own), default=0)):
        if sum(len({_part(one, depth) for one in own} - {""}) > 1 for own in rivals) >= 0.1 * len(by_image):
            for record in records:
                record.labeler = record.labeler or _part(record, depth)
            return True
    return False


def _part(record: ImageRecord, depth: int) -> str:
    """The folder or whole export at that depth of the record's file, unless it cannot be a person's."""
    file = record.file
    *folders, name = file.name.split("/")
    parts = folders if record.reference == file.place else [*folders, name.rpartition(".")[0]]
    part = parts[depth].removesuffix(".zip") if depth < len(parts) else ""
    mirrored = {one for image in record.match.fits for one in path_parts(file.index.images[image].path)}
    is_folder = depth < len(folders)
    return "" if is_folder and name_key(part) in _NOT_PEOPLE | mirrored else part


def shared_out(records: Sequence[ImageRecord]) -> list[ImageRecord]:
    """Give out the file's list of images, where only its boxes say who drew them.

    Whoever marked nearly all the marked images has looked at the others too. Failing that, an image
    without boxes goes to the most active person, so that it still counts as checked.
    """
    listed = [record for record in records if not record.labeler]
    own = [record for record in records if record.labeler]
    seen = defaultdict(set)
    for record in own:
        seen[record.labeler].add(record.reference)
    if not seen:
        return listed
    marked = set().union(*seen.values())
    regulars = [person for person in seen if len(seen[person]) >= 0.8 * len(marked)]
    busiest = max(sorted(seen), key=lambda person: len(seen[person]))
    for record in listed:
        if record.boxes_read or record.marks:
            own.append(record)
            continue
        for person in regulars or ([] if record.reference in marked else [busiest]):
            if record.reference not in seen[person]:
                own.append(replace(record, labeler=person))
    return own
