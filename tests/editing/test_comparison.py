from msgspec.structs import replace

from dsa_review.editing.comparison import compare, differing
from dsa_review.model.boxes import Boxes
from tests.support.builders import listed, snapshot_of

BOX, NEAR, FAR = (0, 0, 20, 20), (2, 0, 22, 20), (500, 500, 520, 520)


def test_a_box_pairs_with_one_other_of_its_class_on_its_image():
    a = Boxes.of([BOX, NEAR, FAR, FAR], image=[0, 0, 0, 1], label=0)
    b = Boxes.of([NEAR, FAR, FAR], image=[0, 0, 2], label=[0, 1, 0])
    only_a, only_b = differing(a, b)
    assert listed(only_a, "ab") == [("a", BOX), ("a", FAR), ("a", FAR)]
    assert listed(only_b, "ab") == [("a", FAR), ("b", FAR)]


def test_keeping_only_what_all_drew_loses_the_lone_box():
    now = snapshot_of({"A": [("MH", BOX), ("PCH", FAR)], "B": [("MH", NEAR)]})
    comparison = compare(now, replace(now.settings, keep="all"))
    assert listed(comparison.lost, now.evidence.names) == [("PCH", FAR)]
    assert not len(comparison.gained)
    assert comparison.counts["Final boxes"] == (2, 1)
    assert comparison.counts["Set aside"] == (0, 1)
