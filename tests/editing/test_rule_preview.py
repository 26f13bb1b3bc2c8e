import msgspec
import numpy as np
import pytest

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.proposals import Reach
from dsa_review.editing.rule_preview import Difference, blank_rules, image_difference, preview, unknown_names
from tests.support.drawn import drawn
from tests.support.label_sets import PAPER, simulated


@pytest.fixture
def small():
    patches = [("CP", (100, 100, 200, 200)), ("CP", (195, 100, 300, 200))]
    holes = [("MH", (110, 110, 130, 130)), ("PCH", (250, 150, 270, 170)), ("PCH", (600, 600, 625, 625))]
    strays = [("MD", (700, 100, 800, 200)), ("MD", (700, 400, 720, 420))]
    return drawn(("CP", "MH", "PCH"), A=patches + holes + strays)


def test_each_rule_says_what_it_does_and_where(small):
    previews = [preview(small, PAPER, index) for index in range(3)]
    assert [one.summary for one in previews] == [
        "Reclassifies 2 boxes (1 to CP, 1 to PCH) on 1 image",
        "Merges 2 boxes into 1 on 1 image",
        "Removes 2 boxes on 1 image",
    ]
    assert [one.places.xyxy.tolist() for one in previews] == [
        [[700, 100, 800, 200], [700, 400, 720, 420]],
        [[100, 100, 300, 200]],
        [[100, 100, 300, 200]],  # Both holes are one example, with their patch.
    ]
    assert {(one.reaches, one.final_boxes) for one in previews} == {((Reach(2, 1),) * 3, 4)}


def test_a_rule_that_is_off_shows_what_it_would_do(small):
    rules = (*PAPER[:2], msgspec.structs.replace(PAPER[2], enabled=False))
    result = preview(small, rules, 2)
    assert (result.summary, result.reaches[2], result.final_boxes) == (
        "Removes 2 boxes on 1 image",
        Reach(),
        6,
    )


def test_a_changed_list_is_compared_as_a_whole(small):
    assert (
        Difference(small.clusters, PAPER, PAPER[:1]).summary()
        == "Resizes 1 box, brings back 3 boxes on 1 image"
    )
    assert Difference(small.clusters, PAPER, PAPER).summary() == "Changes no box"


def test_sizes_show_the_rules_boxes_and_its_limit(small):
    shown = preview(small, PAPER, 0)
    (_, own), *others = shown.distribution.counts.items()
    assert shown.limits == (625,)
    assert (
        np.flatnonzero(own).tolist()
        == (np.searchsorted(shown.distribution.edges, [400, 10_000]) - 1).tolist()
    )
    assert {name: counts.sum() for name, counts in others} == {"PCH": 2, "CP": 2}
    assert preview(small, PAPER, 1).distribution is None


def test_the_images_differences_add_up_to_the_totals():
    snapshot = simulated(24, 0)
    for index in range(3):
        whole = preview(snapshot, PAPER, index)
        each = [image_difference(snapshot, PAPER, index, image) for image in range(24)]
        assert sum(one.reach.boxes for one in each) == whole.reaches[index].boxes > 0
        assert np.array_equal(np.concatenate([one.places.xyxy for one in each]), whole.places.xyxy)


def test_every_form_starts_with_the_projects_own_names(small):
    rules = blank_rules(small)
    assert len({rule.form for rule in rules}) == 15
    assert not any(unknown_names(small, rule) for rule in rules)
    assert all(preview(small, (rule,), 0).summary for rule in rules)
    foreign = kinds.Rename(classes=("cp", "pit"), to="MH", partitions=("lot 7",), labelers=("a", "Zoe"))
    assert unknown_names(small, foreign) == ["pit", "lot 7", "Zoe"]
