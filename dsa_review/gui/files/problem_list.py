"""Problems by file, with filters."""

from collections import Counter
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from dsa_review.gui import theme
from dsa_review.gui.widgets import Label, column, row
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.model.errors import Problem

Found = tuple[str, Problem]
"""With the labeler whose file it is in; "" for the images and the project."""
_KINDS = {
    "rejected": "Rejected",
    "repaired": "Repaired",
    "ignored": "Ignored",
    "notice": "Notice",
    "inferred": "Inferred",
}
_ALL = "\0"


class ProblemList(QWidget):
    """Lists problems, with filters for their kind, their labeler and their text."""

    def __init__(self) -> None:
        super().__init__()
        self._all: list[Found] = []
        self.search = QLineEdit(placeholderText="Filter by file, image or cause", clearButtonEnabled=True)
        self.search.setAccessibleName("Filter the problems")
        self.kind, self.origin = Chooser("Kind of problem", {}), Chooser("Whose problems", {})
        self.count = Label(role="muted")
        columns: list[Column[Found]] = [
            Column("Kind", lambda found: _KINDS[found[1].kind], 10, colour=_colour),
            Column("Labeler", lambda found: found[0], 12),
            Column("File", lambda found: found[1].file, 30),
            Column("Image", lambda found: found[1].image or "", 24),
            Column("What happened", lambda found: found[1].message),
        ]
        self.table = ListTable("Problems", columns)
        self.detail = Label(wrap=True)
        self.detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.detail.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.footer = row(self.detail)
        self.footer.setStretch(0, 1)
        self.setLayout(column(row(self.search, self.kind, self.origin, self.count), self.table, self.footer))
        self.setFocusProxy(self.table)
        for changed in (
            self.search.textChanged,
            self.kind.currentIndexChanged,
            self.origin.currentIndexChanged,
        ):
            changed.connect(self._filter)
        self.table.current_changed.connect(self._show_detail)

    def show_problems(self, by_labeler: Mapping[str, Sequence[Problem]]) -> None:
        self._all = [(name, problem) for name, problems in by_labeler.items() for problem in problems]
        kinds: Counter[str] = Counter(problem.kind for _, problem in self._all)
        present = {kind: f"{title} ({kinds[kind]:,})" for kind, title in _KINDS.items() if kinds[kind]}
        self.kind.offer({_ALL: "All kinds"} | present)
        whose = {
            name: f"{name or 'Images and project'} ({len(own):,})" for name, own in by_labeler.items() if own
        }
        self.origin.offer({_ALL: "Everybody's"} | whose)
        self._filter()

    def show_only(self, labeler: str) -> None:
        self.search.clear()
        self.kind.choose(_ALL)
        self.origin.choose(labeler if labeler in self.origin.values else _ALL)

    def _filter(self) -> None:
        kind, origin, shown = self.kind.value, self.origin.value, self._all
        if origin != _ALL:
            shown = [found for found in shown if found[0] == origin]
        if kind != _ALL:
            shown = [found for found in shown if found[1].kind == kind]
        for word in self.search.text().casefold().split():
            shown = [
                (who, one)
                for who, one in shown
                if word in f"{one.file} {one.image or ''} {one.message}".casefold()
            ]
        self.table.empty = (
            "No problem fits the filter." if self._all else "No problems: every file read cleanly."
        )
        self.table.set_rows(shown, 0)
        self.count.setText(f"{len(shown):,} of {len(self._all):,}")

    def _show_detail(self) -> None:
        found = self.table.current
        self.detail.setText(f"{found[1].file}: {found[1].message}" if found else "")


def _colour(found: Found) -> str:
    return theme.ERROR if found[1].kind == "rejected" else theme.TEXT
