"""The open project, and the one way in which pages change it and speak to each other."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from PySide6.QtWidgets import QWidget

from dsa_review.editing.holes import HoleSample
from dsa_review.exporting.packing import open_or_unpack
from dsa_review.gui import theme
from dsa_review.gui.images import ImageCache
from dsa_review.gui.jobs import JobBar, JobThread, Work, stop_all_jobs
from dsa_review.gui.requests import Request, ShowImage, ShowQueue
from dsa_review.gui.widgets import NextStep
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.errors import NotSaved, Progress, UserError
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot

_BOXES_WITHOUT_A_THREAD = 12_000
_RECENT_PROJECTS = 8
_PAGES_GONE_MS = 100


@dataclass(frozen=True)
class Predictions:
    """Holds a model's boxes for the Review page, sorted by image and numbered as the project's images."""

    title: str
    boxes: Boxes
    names: Sequence[str]
    confidence: float = 0.25


class Session(QObject):
    """Holds the open project. Pages change it through `edit`, and hear of changes through the signals."""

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
    measured = Signal()
    """Every image has been measured, and `holes` is new."""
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
        self.holes: dict[str, HoleSample] = {}
        """Sound holes and those of each class, to compare a box with. Empty without a lattice."""
        self.may_close: Callable[[], bool] = lambda: True
        """Asks the pages, which may ask the user. Call it before another project takes this one's place."""
        self._preparing: JobThread | None = None
        self._matched: object = None
        self._is_merge_asked = False
        """The last change was an act, and not just the arrival of opinions."""
        self._out_of_sight = QWidget()

    @property
    def project(self) -> Project:
        """For pages that exist only while a project is open."""
        assert self.opened is not None
        return self.opened

    @property
    def is_ready(self) -> bool:
        """Whether `project.queues` and `project.image()` answer at once."""
        return self.opened is not None and self.opened.is_prepared

    def is_matched(self, snapshot: Snapshot) -> bool:
        """Whether one image of the snapshot is quick to derive: after a change of rules it still is."""
        return self.is_ready or snapshot.basis is self._matched

    def open(self, path: Path) -> None:
        self.open_with("Opening the project", partial(open_or_unpack, path))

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
        self.opened, self.predictions, self._preparing, self._matched = project, None, None, None
        self.images.clear()
        self.holes, self._is_merge_asked = {}, False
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
        opinions, problem = project.snapshot().opinions, None
        if self.is_ready:
            self._matched = project.snapshot().basis
        try:
            change()
        except UserError as error:
            problem = error
        finally:
            # Even a failed edit may have taken in another program's work.
            has_opinions = project.snapshot().opinions is not opinions
            if has_opinions or len(project.history.log) != lines or project.contents is not contents:
                self._is_merge_asked = len(project.history.log) != lines and change != project.refresh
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

    def limit_to(self, batch: str | None) -> None:
        """Limit the queues and figures to one batch, or with None to none."""
        self.project.limit_to(batch)
        self._is_merge_asked = False
        self._prepare()
        self.changed.emit()

    def run(self, what: str, work: Work, done: Callable[[Any], object]) -> None:
        """Run a job with its progress and Cancel in the status bar, and any error in the banner."""
        self.job_requested.emit(what, work, done)

    def run_aside(self, what: str, work: Work, done: Callable[[Any], object]) -> JobThread:
        """Run a job that nobody waits for, beside any others. The status bar shows it, with Cancel."""
        bar = JobBar()
        bar.setParent(self._out_of_sight)
        job = bar.run(what, work, done, partial(self.say, error=True))
        job.ended.connect(bar.deleteLater)
        return job

    def say(self, text: str, error: bool = False, step: NextStep | None = None) -> None:
        """Show a message above the page, until it is closed or the expert moves on."""
        self.said.emit(text, error, step)

    def hint(self, text: str) -> None:
        """A passing remark in the status bar."""
        self.hinted.emit(text)

    def trigger(self, action_id: str) -> None:
        """Do an action of the action table, as its key would."""
        self.action_requested.emit(action_id)

    def open_page(self, name: str) -> None:
        self.page_requested.emit(name, None)

    def send(self, request: Request) -> None:
        """Open the request's page, and hand the request to its `receive`."""
        is_about_rules = isinstance(request, ShowQueue) and request.kind == "rule"
        self.page_requested.emit("rules" if is_about_rules else request.page, request)

    def show_image(self, image: int, box: Corners | None = None, box_id: int = 0) -> None:
        self.send(ShowImage(image, box, box_id))

    def class_colour(self, name: str) -> str:
        """The colour that a class has on every page. A name that is no class is grey."""
        number = self.project.snapshot().class_number(name)
        return theme.MUTED if number < 0 else theme.class_colour(number)

    def labeler_style(self, name: str) -> int:
        """The number of a labeler's colour and dashes, which stays when other labelers come or go."""
        arrived: list[str] = self.project.place.setdefault("labelers", [])
        if name not in arrived:
            arrived += [
                one for one in dict.fromkeys([*self.project.evidence.labelers, name]) if one not in arrived
            ]
        return arrived.index(name)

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
        self._preparing = job = self.run_aside(
            "Merging the labels", project.prepare, lambda _: self._prepared()
        )
        job.failed.connect(lambda: setattr(self, "_preparing", None))
        job.cancelled.connect(self._take_back)

    def _take_back(self) -> None:
        """Cancel during a merge undoes the change that called for it: nothing works without the queues."""
        self._preparing = None
        if self._is_merge_asked and (last := self.project.history.log[-1].action) != "import":
            self.trigger("redo" if last == "undo" else "undo")
        self._prepare()

    def _prepared(self) -> None:
        self._preparing = None
        self._prepare()
        if self.is_ready:
            self.queues_ready.emit()
