"""Measuring the open project's images in the background."""

from functools import partial

from PySide6.QtCore import QObject, QTimer

from dsa_review.editing.holes import HoleSample, hole_samples
from dsa_review.gui.jobs import JobThread
from dsa_review.gui.session import Session
from dsa_review.model.errors import Progress
from dsa_review.project.snapshot import Snapshot

_AFTER_MS = 800
"""The first page is painted, or a run of changes is over, before the work begins."""


class Measurer(QObject):
    """Measures the images that have no measurement yet, and keeps `session.holes` current."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.is_automatic = True
        self._job: JobThread | None = None
        self._timer = QTimer(self, singleShot=True, interval=_AFTER_MS)
        self._timer.timeout.connect(self.start)
        for signal in (session.project_changed, session.contents_changed, session.settings_changed):
            signal.connect(lambda: self._timer.start() if self.is_automatic else None)
        session.closing.connect(self.stop)

    def start(self) -> None:
        session = self._session
        if not session.opened:
            return
        if self._job or not session.is_ready:
            self._timer.start()
            return
        self._timer.stop()
        self._job = session.run_aside(
            "Measuring the holes", partial(_measure, session.project.snapshot()), self._take
        )
        self._job.ended.connect(partial(setattr, self, "_job", None))

    def stop(self) -> None:
        self._timer.stop()
        self._job = None

    def _take(self, samples: dict[str, HoleSample]) -> None:
        self._session.holes = samples
        self._session.measured.emit()


def _measure(snapshot: Snapshot, progress: Progress) -> dict[str, HoleSample]:
    snapshot.measurements.measure_missing(progress)
    return hole_samples(snapshot, progress)
