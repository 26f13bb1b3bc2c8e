"""The question that an export or a training asks while items are open."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from dsa_review.exporting.datasets import Blockers
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, row, set_role
from dsa_review.project.items import Kind

_NOTE = "Going on now records no decision: those items stay open."


class OpenItemsPrompt(QFrame):
    """Says what is still open, and offers to resolve it, take the suggestions or skip those images."""

    went_on = Signal(str)
    """With "suggested" or "skip"."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._queue: Kind | None = "tie"
        self.question = Label(role="tie", wrap=True)
        self.buttons = {
            "refuse": button("Resolve them now", self._resolve, primary=True),
            "suggested": button("Go on with the suggestions", lambda: self.went_on.emit("suggested")),
            "skip": button("Go on without those images", lambda: self.went_on.emit("skip")),
        }
        set_role(self, "notice")
        answers = row(*self.buttons.values(), STRETCH)
        self.setLayout(column(self.question, answers, Label(_NOTE, "muted", wrap=True), margin=3))
        self.hide()

    def ask(self, blockers: Blockers) -> None:
        """Show the question, or hide it if nothing is open."""
        counts: dict[Kind, int] = {
            "rule": blockers.rules,
            "tie": blockers.ties - blockers.moot,
            "stray": blockers.strays,
            "stale": blockers.stale,
        }
        self._queue = next((kind for kind, count in counts.items() if count), "moot")
        if blockers.questions:  # Nothing suggests their answers.
            self._queue = None
        self.buttons["suggested"].setVisible(not blockers.questions)
        self.question.setText(f"The labels still have {replace(blockers, moot=0)}.")
        self.setVisible(bool(blockers))

    def _resolve(self) -> None:
        if self._queue:
            self._session.send(ShowQueue(self._queue))
        else:
            self._session.open_page("labelers")
