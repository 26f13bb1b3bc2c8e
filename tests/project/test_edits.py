import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa_review.consensus.rules import kinds
from dsa_review.model.errors import UserError
from dsa_review.project import edits
from dsa_review.project.editor import Spot
from dsa_review.project.items import JOIN, REJECT
from dsa_review.project.ledger import Ledger
from dsa_review.project.provenance import explain, reason
from dsa_review.project.review import Review
from tests import strategies
from tests.builders import CLASSES, PAPER_RULES, combined, final, review_of

PATCH, HOLE = ("CP", (100, 100, 200, 200)), ("PCH", (110, 110, 130, 130))
PIECES = [("CP", (0, 0, 50, 20)), ("CP", (45, 15, 70, 90))]


def spot(review, x1, merged=True):
    boxes = review.evidence.boxes
    return Spot(0, int(boxes.id[boxes.xyxy[:, 0] == x1][0]), merged)


def test_answering_a_tie_and_answering_it_again(tmp_path):
    review = review_of(tmp_path, {"A": [("MH", HOLE[1])], "B": [HOLE]})
    (tie,) = review.ledger.queues["tie"]
    assert tie.votes == {"A": "MH", "B": "PCH"}
    assert tie.suggestion in reason(review, tie)
    edits.decide(review, [(tie, "pch")])
    assert (final(review), review.ledger.queues["tie"], review.ledger.answered["tie"]) == ([HOLE], [], 1)
    edits.decide(review, [(edits.items_by_id(review, [tie.id])[0], "CP")])
    assert final(Review.open(tmp_path)) == [("CP", HOLE[1])]


def test_one_bad_answer_saves_none(tmp_path):
    review = review_of(tmp_path, {"A": [("MH", HOLE[1]), PIECES[0]], "B": [HOLE]})
    answers = [(review.ledger.queues["tie"][0], "MH"), (review.ledger.queues["lone"][0], "MD")]
    with pytest.raises(UserError, match="'MD' is not a class"):
        edits.decide(review, answers)
    assert Review.open(tmp_path).history.done == []


def test_rejecting_a_false_patch_brings_back_the_hole_it_hid(tmp_path):
    review = review_of(tmp_path, {"A": [PATCH, HOLE], "B": [HOLE]}, rules=PAPER_RULES)
    assert final(review) == [PATCH]
    edits.decide(review, [(review.ledger.queues["lone"][0], REJECT)])
    assert final(review) == combined(review) == [HOLE]
    edits.restore(review, [spot(review, 100)])
    assert final(review) == [PATCH]


def test_rejecting_a_merged_box_rejects_its_parents(tmp_path):
    review = review_of(tmp_path, {"A": PIECES, "B": []}, rules=PAPER_RULES)
    (lone,) = review.ledger.queues["lone"]
    assert lone.box == (0, 0, 70, 90)
    edits.decide(review, [(lone, REJECT)])
    assert final(review) == combined(review) == []
    assert review.ledger.answered["lone"] == 1


def test_a_drawn_box_acts_in_rules_and_is_not_changed_by_them(tmp_path):
    rules = (*PAPER_RULES, kinds.RemoveBySize(size=5000, side="larger"))
    review = review_of(tmp_path, {"A": [HOLE, ("CP", (190, 100, 240, 150))]}, rules=rules)
    drawn = edits.draw(review, 0, (200, 200, 100, 100), "CP")
    assert final(review) == [PATCH, ("CP", (190, 100, 240, 150))]
    assert PATCH not in combined(review)
    edits.move(review, drawn, (900, 900, 1100, 1100))
    assert final(review) == [("CP", (190, 100, 240, 150)), ("CP", (900, 900, 1000, 1000)), HOLE]


def test_a_moved_merged_box_survives_the_loss_of_its_rule(tmp_path):
    review = review_of(tmp_path, {"A": PIECES}, rules=PAPER_RULES)
    edits.move(review, spot(review, 45), (1, 1, 71, 91))
    review.change_settings("No rules", rules=(), method="paper")
    assert final(review) == [("CP", (1, 1, 71, 91))]
    assert not review.ledger.queues["flagged"]


def test_reclassifying_outranks_the_rules_and_keeps_a_merged_shape(tmp_path):
    review = review_of(tmp_path, {"A": [PATCH, HOLE, *PIECES]}, rules=PAPER_RULES)
    edits.reclassify(review, [spot(review, 110), spot(review, 0)], "MH")
    assert final(review) == [PATCH, ("MH", (0, 0, 70, 90)), ("MH", HOLE[1])]


def test_moving_keeps_the_class_that_a_rule_gave(tmp_path):
    review = review_of(tmp_path, {"C": [HOLE, ("MD", (500, 500, 600, 600))]}, rules=PAPER_RULES)
    edits.move(review, spot(review, 500), (501, 500, 600, 600))
    assert final(review) == [("CP", (501, 500, 600, 600)), HOLE]


def test_a_removed_box_explains_itself_and_can_be_excepted(tmp_path):
    review = review_of(tmp_path, {"A": [PATCH, HOLE], "B": [PATCH]}, rules=PAPER_RULES)
    hole = spot(review, 110)
    why = explain(review, hole)
    assert (why.state, why.absent, why.members[0].file) == ("Removed by a rule.", ("B",), "A.csv")
    assert [(one.rule, one.effect) for one in why.rules] == [
        ("Remove MH, PCH at least 50 % inside CP", "Removed it.")
    ]
    edits.restore(review, [hole])
    review.change_settings("Reorder", rules=review.settings.rules[::-1])
    assert final(review) == [PATCH, HOLE]
    assert "excepted it from a rule on 20" in explain(review, hole).decisions[0]
    edits.except_from(review, hole, why.rules[0].rule_id, excepted=False)
    assert final(review) == [PATCH]


def test_a_near_miss_is_joined_and_split_again(tmp_path):
    apart = [("MH", (100, 100, 120, 120)), ("MH", (116, 100, 136, 120))]
    review = review_of(tmp_path, {"A": apart[:1], "B": apart[1:]})
    edits.decide(review, [(review.ledger.queues["near_miss"][0], JOIN)])
    assert final(review) == [("MH", (108, 100, 128, 120))]
    edits.split(review, spot(review, 100))
    assert final(review) == apart
    assert not any(review.ledger.queues[kind] for kind in ("near_miss", "flagged", "stale"))


def test_two_boxes_by_one_hand_are_not_a_near_miss(tmp_path):
    apart = [("MH", (100, 100, 120, 120)), ("MH", (116, 100, 136, 120))]
    assert not review_of(tmp_path, {"A": apart, "B": []}).ledger.queues["near_miss"]


def test_a_confirmed_box_is_never_set_aside(tmp_path):
    review = review_of(tmp_path, {"A": [HOLE], "B": [], "C": [], "D": []})
    assert final(review) == []
    edits.restore(review, [edits.spot_of(review.ledger.queues["lone"][0])])
    review.change_settings("Strict", keep="all")
    assert (final(review), review.ledger.queues["lone"]) == ([HOLE], [])


def test_an_overruled_vote_is_listed_until_it_is_confirmed(tmp_path):
    review = review_of(tmp_path, {"A": [HOLE], "B": [HOLE], "C": [("MH", HOLE[1])]})
    edits.decide(review, [(review.ledger.queues["overruled"][0], "MH")])
    assert (final(review), review.ledger.queues["overruled"]) == ([("MH", HOLE[1])], [])


def random_edit(review, data):
    image = data.draw(st.integers(0, len(review.images) - 1))
    ids = review.image(image).clusters.fused.id.tolist() or [1]
    first, second = (Spot(image, data.draw(st.sampled_from(ids)), data.draw(st.booleans())) for _ in range(2))
    label, box = data.draw(st.sampled_from(CLASSES)), data.draw(strategies.boxes())
    items = [item for queue in review.ledger.queues.values() for item in queue]
    choices = [
        lambda: edits.reclassify(review, [first], label),
        lambda: edits.reject(review, [first, second]),
        lambda: edits.restore(review, [first]),
        lambda: edits.draw(review, image, box, label),
        lambda: edits.move(review, first, box),
        lambda: edits.split(review, first),
        lambda: edits.join(review, [first, second]),
        lambda: edits.decide(review, [(item, item.suggestion) for item in items[:2]]),
        lambda: review.change_settings(
            "Rules", rules=tuple(data.draw(st.lists(strategies.rules, max_size=3)))
        ),
        lambda: review.change_settings("Merge", method=data.draw(strategies.methods), threshold=box[2] / 100),
        review.undo,
        review.redo,
    ]
    with suppress(UserError):
        choices[data.draw(st.integers(0, len(choices) - 1))]()


def state(review):
    return (
        final(review),
        combined(review),
        {kind: list(items) for kind, items in review.ledger.queues.items()},
    )


@settings(max_examples=settings().max_examples // 2)
@given(strategies.drawings(most=6, images=strategies.IMAGES[:2]), st.data())
def test_any_edits_can_be_mended_reopened_and_undone(drawn, data):
    with tempfile.TemporaryDirectory() as folder:
        review = review_of(Path(folder), strategies.labelers(drawn, strategies.IMAGES[:2]), rules=PAPER_RULES)
        start = state(review)
        for _ in range(data.draw(st.integers(1, 14))):
            random_edit(review, data)
        assert review.ledger.queues == Ledger(review.snapshot()).queues
        for item in (item for queue in review.ledger.queues.values() for item in queue):
            assert reason(review, item)
            assert not item.box_id or explain(review, edits.spot_of(item)).state

        for _ in range(30):
            for item in (review.ledger.queues["stale"] + review.ledger.queues["flagged"])[:1]:
                edits.decide(review, [(item, item.suggestion)])
        assert review.ledger.queues["stale"] == review.ledger.queues["flagged"] == []

        reopened = Review.open(Path(folder))
        assert state(reopened) == state(review)
        while reopened.undo():
            pass
        assert state(reopened) == start
