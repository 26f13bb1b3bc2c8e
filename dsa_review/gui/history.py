"""The History page: everything that was done to the project, the latest first."""

from functools import partial

from dsa_review.gui import theme
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowAct
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import button, column
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.model.wording import counted
from dsa_review.project.history import LogEntry

_Line = tuple[LogEntry, bool]
"""An act, and whether it was undone."""


class HistoryPage(Page):
    """Lists the acts that stand, under those that can be redone. Enter shows an act's place."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        columns: list[Column[_Line]] = [
            Column("When", lambda line: line[0].when[:16].replace("T", "  "), 20, colour=_colour),
            Column("Who", lambda line: line[0].who, 14, colour=_colour),
            Column("What", _what, colour=_colour),
            Column("Image", self._where, 36, colour=_colour),
        ]
        self.table = ListTable(
            "History", columns, "Nothing has been decided yet. Begin with the overview's next step."
        )
        self.table.entered_cell.connect(self._open)
        self.show_button = button("Show the place", self._open, icon="review")
        self.table.current_changed.connect(
            lambda: self.show_button.setEnabled(bool(self.table.current and self.table.current[0].decisions))
        )
        undo, redo = (
            button(name.title(), partial(session.trigger, name), icon=name) for name in ("undo", "redo")
        )
        self.add_tools(undo, redo, self.show_button)
        self.setLayout(column(self.table, margin=4))
        self.setFocusProxy(self.table)

    def refresh(self) -> None:
        history = self.project.history
        self.table.set_rows(
            [*((act, True) for act in history.undone), *((act, False) for act in reversed(history.done))]
        )
        self.finding.setText(
            f"{counted(len(history.done), 'change')} so far. Undo takes them back in turn."
            * bool(history.done)
        )

    def _where(self, line: _Line) -> str:
        keys = {decision.image for decision in line[0].decisions}
        if len(keys) != 1:
            return counted(len(keys), "image") if keys else ""
        image = self.project.contents.index_of_key.get(keys.pop())
        return "(removed)" if image is None else self.project.images[image].path

    def _open(self) -> None:
        if (line := self.table.current) and line[0].decisions:
            self.session.send(ShowAct(line[0]))


def _what(line: _Line) -> str:
    act, is_undone = line
    notes = "".join(f": {decision.text}" for decision in act.decisions[:1] if decision.text)
    return act.title + notes + " (undone)" * is_undone


def _colour(line: _Line) -> str:
    return theme.DISABLED if line[1] else theme.TEXT
