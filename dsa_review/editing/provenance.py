"""Why is this box here, or not here? And why this suggestion?"""

from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.fusion import OPEN
from dsa_review.consensus.rules.kinds import Effect
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.editor import BoxRef, Editor
from dsa_review.editing.edits import notes_on
from dsa_review.model.boxes import Corners
from dsa_review.model.decisions import Decision, past_tense
from dsa_review.model.geometry import area, iou
from dsa_review.project.items import REJECT, Item
from dsa_review.project.project import Project

_EFFECTS: dict[Effect, str] = {
    "reclassify": "Changed it from {was}.",
    "merge": "Merged it.",
    "reshape": "Changed its outline.",
    "remove": "Removed it.",
}


@dataclass(frozen=True)
class Member:
    """Describes one imported box of a cluster."""

    box_id: int
    labeler: str
    label: str
    box: Corners
    file: str
    score: float | None
    """Set where a model made the box."""
    iou: float
    """With its cluster's fused box."""


@dataclass(frozen=True)
class RuleEffect:
    """Says what one rule did to a box, or that the box is excepted from it."""

    rule_id: str
    rule: str
    effect: str
    excepted: bool = False


@dataclass(frozen=True)
class Explanation:
    """Tells how a box came to be in the final labels, or out of them."""

    state: str
    """What became of the box, in a sentence."""
    label: str
    box: Corners
    members: tuple[Member, ...]
    ious: tuple[tuple[float, ...], ...]
    """Between each two members."""
    votes: dict[str, tuple[str, ...]]
    """Class to the labelers who chose it, most first."""
    absent: tuple[str, ...]
    """Labelers who checked the image and drew nothing here."""
    decisions: tuple[str, ...]
    rules: tuple[RuleEffect, ...]
    can_restore: bool
    note: str


def explain(project: Project, ref: BoxRef) -> Explanation:
    derivation, evidence = project.image(ref.image), project.evidence
    clusters, after_rules = derivation.clusters, derivation.after_rules
    rows = Editor(project, ref.image).rows(ref)
    inside = np.flatnonzero(np.isin(clusters.cluster_of, rows))
    inside = inside[np.argsort(clusters.members.labeler[inside], kind="stable")]
    drawn = clusters.members[inside]
    fits = iou(drawn.xyxy, clusters.fused.xyxy[clusters.cluster_of[inside]])
    path = project.images[ref.image].path
    members = tuple(
        Member(
            int(drawn.id[row]),
            (labeler := project.labelers[drawn.labeler[row]]).name,
            evidence.names[drawn.label[row]],
            drawn.corners(row),
            labeler.file_of(path),
            float(drawn.score[row]) if drawn.model_made[row] else None,
            float(fits[row]),
        )
        for row in range(len(drawn))
    )
    votes: dict[str, tuple[str, ...]] = {}
    for member in members:
        votes[member.label] = (*votes.get(member.label, ()), member.labeler)
    witnesses = evidence.witnesses(np.array([ref.image]))[1]
    merged_into = int(after_rules.merged_into[rows[0]])
    shown, row = (
        (after_rules.boxes, merged_into)
        if ref.merged
        else (clusters.fused.with_columns(xyxy=clusters.placed), rows[0])
    )
    return Explanation(
        state=_state(derivation, rows[0]),
        label="" if shown.label[row] == OPEN else evidence.names[shown.label[row]],
        box=shown.corners(row),
        members=members,
        ious=tuple(map(tuple, iou(drawn.xyxy[:, None], drawn.xyxy[None]).tolist())),
        votes=dict(sorted(votes.items(), key=lambda vote: (-len(vote[1]), vote[0]))),
        absent=tuple(evidence.labelers[number] for number in np.setdiff1d(witnesses, drawn.labeler)),
        decisions=tuple(
            dict.fromkeys(
                f"{_author(one.decision)} {past_tense(one.decision)} "
                f"on {one.decision.when[:16].replace('T', ' at ')}. "
                f"{one.reason}".strip()
                for one in clusters.placed_decisions
                if not set(rows).isdisjoint(one.clusters)
            )
        ),
        rules=_rule_effects(derivation, rows),
        can_restore=not (after_rules.alive[merged_into] or clusters.ties[rows[0]] or clusters.stale[rows[0]]),
        note=" ".join(one.text for one in notes_on(project, ref)),
    )


def reason(project: Project, item: Item) -> str:
    """Say why the item is asked, and what its suggestion rests on."""
    if item.note:
        return item.note
    if item.kind == "doubtful":
        return "The model is not sure of this box. Unanswered, it stays out when the image is marked done."
    if item.kind == "near_miss":
        return "Another cluster lies on this one, and nobody drew both. They are probably one object."
    evidence, trust = project.evidence, project.snapshot().basis.reliability
    number_of = {name: number for number, name in enumerate(evidence.labelers)}
    if item.kind == "lone":
        drew = [number_of[name] for name in item.votes]
        others = np.setdiff1d(evidence.witnesses(np.array([item.image_index]))[1], drew)
        return (
            f"{'Set aside: only' if item.set_aside else 'Only'} {', '.join(item.votes)} drew this. "
            f"The others miss {100 * trust.miss[others].mean() if len(others) else 0:.0f} % of defects: "
            f"{'probably not a defect' if item.suggestion == REJECT else 'probably real'}."
        )
    label = evidence.label_of(item.suggestion) or 0
    records = []
    for name, said in item.votes.items():
        if (written := evidence.label_of(said)) is not None:
            odds = trust.confusion[number_of[name], :, written] * trust.class_share
            records.append((odds[label] / odds.sum(), name, said))
    own, usual = area(np.array(item.box)), np.exp(trust.log_size[label, 0])
    size = f"Its size is {own:,.0f} px²; a usual {item.suggestion} has {usual:,.0f}."
    if not records:
        return size
    share, name, said = max(records)
    return f"Where {name} writes {said}, it is {item.suggestion} {100 * share:.0f} % of the time. {size}"


def _author(decision: Decision) -> str:
    return f"A model, with the consent of {decision.who}," if decision.by_model else decision.who


def _state(derivation: Derivation, row: int) -> str:
    clusters, merged_into = derivation.clusters, derivation.after_rules.merged_into[row]
    by_models = " Only models drew it." if derivation.after_rules.boxes.model_made[merged_into] else ""
    for holds, state in (
        (clusters.stale[row], "Held back: a decision on it is stale."),
        (clusters.rejected[row], "Rejected as not a defect."),
        (clusters.set_aside[row] and clusters.faint[row], "Left out: the model is not sure of it."),
        (clusters.set_aside[row], "Set aside: too few labelers drew it."),
        (derivation.moot[row], "A tie that no answer can affect, so it is not asked."),
        (clusters.ties[row], "An open tie."),
        (derivation.strays[merged_into], "A stray class that no rule resolves."),
        (not derivation.is_final[merged_into], "Removed by a rule."),
        (
            (derivation.after_rules.merged_into == merged_into).sum() > 1,
            "In the final labels, as one box merged from several.",
        ),
    ):
        if holds:
            return state + by_models
    return "In the final labels." + by_models


def _rule_effects(derivation: Derivation, rows: list[int]) -> tuple[RuleEffect, ...]:
    after_rules, effects = derivation.after_rules, []
    family = np.union1d(rows, after_rules.merged_into[rows])
    for rule in derivation.rules:
        excepted = derivation.clusters.excepted.get(rule.id)
        if excepted is not None and excepted[rows].any():
            effects.append(RuleEffect(rule.id, sentence(rule), "This box is excepted.", True))
        for step in after_rules.steps:
            if step.rule is rule and (touched := np.isin(step.rows, family)).any():
                was = derivation.clusters.evidence.names[step.before.label[touched][0]]
                effect = _EFFECTS[rule.effect].format(was=was)
                effects.append(RuleEffect(rule.id, sentence(rule), effect))
    return tuple(effects)
