import msgspec
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QApplication, QFileDialog

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.rules.proposals import same_rule
from dsa_review.editing.editor import BoxRef
from dsa_review.gui.requests import ProposeRules
from dsa_review.model.errors import UserError
from dsa_review.project.project import Project
from tests.gui.rules.hands import LEFT, click_box, click_card, click_in_menu, final_labels, type_into


@pytest.fixture
def page(window, settle):
    page = window.open_page("rules")
    settle()
    return page


@pytest.fixture
def third(page, settle):
    """The editor, with the rule that removes holes from patches."""
    click_card(page.rule_list.rules, 2)
    settle()
    return page.editor


def kinds_of(project):
    return [type(rule) for rule in project.settings.rules]


def test_typing_previews_live_and_is_one_undo_step(third, demo, press, settle):
    before, steps = third.summary.text(), len(demo.history.done)
    type_into(third.sentence.fields["share"], "100")
    assert third.viewer.difference.after.rules[2].share == 1  # The image does not wait for the totals.
    settle()
    assert third.summary.text() != before
    assert demo.settings.rules[2].share == 0.5
    press("Return")
    assert (demo.settings.rules[2].share, len(demo.history.done)) == (1, steps + 1)
    press("Ctrl+Z")
    settle()
    assert (third.sentence.fields["share"].spin.value(), third.summary.text()) == (50, before)


def test_escape_takes_typing_back_and_leaving_saves_it(window, page, third, demo, press):
    type_into(third.sentence.fields["share"], "80")
    press("Esc")
    assert third.rule.share == 0.5
    assert not demo.history.done
    type_into(third.sentence.fields["share"], "70")
    click_card(page.rule_list.rules, 0)
    assert demo.settings.rules[2].share == 0.7
    click_card(page.rule_list.rules, 2)
    type_into(third.sentence.fields["share"], "60")
    window.open_page("review")
    assert Project.open(demo.folder).settings.rules[2].share == 0.6


def test_dragging_the_size_limit_is_one_undo_step(page, demo, settle):
    chart = page.editor.chart
    assert "1 to CP" in page.editor.summary.text()
    QTest.mousePress(chart, LEFT, pos=QPoint(round(chart.x_of(600)), 50))
    for size in 1000, 5000, 20_000:
        QTest.mouseMove(chart, QPoint(round(chart.x_of(size)), 50))
        settle()
    assert "to CP" not in page.editor.summary.text()
    assert not demo.history.done
    QTest.mouseRelease(chart, LEFT)
    assert demo.settings.rules[0].size == pytest.approx(20_000, rel=0.02)
    assert page.editor.sentence.fields["size"].spin.value() == demo.settings.rules[0].size
    assert len(demo.history.done) == 1


def test_ticking_several_limits_is_one_undo_step(third, demo, settle):
    click_in_menu(third.sentence.fields["partitions"].button, "CP", "MH")
    assert (demo.settings.rules[2].partitions, len(demo.history.done)) == (("CP", "MH"), 1)
    settle()
    assert {demo.images[image].partition for image in third.preview.places.image} == {"CP"}
    click_in_menu(third.sentence.fields["labelers"].button, "B")
    settle()
    assert third.summary.text() == "Changes no box"
    click_in_menu(third.sentence.fields["containers"].button, "CP")
    assert demo.settings.rules[2].containers == ("CP",)  # The last one cannot be unticked.


def test_reorder_switch_off_delete_and_undo(window, page, third, demo, press, settle):
    start, labels = demo.settings.rules, final_labels(demo)
    press("Ctrl+PgUp")
    assert kinds_of(demo) == [kinds.ReclassifyBySize, kinds.RemoveInside, kinds.Merge]
    page.rule_list.rules.moved.emit(1, 2)
    assert demo.settings.rules == start
    click_card(page.rule_list.rules, 2, x=16)
    settle()
    assert not demo.settings.rules[2].enabled
    assert third.summary.text().startswith("If switched on: removes")
    assert window.statusBar().currentMessage().startswith("Switch off rule 3. Brings back")
    press("T", "Shift+Del")
    assert kinds_of(demo) == [kinds.ReclassifyBySize, kinds.Merge]
    press(*["Ctrl+Z"] * 5)
    assert (demo.settings.rules, final_labels(demo)) == (start, labels)


def test_space_steps_through_every_example_with_its_crops(third, press):
    places, seen = third.preview.places, []
    for _ in range(len(places)):
        seen.append(third.viewer.place)
        assert third.position.text() == f"Example {len(seen)} of {len(places)}"
        drawn = [
            sum(len(layer.xyxy) for layer in side.layers if layer.tags)
            for side in (third.viewer.before, third.viewer.after)
        ]
        assert drawn[0] - drawn[1] == third.viewer.difference.reach.boxes > 0
        press("Space")
    assert seen == [places[index] for index in range(len(places))]


def test_one_box_is_excepted_and_can_be_found_again(third, demo, press, settle):
    count, place = len(demo.snapshot().whole.final), third.viewer.place
    press("E")
    settle()
    assert len(demo.snapshot().whole.final) == count + 1
    assert third.exceptions_button.text() == "1 exception"
    press("D", "D")
    third.exceptions_button.menu().aboutToShow.emit()
    click_in_menu(third.exceptions_button, third.exceptions_button.menu().actions()[0].text())
    assert third.viewer.image == place.image
    assert third.except_button.text().startswith("End the exception")
    QTest.mouseClick(third.except_button, LEFT)
    assert len(demo.snapshot().whole.final) == count


def test_a_box_clicked_on_the_canvas_becomes_a_rule(window, page, demo, press, settle):
    window.session.edit(lambda: demo.change_settings("Two rules", rules=demo.settings.rules[:2]))
    viewer, boxes = page.editor.viewer, demo.image(0).final
    press("Esc", "Esc")
    viewer.show_image(0)
    hole = boxes.corners(int(np.flatnonzero(boxes.label == demo.classes.index("MH"))[0]))
    click_box(viewer.canvas, hole)
    press("Ctrl+R")
    settle()
    texts = [card.text for card in page.rule_list.proposals.cards]
    assert texts[:2] == ["Remove MH at least 50 % inside CP", "Remove MH, PCH at least 50 % inside CP"]
    assert viewer.difference.removed[viewer.selected_rows()].all()
    count = len(demo.snapshot().whole.final)
    promised = page.rule_list.proposals.cards[1].note
    click_card(page.rule_list.proposals, 1)
    press("Return")
    assert promised.startswith(f"Would change {count - len(demo.snapshot().whole.final)} boxes")
    assert same_rule(demo.settings.rules[2], load_rules("paper")[2])


def test_two_boxes_from_another_page_propose_a_merge(window, demo, settle):
    merge = demo.snapshot().whole.after_rules.steps[1]
    merged_into = demo.snapshot().whole.after_rules.merged_into[merge.rows]
    pieces = merge.before[merged_into == merged_into[0]][:2]
    window.session.edit(lambda: demo.change_settings("No rules", rules=()))
    window.session.send(ProposeRules([BoxRef(int(pieces.image[0]), int(box_id)) for box_id in pieces.id]))
    settle()
    assert "Merge CP that touch" in [card.text for card in window.page.rule_list.proposals.cards]
    assert window.page.editor.viewer.image == pieces.image[0]


def test_an_open_tie_as_example_is_explained(window, demo, settle):
    tie = demo.queues["tie"][0]
    window.session.send(ProposeRules([BoxRef(tie.image_index, tie.box_id)]))
    settle()
    assert "open tie" in window.banner.text()


def test_save_load_and_preset(window, page, third, demo, press, monkeypatch, tmp_path):
    file = tmp_path / "mine.toml"
    for name in "getSaveFileName", "getOpenFileName":
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(file), ""))
    press("E")
    with_exception = final_labels(demo)
    click_in_menu(page.rule_list.sets_button, "Save the rules to a file…")
    assert load_rules(file) == load_rules("paper")
    window.trigger("load_rules")
    assert final_labels(demo) == with_exception

    file.write_text('[[rule]]\nkind = "merge"\n[[rule]]\nkind = "remove_by_shape"\nratio = 0.5\n')
    window.trigger("load_rules")
    assert "rule 2" in window.banner.text() and "ratio" in window.banner.text()
    assert final_labels(demo) == with_exception

    file.write_text('[[rule]]\nkind = "rename"\nclasses = ["<b>pit</b> & co"]\nto = "R&D"\n')
    window.trigger("load_rules")
    assert page.rule_list.rules.cards[0].note == "This project has no <b>pit</b> & co, R&D"
    assert page.editor.sentence.fields["to"].button.text() == "R&&D"
    window.trigger("paper_rules")
    assert [msgspec.structs.replace(rule, id="") for rule in demo.settings.rules] == list(load_rules("paper"))


def test_a_change_that_cannot_be_saved_is_not_shown_as_made(window, third, demo, press, monkeypatch):
    def refuse(*_, **__):
        raise UserError("The disk is full.")

    monkeypatch.setattr(demo, "change_settings", refuse)
    type_into(third.sentence.fields["share"], "90")
    press("Return")
    assert window.banner.text() == "The disk is full."
    assert third.sentence.fields["share"].spin.value() == 50


@pytest.mark.slow
def test_every_kind_can_be_added_and_tabbed_through(page, demo, press, settle):
    menu = page.rule_list.add_button.menu()
    menu.aboutToShow.emit()
    titles = [action.text() for action in menu.actions()]
    assert len(titles) == 15
    for title in titles:
        click_in_menu(page.rule_list.add_button, title)
        settle()
        assert not page.grab().isNull()
        page.editor.accept_button.setFocus()
        for field in page.editor.sentence.fields.values():
            QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
            assert field.isAncestorOf(QApplication.focusWidget())
        controls = [*page.findChildren(QAbstractButton), *page.findChildren(QAbstractSpinBox)]
        assert all(control.accessibleName() for control in controls)
        QTest.mouseClick(page.editor.accept_button, LEFT)
    assert len(demo.settings.rules) == 18
