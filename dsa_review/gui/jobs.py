"""Long work in a thread, with progress and Cancel. Every callback runs in the window's thread."""

import sys
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget
from shiboken6 import isValid

from dsa_review.gui.widgets import Label, button, row
from dsa_review.model.errors import Cancelled, Progress, UserError

Work = Callable[[Progress], Any]
_SECONDS_BETWEEN_REPORTS = 0.05
_running: set[JobThread] = set()
_WATCH_MS = 250


class JobThread(QThread):
    """Runs `work` once started. It sends `succeeded`, `failed` or `cancelled`, and then `ended`."""

    progressed = Signal(str, int, int)
    succeeded = Signal(object)
    failed = Signal(str)
    cancelled = Signal()
    ended = Signal()

    def __init__(self, owner: QObject, work: Work) -> None:
        """Nothing is delivered once `owner` has been deleted."""
        super().__init__()
        self.owner, self._work = owner, work
        self.is_cancelled = False
        self.state = "", 0, 0
        """The latest report of progress."""
        self._silenced = False
        self._result: Any = None
        self._error: Exception | None = None
        self._reported = 0.0
        self.finished.connect(self._deliver)

    def start(self, priority: QThread.Priority = QThread.Priority.InheritPriority) -> None:
        _running.add(self)
        super().start(priority)

    def cancel(self) -> None:
        """The work stops at its next report of progress. If it finishes first, it has succeeded."""
        self.is_cancelled = True

    def abandon(self) -> None:
        """Cancel, and deliver nothing."""
        self.is_cancelled = self._silenced = True

    def run(self) -> None:
        try:
            self._result = self._work(self._report)
        except Exception as error:
            self._error = error

    def _report(self, what: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise Cancelled
        if (now := time.monotonic()) - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported, self.state = now, (what, done, total)
            self.progressed.emit(what, done, total)

    def _deliver(self) -> None:
        self.wait()
        _running.discard(self)
        self.deleteLater()
        result, error, self._result, self._error = self._result, self._error, None, None
        if self._silenced or not isValid(self.owner):
            return
        if error is None:
            self.succeeded.emit(result)
        elif isinstance(error, Cancelled):
            self.cancelled.emit()
        elif isinstance(error, UserError):
            self.failed.emit(str(error))
        else:
            self.failed.emit(f"Something unexpected went wrong: {error}")
            sys.excepthook(type(error), error, error.__traceback__)
        self.ended.emit()


def jobs_are_running() -> bool:
    return bool(_running)


def stop_all_jobs() -> None:
    """For when a project or the window closes."""
    for job in _running:
        job.abandon()
    for job in _running:
        job.wait()


class Latest(QObject):
    """Runs the work of a live preview, one piece at a time, and delivers only the newest result."""

    succeeded = Signal(object)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: JobThread | None = None
        self._next: Work | None = None

    def run(self, work: Work) -> None:
        self.cancel()
        self._next = work
        if self._job is None:
            self._start_next()

    def cancel(self) -> None:
        self._next = None
        if self._job:
            self._job.cancel()

    def _start_next(self) -> None:
        work, self._next, self._job = self._next, None, None
        if work:
            self._job = job = JobThread(self, work)
            job.succeeded.connect(lambda result: None if job.is_cancelled else self.succeeded.emit(result))
            job.failed.connect(lambda message: None if job.is_cancelled else self.failed.emit(message))
            job.ended.connect(self._start_next)
            job.start()


class JobBar(QWidget):
    """Shows a job's progress with Cancel, and hides when there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.job: JobThread | None = None
        self._what, self._bar = Label(), QProgressBar()
        self._what.setMinimumWidth(80)  # A long text must not widen the window beyond a small screen.
        self._bar.setTextVisible(False)
        self._bar.setFixedHeight(8)
        self._bar.setMinimumWidth(80)
        self._bar.setAccessibleName("Progress")
        self.cancel_button = button("Cancel", self.cancel)
        self.setLayout(row(self._what, self._bar, self.cancel_button))
        self.hide()

    def run(
        self, what: str, work: Work, done: Callable[[Any], object], failed: Callable[[str], object]
    ) -> JobThread:
        """Start `work`. An earlier job on this bar is abandoned."""
        if self.job:
            self.job.abandon()
        self.job = job = JobThread(self, work)
        job.state = what, 0, 0
        job.progressed.connect(self._show_progress)
        for outcome in (job.succeeded, job.failed, job.cancelled):
            outcome.connect(self._finish)
        job.succeeded.connect(lambda result: done(result))
        job.failed.connect(lambda message: failed(message))
        self._show_progress(what, 0, 0)
        self.cancel_button.setEnabled(True)
        self.show()
        job.start()
        return job

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self.cancel_button.setEnabled(False)

    def abandon(self) -> None:
        if self.job:
            self.job.abandon()
        self._finish()

    def _show_progress(self, what: str, done: int, total: int) -> None:
        self._what.setText(what)
        self._bar.setRange(0, total)
        self._bar.setValue(done)

    def _finish(self) -> None:
        self.job = None
        self.hide()


class JobsElsewhere(JobBar):
    """Stands in for the job bars that are out of sight, so that a running job shows on every page."""

    def __init__(self) -> None:
        super().__init__()
        self._bar.setFixedWidth(120)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
        self._timer = QTimer(self, interval=_WATCH_MS)
        self._timer.timeout.connect(self.look)
        self._timer.start()

    def look(self) -> None:
        bars = ((job, job.owner) for job in _running if not job.is_cancelled and isValid(job.owner))
        hidden = [job for job, bar in bars if isinstance(bar, JobBar) and not bar.isVisible()]
        if self.job not in hidden:
            self.job = next(iter(hidden), None)
            self.cancel_button.setEnabled(True)
        self.setVisible(self.job is not None)
        if self.job:
            what, done, total = self.job.state
            self._show_progress(what + f" (and {len(hidden) - 1} more)" * (len(hidden) > 1), done, total)
