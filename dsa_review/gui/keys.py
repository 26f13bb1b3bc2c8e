"""Keeps the window's keys away from a control that needs them itself, and tells a held key from a new one."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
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
_DOUBT_MS = 30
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


def _wants(widget: QObject, key: int) -> bool:
    if _is_text_field(widget) or (key == Qt.Key.Key_Space and widget.property(TAKES_SPACE)):
        return True
    if isinstance(widget, QAbstractButton | QComboBox):
        return key in _ARROWS | _ENTER or key == Qt.Key.Key_Space
    if isinstance(widget, QTextBrowser):
        return key in _ARROWS | _ENTER
    return key in _ARROWS and isinstance(widget, QAbstractItemView | QAbstractSlider | QTabBar)


def next_tab_stop(start: QWidget, forward: bool) -> QWidget | None:
    """Qt's own search takes a page with a focus proxy for one control, and skips all before the proxy."""
    step = QWidget.nextInFocusChain if forward else QWidget.previousInFocusChain
    widget = step(start)
    while widget and widget is not start:
        takes_tab = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
        if takes_tab and widget.isVisible() and widget.isEnabled() and widget.window() is start.window():
            return widget
        widget = step(widget)
    return None


class KeyGuard(QObject):
    """Watches the window and its focused widget, which costs far less than filtering all events.

    X11 repeats a held key as a release and a press with one timestamp, and Qt recognises only some of those
    pairs. So a release counts only once no such press has followed.
    """

    released = Signal(int)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.is_held = False
        """The press being handled repeats an earlier one."""
        self._last_release = 0, 0
        self._doubt = QTimer(self, singleShot=True, interval=_DOUBT_MS)
        self._doubt.timeout.connect(self._confirm_release)
        window.installEventFilter(self)

    def follow(self, old: QWidget | None, new: QWidget | None) -> None:
        self.is_held = False
        if old and old is not self.parent():
            old.removeEventFilter(self)
        if new:
            new.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return False
        if event.type() == QEvent.Type.KeyRelease:
            self._note_release(event)
        elif event.type() == QEvent.Type.ShortcutOverride:
            self._note_press(event)
            if _wants(watched, event.key()):
                event.accept()
                return True
        elif isinstance(watched, QAbstractButton):
            if event.key() in _ENTER and not self.is_held:
                watched.click()
            return event.key() in _ENTER or (self.is_held and event.key() == Qt.Key.Key_Space)
        return False

    def _note_press(self, event: QKeyEvent) -> None:
        key, when = self._last_release
        self.is_held = event.isAutoRepeat() or (key == event.key() and when > 0 and event.timestamp() == when)
        if self.is_held:
            self._doubt.stop()

    def _note_release(self, event: QKeyEvent) -> None:
        if self._doubt.isActive() and event.key() != self._last_release[0]:
            self._confirm_release()
        self.is_held, self._last_release = False, (event.key(), event.timestamp())
        if event.isAutoRepeat():
            return
        if event.timestamp():
            self._doubt.start()
        else:  # Not from a keyboard.
            self._confirm_release()

    def _confirm_release(self) -> None:
        self._doubt.stop()
        self.released.emit(self._last_release[0])
