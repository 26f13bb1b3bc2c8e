"""`examine`: learn from the agreed boxes, and give an opinion on every box and every unmarked place."""

import numpy as np
from msgspec.structs import replace

from dsa_review.examining.concluding import conclude
from dsa_review.examining.crops import Plane
from dsa_review.examining.forests import judge
from dsa_review.examining.looking import Looks, look
from dsa_review.examining.places import UNKNOWN, marked_places, merged_pieces, people_only
from dsa_review.examining.sites import FAILED_SITES, OPENNESS, SITES
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.opinions import NO_DEFECT, AgreedBox, Examination, Span
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot

_FEW_EXAMPLES = 10
_EXAMPLES_PER_CLASS, _ALIKE_PER_CLASS, _ALIKE_CLASSES = 500, 3, 3
_LEAST_RECOGNISED = 0.7


def examine(snapshot: Snapshot, progress: Progress = no_progress, seed: int = 0) -> Examination:
    """Look at the pixels. `Project.store_examination` puts the result into the queues."""
    progress("Merging the labels", 0, 1)
    derivation = people_only(snapshot)
    looks = look(snapshot, marked_places(snapshot, derivation), merged_pieces(derivation), seed, progress)
    judgement = judge(looks, seed, progress)
    progress("Weighing the pixels against the votes", 0, 1)
    result, rows = conclude(snapshot, derivation, looks.places, judgement.chances, "examine")

    places, features = looks.places, looks.features
    agreed = np.where(places.boxes.id != 0, places.agreed, UNKNOWN)
    keys = [*map(snapshot.settings.class_key, snapshot.classes), NO_DEFECT]
    alike = _look_alikes(looks, agreed, rows, judgement.chances[rows, :-1], judgement.relevance)
    used = np.unique(alike[alike >= 0])
    single, several = features[:, SITES] == 1, features[:, SITES] > 1
    opinions = (
        replace(
            opinion,
            openness=round(float(features[row, OPENNESS]), 2) if single[row] else None,
            failed_sites=int(features[row, FAILED_SITES]) if several[row] else None,
            alike=tuple(np.searchsorted(used, own[own >= 0]).tolist()),
        )
        for opinion, row, own in zip(result.opinions, rows.tolist(), alike, strict=True)
    )
    boxes = places.boxes
    return replace(
        result,
        opinions=tuple(opinions),
        examples=tuple(
            AgreedBox(snapshot.images[boxes.image[row]].key, boxes.corners(row), keys[agreed[row]])
            for row in used
        ),
        openness=_spans(features[:, OPENNESS], single, agreed, keys),
        failed_sites=_spans(features[:, FAILED_SITES], several, agreed, keys),
        notes=_notes(snapshot, agreed, judgement.chances, looks.unread),
    )


def _look_alikes(looks: Looks, agreed: Ints, rows: Ints, classes: Floats, relevance: Floats) -> Ints:
    """Find the agreed places nearest to each of `rows`, within its likeliest classes. -1 pads a row."""
    features = looks.features
    scale = (np.sqrt(relevance) / (features.std(axis=0) + 1e-6)).astype(np.float32) if len(features) else 0
    found = np.full((len(rows), classes.shape[1], _ALIKE_PER_CLASS), -1)
    for label in range(classes.shape[1]):
        pool = np.setdiff1d(np.flatnonzero(agreed == label), rows)
        pool = pool if len(pool) >= _ALIKE_PER_CLASS else np.flatnonzero(agreed == label)
        pool = pool[:: len(pool) // _EXAMPLES_PER_CLASS + 1]
        others = features[pool] * scale
        for part in np.array_split(np.arange(len(rows)), len(rows) // 5000 + 1):
            distance = (others**2).sum(axis=1) - 2 * (features[rows[part]] * scale) @ others.T
            nearest = pool[np.argsort(distance, axis=1)[:, :_ALIKE_PER_CLASS]]
            found[part, label, : nearest.shape[1]] = np.where(nearest == rows[part, None], -1, nearest)
    likeliest = np.argsort(-classes, axis=1, kind="stable")[:, :_ALIKE_CLASSES]
    return np.take_along_axis(found, likeliest[..., None], axis=1).reshape(
        len(rows), likeliest.shape[1] * _ALIKE_PER_CLASS
    )


def _spans(values: Plane, measured: Flags, agreed: Ints, keys: list[str]) -> dict[str, Span]:
    groups = {key: values[measured & (agreed == label)] for label, key in enumerate(keys[:-1])}
    ends = {
        key: np.quantile(own, (0.05, 0.95)).round(2).tolist() for key, own in groups.items() if len(own) >= 3
    }
    return {key: (round(low, 2), round(high, 2)) for key, (low, high) in ends.items()}


def _notes(snapshot: Snapshot, agreed: Ints, chances: Floats, unread: tuple[str, ...]) -> tuple[str, ...]:
    """Say how far the pixels can be trusted about each class, and which images were passed over."""
    notes = []
    for label, name in enumerate(snapshot.classes):
        count = int((agreed == label).sum())
        right = np.count_nonzero(chances[agreed == label].argmax(axis=1) == label)
        if count < _FEW_EXAMPLES:
            notes.append(
                f"{name}: only {counted(count, 'agreed box')} to learn from, so the pixels count for little."
            )
        else:
            weak = " The votes count for more." if right < _LEAST_RECOGNISED * count else ""
            notes.append(f"{name}: the pixels alone recognise {right:,} of {count:,} agreed boxes.{weak}")
    if unread:
        notes.append(f"Passed over {counted(len(unread), 'image')} that could not be read. {unread[0]}")
    return tuple(notes)
