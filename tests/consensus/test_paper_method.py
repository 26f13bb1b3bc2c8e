"""The paper's Figures 3 and 4 as its text describes them. The expected boxes are worked out by hand."""

import numpy as np
from hypothesis import given

from dsa_review.consensus.seeds import cluster_around_seeds
from dsa_review.model.geometry import iou
from tests.support import strategies
from tests.support.builders import PAPER_RULES, combined, final, snapshot_of


def paper(rules=PAPER_RULES, **drawn):
    return snapshot_of(drawn, method="paper", rules=rules)


def test_figure_3_two_votes_beat_one_and_the_box_is_the_mean():
    project = paper(
        A=[("CP", (100, 100, 140, 140))], B=[("CP", (103, 97, 143, 137))], C=[("MH", (106, 106, 140, 140))]
    )
    assert combined(project) == [("CP", (103, 101, 141, 139))]
    assert project.clusters.support.tolist() == [3]


def test_figure_4_row_1_a_lone_pch_is_kept_and_md_is_outvoted():
    project = paper(
        A=[("CP", (10, 10, 70, 70))],
        B=[("CP", (13, 13, 73, 73)), ("PCH", (200, 200, 220, 220))],
        C=[("MD", (10, 7, 76, 70))],
    )
    assert final(project) == [("CP", (11, 10, 73, 71)), ("PCH", (200, 200, 220, 220))]


def test_figure_4_row_2_different_extents_are_fused():
    project = paper(A=[("CP", (0, 0, 90, 60))], B=[("CP", (0, 0, 120, 60))], C=[("CP", (0, 0, 105, 75))])
    assert final(project) == [("CP", (0, 0, 105, 65))]


def test_figure_4_row_3_holes_inside_a_patch_are_combined_but_not_final():
    patch, holes = ("CP", (100, 100, 200, 200)), [("MH", (110, 110, 130, 130)), ("PCH", (190, 150, 210, 170))]
    barely_in = ("PCH", (191, 110, 211, 130))
    project = paper(A=[patch, *holes, barely_in], B=[patch], C=[patch])
    assert combined(project) == sorted([patch, *holes, barely_in])
    assert final(project) == [patch, barely_in]


def test_figure_4_row_4_pieces_become_their_cover_until_none_overlap():
    # The last piece touches none of the others, only the cover of them.
    project = paper(
        A=[("CP", (0, 0, 100, 20))],
        B=[("CP", (0, 19, 20, 100)), ("CP", (80, 80, 120, 120))],
        C=[("CP", (120, 0, 160, 40))],
    )
    assert len(combined(project)) == 4
    assert final(project) == [("CP", (0, 0, 120, 120)), ("CP", (120, 0, 160, 40))]


def test_leftover_md_goes_by_its_own_labelers_largest_hole():
    project = paper(
        A=[("MH", (900, 900, 990, 990))],
        B=[("MD", (500, 500, 540, 540))],
        C=[("PCH", (0, 0, 20, 20)), ("MD", (100, 100, 120, 120)), ("MD", (200, 200, 221, 220))],
    )
    resolved = [("CP", (200, 200, 221, 220)), ("MH", (900, 900, 990, 990)), ("PCH", (0, 0, 20, 20))]
    assert combined(project) == final(project) == [*resolved, ("PCH", (100, 100, 120, 120))]
    assert project.clusters.fused.xyxy[project.whole.strays].tolist() == [[500, 500, 540, 540]]


def test_a_stray_class_votes_and_can_tie():
    project = paper(A=[("MH", (0, 0, 20, 20))], C=[("MD", (0, 0, 20, 20))])
    assert project.whole.ties.tolist() == [True]
    assert final(project) == []
    assert project.whole.suggestions(np.array([0]))[0].tolist() == [1]


def test_an_iou_of_exactly_one_half_joins():
    assert final(paper(A=[("MH", (0.1, 0, 30.1, 20))], B=[("MH", (10.1, 0, 40.1, 20))])) == [
        ("MH", (5.1, 0, 35.1, 20))
    ]
    assert len(final(paper(A=[("MH", (0, 0, 30, 20))], B=[("MH", (10.1, 0, 40.1, 20))]))) == 2


def test_the_most_central_label_is_the_seed():
    project = paper(A=[("MH", (0, 0, 20, 20))], B=[("MH", (6, 0, 26, 20))], C=[("MH", (12, 0, 32, 20))])
    assert final(project) == [("MH", (6, 0, 26, 20))]


@given(strategies.drawings(most=15, images=["a/1.png"]))
def test_seeds_taken_at_once_equal_seeds_taken_one_by_one(drawn):
    boxes = snapshot_of(strategies.labelers(drawn)).evidence.boxes
    overlaps = np.floor(iou(boxes.xyxy[:, None], boxes.xyxy) * 1e6 + 1e-3)
    overlaps[overlaps < 300_000] = 0
    expected = np.full(len(boxes), -1)
    for seed in sorted(range(len(boxes)), key=lambda row: -overlaps[row].sum()):
        if expected[seed] < 0:
            expected[(overlaps[seed] > 0) & (expected < 0)] = seed
    assert cluster_around_seeds(boxes, 0.3).tolist() == expected.tolist()
