from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QWidget

from dsa_review.gui.action_table import ACTION_BY_ID, ACTIONS
from dsa_review.gui.key_help import KeyHelp, manual_page
from dsa_review.gui.page_table import PAGES


def test_the_manual_lists_the_action_tables_keys():
    """To mend it: python -m dsa_review.gui.key_help > docs/keys.md"""
    assert (Path(__file__).parents[2] / "docs" / "keys.md").read_text(encoding="utf-8") == manual_page()


def test_no_key_or_id_is_used_twice(qapp):
    keys = Counter(QKeySequence(key).toString() for action in ACTIONS for key in action.keys)
    assert [key for key, uses in keys.items() if uses > 1 or not key] == []
    assert len(ACTION_BY_ID) == len(ACTIONS)


def test_f1_shows_the_keys(empty_window, press):
    press("F1")
    text = empty_window.findChild(KeyHelp).text.toPlainText()
    assert "1 to 9\nChoose a class" in text
    assert "arrows\nMove the box" in text


@pytest.mark.parametrize("name", [entry.name for entry in PAGES])
def test_tab_reaches_every_control(window, press, settle, name):
    page = window.open_page(name)
    settle()
    controls = {
        one
        for one in page.findChildren(QWidget)
        if one.isVisible() and one.isEnabled() and one.focusPolicy() & Qt.FocusPolicy.TabFocus
        if not one.focusProxy()
    }
    assert controls
    for _ in range(2 * len(controls) + 10):
        press("Tab")
        controls.discard(QApplication.focusWidget())
    assert [one.accessibleName() or type(one).__name__ for one in controls] == []
