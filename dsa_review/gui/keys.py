"""Keeps the window's keys away from a control that needs them itself, and tells a held key from a new one."""

import sys

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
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
_DIGIT_ROW = {"win32": range(2, 12), "darwin": (18, 19, 20, 21, 23, 22, 26, 28, 25, 29)}.get(
    sys.platform, range(10, 20)
)
"""The system's codes for the keys that carry 1 to 9 and 0, whatever the layout prints on them."""
_PREFIXES = {
    Qt.KeyboardModifier.NoModifier: "",
    Qt.KeyboardModifier.ControlModifier: "Ctrl+",
    Qt.KeyboardModifier.AltModifier: "Alt+",
}


def key_text(action_id: str) -> str:
    """An action's first key, as this system writes it."""
    keys = ACTION_BY_ID[action_id].keys
    return native(keys[0]) if keys else ""


def native(key: str) -> str:
    return QKeySequence(key.replace("Return", "Enter")).toString(QKeySequence.SequenceFormat.NativeText)


def _digit_by_position(event: QKeyEvent) -> str:
    """Name a key of the digit row, as in "Ctrl+2", where the layout puts the digit under Shift."""
    code = event.nativeVirtualKey() if sys.platform == "darwin" else event.nativeScanCode()
    if (
        code not in _DIGIT_ROW
        or event.modifiers() not in _PREFIXES
        or Qt.Key.Key_0 <= event.key() <= Qt.Key.Key_9
    ):
        return ""
    return f"{_PREFIXES[event.modifiers()]}{(_DIGIT_ROW.index(code) + 1) % 10}"


def _is_text_field(widget: QObject | None) -> bool:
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
    digit_pressed = Signal(str)
    """A key of the digit row that Qt's shortcuts would miss or mistake, as on Belgian and French layouts."""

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
        elif event.key() in _ENTER and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._note_press(event)  # It takes the next step, whichever control has the focus.
        elif event.type() == QEvent.Type.ShortcutOverride:
            self._note_press(event)
            if _wants(watched, event.key()) or self._digit(event):
                event.accept()
                return True
        elif digit := self._digit(event):
            self.digit_pressed.emit(digit)
            return True
        elif isinstance(watched, QAbstractButton):
            if event.key() in _ENTER and not self.is_held:
                watched.click()
            return event.key() in _ENTER or (self.is_held and event.key() == Qt.Key.Key_Space)
        return False

    def _digit(self, event: QKeyEvent) -> str:
        is_ours = QApplication.activeWindow() is self.parent() and not QApplication.activePopupWidget()
        return _digit_by_position(event) if is_ours and not _is_text_field(QApplication.focusWidget()) else ""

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
