import numpy as np
import pytest

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.examples import rules_from_example
from dsa_review.consensus.rules.proposals import inserted
from dsa_review.model.errors import UserError
from tests.support.drawn import drawn, id_at
from tests.support.label_sets import PAPER, simulated

PATCH, PIECE, APART = (300, 300, 400, 400), (395, 300, 480, 400), (492, 300, 600, 400)
IN_PATCH, ALSO_IN, DENT_IN = (310, 310, 330, 330), (350, 350, 370, 370), (310, 370, 330, 390)
SLIVER, ON_BAR, LARGE, TIED = (
    (700, 700, 740, 705),
    (500, 950, 520, 970),
    (700, 200, 780, 280),
    (200, 700, 220, 720),
)
AGREED = [("patch", PATCH), ("patch", PIECE), ("patch", APART), ("hole", ON_BAR), ("hole", LARGE)]


def project(rules=()):
    return drawn(
        ("patch", "hole", "dent"),
        rules,
        A=[*AGREED, ("hole", IN_PATCH), ("hole", ALSO_IN), ("dent", DENT_IN), ("hole", TIED)],
        B=[*AGREED, ("hole", SLIVER), ("dent", TIED)],
    )


def offered(*boxes, rules=()):
    snapshot = project(rules)
    proposals = rules_from_example(snapshot.whole, [id_at(snapshot, box) for box in boxes])
    return {proposal.rule: proposal.reach.boxes for proposal in proposals}


@pytest.mark.parametrize("boxes", [(IN_PATCH,), (IN_PATCH, PATCH)])
def test_a_nested_box_is_first_removed_from_its_container(boxes):
    assert list(offered(*boxes).items())[:2] == [
        (kinds.RemoveInside(classes=("hole",), containers=("patch",)), 2),
        (kinds.RemoveInside(classes=("hole", "dent"), containers=("patch",)), 3),
    ]


def test_two_boxes_merge_by_overlap_or_by_their_gap():
    assert next(iter(offered(PATCH, PIECE).items())) == (kinds.Merge(classes=("patch",)), 2)
    assert next(iter(offered(PIECE, APART).items())) == (kinds.Merge(classes=("patch",), within=12), 3)


def test_limits_only_just_take_in_the_box():
    sliver = offered(SLIVER)
    assert sliver[kinds.RemoveBySize(classes=("hole",), size=201)] == 1
    assert sliver[kinds.RemoveByShape(classes=("hole",), ratio=7.9)] == 1
    assert sliver[kinds.RemoveBySupport(classes=("hole",))] == 3
    assert sliver[kinds.RemoveBySupport(classes=("hole",), labelers=("B",))] == 1
    assert offered(ON_BAR)[kinds.RemoveByPosition(edge="bottom", margin=30)] == 1
    assert (
        offered(LARGE)[kinds.ReclassifyBySize(classes=("hole",), size=1600, larger="patch", otherwise="hole")]
        == 1
    )


def test_a_box_that_no_rule_can_reach_says_why():
    with pytest.raises(UserError, match="open tie"):
        offered(TIED)
    with pytest.raises(UserError, match="already out"):
        offered(SLIVER, rules=[kinds.RemoveByShape()])
    with pytest.raises(UserError, match="Select one or two"):
        offered()


def test_every_proposal_changes_the_chosen_box():
    whole = simulated(24, 0, rules=PAPER[:2]).whole
    for row in np.flatnonzero(whole.is_final)[::12]:
        proposals = rules_from_example(whole, [int(whole.after_rules.boxes.id[row])])
        assert proposals
        for proposal in proposals:
            after = Derivation(
                whole.clusters, inserted(whole.rules, proposal.rule, proposal.position)
            ).after_rules
            was = whole.after_rules.boxes.label[row], whole.after_rules.boxes.corners(row)
            assert not after.alive[row] or (after.boxes.label[row], after.boxes.corners(row)) != was
