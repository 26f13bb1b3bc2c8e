"""Shows how a source's columns and class numbers were read, and lets the user choose otherwise."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from dsa_review.gui import theme
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.model.reading import COLUMN_ROLES, NO_CHOICES, Reading

_READ_AS = 1


class ColumnChoices(QWidget):
    """Lists one source's columns with the role of each, and asks for a class list where it has none."""

    chosen = Signal(Reading)

    def __init__(self) -> None:
        super().__init__()
        self._reading = NO_CHOICES
        self.caption = Label(role="muted", wrap=True)
        columns: list[Column[tuple[str, str]]] = [
            Column("Column", lambda pair: pair[0], 28),
            Column(
                "Read as",
                lambda pair: f"▾ {COLUMN_ROLES[pair[1]]}",
                opens=True,
                colour=lambda pair: theme.MUTED if pair[1] == "ignore" else theme.TEXT,
            ),
        ]
        self.table = ListTable("Columns", columns)
        self.menu = QMenu(self)
        for role, title in COLUMN_ROLES.items():
            self.menu.addAction(title, partial(self._choose, role))
        change = button("Read as", lambda: None)
        change.setMenu(self.menu)
        self._columns = holder(column(self.table, row(change, STRETCH)))
        self.classes = QLineEdit(placeholderText="For example: CP, MH, PCH")
        self.classes.setAccessibleName("The classes in the order of their numbers")
        self.classes.returnPressed.connect(self._name_classes)
        self._class_list = holder(
            column(row(self.classes, button("Read again", self._name_classes)), STRETCH)
        )
        self.setLayout(column(self.caption, self._columns, self._class_list))
        self.table.entered_cell.connect(self._open_menu)

    def show_reading(self, source: str, reading: Reading) -> None:
        self._reading = reading
        self.table.set_rows(list(reading.roles.items()))
        self.classes.setText(", ".join(reading.classes))
        self.setFocusProxy(self.classes if reading.lacks_class_list else self.table)
        self._columns.setVisible(bool(reading.roles))
        self._class_list.setVisible(reading.lacks_class_list)
        if reading.lacks_class_list:
            self.caption.setText(
                f"{source} has no class list. Type its classes in the order of their numbers, from 0."
            )
        else:
            self.caption.setText(
                f"How each column of {source} is read. Your choices are kept for later updates."
            )

    def _open_menu(self) -> None:
        cell = self.table.visualRect(self.table.currentIndex().siblingAtColumn(_READ_AS))
        self.menu.popup(self.table.viewport().mapToGlobal(cell.bottomLeft()))

    def _choose(self, role: str) -> None:
        if current := self.table.current:
            self.chosen.emit(self._reading.with_column(current[0], role))

    def _name_classes(self) -> None:
        names = tuple(filter(None, map(str.strip, self.classes.text().split(","))))
        self.chosen.emit(Reading(columns=self._reading.columns, classes=names))
