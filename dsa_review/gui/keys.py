"""Keeps the window's keys away from a control that needs them itself."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QTabBar,
    QTextBrowser,
    QTextEdit,
    QWidget,
)

from dsa_review.gui.action_table import ACTION_BY_ID

TAKES_SPACE = "takes_space"
"""A property for a list whose rows Space switches on and off."""
_ARROWS = {Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down}
_ENTER = {Qt.Key.Key_Return, Qt.Key.Key_Enter}


def key_text(action_id: str) -> str:
    """An action's first key, as this system writes it."""
    keys = ACTION_BY_ID[action_id].keys
    return native(keys[0]) if keys else ""


def native(key: str) -> str:
    return QKeySequence(key.replace("Return", "Enter")).toString(QKeySequence.SequenceFormat.NativeText)


def _is_text_field(widget: QObject) -> bool:
    if isinstance(widget, QLineEdit | QTextEdit | QPlainTextEdit | QAbstractSpinBox):
        return not widget.isReadOnly()
    return isinstance(widget, QComboBox) and widget.isEditable()


class KeyGuard(QObject):
    """Follows the focus. Watching that one widget costs far less than filtering all events."""

    def follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if old:
            old.removeEventFilter(self)
        if new:
            new.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return False
        key = event.key()
        if event.type() == QEvent.Type.KeyPress and key in _ENTER and isinstance(watched, QAbstractButton):
            if not event.isAutoRepeat():
                watched.click()
            return True
        if event.type() != QEvent.Type.ShortcutOverride:
            return False
        if isinstance(watched, QAbstractButton | QComboBox):
            its_own = key in _ARROWS | _ENTER or key == Qt.Key.Key_Space
        elif isinstance(watched, QTextBrowser):
            its_own = key in _ARROWS | _ENTER
        else:
            its_own = key in _ARROWS and isinstance(watched, QAbstractItemView | QAbstractSlider | QTabBar)
        its_own |= key == Qt.Key.Key_Space and bool(watched.property(TAKES_SPACE))
        if its_own or _is_text_field(watched):
            event.accept()
            return True
        return False
