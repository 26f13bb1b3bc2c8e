"""The frame around the pages: menus, the side bar, messages and the state of saving."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, Qt, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices
from PySide6.QtWidgets import QApplication, QFileDialog, QMainWindow, QStackedWidget, QWidget

from dsa_review import __version__
from dsa_review.gui import theme
from dsa_review.gui.action_table import ACTION_BY_ID, ACTIONS
from dsa_review.gui.crashes import CrashReporter, log_file
from dsa_review.gui.examining import BackgroundExaminer
from dsa_review.gui.jobs import JobBar, JobsElsewhere, JobThread, Work, stop_all_jobs
from dsa_review.gui.keys import KeyGuard, next_tab_stop
from dsa_review.gui.measuring import Measurer
from dsa_review.gui.menus import build_menus, name_classes
from dsa_review.gui.overview import go_to
from dsa_review.gui.page import Page
from dsa_review.gui.page_table import PAGE_BY_NAME, import_pages
from dsa_review.gui.requests import Request, ShowAct, ShowQueue
from dsa_review.gui.session import Session
from dsa_review.gui.side_bar import SideBar, framed
from dsa_review.gui.watcher import ProjectWatcher
from dsa_review.gui.widgets import Banner, Label, button, column, holder, literal, set_role
from dsa_review.model.places import PACK_SUFFIX, PROJECT_FILE
from dsa_review.project.items import BLOCKING
from dsa_review.reports.overview import next_step, work_steps

_IMPORT_AFTER_MS = 1200


class MainWindow(QMainWindow):
    """Shows one page at a time, and hands each action to that page or does it itself."""

    def __init__(self) -> None:
        super().__init__()
        self.session = session = Session(self)
        self.pages: dict[str, Page] = {}
        self._frames: dict[str, QWidget] = {}
        self.page_name = ""
        self.banner, self.job_bar, self._stack = Banner(), JobBar(), QStackedWidget()
        self.setCentralWidget(holder(column(self.banner, self._stack, gap=0)))
        self.actions_by_id = build_menus(self, self._take_key)
        self.side_bar = SideBar(self.open_page)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, self.side_bar)
        self.saved_label, self._simulated = Label(), Label("Simulated data", "muted")
        self._batch = button("Show all batches", partial(session.limit_to, None), icon="close")
        self.other_jobs = JobsElsewhere()
        for widget in (self.other_jobs, self.job_bar, self._batch, self._simulated, self.saved_label):
            widget.setContentsMargins(2 * theme.GRID, 0, 2 * theme.GRID, 0)
            self.statusBar().addPermanentWidget(widget)
        self.statusBar().setSizeGripEnabled(False)

        self.crashes = CrashReporter(self)
        self.crashes.refused.connect(self.banner.fail)
        self.crashes.crashed.connect(self._show_crash)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        self._keys = KeyGuard(self)
        self._keys.digit_pressed.connect(self._take_digit)
        self._keys.released.connect(session.key_released)
        app.focusChanged.connect(self._keys.follow)
        session.may_close = self._may_close_project
        session.closing.connect(self._drop_pages)
        session.action_requested.connect(self.trigger)
        session.settings_changed.connect(self._update_actions)
        session.project_changed.connect(self._show_project)
        session.changed.connect(self._show_saved)
        for signal in (session.changed, session.queues_ready, session.project_changed):
            signal.connect(self._show_counts)
        session.save_failed.connect(self._show_not_saved)
        session.said.connect(self.banner.say)
        session.hinted.connect(self._hint)
        session.page_requested.connect(self.open_page)
        session.job_requested.connect(self._run_job)
        self.watcher, self.measurer = ProjectWatcher(session), Measurer(session)
        self.examiner = BackgroundExaminer(session)
        QTimer.singleShot(_IMPORT_AFTER_MS, self, lambda: JobThread(self, import_pages).start())

        self._handlers: dict[str, Callable[[], object]] = {
            "open": self._choose_project,
            "demo": self._open_demo,
            "quit": self.close,
            "keys": self._show_keys,
            "manual": self._show_manual,
            "log": self._open_log,
            "about": self._show_about,
        }
        self._project_handlers: dict[str, Callable[[], object]] = {
            "close": lambda: session.set_project(None) if self._may_close_project() else None,
            "locate": self._locate_images,
            "examine": self.examiner.start,
            "accept_sure": partial(session.send, ShowQueue("sure", "gallery")),
            "next_step": self._take_next_step,
            "undo": partial(self._step_history, True),
            "redo": partial(self._step_history, False),
        }
        self.resize(1366, 768)
        geometry: Any = session.preferences.value("geometry")
        if geometry:
            self.restoreGeometry(geometry)
        self._show_project()
        self._show_counts()

    @property
    def page(self) -> Page:
        return self.pages[self.page_name]

    def open_page(self, name: str, request: Request | None = None) -> Page:
        if name not in self.pages:
            self.pages[name] = PAGE_BY_NAME[name].page_class()(self.session)
            self._frames[name] = framed(self.pages[name], PAGE_BY_NAME[name], self.open_page)
            self._stack.addWidget(self._frames[name])
        page = self.pages[name]
        if name != self.page_name:
            self.page_name = name
            self.banner.clear()
            self._stack.setCurrentWidget(self._frames[name])
            page.setFocus()
        self._update_actions()
        if request:
            page.receive(request)
        return page

    def open_project(self, path: Path) -> None:
        if self._may_close_project():
            self.session.open(path)

    def trigger(self, action_id: str) -> None:
        if name := ACTION_BY_ID[action_id].page:
            self.open_page(name)
        if handler := self._handler(action_id):
            handler()

    def focusNextPrevChild(self, forward: bool) -> bool:
        if stop := next_tab_stop(self.focusWidget() or self, forward):
            stop.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
        return stop is not None

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.watcher.look()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close_project():
            event.ignore()
            return
        self.watcher.stop()
        self.measurer.stop()
        self.session.preferences.setValue("geometry", self.saveGeometry())
        self._drop_pages()
        stop_all_jobs()
        if self.session.opened:
            self.session.opened.save_place()
        self.session.images.close()
        event.accept()

    def _take_key(self, action_id: str) -> None:
        if ACTION_BY_ID[action_id].repeats or not self._keys.is_held:
            self.trigger(action_id)

    def _take_digit(self, keys: str) -> None:
        for entry in ACTIONS:
            if keys in entry.keys and self.actions_by_id[entry.id].isEnabled():
                self._take_key(entry.id)

    def _handler(self, action_id: str) -> Callable[[], object] | None:
        of_project = self._project_handlers if self.session.opened else {}
        return self.page.handlers.get(action_id) or of_project.get(action_id) or self._handlers.get(action_id)

    def _update_actions(self) -> None:
        project = self.session.opened
        for entry in ACTIONS:
            can_open = entry.page and (project or not PAGE_BY_NAME[entry.page].section)
            self.actions_by_id[entry.id].setEnabled(bool(can_open or self._handler(entry.id)))
        name_classes(self.actions_by_id, project.classes if project else ())
        self.side_bar.show_page(PAGE_BY_NAME[self.page_name])

    def _show_project(self) -> None:
        project = self.session.opened
        self.job_bar.abandon()
        self.side_bar.setVisible(project is not None)
        self._simulated.setVisible(bool(project and project.contents.catalog.simulated))
        self.setWindowTitle(f"{project.folder.name} – DSA Review" if project else "DSA Review")
        self._show_saved()
        self.open_page("overview" if project else "start")

    def _drop_pages(self) -> None:
        pages, self.pages, self.page_name = self.pages, {}, ""
        self._stack.hide()  # Or each removal would show, and so refresh, the next page.
        for name, page in pages.items():
            page.shut_down()
            self._stack.removeWidget(frame := self._frames.pop(name))
            frame.deleteLater()
        self._stack.show()

    def _may_close_project(self) -> bool:
        return all(page.may_close() for page in list(self.pages.values()))

    def _show_saved(self) -> None:
        if self.banner.property("role") == "failure":
            self.banner.clear()
        history = self.session.opened.history if self.session.opened else None
        for name, acts in (
            ("undo", history.done if history else []),
            ("redo", history.undone if history else []),
        ):
            title = f": {acts[-1].title[:60]}" if acts else ""
            self.actions_by_id[name].setText(literal(ACTION_BY_ID[name].text + title))
        self.saved_label.setText("All saved" if self.session.opened else "")
        set_role(self.saved_label, "muted")

    def _show_counts(self) -> None:
        batch = self.session.opened and self.session.opened.batch
        self._batch.setText(literal(f"Only the batch {batch}"))
        self._batch.setVisible(bool(batch))
        if self.session.is_ready:
            queues = self.session.project.queues
            self.side_bar.show_count("Files", queues.import_questions)
            self.side_bar.show_count("Rules", len(queues["rule"]))
            self.side_bar.show_count("Review", sum(len(queues[kind]) for kind in BLOCKING if kind != "rule"))

    def _take_next_step(self) -> None:
        if self.session.is_ready:
            go_to(self.session, next_step(work_steps(self.session.project)))

    def _show_not_saved(self) -> None:
        self.saved_label.setText("Last change not saved")
        set_role(self.saved_label, "error")

    def _show_crash(self, summary: str) -> None:
        text = f"Something unexpected went wrong ({summary}). What was saved is safe, and you can go on."
        self.banner.say(text, True, ("Open the error log", self._open_log))

    def _hint(self, text: str) -> None:
        self.statusBar().showMessage(text, 8000)

    def _run_job(self, what: str, work: Work, done: Callable[[Any], object]) -> None:
        self.banner.clear()
        self.job_bar.run(what, work, done, self.banner.fail)

    def _step_history(self, back: bool) -> None:
        project = self.session.project
        acts = project.history.done if back else project.history.undone
        if not acts:
            self._hint("Nothing to undo." if back else "Nothing to redo.")
            return
        act = acts[-1]
        if self.session.edit(project.undo if back else project.redo):
            self._hint(f"{'Undone' if back else 'Redone'}: {act.title}")
            # Those pages show the place themselves, and a change of settings has none.
            if act.decisions and self.page_name not in ("gallery", "rules", "history"):
                self.open_page("review", ShowAct(act))

    def _choose_project(self) -> None:
        file, _ = QFileDialog.getOpenFileName(
            self, "Open a project", "", f"Projects ({PROJECT_FILE} *{PACK_SUFFIX})"
        )
        if file:
            self.open_project(Path(file))

    def _open_demo(self) -> None:
        from dsa_review.demo.project import open_demo

        if self._may_close_project():
            self.session.open_with("Making the demo", lambda progress: open_demo(progress=progress))

    def _locate_images(self) -> None:
        from dsa_review.importing.updates import apply_change, plan_locate

        project = self.session.project
        if folder := QFileDialog.getExistingDirectory(self, "Where are the images now?", str(project.folder)):
            self.session.run(
                "Looking for the images",
                partial(plan_locate, project.snapshot(), Path(folder)),
                lambda change: self.session.edit(partial(apply_change, project, change), self.banner.fail),
            )

    def _show_keys(self) -> None:
        from dsa_review.gui.key_help import KeyHelp

        (self.findChild(KeyHelp) or KeyHelp(self)).show()

    def _show_manual(self) -> None:
        from dsa_review.gui.manual import ManualWindow

        (self.findChild(ManualWindow) or ManualWindow(self)).show()

    def _open_log(self) -> None:
        file = log_file()
        if not file.exists():
            self.banner.say("No error has been logged.")
        elif not QDesktopServices.openUrl(QUrl.fromLocalFile(file)):
            self.banner.say(f"The error log is {file}")

    def _show_about(self) -> None:
        self.banner.say(f"DSA Review {__version__}. Free software under the GNU AGPL 3.0, with no warranty.")
