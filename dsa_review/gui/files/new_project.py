"""The New project page: images and labels in, a project out."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtGui import QDragEnterEvent, QDropEvent

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.gui import theme
from dsa_review.gui.files.class_table import ClassTable
from dsa_review.gui.files.column_choices import ColumnChoices
from dsa_review.gui.files.labeler_table import LabelerTable
from dsa_review.gui.files.problem_list import ProblemList
from dsa_review.gui.files.project_options import ProjectOptions
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ImportPaths
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import (
    STRETCH,
    Banner,
    Label,
    accept_paths,
    button,
    column,
    holder,
    row,
    scrolling,
)
from dsa_review.gui.widgets.fields import FolderField, ask_folder, ask_label_files, tab_widget
from dsa_review.importing.creation import create_project, propose_classes
from dsa_review.importing.draft import Draft, LabelerRow, default_folder
from dsa_review.model.errors import Cancelled, Progress, UserError
from dsa_review.model.reading import NO_CHOICES, Reading
from dsa_review.model.wording import counted
from dsa_review.project.project import Project

DraftChange = Callable[[Draft, Progress], Draft]
_NO_LABELERS = (
    "Drop one file or folder for each labeler here, or add them with the buttons.\n"
    "COCO, Pascal VOC, YOLO, CVAT, Label Studio, LabelMe, VIA, ImageJ, CSV and Excel are read, also zipped.\n"
    "With no labels yet, add your classes below and start from the images alone."
)


class NewProjectPage(Page):
    """Takes in an image folder and the labelers' files, shows how they were read, and makes the project."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.draft = Draft()
        self._waiting: deque[DraftChange] = deque()
        self.banner, self.job_bar = Banner(), JobBar()
        self.image_folder = FolderField("Image folder", "Drop the folder of images here, or choose it")
        self.image_summary = Label(role="muted", wrap=True)
        self.labelers = LabelerTable(_NO_LABELERS, self._rename)
        self.rename_button = button("Rename", self.labelers.edit_name)
        self.remove_button = button("Remove", self._remove, icon="remove")
        self.classes, self.options, self.problems = ClassTable(), ProjectOptions(), ProblemList()
        self.columns = ColumnChoices()
        self.folder = FolderField("Project folder")
        self.next_step = Label(role="muted", wrap=True)
        self.create_button = button("Create the project", self._create, primary=True)
        self._lay_out()
        self.setAcceptDrops(True)
        self.setFocusProxy(self.image_folder)

        self.image_folder.chosen.connect(self.choose_images)
        self.labelers.checked_everything.connect(self._set_checked)
        self.labelers.problems_wanted.connect(self._show_problems)
        self.labelers.current_changed.connect(self._show_columns)
        self.columns.chosen.connect(self._read_as)
        self.classes.failed.connect(self.banner.fail)
        self.classes.edited.connect(self._show_state)
        self.handlers["create_project"] = self.create_button.click
        self._show(self.draft)

    def _lay_out(self) -> None:
        labeler_buttons = (
            button("Add files…", lambda: self.add(ask_label_files(self, self._near())), icon="file"),
            button("Add a folder…", self._add_folder, icon="folder"),
            self.rename_button,
            self.remove_button,
        )
        choices = row(self.classes, self.options, gap=6)
        choices.setContentsMargins(0, 3 * theme.GRID, 0, 0)
        choices.setStretch(0, 1)
        for tab in (self.problems, self.columns):
            tab.setContentsMargins(choices.contentsMargins())
        self.tabs = tab_widget("Classes and problems")
        self.tabs.addTab(holder(choices), "3  Classes and options")
        self.tabs.addTab(self.problems, "Problems")
        self.tabs.addTab(self.columns, "Columns")
        back = button("Back", lambda: self.session.open_page("overview" if self.session.opened else "start"))
        images = row(Label("1  Images", "heading"), self.image_folder, self.image_summary, gap=3)
        images.setStretch(1, 3)
        images.setStretch(2, 2)
        last = row(
            Label("4  Save in", "heading"),
            self.folder,
            self.next_step,
            self.job_bar,
            back,
            self.create_button,
            gap=3,
        )
        for place, stretch in ((1, 3), (2, 2), (3, 2)):
            last.setStretch(place, stretch)
        steps = column(
            images,
            row(Label("2  Labelers", "heading"), STRETCH, *labeler_buttons),
            self.labelers,
            self.tabs,
            gap=3,
        )
        steps.setStretchFactor(self.labelers, 2)
        steps.setStretchFactor(self.tabs, 3)
        body = scrolling(holder(steps))
        layout = column(self.banner, body, last, margin=4, gap=3)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)

    def receive(self, request: ImportPaths) -> None:
        self._read(lambda draft, progress: draft.with_dropped(request.paths, progress))

    def choose_images(self, root: Path) -> None:
        self._read(lambda draft, progress: draft.with_images(root, progress))

    def add(self, paths: Sequence[Path]) -> None:
        if paths:
            self._read(lambda draft, progress: draft.with_sources(paths, progress))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.receive(ImportPaths(accept_paths(event)))

    def _near(self) -> Path | None:
        last = self.draft.entries[-1].source if self.draft.entries else self.image_folder.path
        return last.parent if last else None

    def _add_folder(self) -> None:
        self.add(ask_folder(self, "Choose one labeler's folder", self._near()))

    def _read(self, step: DraftChange) -> None:
        """Steps run in turn, so labels can be added while the images are still being read."""
        self.banner.clear()
        self._waiting.append(step)
        self._read_next()

    def _read_next(self) -> None:
        if self._waiting and not self.job_bar.job:
            self.labelers.setEnabled(False)  # Takes in a name that is being typed.
            step, draft = self._waiting.popleft(), self.draft
            job = self.job_bar.run(
                "Reading", lambda progress: step(draft, progress), self._show, self.banner.fail
            )
            job.cancelled.connect(self._waiting.clear)
            job.ended.connect(self._read_next)
        self._show_state()

    def _show(self, draft: Draft) -> None:
        earlier, self.draft = self.draft, draft
        images = draft.images.images if draft.images else ()
        if draft.images and draft.images is not earlier.images:
            self.folder.suggest(default_folder(draft.images.root))
            partitions = sorted({image.partition for image in images} - {""})
            listed = ", ".join(partitions[:6]) + (", …" if len(partitions) > 6 else "")
            where = f" in {counted(len(partitions), 'partition')}: {listed}" if partitions else ""
            self.image_summary.setText(counted(len(images), "image") + where)
        self.labelers.show_entries(draft.entries, len(images), draft.checked_everything)
        self.classes.show_plan(self.classes.plan.for_labelers(draft.labelers, earlier.labelers))
        self.options.clean.show_count(draft.unlabelled)
        self.problems.show_problems(problems := draft.problems())
        self.tabs.setTabText(1, f"Problems ({sum(map(len, problems.values())):,})")
        known = {entry.error for entry in earlier.entries}
        if errors := [entry.error for entry in draft.entries if entry.error and entry.error not in known]:
            self.banner.fail("\n".join(errors[:3]))
            failed = next(number for number, entry in enumerate(draft.entries) if entry.error == errors[0])
            self.labelers.set_rows(draft.entries, failed)
            if self.tabs.isTabVisible(self.tabs.indexOf(self.columns)):
                self.tabs.setCurrentWidget(self.columns)
                self.columns.setFocus()
        self._show_state()

    def _show_columns(self) -> None:
        entry, tab = self.labelers.current, self.tabs.indexOf(self.columns)
        reading = entry.reading if entry else NO_CHOICES
        self.columns.show_reading(entry.source.name if entry else "", reading)
        self.tabs.setTabText(tab, "Class list" if reading.lacks_class_list else "Columns")
        self.tabs.setTabVisible(tab, bool(reading.roles) or reading.lacks_class_list)

    def _read_as(self, reading: Reading) -> None:
        if entry := self.labelers.current:
            self._read(lambda draft, progress: draft.with_sources([entry.source], progress, reading))

    def _show_state(self) -> None:
        busy, draft = self.job_bar.job is not None, self.draft
        if draft.images and not busy and not self.image_folder.field.isModified():
            self.image_folder.field.setText(str(draft.images.root))
        no_class = "Make at least one name a class." if draft.entries else "Add labelers, or add a class."
        needed = draft.next_step() or ("" if self.classes.plan.classes else no_class)
        self.next_step.setText(needed or "Ready. Your images and label files stay as they are.")
        self.next_step.setVisible(not busy)
        self.create_button.setEnabled(not busy and not needed)
        self.labelers.setEnabled(not busy)
        for one in (self.rename_button, self.remove_button):
            one.setEnabled(not busy and bool(draft.entries))

    def _rename(self, entry: LabelerRow, name: str) -> None:
        try:
            self._show(self.draft.renamed(entry.name, name))
            self.banner.clear()
        except UserError as error:
            self.banner.fail(str(error))

    def _remove(self) -> None:
        if entry := self.labelers.current:
            self.banner.clear()
            self._show(self.draft.without([entry.name]))

    def _set_checked(self, name: str, checked: bool) -> None:
        names = self.draft.checked_everything
        self._show(replace(self.draft, checked_everything=names | {name} if checked else names - {name}))

    def _show_problems(self, labeler: str) -> None:
        self.tabs.setCurrentWidget(self.problems)
        self.problems.show_only(labeler)

    def _create(self) -> None:
        self.create_button.setFocus()  # Takes in whatever is being typed, which may start a reading.
        if self.job_bar.job:
            return
        draft, plan, folder, options = self.draft, self.classes.plan, self.folder.path, self.options
        if folder is None:
            self.banner.fail("Choose a folder to save the project in.")
            return
        if not self.session.may_close():
            return
        rules, shares = options.rule_source, options.shares
        fields: dict[str, Any] = {
            "method": options.method.value,
            "checked_everything": tuple(sorted(draft.checked_everything)),
            "unlabelled_are_clean": options.clean.isChecked(),
        }

        def work(progress: Progress) -> Project:
            assert draft.images
            loaded = load_rules(rules) if rules else ()
            proposed = Settings(classes=propose_classes(draft.labelers)[0], rules=loaded)
            settings = Settings(**plan.changes_to(proposed), **fields)
            progress("Saving the project", 0, 0)
            # From here on the project exists, so it opens even after Cancel.
            project = create_project(folder, draft.images, draft.labelers, settings, shares)
            with suppress(Cancelled):
                project.prepare(progress)
            return project

        self.banner.clear()
        job = self.job_bar.run("Creating the project", work, self.session.set_project, self.banner.fail)
        for stopped in (job.failed, job.cancelled):
            stopped.connect(self._read_next)
        self._show_state()
