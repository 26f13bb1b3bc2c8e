"""Takes in what another program saves to the open project."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from dsa_review.gui.jobs import JobThread
from dsa_review.gui.session import Session
from dsa_review.model.errors import Progress
from dsa_review.model.places import PROJECT_FILE

_INTERVAL_MS = 2000


class ProjectWatcher(QObject):
    """Polls the project's file, since network shares announce no changes, in a thread, since they hang."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._job: JobThread | None = None
        self._seen: tuple[int, int] | None = None
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self.look)
        self._timer.start()
        session.closing.connect(self._forget)

    def look(self) -> None:
        if self._session.opened and self._timer.isActive() and not self._job:
            self._job = JobThread(self, partial(_stamp, self._session.opened.folder / PROJECT_FILE))
            self._job.succeeded.connect(self._compare)
            self._job.start()

    def stop(self) -> None:
        self._timer.stop()

    def _forget(self) -> None:
        self._job = self._seen = None

    def _compare(self, stamp: tuple[int, int] | None) -> None:
        session, self._job = self._session, None
        if stamp is None:
            session.hint("The project's folder is out of reach. Nothing can be saved until it is back.")
        elif stamp != self._seen:
            self._seen = stamp
            session.edit(session.project.refresh)


def _stamp(file: Path, _progress: Progress) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
