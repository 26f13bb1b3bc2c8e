"""Rules that the product finds by itself, from the ways in which the labelers differ."""

from collections.abc import Sequence

from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.offers import RuleProposal, inserted, offer, position_for
from dsa_review.consensus.rules.proposals_classes import private_classes
from dsa_review.consensus.rules.proposals_layout import nested_boxes, split_objects
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.names import name_key

_FINDERS = private_classes, split_objects, nested_boxes


def propose(
    clusters: Clusters, rules: Sequence[Rule], progress: Progress = no_progress
) -> list[RuleProposal]:
    """In the order to apply them. Each finder sees the labels as the earlier ones would leave them."""
    offers: list[RuleProposal] = []
    trial = tuple(rules)
    for number, find in enumerate(_FINDERS):
        progress("Looking for patterns", number, len(_FINDERS))
        for rule, title, evidence in find(Derivation(clusters, trial)):
            if not any(_covers(own, rule) for own in rules):
                offers.append(offer(clusters, rules, rule, position_for(rule, rules), title, evidence))
                trial = inserted(trial, rule, position_for(rule, trial))
    return offers


def _covers(own: Rule, proposed: Rule) -> bool:
    """Whether the expert already has a rule for this pattern. One that is off or limited is their choice."""
    if isinstance(proposed, kinds.RemoveInside):
        alike = isinstance(own, kinds.RemoveInside) and _keys(proposed.containers) <= _keys(own.containers)
    elif isinstance(proposed, kinds.Merge):
        alike = isinstance(own, kinds.Merge)
    else:
        alike = isinstance(own, kinds.Rename | kinds.ReclassifyBySize)
    return alike and (not own.classes or _keys(proposed.classes) <= _keys(own.classes))


def _keys(names: Sequence[str]) -> set[str]:
    return {name_key(name) for name in names}
