"""The stored opinions, brought to bear on the boxes as they are now."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.model.boxes import Boxes, Corners, Floats, Ints
from dsa_review.model.decisions import Decision
from dsa_review.model.geometry import iou, pairs_between
from dsa_review.model.groups import marked
from dsa_review.model.images import SPLITS, Split
from dsa_review.model.names import name_key
from dsa_review.model.opinions import NO_DEFECT, Examination, Opinion
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot

DOUBTS: tuple[Literal["false", "misclassified", "missed"], ...] = ("false", "misclassified", "missed")
"""The queues that only opinions fill."""
SAME_PLACE = 0.25
"""The IoU from which an opinion about an unmarked place is about a box or an answer that came later."""
_LOST_SHARE = 0.05
"""An opinion lapses if it gave more than this chance to classes that are gone."""


def error_costs(classes: int) -> Floats:
    """[answer given, right answer]: a wrong class is two errors, a spurious box and a missed one."""
    is_box = np.arange(classes + 1) < classes
    return np.add.outer(is_box, is_box, dtype=float) * (1 - np.eye(classes + 1))


@dataclass(frozen=True, slots=True)
class Advice:
    """Applies one opinion to a place that the expert has not decided."""

    opinion: Opinion
    examination: Examination
    image: int
    row: int | None
    """The cluster, if there is a box."""
    now: int
    """The place's class, or the number of classes for no box, or OPEN for a tie or a stray."""
    best: int
    """The likeliest answer, numbered likewise."""
    confidence: float
    chance_of_none: float
    errors: float
    """How many errors are to be expected at the place as it is."""
    accepted: bool
    """The expert has accepted a model's answer for it."""


class Knowledge(NamedTuple):
    """Sums up what an examination can learn from."""

    inputs: str
    """A digest of the images, boxes and settings."""
    answers: int
    """The number of the expert's own answers."""

    def is_outdated_by(self, snapshot: Snapshot) -> bool:
        """Tell whether examining again is worth its time: after new inputs, or half as many answers again."""
        now, fewest = knowledge_of(snapshot), 25 if len(snapshot.evidence.boxes) else 8
        return now.inputs != self.inputs or now.answers >= self.answers + max(self.answers // 2, fewest)


def knowledge_of(snapshot: Snapshot) -> Knowledge:
    made = (one for own in snapshot.decisions.values() for one in own)
    answers = len(
        {(one.image, one.item or one.id) for one in made if not one.by_model and one.kind != "done"}
    )
    return Knowledge(snapshot.digest, answers)


def last_examined(snapshot: Snapshot) -> Knowledge | None:
    """Tell what the last run of `examine` knew, if there was one."""
    runs = (one for one in snapshot.opinions.examinations if one.examiner == "examine")
    return next((Knowledge(one.inputs, one.answers) for one in runs), None)


def advice_on(snapshot: Snapshot, derivation: Derivation, images: Sequence[int]) -> Iterator[Advice]:
    """Find the opinions that still hold on these images, which `derivation` covers. A place gets one."""
    by_image = snapshot.opinions.by_image
    stored = [(image, *one) for image in images for one in by_image.get(snapshot.images[image].key, ())]
    if not stored:
        return
    clusters, after_rules, none = derivation.clusters, derivation.after_rules, len(snapshot.classes)
    lead, label = after_rules.merged_into, after_rules.boxes.label
    members = np.bincount(lead[clusters.cluster_of], minlength=len(clusters))
    decided = clusters.confirmed | clusters.rejected | clusters.stale
    by_person = marked(lead[decided & ~clusters.by_model], len(clusters))
    left_out = clusters.rejected | clusters.set_aside
    matters = after_rules.alive | derivation.ties | (left_out & ~derivation.needless)
    now = np.where(left_out, none, np.where(label < none, label, OPEN))
    row_of = dict(zip(clusters.fused.id.tolist(), range(len(clusters)), strict=True))
    covering, dismissed = _later_boxes(snapshot, derivation, images, stored)

    label_of = {name_key(name): number for number, name in enumerate(snapshot.classes)}
    costs, taken = error_costs(none), set()
    for number, (image, opinion, examination) in enumerate(stored):
        row = row_of.get(opinion.box_id, -1) if opinion.box_id else int(covering[number])
        if row >= 0:
            changed = opinion.members not in (None, members[row]) or not (
                opinion.box_id or clusters.drawn[row]
            )
            if changed or by_person[row] or not matters[row] or row in taken:
                continue
            taken.add(row)
        elif opinion.box_id or dismissed[number] == 1:
            continue
        own, chances, lost = int(now[row]) if row >= 0 else none, np.zeros(none + 1), 0.0
        for key, chance in opinion.chances.items():
            answer = none if key == NO_DEFECT else label_of.get(name_key(snapshot.settings.class_name(key)))
            if answer is None:
                lost += chance
            else:
                chances[answer] += chance
        if lost > _LOST_SHARE:
            continue
        chances[own] += max(1 - chances.sum(), 0)
        best = none if chances[none] > 0.5 else int(chances[:none].argmax())
        errors = float(costs[best if own == OPEN else own] @ chances)
        accepted = bool(clusters.by_model[row]) if row >= 0 else dismissed[number] > 0
        confidence = min(float(chances[best]), 1.0)
        yield Advice(
            opinion,
            examination,
            image,
            row if row >= 0 else None,
            own,
            best,
            confidence,
            float(chances[none]),
            errors,
            accepted,
        )


def _later_boxes(
    snapshot: Snapshot,
    derivation: Derivation,
    images: Sequence[int],
    stored: Sequence[tuple[int, Opinion, Examination]],
) -> tuple[Ints, Ints]:
    """For each opinion, the cluster that lies on its place or -1; and 1 if the place is closed, 2 if only a
    model closed it. It is closed by an answer, by an image that is marked done, or by a newer opinion."""
    places = Boxes.of([one.box for _, one, _ in stored], [image for image, _, _ in stored])
    covering, closed = np.full(len(stored), -1), np.zeros(len(stored), np.int64)
    place, row = _lying_on(places, derivation.after_rules.boxes)
    by_person = ~(derivation.clusters.drawn & derivation.clusters.by_model)[row]
    covering[place] = row
    covering[place[by_person]] = row[by_person]

    made = [(image, one) for image in images for one in snapshot.decisions.get(image, ())]
    answers = [(image, one) for image, one in made if one.kind == "dismiss" and one.queue == "missed"]
    for by_model in (True, False):
        own = [(image, one.box) for image, one in answers if one.by_model == by_model]
        closed[_lying_on(places, Boxes.of([box for _, box in own], [image for image, _ in own]))[0]] = (
            1 + by_model
        )
    closed[np.isin(places.image, [image for image, one in made if one.kind == "done"])] = 1
    newest = np.array([one is snapshot.opinions.examinations[-1] for *_, one in stored])
    closed[np.flatnonzero(~newest)[_lying_on(places[~newest], places[newest])[0]]] = 1
    return covering, closed


def _lying_on(a: Boxes, b: Boxes) -> tuple[Ints, Ints]:
    """Pair the rows that mark the same place, with the best fits last."""
    i, j = pairs_between(a.xyxy, a.image, b.xyxy, b.image)
    overlap = iou(a.xyxy[i], b.xyxy[j])
    order = np.argsort(overlap)[np.count_nonzero(overlap < SAME_PLACE) :]
    return i[order], j[order]


def with_advised_answers(snapshot: Snapshot) -> Snapshot:
    """Answer the open ties and strays as the opinions suggest, in a snapshot that is not saved."""
    if not snapshot.opinions.examinations:
        return snapshot
    whole, clusters = snapshot.whole, snapshot.clusters
    answers: dict[int, tuple[Decision, ...]] = {}
    order = np.argsort(clusters.cluster_of, kind="stable")
    members = np.split(clusters.members.id[order], np.cumsum(np.bincount(clusters.cluster_of)))
    for advice in advice_on(snapshot, whole, range(len(snapshot.images))):
        if (row := advice.row) is not None and advice.now == OPEN and row < clusters.imported:
            label = snapshot.classes[advice.best] if advice.best < len(snapshot.classes) else ""
            answer = Decision(
                id=advice.opinion.box_id,
                kind="answer" if label else "reject",
                image=advice.opinion.image,
                box=advice.opinion.box,
                boxes=tuple(members[row].tolist()),
                label=label,
                class_key=label and snapshot.settings.class_key(label),
                by_model=True,
            )
            answers[advice.image] = (
                *answers.get(advice.image, snapshot.decisions.get(advice.image, ())),
                answer,
            )
    return snapshot.with_decisions(answers)


def reason_for(advice: Advice, snapshot: Snapshot) -> str:
    """Say what the pixels show, in holes where there is a lattice."""
    opinion, examination, settings = advice.opinion, advice.examination, snapshot.settings
    best = snapshot.classes[advice.best] if advice.best < len(snapshot.classes) else NO_DEFECT
    sentences = []
    for value, spans, scale, measured, unit in (
        (opinion.openness, examination.openness, 100, "{} % open", " %"),
        (opinion.failed_sites, examination.failed_sites, 1, "{} failed holes", ""),
    ):
        if value is not None:
            usual = {
                settings.class_name(key): np.multiply(span, scale).round() for key, span in spans.items()
            }
            # A place that is no defect is compared with the class that comes closest.
            nearest = sorted(usual, key=lambda name: abs(usual[name] - value * scale).min())
            compared = [
                f"; the agreed {name} boxes {'are' if unit else 'hold'} "
                f"{' to '.join(dict.fromkeys(f'{end:.0f}' for end in usual[name]))}{unit}"
                for name in nearest
                if best in (name, NO_DEFECT)
            ]
            sentences.append(f"{measured.format(round(value * scale))}{''.join(compared[:1])}.")
    if opinion.seen:
        key, chance = opinion.seen
        seen = key and settings.class_name(key)
        subject = "The audit's model takes it for" if examination.examiner == "audit" else "By its look it is"
        if best and not examination.examples and examination.examiner == "examine":
            sentences.append("It stands out, but no class has examples to compare it with yet.")
        else:
            against = ", but the labelers' votes weigh more" if seen != best else ""
            sentences.append(f"{subject} {seen or 'no defect'} ({min(chance, 0.99) * 100:.0f} %){against}.")
    return " ".join(sentences)


def look_alikes(snapshot: Snapshot, image: int, box: Corners) -> dict[str, Boxes]:
    """Find, by class, the agreed boxes that look most like this one. Empty where no opinion names any."""
    found: dict[str, list[tuple[int, Corners]]] = {}
    for opinion, examination in snapshot.opinions.by_image.get(snapshot.images[image].key, ()):
        if opinion.alike and iou(np.array(opinion.box), np.array(box)) >= 0.5:
            for example in (examination.examples[number] for number in opinion.alike):
                if (shown := snapshot.contents.index_of_key.get(example.image)) is not None:
                    found.setdefault(snapshot.settings.class_name(example.label), []).append(
                        (shown, example.box)
                    )
            break
    return {
        name: Boxes.of([box for _, box in own], [image for image, _ in own]) for name, own in found.items()
    }


def model_part(snapshot: Snapshot) -> dict[Split, tuple[int, int]]:
    """Count per split the labels that a model made or removed, and the changes that it prompted."""
    clusters, final, splits = snapshot.clusters, snapshot.whole.final, snapshot.contents.catalog.splits
    made = Counter(splits[image] for image in final.image[final.model_made].tolist())
    changes = set()
    for placed in clusters.placed_decisions:
        one = placed.decision
        if (
            placed.clusters
            and one.kind in ("answer", "reject")
            and (one.by_model or one.prompted or one.queue in DOUBTS)
        ):
            row = placed.clusters[0]
            if (
                one.kind == "reject"
                or clusters.drawn[row]
                or clusters.fused.label[row] != clusters.voted[row]
            ):
                changes.add((placed.image, one.item or one.id, one.by_model))
    made.update(splits[image] for image, _, by_model in changes if by_model)
    prompted = Counter(splits[image] for image, _, by_model in changes if not by_model)
    return {split: (made[split], prompted[split]) for split in SPLITS}


def model_part_note(made: int, prompted: int) -> str:
    """Warn of a model's part in the test labels. Empty if it had none."""
    note = f"A model made {counted(made, 'label')} of the test split and prompted {prompted:,}."
    return f"{note} Labels that agree with a model flatter later models' scores." if made or prompted else ""
