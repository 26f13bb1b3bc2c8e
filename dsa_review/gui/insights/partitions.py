"""Switches partitions in and out of the figures."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QMenu, QWidget

from dsa_review.gui.widgets import Label, button, literal, row
from dsa_review.reports.insights import partition_title

_LETTERS_IN_A_ROW = 56
"""More than this, counting a check box as five, go into a menu."""


class PartitionPicker(QWidget):
    """Offers a check box for each partition, or a menu if there are many."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hidden: set[str] = set()
        self.boxes: dict[str, QCheckBox] = {}
        self._names: Sequence[str] = ()
        self.menu = QMenu(self)
        self.menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        self.menu.aboutToShow.connect(self._fill_menu)
        self._menu_button = button("Partitions", lambda: None)
        self._menu_button.setMenu(self.menu)
        self._row = row(Label("Partitions", "muted"), self._menu_button, gap=3)
        self.setLayout(self._row)

    def offer(self, names: Sequence[str]) -> None:
        self.setVisible(len(names) > 1)
        fits = sum(len(partition_title(name)) + 5 for name in names) <= _LETTERS_IN_A_ROW
        if names != self._names:
            self._names = names
            self.hidden &= set(names)
            while self.boxes:
                self.boxes.popitem()[1].deleteLater()
            for name in names if fits else ():
                self.boxes[name] = box = QCheckBox(literal(partition_title(name)))
                box.setChecked(name not in self.hidden)
                box.toggled.connect(partial(self._switch, name))
                self._row.addWidget(box)
            for earlier, later in pairwise([self._menu_button, *self.boxes.values()]):
                self.setTabOrder(earlier, later)
        self._menu_button.setVisible(not fits)
        self._menu_button.setText(f"{len(names) - len(self.hidden):,} of {len(names):,}")

    def _fill_menu(self) -> None:
        self.menu.clear()
        self.menu.addAction("All", lambda: self._hide(set()))
        self.menu.addAction("None", lambda: self._hide(set(self._names)))
        self.menu.addSeparator()
        for name in self._names:
            action = self.menu.addAction(literal(partition_title(name)))
            action.setCheckable(True)
            action.setChecked(name not in self.hidden)
            action.toggled.connect(partial(self._switch, name))

    def _switch(self, name: str, shown: bool) -> None:
        self._hide(self.hidden - {name} if shown else self.hidden | {name})

    def _hide(self, names: set[str]) -> None:
        self.hidden = names
        self.changed.emit()
