"""The Export page: a dataset, a format and a folder; what stops the export, and what it wrote."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox

from dsa_review.exporting.datasets import OpenTies
from dsa_review.exporting.export import Exported, export
from dsa_review.exporting.preview import ExportPreview, default_export_folder, preview_export
from dsa_review.gui.files.report import reveal, save_report
from dsa_review.gui.jobs import JobBar, Latest
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowProblems
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Banner, Label, NextStep, button, column, holder, row, scrolling
from dsa_review.gui.widgets.fields import Chooser, FolderField, form
from dsa_review.gui.widgets.open_items import OpenItemsPrompt
from dsa_review.model.wording import counted
from dsa_review.reports.overview import is_exported, review_state, revision

_MERGED = {
    "final": "Final: merged, with the rules and your edits",
    "combined": "Combined: merged, before the rules",
}
_FORMATS = {"yolo": "YOLO: ready for Ultralytics", "coco": "COCO JSON", "voc": "Pascal VOC"}
_ABOUT = (
    "The folder gets copies of the images, their labels, a manifest and the log of your decisions.\n"
    "It replaces only what an earlier export wrote there."
)
_REPORT = (
    "How the labelers differ, with the settings, rules and decisions, as one web page without any image."
)
_MISSING = "An image that is missing or has changed cannot be exported. Put it back, or leave it out."
_WIDTH = 820


class ExportPage(Page):
    """Exports a dataset, and says first what it holds and what stops it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._preview: ExportPreview | None = None
        self._exporting: str | None = None
        """The revision, while the complete final labels are being exported."""
        self._looking = self._arriving = False
        self.dataset, self.format = Chooser("Dataset", _MERGED), Chooser("Format", _FORMATS)
        self.folder = FolderField("Export folder")
        self.summary, self.prompt = Label(wrap=True), OpenItemsPrompt(session)
        self.prompt.went_on.connect(self._export)
        self.skip_missing = QCheckBox()
        self.export_button = button("Export", self._export, primary=True, icon="export")
        self.next_button = button("Next step", partial(session.trigger, "next_step"), True, "next")
        self.add_tools(self.next_button)
        self.banner, self.job_bar = Banner(), JobBar()
        self._lay_out()
        self.setFocusProxy(self.dataset)

        self._look = Latest(self)
        self._look.succeeded.connect(self._show_preview)
        self._look.failed.connect(self.banner.fail)
        self.dataset.currentIndexChanged.connect(self.refresh)
        self.format.currentIndexChanged.connect(self._suggest_folder)
        self.skip_missing.toggled.connect(self._enable_buttons)
        self.folder.field.returnPressed.connect(self.export_button.click)
        self.handlers["save_report"] = partial(save_report, self)

    def _lay_out(self) -> None:
        fields = form(
            ("Dataset", self.dataset),
            ("Format", self.format),
            ("Folder", self.folder),
            ("Holds", self.summary),
        )
        show_missing = button("Show them", lambda: self.session.send(ShowProblems("")))
        self._missing = holder(
            column(Label(_MISSING, "error", wrap=True), row(self.skip_missing, show_missing, STRETCH))
        )
        content = holder(
            column(
                Label(_ABOUT, "muted", wrap=True),
                fields,
                self._missing,
                self.prompt,
                row(self.export_button, STRETCH),
                self.job_bar,
                self.banner,
                Label(),
                Label("Report", "heading"),
                Label(_REPORT, "muted", wrap=True),
                row(button("Save the report…", partial(save_report, self), icon="insights"), STRETCH),
                STRETCH,
                gap=3,
            )
        )
        content.setMaximumWidth(_WIDTH)
        page = row(content, STRETCH, margin=4)
        page.setStretch(0, 100)
        self._scroll = scrolling(holder(page))
        self.setLayout(column(self._scroll))
        self._missing.hide()

    def showEvent(self, event: QShowEvent) -> None:
        """Images come and go without the project's knowing, so each visit looks anew."""
        super().showEvent(event)
        self._arriving = True
        if not self._looking and not event.spontaneous():
            self._look_ahead()

    def refresh(self) -> None:
        own = {name: f"{name}: this labeler's own boxes" for name in self.project.evidence.labelers}
        self.dataset.offer(_MERGED | own)
        self._suggest_folder()
        self.banner.clear()
        self._look_ahead()

    def _look_ahead(self) -> None:
        self._looking, self._preview = True, None
        self.summary.setText("Counting…")
        self._look.run(partial(preview_export, self.project.snapshot(), self.dataset.value))
        self._enable_buttons()

    def _suggest_folder(self) -> None:
        self.folder.suggest(default_export_folder(self.project.folder, self.dataset.value, self.format.value))

    def _show_preview(self, preview: ExportPreview) -> None:
        self._looking, self._preview = False, preview
        stopped = bool(preview.open_items)
        how = (
            " That is without the images in question."
            if preview.open_items.questions
            else " That is with the suggestions."
        )
        self.summary.setText(preview.summary + (how if stopped else ""))
        self.finding.setText(review_state(self.project.queues) if self.session.is_ready else "")
        self.skip_missing.setText(f"Leave out {counted(preview.missing, 'missing or changed image')}")
        self._missing.setVisible(bool(preview.missing))
        self.prompt.ask(preview.open_items)
        self.export_button.setVisible(not stopped)
        self._enable_buttons()
        # On arrival Enter takes the next step; a user who has begun to choose keeps their place.
        if self._arriving and self.dataset.hasFocus():
            (self.prompt.buttons["refuse"] if stopped else self.export_button).setFocus()
        self._arriving = False

    def _enable_buttons(self) -> None:
        preview = self._preview
        can = (
            preview is not None
            and not self.job_bar.job
            and (not preview.missing or self.skip_missing.isChecked())
        )
        stopped = bool(preview and preview.open_items)
        self.export_button.setEnabled(can and not stopped)
        self.next_button.setVisible(is_exported(self.project))
        for answer in ("suggested", "skip"):
            self.prompt.buttons[answer].setEnabled(can)

    def _export(self, open_ties: OpenTies = "refuse") -> None:
        if (out := self.folder.path) is None:
            self.banner.fail("Choose a folder to export to.")
            return
        self.banner.clear()
        skip = self.skip_missing.isChecked() and self._missing.isVisible()
        work = partial(
            export, self.project.snapshot(), out, self.dataset.value, self.format.value, open_ties, skip
        )
        is_whole = self.dataset.value == "final" and open_ties == "refuse"
        self._exporting = revision(self.project) if is_whole else None
        job = self.job_bar.run("Exporting", work, self._exported, self._failed)
        job.cancelled.connect(lambda: self.banner.say("Cancelled. Nothing was exported."))
        job.ended.connect(self._enable_buttons)
        self._enable_buttons()

    def _exported(self, result: Exported) -> None:
        if self._exporting is not None:
            self.project.place["exported"] = self._exporting
            self.project.save_place()
        step = "Open the folder", partial(reveal, result.folder)
        self._tell("\n".join(result.lines), False, step)
        if self.isVisible():
            self.banner.step_button.setFocus()

    def _failed(self, message: str) -> None:
        self._tell(message, True)
        self._look_ahead()

    def _tell(self, text: str, error: bool, step: NextStep | None = None) -> None:
        """Wherever the expert has gone meanwhile."""
        self.banner.say(text, error, step)
        QTimer.singleShot(0, self, lambda: self._scroll.ensureWidgetVisible(self.banner))
        if not self.isVisible():
            self.session.say(text, error, step)
