"""The action table as Qt's menus and shortcuts."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QToolButton

from dsa_review.gui import theme
from dsa_review.gui.action_table import ACTION_BY_ID, ACTIONS, DIGITS, MENUS
from dsa_review.gui.keys import key_text
from dsa_review.gui.widgets import literal, tooltip


def build_menus(window: QMainWindow, trigger: Callable[[str], None]) -> dict[str, QAction]:
    used = {action.menu.partition("/")[0] for action in ACTIONS}
    menus: dict[str, QMenu] = {name: window.menuBar().addMenu(f"&{name}") for name in MENUS if name in used}
    actions = {}
    for entry in ACTIONS:
        top, _, inner = entry.menu.partition("/")
        if entry.group:
            menus[top].addSeparator()
        if entry.menu not in menus:
            menus[entry.menu] = menus[top].addMenu(inner)
        actions[entry.id] = action = QAction(literal(entry.text), window)
        action.setObjectName(entry.id)
        action.setShortcuts([QKeySequence(key) for key in entry.keys])
        action.setAutoRepeat(entry.repeats)
        if entry.icon:
            action.setIcon(theme.icon(entry.icon))
        action.triggered.connect(partial(lambda name, _checked=False: trigger(name), entry.id))
        menus[entry.menu].addAction(action)
    return actions


def name_classes(actions: Mapping[str, QAction], classes: Sequence[str]) -> None:
    for digit in DIGITS:
        action = actions[f"class_{digit}"]
        action.setVisible(digit <= len(classes))
        if digit <= len(classes):
            action.setText(literal(classes[digit - 1]))


def tool_button(action_id: str, clicked: Callable[[], object], text: str = "") -> QToolButton:
    """A button with an action's icon, whose tooltip teaches its key."""
    entry, key = ACTION_BY_ID[action_id], key_text(action_id)
    result = QToolButton()
    result.setIcon(theme.icon(entry.icon))
    result.setAccessibleName(entry.text)
    result.setToolTip(tooltip(f"{entry.text} ({key})" if key else entry.text))
    if text:
        result.setText(literal(text))
        result.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    result.clicked.connect(lambda: clicked())
    return result
