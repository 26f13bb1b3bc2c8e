"""A rule that the product offers, and where in the list a new rule belongs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model.boxes import Ints
from dsa_review.model.wording import counted


@dataclass(frozen=True)
class Reach:
    """How much one rule changes."""

    boxes: int = 0
    images: int = 0

    def __str__(self) -> str:
        return f"{counted(self.boxes, 'box')} on {counted(self.images, 'image')}" if self.boxes else "no box"


@dataclass(frozen=True)
class RuleProposal:
    """Nothing applies until the expert accepts it."""

    rule: Rule
    position: int
    """Where it goes among the project's rules."""
    reach: Reach
    title: str
    evidence: str = ""


def position_for(rule: Rule, rules: Sequence[Rule]) -> int:
    """Classes are settled first, then pieces are merged, and only then is anything removed."""
    return next((place for place, other in enumerate(rules) if _stage(other) > _stage(rule)), len(rules))


def inserted(rules: Sequence[Rule], rule: Rule, position: int) -> tuple[Rule, ...]:
    return (*rules[:position], rule, *rules[position:])


def rows_changed(derivation: Derivation, rule: Rule) -> Ints:
    """The rows that this very rule changed. An equal rule elsewhere in the list has its own."""
    return next(
        (step.rows for step in derivation.after_rules.steps if step.rule is rule), np.empty(0, np.int64)
    )


def reach_of(derivation: Derivation, rule: Rule) -> Reach:
    rows = rows_changed(derivation, rule)
    return Reach(len(rows), len(np.unique(derivation.clusters.fused.image[rows])))


def offer(
    clusters: Clusters, rules: Sequence[Rule], rule: Rule, position: int, title: str, evidence: str = ""
) -> RuleProposal:
    """With what the rule would change if it alone were accepted."""
    return RuleProposal(
        rule, position, reach_of(Derivation(clusters, (*rules[:position], rule)), rule), title, evidence
    )


def same_rule(a: Rule, b: Rule) -> bool:
    """Whether two rules say the same, on or off."""
    return replace(a, id=b.id, enabled=b.enabled) == b


def _stage(rule: Rule) -> int:
    if isinstance(rule, kinds.Rename | kinds.ReclassifyBySize):
        return 0
    return 1 if isinstance(rule, kinds.Merge) else 2
