"""The open project, and the one way in which pages change it and speak to each other."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QTimer, Signal

from dsa_review.editing.editor import BoxRef
from dsa_review.gui.images import ImageCache
from dsa_review.gui.jobs import Job, Work, stop_all_jobs
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.errors import NotSaved, Progress, UserError
from dsa_review.project.items import Item, Kind
from dsa_review.project.project import Project

Step = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""
_BOXES_WITHOUT_A_THREAD = 12_000
_RECENT_PROJECTS = 8
_PAGES_GONE_MS = 100


@dataclass(frozen=True)
class Predictions:
    """A model's boxes for the Review page. They are sorted by image, and numbered as the project's images."""

    title: str
    boxes: Boxes
    names: Sequence[str]
    confidence: float = 0.25


class Session(QObject):
    closing = Signal()
    project_changed = Signal()
    """Another project is open, or none."""
    changed = Signal()
    """After any edit, and after the two more particular signals below."""
    settings_changed = Signal()
    contents_changed = Signal()
    queues_ready = Signal()
    """`is_ready` has become true after work in the background."""
    predictions_changed = Signal()
    save_failed = Signal()
    key_released = Signal(int)
    said = Signal(str, bool, object)
    hinted = Signal(str)
    page_requested = Signal(str, object)
    action_requested = Signal(str)
    job_requested = Signal(str, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.opened: Project | None = None
        self.images = ImageCache(self)
        self.preferences = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "DSA Review", "window"
        )
        self.predictions: Predictions | None = None
        self.may_close: Callable[[], bool] = lambda: True
        """Asks the pages, which may ask the user. Call it before another project takes this one's place."""
        self._preparing: Job | None = None

    @property
    def project(self) -> Project:
        """For pages that exist only while a project is open."""
        assert self.opened is not None
        return self.opened

    @property
    def is_ready(self) -> bool:
        """Whether `review.ledger` and `review.image()` answer at once."""
        return self.opened is not None and self.opened.is_prepared

    def open(self, path: Path) -> None:
        self.open_with("Opening the project", lambda _progress: Project.open(path))

    def open_with(self, what: str, make: Callable[[Progress], Project]) -> None:
        """Make or open a project in the background, and then show it."""

        def work(progress: Progress) -> Project:
            project = make(progress)
            project.prepare(progress)
            import_module("dsa_review.gui.review.page")  # Here it does not hold up the window.
            return project

        self.run(what, work, self.set_project)

    def set_project(self, project: Project | None) -> None:
        self.closing.emit()
        stop_all_jobs()
        if self.opened:
            self.opened.save_place()
            if len(self.opened.evidence.boxes) > _BOXES_WITHOUT_A_THREAD:
                # Its pages hold it in cycles, and the collector counts objects and not their megabytes.
                QTimer.singleShot(_PAGES_GONE_MS, self, lambda: gc.collect())
        self.opened, self.predictions, self._preparing = project, None, None
        self.images.clear()
        if project:
            recent = dict.fromkeys([project.folder, *self.recent_projects()])
            self.preferences.setValue("recent", [str(folder) for folder in recent][:_RECENT_PROJECTS])
            self._prepare()
        self.project_changed.emit()

    def recent_projects(self) -> list[Path]:
        stored: Any = self.preferences.value("recent", [], list)
        return [Path(folder) for folder in stored]

    def edit(self, change: Callable[[], object], failed: Callable[[str], object] | None = None) -> bool:
        """Run a change to the project and tell every page. False, with the cause shown, if it failed."""
        project = self.project
        contents, settings, lines = project.contents, project.settings, len(project.history.log)
        problem = None
        try:
            change()
        except UserError as error:
            problem = error
        finally:
            # Even a failed edit may have taken in another program's work.
            if len(project.history.log) != lines or project.contents is not contents:
                self._prepare()
                if project.contents is not contents:
                    if project.images != contents.catalog.images:
                        self.images.clear()
                        self.predictions = None
                    self.contents_changed.emit()
                if project.settings != settings:
                    self.settings_changed.emit()
                self.changed.emit()
        if problem:
            if isinstance(problem, NotSaved):
                self.save_failed.emit()
            (failed or partial(self.say, error=True))(str(problem))
        return problem is None

    def run(self, what: str, work: Work, done: Callable[[Any], object]) -> None:
        """Run a job with its progress and Cancel in the status bar, and any error in the banner."""
        self.job_requested.emit(what, work, done)

    def say(self, text: str, error: bool = False, step: Step | None = None) -> None:
        """Show a message above the page, until it is closed or the expert moves on."""
        self.said.emit(text, error, step)

    def hint(self, text: str) -> None:
        """A passing remark in the status bar."""
        self.hinted.emit(text)

    def trigger(self, action_id: str) -> None:
        """Do an action of the action table, as its key would."""
        self.action_requested.emit(action_id)

    def open_page(self, name: str, **request: Any) -> None:
        """Show a page. A request goes to its `receive` as keywords."""
        self.page_requested.emit(name, request)

    def show_image(self, image: int, box: Corners | None = None, box_id: int = 0) -> None:
        """On the Review page, framing `box` and selecting the cluster that holds `box_id`."""
        self.open_page("review", image=image, box=box, box_id=box_id)

    def show_item(self, item: Item) -> None:
        self.open_page("review", item=item)

    def show_queue(self, kind: Kind) -> None:
        self.open_page("review", queue=kind)

    def ask_for_rule(self, refs: Sequence[BoxRef]) -> None:
        self.open_page("rules", examples=list(refs))

    def show_predictions(self, predictions: Predictions | None) -> None:
        """Give the Review page its predictions layer, or take it away."""
        self.predictions = predictions
        self.predictions_changed.emit()

    def _prepare(self) -> None:
        project = self.project
        if project.is_prepared or self._preparing:
            return
        if len(project.evidence.boxes) <= _BOXES_WITHOUT_A_THREAD:
            project.prepare()
            return
        self._preparing = job = Job(self, project.prepare)
        job.progressed.connect(self._show_progress)
        job.succeeded.connect(self._prepared)
        job.failed.connect(self._preparing_failed)
        job.start()

    def _show_progress(self, what: str, done: int, total: int) -> None:
        self.hint(f"{what}: {100 * done // max(total, 1)} %")

    def _preparing_failed(self, message: str) -> None:
        self._preparing = None
        self.say(message, error=True)

    def _prepared(self) -> None:
        self._preparing = None
        self._prepare()
        if self.is_ready:
            self.hint("")
            self.queues_ready.emit()
