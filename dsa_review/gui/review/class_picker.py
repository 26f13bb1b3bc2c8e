"""All classes in a list that typing narrows, for projects with more classes than digits."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QWidget

from dsa_review.gui.widgets import column
from dsa_review.model.names import name_key

_STEPS = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}


class ClassPicker(QFrame):
    """Pops up a list of all classes, which typing narrows."""

    picked = Signal(str)

    def __init__(self, classes: Sequence[str], below: QWidget) -> None:
        super().__init__(below, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self._classes = classes
        self.field, self._list = QLineEdit(placeholderText="Type a part of its name"), QListWidget()
        self.field.setAccessibleName("Class name")
        self.field.textChanged.connect(self._narrow)
        self.field.returnPressed.connect(self._pick)
        self._list.setAccessibleName("Classes")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.itemClicked.connect(self._pick)
        self.setLayout(column(self.field, self._list, margin=1, gap=1))
        self._narrow("")
        self.resize(below.width(), 400)
        self.move(below.mapToGlobal(below.rect().bottomLeft()))
        self.field.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _STEPS and self._list.count():
            self._list.setCurrentRow((self._list.currentRow() + _STEPS[event.key()]) % self._list.count())
        else:
            super().keyPressEvent(event)

    def _narrow(self, text: str) -> None:
        key = name_key(text)
        matches = [name for name in self._classes if key in name_key(name)]
        self._list.clear()
        # "car" must pick car, even where "cable car" comes earlier.
        self._list.addItems(
            sorted(matches, key=lambda name: (name_key(name) != key, not name_key(name).startswith(key)))
        )
        self._list.setCurrentRow(0)

    def _pick(self) -> None:
        if item := self._list.currentItem():
            self.close()
            self.picked.emit(item.text())
