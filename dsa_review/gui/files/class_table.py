"""Where the user says what each class name is, and which digit key it has."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from dsa_review.consensus.settings import Settings
from dsa_review.gui import theme
from dsa_review.gui.widgets import STRETCH, button, column, literal, row
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.importing.class_plan import ClassPlan, Name
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key

_TREAT_AS = 4
_STRAY = "Stray: a rule or you will say what it is"


class ClassTable(QWidget):
    """Lists the class names, and lets the user make each a class, a stray or another's synonym."""

    edited = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.plan = ClassPlan.of([], Settings())
        columns: list[Column[Name]] = [
            Column(
                "Name",
                lambda name: name.text,
                18,
                ticked=lambda name: name.role != "out",
                tick=self._tick,
                rename=self._rename,
            ),
            Column("Key", self._key, 5),
            Column("Boxes", lambda name: f"{name.boxes:,}", 9, number=True),
            Column("Used by", _users, 13, hint=lambda name: ", ".join(name.users)),
            Column(
                "Treat as",
                _role,
                opens=True,
                colour=lambda name: theme.TEXT if name.role == "class" else theme.MUTED,
            ),
        ]
        self.table = ListTable(
            "Class names", columns, "The class names in the labelers' files will show here."
        )
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self._treat = button("Treat as", lambda: None)
        self._treat.setMenu(self.menu)
        self.up = button("Earlier key", partial(self._move, -1), icon="up")
        self.down = button("Later key", partial(self._move, 1), icon="down")
        self._rename_button = button("Rename", self.table.edit_name)
        self.add_button = button("Add a class", self._add)
        buttons = row(self._treat, self.up, self.down, self._rename_button, self.add_button, STRETCH)
        self.setLayout(column(self.table, buttons))
        self.table.current_changed.connect(self._enable_buttons)
        self.table.entered_cell.connect(self._open_menu)
        self._enable_buttons()

    def show_plan(self, plan: ClassPlan, current: str = "") -> None:
        self.plan, names = plan, plan.names()
        place = next((n for n, name in enumerate(names) if name_key(name.text) == name_key(current)), None)
        self.table.set_rows(names, place)

    def _change(self, change: Callable[[], ClassPlan], current: str) -> None:
        try:
            self.show_plan(change(), current)
        except UserError as error:
            self.failed.emit(str(error))
        else:
            self.edited.emit()

    def _key(self, name: Name) -> str:
        number = self.plan.classes.index(name.text) + 1 if name.role == "class" else 0
        return str(number) if 0 < number < 10 else ""

    def _tick(self, name: Name, ticked: bool) -> None:
        self._change(
            lambda: self.plan.as_class(name.text) if ticked else self.plan.same_as(name.text, ""), name.text
        )

    def _rename(self, name: Name, new: str) -> None:
        self._change(lambda: self.plan.as_class(name.text).renamed({name.text: new}), new)

    def _move(self, step: int) -> None:
        if name := self.table.current:
            self._change(partial(self.plan.moved, name.text, step), name.text)

    def _add(self) -> None:
        name = f"Class {len(self.plan.names()) + 1}"
        self._change(partial(self.plan.as_class, name), name)
        self.table.edit_name()

    def _open_menu(self) -> None:
        cell = self.table.visualRect(self.table.currentIndex().siblingAtColumn(_TREAT_AS))
        self.menu.popup(self.table.viewport().mapToGlobal(cell.bottomLeft()))

    def _fill_menu(self) -> None:
        self.menu.clear()
        if not (name := self.table.current):
            return
        plan, text = self.plan, name.text
        choices = {"A class": partial(plan.as_class, text), _STRAY: partial(plan.as_stray, text)}
        choices |= {f"The same as {to}": partial(plan.same_as, text, to) for to in plan.classes if to != text}
        choices["Left out, with its boxes"] = partial(plan.same_as, text, "")
        for title, change in choices.items():
            self.menu.addAction(literal(title), partial(self._change, change, text))

    def _enable_buttons(self) -> None:
        name, classes = self.table.current, self.plan.classes
        is_class = name is not None and name.role == "class"
        self.up.setEnabled(is_class and name is not None and name.text != classes[0])
        self.down.setEnabled(is_class and name is not None and name.text != classes[-1])
        for one in (self._treat, self._rename_button):
            one.setEnabled(name is not None)


def _users(name: Name) -> str:
    return f"{len(name.users):,} labelers" if len(name.users) > 4 else ", ".join(name.users) or "Nobody"


def _role(name: Name) -> str:
    said = {"class": "A class", "stray": _STRAY, "same": f"The same as {name.same_as}", "out": "Left out"}
    return f"▾ {said[name.role]}"
