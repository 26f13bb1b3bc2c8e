"""Asks the questions that came up in reading the labelers' files."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, row, set_role
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.project.questions import PlacedQuestion


class ImportQuestions(QFrame):
    """Shows a question about a labeler's files, with its possible answers."""

    answered = Signal(str, str)
    """With the question's id and the answer."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        set_role(self, "notice")
        self._session = session
        self._shown: PlacedQuestion | None = None
        self.text, self.answers = Label(role="tie", wrap=True), Chooser("Answer")
        self.answer_button = button("Answer", self._answer)
        self.show_button = button("See the boxes as they are now", self._show_boxes)
        choices = row(self.answers, self.answer_button, self.show_button, STRETCH)
        choices.setStretch(0, 3)
        self.setLayout(column(self.text, choices, margin=3))
        self.hide()

    def ask(self, questions: Sequence[PlacedQuestion], labeler: str) -> None:
        """Show the first open question, or else how one about this labeler was answered."""
        waiting = [one for one in questions if not one.question.answer]
        earlier, own = self._shown, (one for one in questions if one.labeler.name == labeler)
        self._shown = shown = next(iter(waiting or own), None)
        self.setVisible(shown is not None)
        if shown is None:
            return
        question = shown.question
        count = f"Question 1 of {len(waiting)}. " if len(waiting) > 1 else ""
        self.text.setText(
            count + shown.text + " Nothing can be exported until you say which is right." * bool(waiting)
        )
        set_role(self.text, "tie" if waiting else "muted")
        self.answer_button.setText("Answer" if waiting else "Change the answer")
        self.answers.offer(({"": "Choose an answer"} if waiting else {}) | question.choices)
        if not earlier or (earlier.id, earlier.question) != (shown.id, question):
            self.answers.choose(question.answer)

    def _show_boxes(self) -> None:
        if self._shown:
            self._session.show_image(*self._shown.example)

    def _answer(self) -> None:
        if self._shown and self.answers.value:
            self.answered.emit(self._shown.id, self.answers.value)
        else:
            self.answers.showPopup()
