from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from dsa_review.model.decisions import Decision
from dsa_review.project.snapshot import Snapshot
from tests.support import strategies
from tests.support.builders import CLASSES, IMAGE, PAPER_RULES, final, snapshot_of

PATCH = ("CP", (100, 100, 300, 200))


def holes_tied(*boxes, patch_by_b=PATCH, rules=PAPER_RULES):
    drawn = {
        "A": [PATCH, *(("MH", box) for box in boxes)],
        "B": [patch_by_b, *(("PCH", box) for box in boxes)],
    }
    return snapshot_of(drawn, rules=rules).whole


def test_holes_inside_a_patch_are_not_asked_however_many():
    whole = holes_tied(*((105 + 18 * n, 110, 125 + 18 * n, 130) for n in range(9)))
    assert (whole.moot.sum(), whole.ties.sum()) == (9, 0)


def test_the_tie_returns_without_the_rule():
    assert holes_tied((110, 110, 130, 130), rules=PAPER_RULES[:2]).ties.sum() == 1


def test_a_hole_that_could_widen_the_patch_is_asked_and_the_one_beside_it_is_not():
    whole = holes_tied((95, 110, 115, 130), (150, 110, 170, 130))
    assert whole.clusters.fused.xyxy[whole.ties, 0].tolist() == [95]
    assert whole.moot.sum() == 1


def test_a_hole_in_a_patch_that_is_itself_tied_is_asked():
    assert holes_tied((110, 110, 130, 130), patch_by_b=("MH", PATCH[1])).ties.sum() == 2


@given(
    st.lists(
        st.tuples(st.sampled_from(CLASSES), strategies.boxes(places=4, sizes=14)), min_size=1, max_size=3
    ),
    st.lists(strategies.boxes(sizes=3), min_size=1, max_size=3, unique=True),
    st.one_of(st.just(PAPER_RULES), st.lists(strategies.rules, min_size=1, max_size=4).map(tuple)),
)
@pytest.mark.slow
def test_a_moot_tie_changes_nothing_under_any_answers(agreed, tied, rules):
    drawn = {name: agreed + [(label, box) for box in tied] for name, label in (("A", "MH"), ("B", "PCH"))}
    project = snapshot_of(drawn, rules=rules)
    ties = np.flatnonzero(project.clusters.ties)
    assume(0 < len(ties) <= 3)

    def outcome(answers):
        made = tuple(
            Decision(
                id=n + 1,
                kind="answer" if label else "reject",
                image=IMAGE,
                box=(0, 0, 1, 1),
                label=label,
                boxes=(int(project.clusters.fused.id[row]),),
            )
            for n, (row, label) in enumerate(zip(ties, answers, strict=True))
        )
        return final(Snapshot(project.contents, project.settings, {0: made}, project.basis))

    outcomes = {answers: outcome(answers) for answers in product(("", *CLASSES), repeat=len(ties))}
    for place, row in enumerate(ties):
        harmless = all(
            result == outcomes[(*key[:place], "", *key[place + 1 :])] for key, result in outcomes.items()
        )
        assert harmless or not project.whole.moot[row]
        assert project.whole.moot[row] == harmless or len(ties) > 1
