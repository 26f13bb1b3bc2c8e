import pytest

from dsa_review.editing import gallery
from dsa_review.editing.gallery import AS_SHOWN, BoxList, BoxSheet, QueueSheet
from dsa_review.exporting.datasets import build_dataset
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.project.items import REJECT
from tests.support.builders import PAPER_RULES, final, review_of

SMALL, LARGE, PATCH, FREE = (10, 10, 30, 30), (110, 10, 140, 40), (300, 300, 400, 400), (600, 600, 620, 620)


@pytest.fixture
def project(tmp_path):
    rows = [("MH", SMALL), ("MH", LARGE), ("CP", PATCH)]
    return review_of(tmp_path, {"A": rows, "B": rows}, rules=PAPER_RULES)


def decide(project, sheet, rows, answer):
    project.record("In the gallery", sheet.decisions(project.snapshot(), rows, answer))


def predictions(project, *rows):
    truth = build_dataset(project.snapshot())
    boxes = Boxes.of([box for _, box in rows], 0, [truth.classes.index(name) for name, _ in rows], score=0.9)
    return BoxSheet(project, gallery.judged_by_model(project, "False", boxes, truth))


def test_a_class_is_shown_largest_first_and_keeps_decided_boxes_with_their_verdicts(project):
    sheet = BoxSheet(project, gallery.final_boxes_of(project.snapshot(), "MH"))
    assert [crop.box for crop in (sheet[0], sheet[1])] == [LARGE, SMALL]
    decide(project, sheet, [0], "PCH")
    decide(project, sheet, [1], REJECT)
    assert final(project) == [("CP", PATCH), ("PCH", LARGE)]
    assert [sheet[0].verdict, sheet[1].verdict] == ["PCH", REJECT]
    project.undo()
    assert sheet[1].verdict == ""


def test_a_correction_outranks_the_rules_and_a_confirmation_does_not(project):
    sheet = BoxSheet(project, gallery.final_boxes_of(project.snapshot(), "MH"))
    assert [made.firm for made in sheet.decisions(project.snapshot(), [0], AS_SHOWN)] == [False]
    assert [made.firm for made in sheet.decisions(project.snapshot(), [0], "PCH")] == [True]


def test_two_labelers_boxes_on_one_defect_make_one_decision(project):
    sheet = BoxSheet(project, BoxList("Drawn", project.evidence.boxes[:2], project.evidence.names))
    assert {sheet[0].caption, sheet[1].caption} == {"MH by A", "MH by B"}
    (made,) = sheet.decisions(project.snapshot(), [0, 1], REJECT)
    assert made.queue == ""


def test_a_stray_class_cannot_be_confirmed(tmp_path):
    project = review_of(tmp_path, {"A": [("MD", SMALL)]})
    sheet = BoxSheet(project, BoxList("Drawn", project.evidence.boxes, project.evidence.names))
    with pytest.raises(UserError, match="MD is not a class"):
        sheet.decisions(project.snapshot(), [0], AS_SHOWN)


def test_taking_predictions_draws_each_new_defect_once_and_corrects_a_labelled_one(project):
    sheet = predictions(project, ("PCH", FREE), ("PCH", (602, 600, 622, 620)), ("PCH", (19, 10, 39, 30)))
    assert [sheet[0].detail, sheet[2].detail] == ["no label here", "labelled MH"]
    for _ in range(2):
        decide(project, sheet, [0, 1, 2], AS_SHOWN)
        assert final(project) == [("CP", PATCH), ("MH", LARGE), ("PCH", SMALL), ("PCH", FREE)]
        assert [sheet[row].verdict for row in range(3)] == ["PCH"] * 3
    assert {made.queue for made in project.history.done[0].decisions} == {"missed", "misclassified"}


def test_rejecting_a_prediction_spares_the_label_under_it(project):
    before, sheet = final(project), predictions(project, ("PCH", SMALL))
    decide(project, sheet, [0], REJECT)
    assert (final(project), sheet[0].verdict) == (before, REJECT)


def test_rejecting_a_prediction_that_was_taken_removes_its_box_again(project):
    before, sheet = final(project), predictions(project, ("PCH", FREE))
    decide(project, sheet, [0], AS_SHOWN)
    decide(project, sheet, [0], REJECT)
    assert (final(project), sheet[0].verdict) == (before, REJECT)


def test_each_item_of_a_queue_takes_its_own_suggestion(tmp_path):
    drawn = {"A": [("MH", SMALL), ("CP", PATCH)], "B": [("PCH", SMALL), ("PCH", PATCH)]}
    project = review_of(tmp_path, drawn)
    suggested = sorted((item.suggestion, item.box) for item in project.queues["tie"])
    decide(project, QueueSheet(project, "tie"), [0, 1], AS_SHOWN)
    assert final(project) == suggested
    assert not QueueSheet(project, "tie")
