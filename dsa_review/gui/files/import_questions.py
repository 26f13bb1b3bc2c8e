"""Asks the questions that reading the labelers' files left open."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, row, set_role
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.project.questions import OpenQuestion


class ImportQuestions(QFrame):
    """Shows the first open question about a labeler's files, with its possible answers."""

    answered = Signal(str, str)
    """With the question's id and the answer."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        set_role(self, "notice")
        self._open: Sequence[OpenQuestion] = ()
        self.text, self.answers = Label(role="tie", wrap=True), Chooser("Answer")
        self.answer_button = button("Answer", self._answer, primary=True)
        self.show_button = button(
            "See the boxes as they are now", lambda: session.show_image(*self._open[0].example)
        )
        choices = row(self.answers, self.answer_button, self.show_button, STRETCH)
        choices.setStretch(0, 3)
        self.setLayout(column(self.text, choices, margin=3))
        self.hide()

    def ask(self, questions: Sequence[OpenQuestion]) -> None:
        self._open = questions
        self.setVisible(bool(questions))
        if questions:
            count = f"Question 1 of {len(questions)}. " if len(questions) > 1 else ""
            self.text.setText(
                f"{count}{questions[0].text} Nothing can be exported until you say which is right."
            )
            self.answers.offer({"": "Choose an answer"} | questions[0].question.choices)
            self.answers.choose("")

    def _answer(self) -> None:
        if self.answers.value:
            self.answered.emit(self._open[0].id, self.answers.value)
        else:
            self.answers.showPopup()
