import pytest

from dsa_review.gui.requests import ShowQueue
from dsa_review.project.advice import last_examined
from tests.support.builders import final
from tests.support.opinions import examination, opinion

TIE, LONE, AGREED = ((x, 100, x + 20, 120) for x in (100, 200, 300))
DRAWN = {"A": [("MH", TIE), ("PCH", LONE), ("MH", AGREED)], "B": [("PCH", TIE), ("MH", AGREED)]}


@pytest.fixture
def advised(page_of):
    page = page_of(DRAWN)
    project = page.project
    opinions = (
        opinion(project, TIE, CP=0.95, MH=0.05),
        opinion(project, LONE, none=0.85, PCH=0.15),
        opinion(project, AGREED, PCH=0.9, MH=0.1),
    )
    page.session.edit(lambda: project.store_examination(examination(*opinions)))
    return page


def test_enter_does_not_take_a_suggestion_that_has_just_changed(advised, press, monkeypatch):
    monkeypatch.setattr("dsa_review.gui.review.commands._SECONDS_TO_NOTICE", 1000)
    press("Return")
    assert not advised.project.history.done
    advised.state.suggested_at -= 1000
    press("Return")
    assert ("CP", TIE) in final(advised.project)


def test_one_list_leads_through_the_queues(advised, press):
    advised.session.send(ShowQueue("all"))
    assert advised.question.errors_left.text().startswith("About 3 label errors left")
    kinds = []
    for key in "32X":
        kinds.append(advised.place.item.kind)
        press(key)
    assert kinds == ["misclassified", "lone", "tie"]
    assert final(advised.project) == [("MH", LONE), ("PCH", AGREED)]
    press("Ctrl+Z")
    assert (advised.place.kind, advised.place.item.kind) == ("all", "tie")


def test_the_gallery_accepts_the_sure_ones_that_the_expert_leaves(advised, empty_window, press):
    press("Ctrl+Shift+A")
    assert [crop.caption for crop in empty_window.page.grid.crops] == [
        "Not a defect, 85 %",
        "PCH, 90 %",
        "CP, 95 %",
    ]
    press("3", "Return")
    assert final(advised.project) == [("CP", TIE), ("PCH", LONE), ("PCH", AGREED)]
    assert [{one.by_model for one in act.decisions} for act in advised.project.history.done] == [
        {False},
        {True},
    ]


@pytest.mark.slow
def test_a_project_is_examined_unasked_and_once(empty_window, demo, qtbot, settle):
    empty_window.examiner.is_automatic = True
    empty_window.session.set_project(demo)
    qtbot.waitUntil(lambda: "can be taken as sure" in empty_window.banner.label.text(), timeout=120_000)
    settle()
    assert not demo.history.done
    assert not last_examined(demo.snapshot()).is_outdated_by(demo.snapshot())
    empty_window.session.edit(lambda: demo.change_settings("No rules", rules=()))
    assert last_examined(demo.snapshot()).is_outdated_by(demo.snapshot())
