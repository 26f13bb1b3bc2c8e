"""The fields of a rule's sentence. Each says `edited` while it changes, and `finished` once at the end."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QDoubleSpinBox, QMenu, QSlider, QWidget

from dsa_review.consensus.rules.sentences import TOUCHING
from dsa_review.gui.widgets import literal, row
from dsa_review.gui.widgets.fields import MenuButton
from dsa_review.model.names import name_key


class FieldEditor(QWidget):
    """Edits one field of a rule's sentence."""

    edited = Signal(object)
    finished = Signal()
    confirmed = Signal()
    """Enter or Esc: the keys should go back to the page."""

    def __init__(self, name: str, *controls: QWidget) -> None:
        super().__init__()
        for control in controls:
            control.setAccessibleName(name)
        self.setLayout(row(*controls, gap=1))
        self.control = controls[0]
        self.setFocusProxy(self.control)

    def show_value(self, value: Any) -> None:
        raise NotImplementedError


class Scale(NamedTuple):
    """Gives the range and the unit of a numeric field."""

    least: float
    most: float
    decimals: int
    step: float
    suffix: str = ""
    factor: float = 1
    width: int = 88
    prefix: str = ""
    at_least: str = ""
    """Words that stand in for the lowest value."""


SCALES = {
    "percent": Scale(1, 100, 0, 5, " %", factor=100, width=76),
    "area": Scale(0, 1e9, 0, 25, " px²", width=112),
    "pixels": Scale(0, 1e5, 0, 1, " px"),
    "ratio": Scale(1, 1e3, 1, 0.1, width=68),
    "iou": Scale(TOUCHING, 1, 4, 0.05, " or more", width=240, prefix="overlap by IoU ", at_least="touch"),
    "count": Scale(1, 1e4, 0, 1, width=60),
}


def allowed(kind: str, value: float) -> float:
    """Bring a value within what a numeric field of this kind takes."""
    scale = SCALES[kind]
    value = min(max(value, scale.least / scale.factor), scale.most / scale.factor)
    return int(value) if kind == "count" else float(value)


class NumberField(FieldEditor):
    """Edits a number."""

    def __init__(self, name: str, kind: str) -> None:
        self._scale = scale = SCALES[kind]
        self._type = int if kind == "count" else float
        self.spin = QDoubleSpinBox(decimals=scale.decimals, suffix=scale.suffix, singleStep=scale.step)
        self.spin.setRange(scale.least, scale.most)
        self.spin.setPrefix(scale.prefix)
        self.spin.setSpecialValueText(scale.at_least)
        self.spin.setFixedWidth(scale.width)
        self.slider = QSlider(Qt.Orientation.Horizontal) if kind == "percent" else None
        super().__init__(name, self.spin, *filter(None, [self.slider]))
        self._settled: float = 0
        self._is_typing = False
        self.spin.valueChanged.connect(self._changed)
        self.spin.lineEdit().textEdited.connect(lambda: setattr(self, "_is_typing", True))
        self.spin.editingFinished.connect(self._finish)
        self.spin.installEventFilter(self)
        if self.slider:
            self.slider.setRange(int(scale.least), int(scale.most))
            self.slider.setFixedWidth(96)
            self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The keyboard has the number beside it.
            self.slider.valueChanged.connect(self.spin.setValue)
            self.slider.sliderReleased.connect(self._finish)

    def show_value(self, value: float) -> None:
        if not self._is_typing:
            with QSignalBlocker(self.spin):
                self.spin.setValue(value * self._scale.factor)
            self._settled = self.spin.value()
            self._move_slider()

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        ends = Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter
        if (
            event.type() != QEvent.Type.KeyPress
            or not isinstance(event, QKeyEvent)
            or event.key() not in ends
        ):
            return False
        if event.key() == Qt.Key.Key_Escape:
            self.spin.setValue(self._settled)
        self._finish()
        self.confirmed.emit()
        return True

    def leaveEvent(self, _event: QEvent) -> None:
        # Clicks on the arrows and turns of the wheel have no end of their own.
        if not self._is_typing and not (self.slider and self.slider.isSliderDown()):
            self._finish()

    def _changed(self, shown: float) -> None:
        self._move_slider()
        self.edited.emit(self._type(shown / self._scale.factor))

    def _finish(self) -> None:
        self._is_typing = False
        self._settled = self.spin.value()
        self.finished.emit()

    def _move_slider(self) -> None:
        if self.slider:
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(self.spin.value()))


class ChoiceField(FieldEditor):
    """Picks one value from a menu."""

    def __init__(self, name: str, options: Mapping[str | None, str]) -> None:
        """`options` gives the text of each value."""
        self.button, self._options = MenuButton(), options
        super().__init__(name, self.button)
        for value, text in options.items():
            self.button.choices.addAction(literal(text), partial(self._choose, value))

    def show_value(self, value: str | None) -> None:
        self.button.show_text(self._options.get(value, value or ""))

    def _choose(self, value: str | None) -> None:
        self.show_value(value)
        self.edited.emit(value)
        self.finished.emit()


class _TickMenu(QMenu):
    """Stays open while names are ticked."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._tick(self.actionAt(event.position().toPoint()) is self.activeAction()):
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._tick(event.key() == Qt.Key.Key_Space):
            super().keyPressEvent(event)

    def _tick(self, asked: bool) -> bool:
        if asked and (action := self.activeAction()):
            action.trigger()
            return True
        return False


class NamesField(FieldEditor):
    """Picks any number of names from a menu."""

    def __init__(self, name: str, known: Sequence[str], nothing: str = "", prefix: str = "") -> None:
        """`nothing` is what no name means. Without it, at least one stays ticked."""
        self.menu = _TickMenu()
        self.button = MenuButton(menu=self.menu)
        super().__init__(name, self.button)
        self._known, self._nothing, self._prefix = known, nothing, prefix
        self._value: tuple[str, ...] = ()
        self.menu.aboutToShow.connect(self._fill)
        # Queued, since Enter closes the menu before it ticks.
        self.menu.aboutToHide.connect(self.finished, Qt.ConnectionType.QueuedConnection)

    def show_value(self, value: tuple[str, ...]) -> None:
        self._value = value
        self.button.show_text(self._prefix + ", ".join(map(_shown, value)) if value else self._nothing)
        ticked = {name_key(name) for name in value}
        for action in self.menu.actions():
            action.setChecked(not value if action.data() is None else name_key(action.data()) in ticked)

    def _names(self) -> list[str]:
        """The project's, then any that only the rule has."""
        keys = {name_key(name) for name in self._known}
        return [*self._known, *(name for name in self._value if name_key(name) not in keys)]

    def _fill(self) -> None:
        self.menu.clear()
        for name in [None] * bool(self._nothing) + self._names():
            action = self.menu.addAction(literal(self._nothing if name is None else _shown(name)))
            action.setCheckable(True)
            action.setData(name)
            action.triggered.connect(partial(self._toggle, name))
        self.show_value(self._value)

    def _toggle(self, name: str | None, _checked: bool = False) -> None:
        ticked = set() if name is None else {name_key(own) for own in self._value} ^ {name_key(name)}
        value = tuple(own for own in dict.fromkeys([*self._names(), name or ""]) if name_key(own) in ticked)
        self.show_value(value if value or self._nothing else self._value)
        self.edited.emit(self._value)


def _shown(name: str) -> str:
    return name or "the top folder"
