import pytest
from PySide6.QtCore import Qt

from dsa_review.gui.requests import ProposeRules
from dsa_review.project.project import Project
from tests.support.builders import PAPER_RULES, final

BOX, PATCH, HOLE = (100, 100, 200, 200), (500, 500, 800, 800), (600, 600, 660, 660)
AGREED = {"A": [("MH", BOX)], "B": [("MH", BOX)]}
NESTED = {"A": [("CP", PATCH), ("MH", HOLE)], "B": [("CP", PATCH)]}


def only_box(page):
    ((_, box),) = final(page.project)
    return box


def test_a_box_is_drawn_with_the_mouse_in_any_direction(page_of, press, mouse):
    page = page_of(AGREED)
    press("W", "3")
    mouse.drag((700, 600), (500, 400))
    assert final(page.project)[1] == ("PCH", pytest.approx((500, 400, 700, 600), abs=2))
    press("1")
    assert [name for name, _ in final(page.project)] == ["CP", "MH"]


def test_a_box_is_drawn_without_a_mouse(page_of, press):
    page = page_of(AGREED)
    press("W", "2", "Return")
    assert final(page.project) == [("MH", BOX), ("MH", (450, 450, 550, 550))]


def test_only_a_selected_box_follows_a_drag(page_of, mouse):
    page = page_of(AGREED)
    mouse.drag((150, 150), (250, 150))
    assert only_box(page) == BOX
    assert not page.stage.viewport.shows_whole_image
    mouse.click(150, 150)
    mouse.drag((150, 150), (250, 170))
    assert only_box(page) == pytest.approx((200, 120, 300, 220), abs=2)
    mouse.drag((300, 220), (400, 300))
    assert only_box(page) == pytest.approx((200, 120, 400, 300), abs=4)


def test_each_arrow_is_saved_and_one_undo_takes_back_the_run(page_of, press):
    page = page_of(AGREED)
    press("N", "Right", "Right", "Right", "Shift+Down")
    assert final(Project.open(page.project.folder)) == [("MH", (103, 100, 203, 201))]
    press("Ctrl+Z")
    assert only_box(page) == BOX
    assert not page.project.history.done
    press("Ctrl+Shift+Z")
    assert only_box(page) == (103, 100, 203, 201)


def test_reject_and_restore(page_of, press, mouse):
    page = page_of(AGREED)
    mouse.click(150, 150)
    press("Del")
    assert final(page.project) == []
    assert ["MH, rejected"] in [layer.tags for layer in page.stage.canvas.layers]
    page.inspector.buttons["restore"].click()
    assert final(page.project) == [("MH", BOX)]


def test_split_and_join(page_of, press, mouse):
    page = page_of({"A": [("MH", BOX)], "B": [("MH", (120, 100, 220, 200))]})
    press("N", "S")
    assert len(final(page.project)) == 2
    press("M", "J")
    assert only_box(page) == (110, 100, 210, 200)
    page.inspector.text.setFocus()
    press("Tab", "Return")
    page.setFocus()
    assert len(final(page.project)) == 2
    press("Esc", "F")
    mouse.click(104, 150)
    mouse.click(216, 150, Qt.KeyboardModifier.ShiftModifier)
    page.inspector.buttons["join"].click()
    assert only_box(page) == (110, 100, 210, 200)


def test_a_removed_box_says_why_and_can_be_excepted(page_of, press, mouse):
    page = page_of(NESTED, rules=PAPER_RULES)
    mouse.click(630, 630)
    story = page.inspector.text.toPlainText()
    assert all(
        part in story for part in ("Removed by a rule", "inside CP", "A: A.csv", "Drew nothing here: B")
    )
    press("E")
    assert final(page.project) == [("CP", PATCH), ("MH", HOLE)]
    press("E")
    assert final(page.project) == [("CP", PATCH)]


def test_a_second_click_takes_the_box_beneath(page_of, mouse):
    page = page_of(NESTED)
    boxes = []
    for _ in range(3):
        mouse.click(630, 630)
        boxes.append(page.stage.canvas.editable)
    assert boxes == [HOLE, PATCH, HOLE]


def test_selected_boxes_go_to_the_rules_page(page_of, press, empty_window):
    page, asked = page_of(NESTED), []
    page.session.page_requested.connect(lambda name, request: asked.append((name, request)))
    press("N", "M", "Ctrl+R")
    assert asked == [("rules", ProposeRules(page.place.selection))]
    assert len(page.place.selection) == 2
    assert empty_window.page_name == "rules"


def test_names_stay_text(page_of, press, empty_window):
    name = "<b>R&D</b>"
    page = page_of({"<i>A</i>": [(name, BOX)], "B": [(name, BOX)]}, classes=(name,))
    press("N")
    story = page.inspector.text.toPlainText()
    assert name in story
    assert "<i>A</i>" in story
    assert empty_window.actions_by_id["class_1"].text() == "<b>R&&D</b>"
