"""A page's long detector job: progress, Cancel, messages, and the question about open ties."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from dsa_review.exporting.datasets import Blockers, OpenTies, Unsettled
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Banner, EmptyState, NextStep, button, column, row
from dsa_review.gui.widgets.open_items import OpenItemsPrompt
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.errors import Progress

Task = Callable[[Watch, OpenTies], Any]


class Runner(QWidget):
    """Runs one of a page's long jobs, and shows its progress and its outcome."""

    heard = Signal(object)
    """An event of the worker's."""
    busy_changed = Signal()

    def __init__(self, session: Session, name: str, after_closing: str = "") -> None:
        """`name` is the job's, as in "The training". With `after_closing`, closing asks first and says it."""
        super().__init__()
        self._session, self._name, self._after_closing = session, name, after_closing
        self._stop = threading.Event()
        self._retry: Callable[[OpenTies], object] = lambda _open_ties: None
        self.banner, self.bar = Banner(), JobBar()
        self.stop_button = button("Stop and keep the best", self.stop, icon="stop")
        self.stop_button.hide()
        self.ties = OpenItemsPrompt(session)
        self.ties.went_on.connect(lambda answer: self._retry(answer))
        self.tie_buttons = self.ties.buttons
        self.tie_buttons["refuse"].clicked.connect(self.ties.hide)
        progress = row(self.bar, self.stop_button)
        progress.setStretch(0, 1)
        self.setLayout(column(self.banner, self.ties, progress))

    @property
    def is_busy(self) -> bool:
        return self.bar.job is not None

    def start(
        self,
        what: str,
        task: Task,
        done: Callable[[Any], object],
        open_ties: OpenTies = "refuse",
        stoppable: bool = False,
    ) -> None:
        """If open ties stop the task, the expert is asked, and it runs again with the answer."""
        if self.is_busy:
            self._session.hint(f"{self._name} is still running. Wait for it, or cancel it.")
            return
        self._stop = stop = threading.Event()

        def work(progress: Progress) -> Any:
            try:
                return task(Watch(progress, self.heard.emit, stop), open_ties)
            except Unsettled as unsettled:
                return unsettled.blockers

        def finish(result: Any) -> None:
            if isinstance(result, Blockers):
                self._retry = partial(self.start, what, task, done, stoppable=stoppable)
                self.ties.ask(result)
                self.tie_buttons["suggested"].setFocus()
            else:
                done(result)

        if self.isVisible():
            self.setFocus()  # Or it would pass on to Cancel, for a second Enter to press.
        self.banner.clear()
        self.ties.hide()
        job = self.bar.run(what, work, finish, partial(self.tell, error=True))
        job.cancelled.connect(lambda: self.banner.say(f"{self._name} was cancelled."))
        job.ended.connect(self._ended)
        self.stop_button.setEnabled(True)
        self.stop_button.setVisible(stoppable)
        self.busy_changed.emit()

    def invitation(self, title: str, text: str) -> EmptyState:
        """An empty page that asks for the job to be started, and falls silent while it runs."""
        empty = EmptyState(title, text)
        for label in (empty.title, empty.text):
            self.busy_changed.connect(lambda label=label: label.setVisible(not self.is_busy))
        return empty

    def stop(self) -> None:
        self._stop.set()
        self.stop_button.setEnabled(False)

    def tell(self, text: str, error: bool = False, step: NextStep | None = None) -> None:
        """In place, and also above whichever page the expert has moved on to."""
        self.banner.say(text, error, step)
        if not self.isVisible():
            self._session.say(f"{self._name} failed. {text}" if error else text, error, step)

    def may_close(self) -> bool:
        if not (self.is_busy and self._after_closing):
            return True
        question = QMessageBox(QMessageBox.Icon.Question, "DSA Review", f"{self._name} is still running.")
        question.setParent(self.window(), question.windowFlags())
        question.setInformativeText(self._after_closing)
        end = question.addButton("End it and close", QMessageBox.ButtonRole.DestructiveRole)
        question.setDefaultButton(question.addButton("Keep it running", QMessageBox.ButtonRole.RejectRole))
        question.exec()
        question.deleteLater()
        return question.clickedButton() is end

    def _ended(self) -> None:
        if not self.is_busy:
            self.stop_button.hide()
        self.busy_changed.emit()
