"""Choosing which of a labeler's records count, so that each image has one source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dsa_review.formats import limits
from dsa_review.formats.files import suffix_of
from dsa_review.formats.readers.matching import could_be_one_file, is_roboflow_name, path_parts
from dsa_review.formats.readers.records import ImageRecord
from dsa_review.model.errors import Problem
from dsa_review.model.images import ImageInfo
from dsa_review.model.wording import counted

_PREFERRED = {".xml": 3, ".txt": 2, ".json": 1}


def choose(
    records: Sequence[ImageRecord], images: Sequence[ImageInfo], problems: list[Problem]
) -> list[ImageRecord]:
    """The records that count, by image. Each of the others is reported."""
    claims = defaultdict(list)
    for record in records:
        if len(record.match.fits) == 1:
            claims[record.match.fits[0]].append(record)
        else:
            problems.append(_left_out(record, _why_unmatched(record, images), None))
    chosen = []
    for image in sorted(claims, key=lambda image: images[image].path):
        path, rivals = images[image].path, claims[image]
        winners = rivals if len(rivals) == 1 else _winners(rivals, path, problems)
        for record in winners:
            if record.causes:
                problems.extend(_unreadable(record, path))
        if sum(len(record.labels) + record.excess for record in winners) > limits.BOXES_PER_IMAGE:
            why = f"It is over the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image"
            problems.extend(_left_out(record, why, path) for record in winners)
        elif any(record.labels for record in winners):
            chosen += winners
        # With nothing but points, lines or unreadable boxes, the labeler did not find the image clean.
        elif marked := next((record for record in winners if record.marks), None):
            message = (
                "It is marked only with points or lines, which are not boxes. It does not count as checked."
            )
            problems.append(Problem(marked.file.name, message, path, "rejected"))
        elif not any(record.unreadable for record in winners):
            chosen += winners
    return chosen


def _winners(rivals: list[ImageRecord], path: str, problems: list[Problem]) -> list[ImageRecord]:
    def rank(record: ImageRecord) -> tuple[object, ...]:
        # A file that is named after the image beats one that only mentions it.
        named, *closeness = record.match.strength
        preference = _PREFERRED.get(suffix_of(record.file.name), 0)
        return not record.match.moved, named, preference, *closeness

    copies = [one for one in rivals if is_roboflow_name(one.reference)]
    if len({path_parts(one.reference)[-1].rpartition(".rf.")[2][:20] for one in copies}) > 1:
        why = (
            f"Roboflow made augmented copies of {path}, whose boxes may not fit it. "
            "Export without augmentations, or give the export's own images"
        )
        problems.extend(_left_out(record, why, path) for record in copies)
        if not (rivals := [one for one in rivals if not is_roboflow_name(one.reference)]):
            return []
    rivals = sorted(rivals, key=lambda record: (record.file.name, record.reference))
    best = max(rivals, key=rank)
    winners = [
        record
        for record in rivals
        if record.file is best.file and could_be_one_file(record.reference, best.reference)
    ]
    others = [record for record in rivals if record not in winners]
    equals = [record for record in others if rank(record) == rank(best) and not _same_boxes(record, best)]
    if equals:
        names = [_source(record, best.file is equals[0].file) for record in (best, equals[0])]
        why = f"Both {names[0]} and {names[1]} have labels for {path}, so neither is taken"
        problems.extend(_left_out(record, why, path) for record in rivals)
        return []
    for record in others:
        why = f"The labels of {path} are taken from {_source(best, best.file is record.file)} instead"
        problems.append(_left_out(record, why, path))
    return winners


def _same_boxes(a: ImageRecord, b: ImageRecord) -> bool:
    return a.labels == b.labels and a.numbers.tobytes() == b.numbers.tobytes()


def _source(record: ImageRecord, by_reference: bool) -> str:
    return f"the entry {record.reference}" if by_reference else record.file.name


def _why_unmatched(record: ImageRecord, images: Sequence[ImageInfo]) -> str:
    file = record.file
    name = file.name.rpartition(".")[0] if record.reference == file.place else record.reference[-200:]
    if not record.match.fits:
        return f"No image in the image folder fits {name or 'an entry without an image name'}"
    fits = sorted(images[image].path for image in record.match.fits)
    listed = " and ".join(fits) if len(fits) == 2 else f"{fits[0]}, {fits[1]} and {len(fits) - 2} more"
    return f"The name {name} is ambiguous: it fits {listed}, so none is taken"


def _left_out(record: ImageRecord, why: str, image: str | None) -> Problem:
    count = record.boxes_read
    message = f"{why}: {counted(count, 'box')} left out." if count else f"{why}."
    return Problem(record.file.name, message, image, "rejected" if count else "ignored")


def _unreadable(record: ImageRecord, image: str) -> Iterator[Problem]:
    for cause in record.causes:
        yield Problem(record.file.name, f"A box was left out: {cause}.", image, "rejected")
    if more := record.unreadable - len(record.causes):
        yield Problem(record.file.name, f"{counted(more, 'box')} more could not be read.", image, "rejected")
