from collections import Counter
from pathlib import Path

from PySide6.QtGui import QKeySequence

from dsa_review.gui.action_table import ACTION_BY_ID, ACTIONS
from dsa_review.gui.key_help import KeyHelp, manual_page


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
