"""Examining the open project's images in the background."""

from functools import partial

from PySide6.QtCore import QObject

from dsa_review.gui.jobs import JobThread
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.session import Session
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.opinions import Examination
from dsa_review.model.wording import counted
from dsa_review.project.advice import Knowledge, knowledge_of, last_examined
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.overview import errors_left_text


class BackgroundExaminer(QObject):
    """Runs `examine` once the images are measured, and again when there is enough to learn from."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.is_automatic = True
        self._job: JobThread | None = None
        self._tried: Knowledge | None = None
        """What the last run knew. One that was cancelled or failed is not repeated until that changes."""
        self._is_measured = self._announces = False
        session.measured.connect(self._note_measured)
        for signal in (session.contents_changed, session.settings_changed):
            signal.connect(self._note_new_inputs)
        for signal in (session.changed, session.queues_ready):
            signal.connect(self._follow)
        session.closing.connect(self._forget)

    def start(self, asked: bool = True) -> None:
        session = self._session
        if self._job:
            session.hint("The images are being examined.")
            return
        snapshot = session.project.snapshot()
        self._tried, last = knowledge_of(snapshot), last_examined(snapshot)
        is_news = asked or last is None or last.inputs != self._tried.inputs
        work = partial(_examine, snapshot, asked)
        self._job = session.run_aside("Examining the images", work, partial(self._take, is_news))
        self._job.ended.connect(self._end)

    def _note_measured(self) -> None:
        self._is_measured = True
        self._follow()

    def _note_new_inputs(self) -> None:
        """The run in progress is about other boxes now. The next measuring starts another."""
        self._is_measured = False
        if self._job:
            self._tried = None
            self._job.cancel()

    def _forget(self) -> None:
        self._job = self._tried = None
        self._is_measured = False

    def _end(self) -> None:
        self._job = None
        self._follow()

    def _follow(self) -> None:
        session = self._session
        if not session.is_ready or self._job:
            return
        if self._announces:
            self._announce()
        if self.is_automatic and self._is_measured:
            snapshot = session.project.snapshot()
            known = (one for one in (self._tried, last_examined(snapshot)) if one)
            if all(one.is_outdated_by(snapshot) for one in known):
                self.start(asked=False)

    def _take(self, is_news: bool, result: Examination | None) -> None:
        if result and self._session.edit(partial(self._session.project.store_examination, result)):
            self._announces = is_news
            self._session.hint("The suggestions have been improved by a look at the pixels.")

    def _announce(self) -> None:
        session, self._announces = self._session, False
        queues = session.project.queues
        if sure := len(queues.sure()):
            text = f"The images are examined: {counted(sure, 'suggestion')} can be taken as sure."
            session.say(text, step=("See them", partial(session.send, ShowQueue("sure", "gallery"))))
        else:
            session.hint(f"The images are examined. {errors_left_text(queues)}")


def _examine(snapshot: Snapshot, asked: bool, progress: Progress) -> Examination | None:
    from dsa_review.examining.examine import examine

    try:
        return examine(snapshot, progress)
    except UserError:
        if asked:
            raise
        return None  # The page that shows an image says that it is missing.
