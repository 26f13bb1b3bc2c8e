"""Controls for picking files, folders and choices."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QLineEdit, QMenu, QPushButton, QTabWidget, QWidget

from dsa_review.gui import theme
from dsa_review.gui.widgets import button, literal, row
from dsa_review.importing.sources import LABEL_SUFFIXES

_TABS = f"""
QTabWidget::pane {{ border: none; border-top: 1px solid {theme.LINE}; top: -1px; }}
QTabBar::tab {{ color: {theme.MUTED}; padding: 8px 16px; border-bottom: 3px solid transparent; }}
QTabBar::tab:hover {{ color: {theme.TEXT}; }}
QTabBar::tab:selected {{ color: {theme.TEXT}; border-bottom-color: {theme.ACCENT}; }}
QTabBar::tab:selected:focus {{ background: {theme.RAISED}; }}
"""


def tab_widget(name: str) -> QTabWidget:
    tabs = QTabWidget()
    tabs.setStyleSheet(_TABS)
    tabs.tabBar().setAccessibleName(name)
    return tabs


def ask_folder(parent: QWidget, title: str, start: Path | None) -> list[Path]:
    """The chosen folder, or none."""
    folder = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return [Path(folder)] if folder else []


def ask_label_files(parent: QWidget, start: Path | None) -> list[Path]:
    kinds = f"Labels ({' '.join(f'*{suffix}' for suffix in LABEL_SUFFIXES)});;All files (*)"
    files, _ = QFileDialog.getOpenFileNames(parent, "Choose a file for each labeler", str(start or ""), kinds)
    return [Path(file) for file in files]


def menu_button(text: str, entries: Mapping[str, Callable[[], object]]) -> QPushButton:
    result = button(text, lambda: None)
    menu = QMenu(result)
    for title, chosen in entries.items():
        menu.addAction(literal(title), chosen)
    result.setMenu(menu)
    return result


class Choice(QComboBox):
    """A drop-down list of values, each with a title."""

    def __init__(self, name: str, titles: Mapping[str, str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(16)
        self.offer(titles)

    @property
    def value(self) -> str:
        return self.currentData()

    def choose(self, value: str) -> None:
        self.setCurrentIndex(max(self.findData(value), 0))

    def offer(self, titles: Mapping[str, str]) -> None:
        """The choice stays if it can, and no signal is sent."""
        value = self.value
        self.blockSignals(True)
        self.clear()
        for one, title in titles.items():
            self.addItem(title, one)
        self.choose(value)
        self.blockSignals(False)


class FolderField(QWidget):
    """A folder to type or to choose. It follows `suggest` until the user gives one."""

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
