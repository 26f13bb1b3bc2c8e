import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa_review.consensus.rules import kinds
from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.provenance import explain, reason
from dsa_review.model.errors import UserError
from dsa_review.project.items import JOIN, REJECT
from dsa_review.project.project import Project
from dsa_review.project.queues import Queues
from tests.support import strategies
from tests.support.builders import CLASSES, PAPER_RULES, combined, final, review_of

PATCH, HOLE = ("CP", (100, 100, 200, 200)), ("PCH", (110, 110, 130, 130))
PIECES = [("CP", (0, 0, 50, 20)), ("CP", (45, 15, 70, 90))]


def ref(project, x1, merged=True):
    boxes = project.evidence.boxes
    return BoxRef(0, int(boxes.id[boxes.xyxy[:, 0] == x1][0]), merged)


def test_answering_a_tie_and_answering_it_again(tmp_path):
    project = review_of(tmp_path, {"A": [("MH", HOLE[1])], "B": [HOLE]})
    (tie,) = project.queues["tie"]
    assert tie.votes == {"A": "MH", "B": "PCH"}
    assert tie.suggestion in reason(project, tie)
    edits.decide(project, [(tie, "pch")])
    assert (final(project), project.queues["tie"], project.queues.answered["tie"]) == ([HOLE], [], 1)
    edits.decide(project, [(edits.items_by_id(project, [tie.id])[0], "CP")])
    assert final(Project.open(tmp_path)) == [("CP", HOLE[1])]


def test_one_bad_answer_saves_none(tmp_path):
    project = review_of(tmp_path, {"A": [("MH", HOLE[1]), PIECES[0]], "B": [HOLE]})
    answers = [(project.queues["tie"][0], "MH"), (project.queues["lone"][0], "MD")]
    with pytest.raises(UserError, match="'MD' is not a class"):
        edits.decide(project, answers)
    assert Project.open(tmp_path).history.done == []


def test_rejecting_a_false_patch_brings_back_the_hole_it_hid(tmp_path):
    project = review_of(tmp_path, {"A": [PATCH, HOLE], "B": [HOLE]}, rules=PAPER_RULES)
    assert final(project) == [PATCH]
    edits.decide(project, [(project.queues["lone"][0], REJECT)])
    assert final(project) == combined(project) == [HOLE]
    edits.restore(project, [ref(project, 100)])
    assert final(project) == [PATCH]


def test_rejecting_a_merged_box_rejects_its_parents(tmp_path):
    project = review_of(tmp_path, {"A": PIECES, "B": []}, rules=PAPER_RULES)
    (lone,) = project.queues["lone"]
    assert lone.box == (0, 0, 70, 90)
    edits.decide(project, [(lone, REJECT)])
    assert final(project) == combined(project) == []
    assert project.queues.answered["lone"] == 1


def test_a_drawn_box_acts_in_rules_and_is_not_changed_by_them(tmp_path):
    rules = (*PAPER_RULES, kinds.RemoveBySize(size=5000, side="larger"))
    project = review_of(tmp_path, {"A": [HOLE, ("CP", (190, 100, 240, 150))]}, rules=rules)
    drawn = edits.draw(project, 0, (200, 200, 100, 100), "CP")
    assert final(project) == [PATCH, ("CP", (190, 100, 240, 150))]
    assert PATCH not in combined(project)
    edits.move(project, drawn, (900, 900, 1100, 1100))
    assert final(project) == [("CP", (190, 100, 240, 150)), ("CP", (900, 900, 1000, 1000)), HOLE]


def test_a_moved_merged_box_survives_the_loss_of_its_rule(tmp_path):
    project = review_of(tmp_path, {"A": PIECES}, rules=PAPER_RULES)
    edits.move(project, ref(project, 45), (1, 1, 71, 91))
    project.change_settings("No rules", rules=(), method="paper")
    assert final(project) == [("CP", (1, 1, 71, 91))]
    assert not project.queues["flagged"]


def test_reclassifying_outranks_the_rules_and_keeps_a_merged_shape(tmp_path):
    project = review_of(tmp_path, {"A": [PATCH, HOLE, *PIECES]}, rules=PAPER_RULES)
    edits.reclassify(project, [ref(project, 110), ref(project, 0)], "MH")
    assert final(project) == [PATCH, ("MH", (0, 0, 70, 90)), ("MH", HOLE[1])]


def test_moving_keeps_the_class_that_a_rule_gave(tmp_path):
    project = review_of(tmp_path, {"C": [HOLE, ("MD", (500, 500, 600, 600))]}, rules=PAPER_RULES)
    edits.move(project, ref(project, 500), (501, 500, 600, 600))
    assert final(project) == [("CP", (501, 500, 600, 600)), HOLE]


def test_a_removed_box_explains_itself_and_can_be_excepted(tmp_path):
    project = review_of(tmp_path, {"A": [PATCH, HOLE], "B": [PATCH]}, rules=PAPER_RULES)
    hole = ref(project, 110)
    why = explain(project, hole)
    assert (why.state, why.absent, why.members[0].file) == ("Removed by a rule.", ("B",), "A.csv")
    assert [(one.rule, one.effect) for one in why.rules] == [
        ("Remove MH, PCH at least 50 % inside CP", "Removed it.")
    ]
    edits.restore(project, [hole])
    project.change_settings("Reorder", rules=project.settings.rules[::-1])
    assert final(project) == [PATCH, HOLE]
    assert "excepted it from a rule on 20" in explain(project, hole).decisions[0]
    edits.except_from(project, hole, why.rules[0].rule_id, excepted=False)
    assert final(project) == [PATCH]


def test_a_near_miss_is_joined_and_split_again(tmp_path):
    apart = [("MH", (100, 100, 120, 120)), ("MH", (116, 100, 136, 120))]
    project = review_of(tmp_path, {"A": apart[:1], "B": apart[1:]})
    edits.decide(project, [(project.queues["near_miss"][0], JOIN)])
    assert final(project) == [("MH", (108, 100, 128, 120))]
    edits.split(project, ref(project, 100))
    assert final(project) == apart
    assert not any(project.queues[kind] for kind in ("near_miss", "flagged", "stale"))


def test_two_boxes_by_one_hand_are_not_a_near_miss(tmp_path):
    apart = [("MH", (100, 100, 120, 120)), ("MH", (116, 100, 136, 120))]
    assert not review_of(tmp_path, {"A": apart, "B": []}).queues["near_miss"]


def test_a_confirmed_box_is_never_set_aside(tmp_path):
    project = review_of(tmp_path, {"A": [HOLE], "B": [], "C": [], "D": []})
    assert final(project) == []
    edits.restore(project, [edits.ref_of(project.queues["lone"][0])])
    project.change_settings("Strict", keep="all")
    assert (final(project), project.queues["lone"]) == ([HOLE], [])


def test_an_overruled_vote_is_listed_until_it_is_confirmed(tmp_path):
    project = review_of(tmp_path, {"A": [HOLE], "B": [HOLE], "C": [("MH", HOLE[1])]})
    edits.decide(project, [(project.queues["overruled"][0], "MH")])
    assert (final(project), project.queues["overruled"]) == ([("MH", HOLE[1])], [])


def random_edit(project, data):
    image = data.draw(st.integers(0, len(project.images) - 1))
    ids = project.image(image).clusters.fused.id.tolist() or [1]
    first, second = (
        BoxRef(image, data.draw(st.sampled_from(ids)), data.draw(st.booleans())) for _ in range(2)
    )
    label, box = data.draw(st.sampled_from(CLASSES)), data.draw(strategies.boxes())
    items = [item for queue in project.queues.by_kind.values() for item in queue]
    choices = [
        lambda: edits.reclassify(project, [first], label),
        lambda: edits.reject(project, [first, second]),
        lambda: edits.restore(project, [first]),
        lambda: edits.draw(project, image, box, label),
        lambda: edits.move(project, first, box),
        lambda: edits.split(project, first),
        lambda: edits.join(project, [first, second]),
        lambda: edits.decide(project, [(item, item.suggestion) for item in items[:2]]),
        lambda: project.change_settings(
            "Rules", rules=tuple(data.draw(st.lists(strategies.rules, max_size=3)))
        ),
        lambda: project.change_settings(
            "Merge", method=data.draw(strategies.methods), threshold=box[2] / 100
        ),
        project.undo,
        project.redo,
    ]
    with suppress(UserError):
        choices[data.draw(st.integers(0, len(choices) - 1))]()


def state(project):
    return (
        final(project),
        combined(project),
        {kind: list(items) for kind, items in project.queues.by_kind.items()},
    )


@settings(max_examples=settings().max_examples // 2)
@given(strategies.drawings(most=6, images=strategies.IMAGES[:2]), st.data())
def test_any_edits_can_be_mended_reopened_and_undone(drawn, data):
    with tempfile.TemporaryDirectory() as folder:
        project = review_of(
            Path(folder), strategies.labelers(drawn, strategies.IMAGES[:2]), rules=PAPER_RULES
        )
        start = state(project)
        for _ in range(data.draw(st.integers(1, 14))):
            random_edit(project, data)
        assert project.queues.by_kind == Queues(project.snapshot()).by_kind
        for item in (item for queue in project.queues.by_kind.values() for item in queue):
            assert reason(project, item)
            assert not item.box_id or explain(project, edits.ref_of(item)).state

        for _ in range(30):
            for item in (project.queues["stale"] + project.queues["flagged"])[:1]:
                edits.decide(project, [(item, item.suggestion)])
        assert project.queues["stale"] == project.queues["flagged"] == []

        reopened = Project.open(Path(folder))
        assert state(reopened) == state(project)
        while reopened.undo():
            pass
        assert state(reopened) == start
