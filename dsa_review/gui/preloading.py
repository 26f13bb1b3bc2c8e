"""Imports the pages' code in the background, so that a first visit does not hold up the window."""

from contextlib import suppress
from importlib import import_module

from PySide6.QtCore import QObject, QTimer
from shiboken6 import isValid

from dsa_review.gui.jobs import Job
from dsa_review.gui.page_table import PAGES, PageEntry
from dsa_review.model.errors import Progress

_AFTER_START_MS = 700


def page_class(entry: PageEntry) -> type:
    module, _, name = entry.source.partition(":")
    return getattr(import_module(f"dsa_review.gui.{module}"), name)


class Preloader(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: Job | None = None
        self._timer = QTimer(self, singleShot=True, interval=_AFTER_START_MS)
        self._timer.timeout.connect(self._start)

    def start_soon(self) -> None:
        self._timer.start()

    def pause(self) -> None:
        """Two threads that import one library at once can each see it half loaded."""
        self._timer.stop()
        job, self._job = self._job, None
        if job and isValid(job):
            job.abandon()
            job.wait()

    def _start(self) -> None:
        self._job = Job(self, _import_pages)
        self._job.start(Job.Priority.LowPriority)


def _import_pages(progress: Progress) -> None:
    for done, entry in enumerate(PAGES):
        progress("Loading", done, len(PAGES))
        with suppress(Exception):  # It fails again, and is reported, when the page is opened.
            page_class(entry)
