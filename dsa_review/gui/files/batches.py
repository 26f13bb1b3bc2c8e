"""The Batches page: add new images, have a model propose their boxes, and hand work on."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog

from dsa_review.experiments.proposing import add_inspected, propose_boxes
from dsa_review.exporting.hand_out import hand_out
from dsa_review.exporting.packing import pack
from dsa_review.gui.detector.run_lists import RunChooser
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.keys import key_text
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, accept_paths, button, column, literal, row, set_role
from dsa_review.gui.widgets.fields import MenuButton, ask_folder
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.importing.updates import Change, apply_change, plan_change
from dsa_review.inspection.defects import corrected_boxes
from dsa_review.inspection.store import inspections_folder, list_inspections, open_inspection
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.places import PACK_SUFFIX
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState
from dsa_review.reports.batches import BatchProgress, batch_progress


class BatchesPage(Page):
    """Lists the batches. Each action here is applied at once, and Undo takes it back."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.runner, self.model = Runner(session, "The job on the batch"), RunChooser(session)
        columns: list[Column[BatchProgress]] = [
            Column("Batch", lambda one: one.name, 18),
            Column("Folder", lambda one: one.folder),
            *(Column(state.title.capitalize(), partial(_count, state), 12, True) for state in ImageState),
            Column(
                "Queues and figures",
                lambda _: "Only this batch",
                20,
                ticked=lambda one: one.name == self.project.batch,
                tick=lambda one, ticked: session.limit_to(one.name if ticked else None),
            ),
        ]
        self.table = ListTable("Batches", columns, "")
        self.inspections = MenuButton("Add an inspection")
        self.inspections.choices.aboutToShow.connect(self._list_inspections)
        self.handlers |= {
            "add_batch": lambda: self.add(
                ask_folder(self, "Choose the new images' folder", self.project.folder)
            ),
            "propose": self._propose,
            "hand_out": self._hand_out,
            "pack": self._pack,
            "cancel_job": self.runner.bar.cancel,
        }
        self.add_tools(button("Add images…", self.handlers["add_batch"], icon="folder"), self.inspections)
        self.propose_button = button("Propose boxes", self._propose, primary=True)
        self.review_button = button("Go through them", partial(session.send, ShowQueue("unreviewed")))
        self.hand_out_button = button("Hand out for LabelImg…", self._hand_out)
        self._no_model = Label(
            "Once you have trained a model, it can propose the boxes here.", "muted", wrap=True
        )
        self._no_model.hide()
        self.model.setMinimumContentsLength(12)
        self._proposing = Label("Model"), self.model, self.propose_button
        actions = row(*self._proposing, self.review_button, self.hand_out_button, self._no_model, STRETCH)
        actions.addWidget(button("Pack the project…", self._pack))
        layout = column(actions, self.runner, self.table, margin=4, gap=3)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.setAcceptDrops(True)
        self.setFocusProxy(self.table)
        self.model.listed.connect(self.refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.model.reload()  # It does not look for itself while it is hidden for lack of a model.

    def refresh(self) -> None:
        batches = batch_progress(self.project.snapshot())
        self.table.set_rows(batches)
        waiting = sum(
            sum(one.states[: ImageState.DONE]) for one in batches if self.project.batch in (None, one.name)
        )
        self.finding.setText(
            f"{counted(waiting, 'image')} to label. Only done images are exported and trained on."
            if waiting
            else "Every image is done. When new ones arrive, drop their folder here."
        )
        for control in (self.propose_button, self.review_button, self.hand_out_button):
            control.setEnabled(bool(waiting))
        unlabelled = any(one.states[ImageState.UNLABELLED] for one in batches)
        leading = self.propose_button if unlabelled and self.model.run else self.review_button
        for control in (self.propose_button, self.review_button):
            set_role(control, "primary" if control is leading else "")
        for part in self._proposing:
            part.setVisible(self.model.run is not None)
        self._no_model.setVisible(self.model.run is None)

    def add(self, folders: list[Path]) -> None:
        if folders:
            named = [(folder, None) for folder in folders]
            self._change(
                "Reading the images",
                lambda now, watch: plan_change(now, folders=named, progress=watch.progress),
            )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.add(accept_paths(event))

    def _propose(self) -> None:
        if run := self.model.run:
            batch = self.project.batch
            self._change("Proposing boxes", lambda now, watch: propose_boxes(now, run, batch, watch=watch))

    def _list_inspections(self) -> None:
        menu = self.inspections.choices
        menu.clear()
        for name in list_inspections(inspections_folder(self.project.snapshot())):
            menu.addAction(literal(name), partial(self._add_inspection, name))
        if menu.isEmpty():
            menu.addAction("No lot has been inspected yet").setEnabled(False)

    def _add_inspection(self, name: str) -> None:
        self._change(
            "Adding the inspection",
            lambda now, watch: add_inspected(
                now, corrected_boxes(open_inspection(now, name)), watch.progress
            ),
        )

    def _hand_out(self) -> None:
        batch = self.project.batch
        for out in ask_folder(self, "Choose an empty folder for the labeler", self.project.folder):
            self._change(
                "Writing the folder",
                partial(lambda out, now, watch: hand_out(now, out, batch, watch.progress), out),
            )

    def _pack(self) -> None:
        snapshot, start = self.project.snapshot(), f"{self.project.folder}{PACK_SUFFIX}"
        file, _ = QFileDialog.getSaveFileName(
            self, "Pack the project", start, f"Packed projects (*{PACK_SUFFIX})"
        )
        if file:
            self.runner.start(
                "Packing",
                lambda watch, _ties: pack(snapshot, Path(file), watch.progress),
                lambda written: self.runner.tell(f"Wrote {written}. It holds the images."),
            )

    def _change(self, what: str, plan: Callable[[Snapshot, Watch], Change]) -> None:
        snapshot = self.project.snapshot()
        self.runner.start(what, lambda watch, _ties: plan(snapshot, watch), self._apply)

    def _apply(self, change: Change) -> None:
        if self.session.edit(
            partial(apply_change, self.project, change), partial(self.runner.tell, error=True)
        ):
            undo = f"{key_text('undo')} takes it back." if change.lines else "Nothing has changed."
            self.runner.tell(" ".join((*change.lines, *change.notes, undo)))


def _count(state: ImageState, batch: BatchProgress) -> str:
    return f"{batch.states[state]:,}"
