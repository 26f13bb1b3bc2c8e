"""Giving imported boxes ids that outlive a re-save, so that decisions find them again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dsa_review.consensus.evidence import box_ids
from dsa_review.model.boxes import Boxes, Flags, Ints
from dsa_review.model.decisions import WITHOUT_EFFECT, Decision
from dsa_review.model.geometry import iou, pair_off, pairs_between
from dsa_review.model.groups import hash_columns
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.contents import Catalog

_SAME_BOX = 0.5
_SAME_PLACE = 0.3
"""A decision knows only its cluster's box, which a member fits less well than it fits its own copy."""


def with_box_ids(
    imports: Sequence[Labeler], earlier: Sequence[Labeler], catalog: Catalog, decisions: Iterable[Decision]
) -> tuple[Labeler, ...]:
    """Give an id to each box of `imports` that has none.

    A box takes the id of the same labeler's `earlier` box that it lies on. Failing that, it takes an id
    that a decision at its place is missing. All paths are those of `catalog`.
    """
    images = (*catalog.images, *(image for image, _ in catalog.removed))
    number_of, key_of = (
        {image.path: n for n, image in enumerate(images)},
        {one.path: one.key for one in images},
    )
    made = [one for one in decisions if one.kind not in WITHOUT_EFFECT]
    rejected = np.array([box for one in made if one.kind == "reject" for box in one.boxes], np.int64)
    ids = [one.boxes.id.copy() for one in imports]
    new = [number for number, own in enumerate(ids) if not own.all()]

    def numbered(labeler: Labeler) -> Boxes:
        image = np.array([number_of[path] for path in labeler.images], np.int64)
        label = np.array([hash(name_key(name)) for name in labeler.class_names], np.int64)
        return labeler.boxes.with_columns(image=image[labeler.boxes.image], label=label[labeler.boxes.label])

    def unused(wanted: Ints) -> Flags:
        return ~np.isin(wanted, np.concatenate([*ids, np.array([one.id for one in made], np.int64)]))

    for number in new:
        if own := [numbered(one) for one in earlier if one.name == imports[number].name]:
            old = Boxes.concat(own)
            _inherit(ids[number], numbered(imports[number]), old[unused(old.id)], _SAME_BOX, rejected)
    number_of_key = {image.key: n for n, image in enumerate(images)}
    named = [(one, box) for one in made if one.image in number_of_key for box in one.boxes]
    places = Boxes.of(
        [one.box for one, _ in named],
        [number_of_key[one.image] for one, _ in named],
        id=[box for _, box in named],
    )
    places = places[np.unique(places.id, return_index=True)[1]]
    for number in new:
        labeler, own_ids = imports[number], ids[number]
        content = box_ids(replace(labeler, images=tuple(key_of[path] for path in labeler.images)))
        returned = (own_ids == 0) & np.isin(content, places.id)
        returned[returned] = unused(content[returned])
        own_ids[returned] = content[returned]
        _inherit(own_ids, numbered(labeler), places[unused(places.id)], _SAME_PLACE, rejected[:0])
        while len(rows := np.flatnonzero(own_ids == 0)):
            own_ids[rows] = content[rows] * unused(content[rows])
            content = hash_columns(content, np.ones_like(content))
    return tuple(
        replace(one, boxes=one.boxes.with_columns(id=ids[number])) if number in new else one
        for number, one in enumerate(imports)
    )


def _inherit(ids: Ints, new: Boxes, old: Boxes, least_iou: float, rejected: Ints) -> None:
    """Fill the zeros of `ids`, which are those of `new`, with the ids of the `old` boxes under them."""
    if not len(old):
        return
    i, j = pairs_between(new.xyxy, new.image, old.xyxy, old.image)
    overlap = iou(new.xyxy[i], old.xyxy[j])
    close = (overlap >= least_iou) & (ids[i] == 0)
    # Where a labeler has deleted one of two equal boxes, it is the one that the expert rejected.
    rank = overlap + 0.05 * (new.label[i] == old.label[j]) - 1e-6 * np.isin(old.id[j], rejected)
    i, j = pair_off(i[close], j[close], rank[close])
    ids[i] = old.id[j]
