"""Controls for picking files, folders and choices."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QTabWidget,
    QWidget,
)

from dsa_review.gui import theme
from dsa_review.gui.widgets import Label, button, literal, row

_LONGEST_TEXT = 240


def tab_widget(name: str) -> QTabWidget:
    tabs = QTabWidget()
    tabs.tabBar().setAccessibleName(name)
    return tabs


def ask_folder(parent: QWidget, title: str, start: Path | None) -> list[Path]:
    """The chosen folder, or none."""
    folder = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return [Path(folder)] if folder else []


def ask_label_files(parent: QWidget, start: Path | None) -> list[Path]:
    from dsa_review.formats.readers.tree import LABEL_SUFFIXES

    kinds = f"Labels ({' '.join(f'*{suffix}' for suffix in LABEL_SUFFIXES)});;All files (*)"
    files, _ = QFileDialog.getOpenFileNames(parent, "Choose a file for each labeler", str(start or ""), kinds)
    return [Path(file) for file in files]


class MenuButton(QPushButton):
    """Opens the menu `choices` when it is pressed."""

    def __init__(self, text: str = "", menu: QMenu | None = None) -> None:
        super().__init__(text)
        self.choices = menu or QMenu()
        self.choices.setParent(self, self.choices.windowFlags())
        self.setMenu(self.choices)
        self.setAccessibleName(text)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setStyleSheet("QPushButton { padding-right: 20px; } QMenu { menu-scrollable: 1; }")

    def show_text(self, text: str) -> None:
        self.setText(literal(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _LONGEST_TEXT)))
        self.setAccessibleDescription(text)


def menu_button(text: str, entries: Mapping[str, Callable[[], object]]) -> MenuButton:
    result = MenuButton(text)
    for title, chosen in entries.items():
        result.choices.addAction(literal(title), chosen)
    return result


class Chooser(QComboBox):
    """Offers values by their titles in a drop-down list, which does not grow with its longest title."""

    def __init__(self, name: str, titles: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self.values: list[Any] = []
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(14)
        self.offer(titles or {})

    @property
    def value(self) -> Any:
        return self.values[self.currentIndex()] if self.values else None

    def offer(self, titles: Mapping[Any, str]) -> None:
        """Replace the values without sending a signal. The chosen one stays if it is still among them."""
        if list(titles.items()) != [(value, self.itemText(row)) for row, value in enumerate(self.values)]:
            chosen, self.values = self.value, list(titles)
            self.blockSignals(True)
            self.clear()
            self.addItems(list(titles.values()))
            self.choose(chosen)
            self.blockSignals(False)

    def choose(self, value: Any) -> None:
        if value in self.values:
            self.setCurrentIndex(self.values.index(value))


def form(*rows: tuple[str, QWidget | QLayout] | QWidget) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2 * theme.GRID)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for entry in rows:
        if isinstance(entry, tuple):
            layout.addRow(Label(entry[0]), entry[1])
        else:
            layout.addRow(entry)
    return layout


class FolderField(QWidget):
    """Takes a folder that is typed or chosen. It follows `suggest` until the user gives one."""

    chosen = Signal(Path)

    def __init__(self, name: str, placeholder: str = "") -> None:
        super().__init__()
        self._name, self._suggested = name, ""
        self.field = QLineEdit(placeholderText=placeholder)
        self.field.setAccessibleName(name)
        self.field.setAcceptDrops(False)
        self.field.setTextMargins(2, 3, 2, 3)
        self.field.editingFinished.connect(self._typed)
        self.choose_button = button("Choose…", self.ask, icon="folder")
        self.choose_button.setAccessibleName(f"Choose the {name.lower()}")
        self.setLayout(row(self.field, self.choose_button))
        self.setFocusProxy(self.choose_button)

    @property
    def path(self) -> Path | None:
        # Windows' "Copy as path" puts quotes around it.
        text = self.field.text().strip().strip('"')
        return Path(os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111 - this never raises

    def suggest(self, folder: Path) -> None:
        if self.field.text() in ("", self._suggested):
            self._suggested = str(folder)
            self.field.setText(self._suggested)

    def ask(self) -> None:
        near = [self.path, *self.path.parents] if self.path else []
        for folder in ask_folder(self, self._name, next((path for path in near if path.is_dir()), None)):
            self.field.setText(str(folder))
            self.chosen.emit(folder)

    def _typed(self) -> None:
        if self.field.isModified() and self.path:
            self.field.setModified(False)
            self.chosen.emit(self.path)
