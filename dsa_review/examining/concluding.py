"""From a model's guesses about places to stored opinions. `examine` and `audit` both end here."""

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.rules.predictions import apply_to_predictions
from dsa_review.examining.places import UNKNOWN, Places, is_distinct, is_free, without_repeats
from dsa_review.examining.weighing import weigh
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import iou
from dsa_review.model.groups import marked, maxima
from dsa_review.model.opinions import NO_DEFECT, Examination, Examiner, Opinion
from dsa_review.project.advice import error_costs, knowledge_of
from dsa_review.project.snapshot import Snapshot

_LEAST_DOUBT = 0.02
"""A place where fewer errors are expected gets no opinion of its own, unless a queue asks about it."""


def conclude(
    snapshot: Snapshot, derivation: Derivation, places: Places, by_pixels: Floats, examiner: Examiner
) -> tuple[Examination, Ints]:
    """Weigh [place, answer] guesses against the votes. Also return the place of each opinion."""
    none, boxes, drawn = places.classes, places.boxes, places.boxes.id != 0
    chances = weigh(places, np.log(by_pixels))
    # A proposal beside a box that is probably right is probably that box's defect.
    near = np.flatnonzero(places.proposal >= 0)
    chances[:, :none] *= (
        1 - 0.5 * maxima(places.proposal[near], 1 - chances[near, none], len(places), 0.0)[:, None]
    )
    chances[:, none] = 1 - chances[:, :none].sum(axis=1)

    now = np.where(drawn, np.where(boxes.label < 0, chances.argmax(axis=1), boxes.label), none)
    errors = (chances * error_costs(none)[now]).sum(axis=1)
    unanimous = (places.support == places.witnesses) & (places.vote_shares().max(axis=1) == 1)
    stands = (places.known == UNKNOWN) & (drawn | _new_places(snapshot, derivation, places, chances))
    listed = stands & ((errors >= _LEAST_DOUBT) | (drawn & ~(unanimous & places.checked)))
    rows = np.flatnonzero(listed)
    keys = [*map(snapshot.settings.class_key, snapshot.classes), NO_DEFECT]
    opinions = tuple(
        Opinion(
            image=snapshot.images[boxes.image[row]].key,
            box=boxes.corners(row),
            chances={key: one for key, one in zip(keys, chances[row].round(4).tolist(), strict=True) if one},
            box_id=int(boxes.id[row]),
            members=int(places.members[row]),
            seen=(keys[by_pixels[row].argmax()], round(float(by_pixels[row].max()), 2)),
        )
        for row in rows.tolist()
    )
    misfits = 2 * _misfit_chance(derivation, places.support) @ ((1 - chances[:, none]) * drawn)
    other_errors = float(errors[stands & ~listed & places.checked].sum() + misfits)
    inputs, answers = knowledge_of(snapshot)
    result = Examination(
        examiner=examiner,
        opinions=opinions,
        other_errors=round(other_errors, 2),
        inputs=inputs,
        answers=answers,
    )
    return result, rows


def _new_places(snapshot: Snapshot, derivation: Derivation, places: Places, chances: Floats) -> Flags:
    """Flag the proposals that would be a box of their own: on no other, and not removed by a rule."""
    boxes, real = places.boxes, 1 - chances[:, -1]
    taken = Boxes.concat([derivation.clusters.fused, boxes[boxes.id != 0]])
    free = (boxes.id == 0) & is_free(boxes, taken)
    rows = np.flatnonzero(free & (real >= _LEAST_DOUBT))
    found = Boxes.of(
        boxes.xyxy[rows], boxes.image[rows], chances[rows, :-1].argmax(axis=1), score=real[rows], id=rows
    )
    # A likely patch stands for the holes in it. An unlikely one gives way to them.
    found = without_repeats(found[is_distinct(found, found[found.score >= 0.5])])
    kept = apply_to_predictions(
        found, snapshot.classes, snapshot.images, derivation.rules, 0.5, snapshot.measurements.held_by
    )
    return free & ~marked(np.setdiff1d(rows, kept.id), len(places))


def _misfit_chance(derivation: Derivation, support: Ints) -> Floats:
    """Estimate from the labelers' scatter how often the mean of so many boxes has an IoU under 0.5."""
    clusters = derivation.clusters
    shared = np.flatnonzero(
        (clusters.support > 1)[clusters.cluster_of] & derivation.is_final[clusters.cluster_of]
    )
    shared = shared[:: len(shared) // 20_000 + 1]
    fused, count = (
        clusters.fused.xyxy[clusters.cluster_of[shared]],
        clusters.support[clusters.cluster_of[shared]],
    )
    slip = (clusters.members.xyxy[shared] - fused) * np.sqrt(count / (count - 1))[:, None]
    by_support = [
        np.sum(iou(fused + slip / np.sqrt(n), fused) < 0.5) / max(len(slip), 1) for n in range(1, 6)
    ]
    return np.array([0, *by_support])[np.minimum(support, 5)]
