"""From the demo without rules to the paper's final labels, through the editor alone."""

import pytest
from PySide6.QtTest import QTest

from dsa_review.project.project import Project
from tests.gui.rules.hands import LEFT, click_card, click_in_menu, final_labels

pytestmark = pytest.mark.slow


@pytest.fixture
def by_preset(window, demo):
    """The preset's final labels. The project is left without rules."""
    labels = final_labels(demo)
    window.session.edit(lambda: demo.change_settings("No rules", rules=()))
    assert final_labels(demo) != labels
    return labels


def test_writing_the_papers_rules_field_by_field(window, demo, by_preset, settle):
    page = window.open_page("rules")
    editor = page.editor

    def tick(field, *wanted):
        own = editor.rule.size.classes if field == "size.classes" else getattr(editor.rule, field)
        clicks = [name for name in wanted if name not in own] + [name for name in own if name not in wanted]
        click_in_menu(editor.sentence.fields[field].button, *clicks)

    # Last rule first: each finds its own place.
    click_in_menu(page.rule_list.add_button, "Remove inside")
    tick("classes", "MH", "PCH")
    tick("containers", "CP")
    assert demo.settings.rules == ()
    QTest.mouseClick(editor.accept_button, LEFT)

    click_in_menu(page.rule_list.add_button, "Merge overlapping")
    tick("classes", "CP")
    QTest.mouseClick(editor.accept_button, LEFT)

    click_in_menu(page.rule_list.add_button, "Reclassify by a labeler's sizes")
    tick("classes", "MD")
    tick("size.classes", "MH", "PCH")
    click_in_menu(editor.sentence.fields["larger"].button, "CP")
    click_in_menu(editor.sentence.fields["otherwise"].button, "PCH")
    QTest.mouseClick(editor.accept_button, LEFT)

    settle()
    assert final_labels(Project.open(demo.folder)) == by_preset
    assert page.rule_list.proposals.count() == 0


def test_accepting_the_proposals_by_keyboard(window, demo, by_preset, press, settle):
    press("Ctrl+3")
    settle()
    assert [card.title for card in window.page.rule_list.proposals.cards] == [
        "Only C uses MD",
        "One CP is drawn in pieces",
        "Only A draws MH, PCH inside CP",
    ]
    assert demo.settings.rules == ()
    for _ in range(3):
        press("Return", "P")
        settle()
    assert final_labels(demo) == by_preset
    press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert demo.settings.rules == ()


def test_accepting_the_proposals_by_mouse_from_the_last(window, demo, by_preset, settle):
    page = window.open_page("rules")
    for last in 2, 1, 0:
        settle()
        click_card(page.rule_list.proposals, last)
        QTest.mouseClick(page.editor.accept_button, LEFT)
    assert final_labels(demo) == by_preset
