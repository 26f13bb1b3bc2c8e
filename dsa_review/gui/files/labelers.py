"""The Labelers page: change a project's labelers, images and classes, seeing first what would change."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent
from PySide6.QtWidgets import QLineEdit

from dsa_review.gui.files.change_preview import ChangePreview
from dsa_review.gui.files.class_table import ClassTable
from dsa_review.gui.files.import_questions import ImportQuestions
from dsa_review.gui.files.labeler_table import LabelerTable
from dsa_review.gui.files.project_options import CleanSwitch
from dsa_review.gui.jobs import JobBar
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowProblems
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
from dsa_review.gui.widgets.fields import ask_folder, ask_label_files, menu_button
from dsa_review.importing.class_plan import ClassPlan
from dsa_review.importing.draft import LabelerRow, checked_name
from dsa_review.importing.previews import plan_settings, read_newcomers
from dsa_review.importing.sources import Source
from dsa_review.importing.splitting import parse_shares
from dsa_review.importing.updates import Change, apply_change, plan_change, plan_locate
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.labelers import Labeler
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.questions import import_questions

_NEW_IMAGES = "After adding or renaming files there, look again. If the folder has moved, locate it."


class LabelersPage(Page):
    """One change is on offer at a time: starting another discards it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._checked: set[str] = set()
        self._newcomers: list[Labeler] = []
        self.banner, self.job_bar, self.preview = Banner(), JobBar(), ChangePreview()
        self.labelers, self.classes, self.clean = (
            LabelerTable(rename=self._rename),
            ClassTable(),
            CleanSwitch(),
        )
        self.questions = ImportQuestions(session)
        self.image_summary = Label(wrap=True)
        self.image_folder = QLineEdit(readOnly=True)
        self.image_folder.setAccessibleName("Image folder")
        self.split = QLineEdit()
        self.split.setAccessibleName("Shares of the split")
        self.split.returnPressed.connect(self._deal_anew)
        self.handlers |= {
            "add_label_files": lambda: self.add(ask_label_files(self, self.project.folder)),
            "add_label_folder": lambda: self.add(self._ask_label_folder()),
            "reimport": self._reimport,
            "remove_labeler": self._remove,
            "add_images": lambda: self._plan(self._change(reimport=None, rescan=True)),
            "locate": self._locate,
        }
        self._lay_out()
        self.setAcceptDrops(True)
        self.setFocusProxy(self.labelers)
        self.labelers.checked_everything.connect(self._set_checked)
        self.labelers.problems_wanted.connect(lambda name: session.send(ShowProblems(name)))
        self.questions.answered.connect(lambda *answer: self._plan(self._change(answers=[answer])))
        self.labelers.current_changed.connect(self._show_questions)
        self.classes.edited.connect(self._plan_settings)
        self.classes.failed.connect(self.banner.fail)
        self.clean.clicked.connect(self._plan_settings)
        self.preview.discarded.connect(self.refresh)
        self.preview.named.connect(self._name_newcomer)

    def _lay_out(self) -> None:
        again = {
            "From the same place": self._reimport,
            "From another file…": lambda: self._replace(ask_label_files(self, self.project.folder)),
            "From another folder…": lambda: self._replace(self._ask_label_folder()),
        }
        labeler_buttons = (
            button("Add files…", self.handlers["add_label_files"], icon="file"),
            button("Add a folder…", self.handlers["add_label_folder"], icon="folder"),
            menu_button("Re-import", again),
            button("Rename or join", self.labelers.edit_name),
            button("Remove", self._remove, icon="remove"),
        )
        look = button("Look again", self.handlers["add_images"], icon="search")
        images = column(
            Label("Images", "heading"),
            self.image_folder,
            self.image_summary,
            row(look, button("Locate…", self._locate), STRETCH),
            row(
                button("Remove missing ones", lambda: self._plan(self._change(remove_missing=True))), STRETCH
            ),
            row(Label("Train : val : test"), self.split),
            self.clean,
            STRETCH,
        )
        lower = row(column(Label("Classes", "heading"), self.classes), images, gap=6)
        lower.setStretch(0, 2)
        lower.setStretch(1, 1)
        tables = column(column(row(*labeler_buttons, STRETCH), self.labelers), lower, gap=3)
        tables.setStretch(0, 1)
        tables.setStretch(1, 1)
        body = scrolling(holder(tables))
        layout = column(body, self.questions, self.job_bar, self.banner, self.preview, margin=4, gap=3)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        project, settings = self.project, self.project.settings
        self.job_bar.abandon()
        self.preview.hide()
        self.banner.clear()
        self._checked = {*settings.checked_everything, *project.evidence.silently_checked}
        self._show_labelers()
        drawn = boxes_on_images(len(project.evidence.boxes), len(project.images))
        self.finding.setText(f"{counted(len(project.labelers), 'labeler')}, with {drawn}.")
        self.classes.show_plan(ClassPlan.of(project.labelers, settings))
        self.clean.setChecked(settings.unlabelled_are_clean)
        self.clean.show_count(int(project.evidence.passed_over.sum()))
        self.image_folder.setText(str(project.image_root))
        self.split.setText(":".join(f"{share:g}" for share in project.contents.catalog.split_shares))
        partitions = counted(len(project.evidence.partitions), "partition")
        self.image_summary.setText(f"{counted(len(project.images), 'image')} in {partitions}. {_NEW_IMAGES}")

    def add(self, paths: Sequence[Path]) -> None:
        if paths:
            self.refresh()
            work = partial(read_newcomers, self.project.contents, paths)
            self.job_bar.run("Reading", work, self._plan_newcomers, self.banner.fail)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if not event.spontaneous() and not self.preview.isHidden():
            back = "Go back to it", partial(self.session.open_page, "labelers")
            self.session.say("The change that you began on the Labelers page is not applied yet.", step=back)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.add(accept_paths(event))

    def _show_labelers(self) -> None:
        entries = [LabelerRow(Path(one.source), one.name, one) for one in self.project.labelers]
        assumed = self.project.evidence.silently_checked
        self.labelers.show_entries(entries, len(self.project.images), self._checked, assumed)

    def _show_questions(self) -> None:
        entry = self.labelers.current
        self.questions.ask(import_questions(self.project.contents), entry.name if entry else "")

    def _ask_label_folder(self) -> list[Path]:
        return ask_folder(self, "Choose one labeler's folder", self.project.folder)

    def _reimport(self) -> None:
        if entry := self.labelers.current:
            self._plan(self._change(reimport=[entry.name]))

    def _replace(self, paths: Sequence[Path]) -> None:
        if paths and (entry := self.labelers.current):
            self._plan(self._change(remove=[entry.name], add=[Source(paths[0], entry.name)]))

    def _remove(self) -> None:
        if entry := self.labelers.current:
            self._plan(self._change(remove=[entry.name]))

    def _rename(self, entry: LabelerRow, name: str) -> None:
        self._plan(self._change(rename=[(entry.name, name)]))

    def _deal_anew(self) -> None:
        snapshot, text = self.project.snapshot(), self.split.text()
        self._plan(lambda progress: plan_change(snapshot, shares=parse_shares(text), progress=progress))

    def _locate(self) -> None:
        for root in ask_folder(self, "Where are the images now?", self.project.folder):
            self._plan(partial(plan_locate, self.project.snapshot(), root))

    def _change(self, **what: Any) -> Callable[[Progress], Change]:
        snapshot = self.project.snapshot()
        return lambda progress: plan_change(snapshot, progress=progress, **what)

    def _plan(self, work: Callable[[Progress], Change]) -> None:
        self.refresh()
        self.job_bar.run("Working out what would change", work, self._offer, self.banner.fail)

    def _plan_newcomers(self, newcomers: list[Labeler]) -> None:
        self._newcomers = newcomers
        is_one = len(newcomers) == 1
        offer = partial(self._offer, name=newcomers[0].name if is_one else None)
        self.job_bar.run(
            "Working out what would change", self._change(ready=newcomers), offer, self.banner.fail
        )

    def _name_newcomer(self, name: str) -> None:
        self.preview.apply_button.setEnabled(False)
        self.job_bar.abandon()
        self.banner.clear()
        try:
            named = replace(self._newcomers[0], name=checked_name(name, ()))
        except UserError as error:
            self.banner.fail(str(error))
        else:
            self._plan_newcomers([named])

    def _offer(self, change: Change, name: str | None = None) -> None:
        if not change.lines:
            self.banner.say(" ".join(("Nothing has changed in those files.", *change.notes)))
            return
        self.preview.offer(
            (*change.notes, *change.lines),
            lambda: self._apply(partial(apply_change, self.project, change)),
            name,
        )
        if not self.preview.name.hasFocus():
            self.preview.apply_button.setFocus()

    def _set_checked(self, name: str, checked: bool) -> None:
        self._checked = self._checked | {name} if checked else self._checked - {name}
        self._show_labelers()
        self._plan_settings()

    def _plan_settings(self) -> None:
        plan, settings = self.classes.plan, self.project.settings
        assumed = {*self.project.evidence.silently_checked, *settings.only_recorded}
        try:
            fields = plan.changes_to(settings)
        except UserError as error:
            self.refresh()
            self.banner.fail(str(error))
            return
        fields |= {
            "checked_everything": tuple(sorted(self._checked - assumed)),
            "only_recorded": tuple(sorted(assumed - self._checked)),
            "unlabelled_are_clean": self.clean.isChecked(),
        }
        if all(getattr(settings, name) == value for name, value in fields.items()):
            self.refresh()
            return
        self.banner.clear()
        self.preview.apply_button.setEnabled(False)
        snapshot = self.project.snapshot()
        self.job_bar.run(
            "Working out what would change",
            lambda _progress: plan_settings(snapshot, fields),
            partial(self._offer_settings, fields),
            self.banner.fail,
        )

    def _offer_settings(self, fields: dict[str, Any], lines: list[str]) -> None:
        change = partial(self.project.change_settings, "Change the classes or records", **fields)
        self.preview.offer(lines, partial(self._apply, change))

    def _apply(self, change: Callable[[], object]) -> None:
        if self.session.edit(change, self.banner.fail):
            self.refresh()
            self.labelers.setFocus()
            self.session.hint("The change is saved.")
