"""Proposing rules from the ways in which the labelers differ, and placing a new rule in the list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules.class_patterns import private_classes
from dsa_review.consensus.rules.kinds import EFFECTS, Rule
from dsa_review.consensus.rules.layout_patterns import nested_boxes, split_objects
from dsa_review.model.boxes import Boxes, Ints
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.names import name_key
from dsa_review.model.wording import boxes_on_images

_FINDERS = private_classes, split_objects, nested_boxes


@dataclass(frozen=True)
class Reach:
    """Counts the boxes that one rule changes, and the images that they lie on."""

    boxes: int = 0
    images: int = 0

    def __str__(self) -> str:
        return boxes_on_images(self.boxes, self.images) if self.boxes else "no box"


@dataclass(frozen=True)
class RuleProposal:
    """Offers a rule with its evidence. It changes nothing until the expert accepts it."""

    rule: Rule
    position: int
    """Where it goes among the project's rules."""
    reach: Reach
    title: str
    evidence: str = ""
    changed: Boxes = field(default_factory=Boxes.of, compare=False)
    """The boxes that it would change."""


def propose(
    clusters: Clusters, rules: Sequence[Rule], progress: Progress = no_progress
) -> list[RuleProposal]:
    """Find rules for the labelers' habits, in the order to apply them.

    Each finder sees the labels as the earlier proposals would leave them.
    """
    proposals: list[RuleProposal] = []
    trial = tuple(rules)
    for number, find in enumerate(_FINDERS):
        progress("Looking for patterns", number, len(_FINDERS))
        for rule, title, evidence in find(Derivation(clusters, trial)):
            if not any(_covers(own, rule) for own in rules):
                proposals.append(
                    proposal_for(clusters, rules, rule, position_for(rule, rules), title, evidence)
                )
                trial = with_proposed(trial, [rule])
    return proposals


def position_for(rule: Rule, rules: Sequence[Rule]) -> int:
    """Find a new rule's place in the list, which follows the order of EFFECTS."""
    later = EFFECTS[EFFECTS.index(rule.effect) + 1 :]
    return next((place for place, other in enumerate(rules) if other.effect in later), len(rules))


def inserted(rules: Sequence[Rule], rule: Rule, position: int) -> tuple[Rule, ...]:
    return (*rules[:position], rule, *rules[position:])


def with_proposed(rules: Sequence[Rule], proposed: Iterable[Rule]) -> tuple[Rule, ...]:
    """Put each proposed rule in its place among `rules`."""
    for rule in proposed:
        rules = inserted(rules, rule, position_for(rule, rules))
    return tuple(rules)


def rows_changed(derivation: Derivation, rule: Rule) -> Ints:
    """Find the rows that this very rule changed. An equal rule elsewhere in the list has its own."""
    return next(
        (step.rows for step in derivation.after_rules.steps if step.rule is rule), np.empty(0, np.int64)
    )


def reach_of(derivation: Derivation, rule: Rule) -> Reach:
    rows = rows_changed(derivation, rule)
    return Reach(len(rows), len(np.unique(derivation.clusters.fused.image[rows])))


def proposal_for(
    clusters: Clusters, rules: Sequence[Rule], rule: Rule, position: int, title: str, evidence: str = ""
) -> RuleProposal:
    """Propose a rule, counting what it would change if it alone were accepted."""
    trial = Derivation(clusters, (*rules[:position], rule))
    changed = clusters.fused[rows_changed(trial, rule)]
    return RuleProposal(rule, position, reach_of(trial, rule), title, evidence, changed)


def same_rule(a: Rule, b: Rule) -> bool:
    """Tell whether two rules say the same, on or off."""
    return replace(a, id=b.id, enabled=b.enabled) == b


def _covers(own: Rule, proposed: Rule) -> bool:
    """Whether the expert already has a rule for this pattern. One that is off or limited is their choice."""
    alike = (own.effect, own.by_neighbours) == (proposed.effect, proposed.by_neighbours)
    return (
        alike
        and _keys(proposed.acting_classes) <= _keys(own.acting_classes)
        and (not own.classes or _keys(proposed.classes) <= _keys(own.classes))
    )


def _keys(names: Sequence[str]) -> set[str]:
    return {name_key(name) for name in names}
