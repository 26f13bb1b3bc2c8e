"""The Inspect page: inspect a lot with a model, read and correct the result, and save it."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QStackedWidget,
    QWidget,
)

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.gallery import on_project_images
from dsa_review.gui.detector.browser import ConfidenceSlider
from dsa_review.gui.detector.lot_result import LotResult
from dsa_review.gui.detector.lot_review import LotGallery, LotImages
from dsa_review.gui.detector.lot_state import LotState
from dsa_review.gui.detector.run_lists import RunChooser, no_model_yet
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.files.report import reveal
from dsa_review.gui.jobs import Latest
from dsa_review.gui.page import Page
from dsa_review.gui.requests import UseRun
from dsa_review.gui.session import Predictions, Session
from dsa_review.gui.widgets import (
    STRETCH,
    Label,
    accept_paths,
    button,
    column,
    holder,
    row,
    scrolling,
    tooltip,
)
from dsa_review.gui.widgets.fields import Chooser, ask_folder, menu_button, tab_widget
from dsa_review.gui.widgets.flow import Flow
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.inspection import running, store
from dsa_review.inspection.defects import corrected_boxes
from dsa_review.inspection.figures import LotFigures
from dsa_review.inspection.groups import groupings
from dsa_review.inspection.store import Inspection
from dsa_review.jobs.devices import machines_for
from dsa_review.model.errors import Problem, Progress
from dsa_review.reports import defectivity
from dsa_review.reports.defectivity import WHOLE_LOT, DefectFilter
from dsa_review.reports.lot_files import REPORT, save_lot

_RESULT, _CROPS, _IMAGES, _NOT_JUDGED = range(4)
_OTHER_RULES = "This inspection keeps the rules that it was made with. The project's have changed since."
_INVITATION = "Choose a folder of images above, or drop it here. Its subfolders are compared with each other."


class PredictPage(Page):
    """Starts inspections, and shows one of those that the project keeps."""

    shows_files = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = LotState(session, self)
        self.lot: LotFigures | None = None
        """The figures that are shown. They follow the state from a thread."""
        self.runner = Runner(session, "The inspection", "What it has found is kept, and you can resume it.")
        self.runner.busy_changed.connect(self._busy_changed)
        self.state.changed.connect(self._show_inspection)
        self.state.failed.connect(self.runner.banner.fail)
        self._opening, self._counting = Latest(self), Latest(self)
        self._opening.succeeded.connect(self._opened)
        self._counting.succeeded.connect(self._show_lot)
        for work in (self._opening, self._counting):
            work.failed.connect(self.runner.banner.fail)
        self._body = QStackedWidget()
        self._body.addWidget(no_model_yet(session, "let it inspect a lot"))
        self._body.addWidget(self.runner.invitation("Inspect a lot", _INVITATION))
        parts = column(self._build_settings(), self._build_tabs())
        parts.setStretch(1, 1)
        self._body.addWidget(holder(parts))
        layout = column(self._build_top(), self.runner, self._body, margin=4)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.folder_button)
        self.setAcceptDrops(True)
        self.handlers = {
            **{name: partial(self._on_tab, name) for name in (*self.gallery.handlers, *self.images.handlers)},
            "undo": self.state.undo,
            "redo": self.state.redo,
            "predict_folder": self.choose_folder,
            "predict_project": partial(self.inspect, None),
            "save_result": self.choose_destination,
            "cancel_job": self.runner.bar.cancel,
        }

    def _build_top(self) -> QWidget:
        self.inspections, self.model = Chooser("Inspection"), RunChooser(self.session)
        self.inspections.setMinimumContentsLength(20)
        self.inspections.activated.connect(lambda: self.reload(self.inspections.value))
        self.model.listed.connect(self._show_state)
        self.again_button = button("", self.go_on, icon="play")
        more = {
            "Group by a table…": self.choose_table,
            "Show on the Review page": self.show_on_review_page,
            "Rename this inspection…": self.rename,
            "Delete this inspection…": self.delete,
        }
        self.more_button = menu_button("More", more)
        self._kept = holder(
            row(Label("Inspection"), self.inspections, self.again_button, self.more_button, STRETCH)
        )
        self.folder_button = button("Inspect a folder…", self.choose_folder, True, "folder")
        self.project_button = button("This project's images", partial(self.inspect, None))
        self.add_tools(self.model, self.folder_button, self.project_button)
        return self._kept

    def _build_settings(self) -> QWidget:
        self.slider, self.with_rules = ConfidenceSlider(), QCheckBox("Apply the rules")
        self.slider.moved.connect(lambda: self._set(confidence=self.slider.confidence))
        self.with_rules.clicked.connect(lambda ticked: self._set(with_rules=ticked))
        self.group_by = Chooser("Group by")
        self.group_by.activated.connect(lambda: self._set(group_by=self.group_by.value))
        self.pixel_nm = QDoubleSpinBox(decimals=4, maximum=1e6, suffix=" nm")
        self.pixel_nm.setSpecialValueText("As in the files")
        self.pixel_nm.setAccessibleName("Pixel size")
        self.pixel_nm.setKeyboardTracking(False)
        self.pixel_nm.valueChanged.connect(lambda value: self._set(pixel_nm=value or None))
        self.with_crops = QCheckBox("With crops")
        self.with_crops.setChecked(True)
        self.with_crops.setToolTip("Without them, the report holds no part of any image.")
        self.save_button = button("Save the report…", self.choose_destination, icon="export")
        flow = Flow()
        for parts in (
            (self.slider, self.with_rules),
            (Label("Group by"), self.group_by),
            (Label("Pixel size"), self.pixel_nm),
            (self.with_crops, self.save_button),
        ):
            flow.addWidget(holder(row(*parts)))
        self._settings = holder(flow)
        return self._settings

    def _build_tabs(self) -> QWidget:
        self.result, self.gallery, self.images = (
            LotResult(self.state),
            LotGallery(self.state),
            LotImages(self.state),
        )
        self.result.opened.connect(self._open_crops)
        self.gallery.opened.connect(self._open_image)
        columns: list[Column[Problem]] = [
            Column("Image", lambda one: one.file, 40),
            Column("Why", lambda one: one.message),
        ]
        self.not_judged = ListTable("Images that could not be judged", columns)
        self.tabs = tab_widget("Parts of the result")
        parts = (scrolling(self.result), self.gallery, self.images, self.not_judged)
        for part, title in zip(parts, ("Result", "Gallery", "Images", ""), strict=True):
            self.tabs.addTab(part, title)
        return self.tabs

    def refresh(self) -> None:
        self.reload()

    def receive(self, request: UseRun) -> None:
        self.model.reload(request.run)

    def may_close(self) -> bool:
        return self.runner.may_close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        for path in accept_paths(event)[:1]:
            (self.inspect if path.is_dir() else self._use_table)(path)

    def reload(self, name: str | None = None) -> None:
        """List the inspections, and open this one, or else the one that is open, or else the newest."""
        snapshot, shown = self.project.snapshot(), self.state.inspection

        def read(_progress: Progress) -> tuple[list[str], Inspection | None, Inspection | None]:
            names = list(store.list_inspections(store.inspections_folder(snapshot)))
            wanted = next((own for own in (name, shown and shown.name, *names) if own in names), None)
            return names, store.open_inspection(snapshot, wanted) if wanted else None, shown

        self._opening.run(read)

    def choose_folder(self) -> None:
        for folder in ask_folder(self, "Choose a folder of images", None) if self.model.run else ():
            self.inspect(folder)

    def inspect(self, folder: Path | None) -> None:
        """Inspect a folder, or with None the project's own images."""
        snapshot, run = self.project.snapshot(), self.model.run
        if run:
            self.runner.start(
                "Reading the folder",
                lambda watch, _ties: running.inspect_with_run(
                    snapshot, run, folder, machines=machines_for(), watch=watch
                ),
                self._inspected,
            )

    def go_on(self) -> None:
        """Resume the open inspection, and take in the images that are new in its folder."""
        snapshot, inspection = self.project.snapshot(), self.state.inspection
        if inspection is None:
            return
        root = inspection.image_root
        if found := [root] if root.is_dir() else ask_folder(self, f"Where is {root.name} now?", None):
            self.runner.start(
                "Reading the folder",
                lambda watch, _ties: running.go_on(snapshot, inspection, found[0], machines_for(), watch),
                self._inspected,
            )

    def choose_table(self) -> None:
        title = "Choose a table with a row for each folder or image"
        if file := QFileDialog.getOpenFileName(self, title, "", "Tables (*.csv *.tsv *.txt *.xlsx)")[0]:
            self._use_table(Path(file))

    def choose_destination(self) -> None:
        snapshot, inspection, crops = (
            self.project.snapshot(),
            self.state.inspection,
            self.with_crops.isChecked(),
        )
        if inspection is None:
            self.session.hint("There is nothing to save yet.")
            return
        start = str(snapshot.folder / f"Report on {inspection.name}")
        accept = QFileDialog.Option.DontConfirmOverwrite  # Only what an earlier save wrote is replaced.
        if out := QFileDialog.getSaveFileName(self, "Name a folder for the results", start, options=accept)[
            0
        ]:
            self.session.run(
                "Saving",
                lambda progress: save_lot(LotFigures(inspection), Path(out), crops, progress, snapshot),
                lambda said: self.runner.tell(
                    said, step=("Open the report", partial(reveal, Path(out, REPORT)))
                ),
            )

    def show_on_review_page(self) -> None:
        if (inspection := self.state.inspection) and self._lay_on_review_page(inspection):
            path = inspection.judged[self.images.browser.image].path
            self.session.show_image(self.project.index_of.get(path, 0))
        else:
            self.session.hint("Only an inspection of this project's images can be shown there.")

    def rename(self) -> None:
        snapshot, inspection = self.project.snapshot(), self.state.inspection
        if inspection:
            name, is_given = QInputDialog.getText(self, "Rename the inspection", "Name", text=inspection.name)
            if is_given:
                self.session.run(
                    "Renaming",
                    lambda _: store.rename_inspection(snapshot, inspection.name, name.strip()),
                    lambda _: self.reload(name.strip()),
                )

    def delete(self) -> None:
        snapshot, inspection, answers = (
            self.project.snapshot(),
            self.state.inspection,
            QMessageBox.StandardButton,
        )
        if inspection:
            text = f"Delete the inspection {inspection.name} and its corrections? That cannot be undone."
            if (
                QMessageBox.warning(self, "DSA Review", text, answers.Yes | answers.No, answers.No)
                == answers.Yes
            ):
                self.session.run(
                    "Deleting",
                    lambda _: store.delete_inspection(snapshot, inspection.name),
                    lambda _: self.reload(),
                )

    def _set(self, **settings: object) -> None:
        self.state.change(lambda inspection: inspection.changed(**settings))

    def _use_table(self, file: Path) -> None:
        self.runner.banner.clear()
        self.state.change(lambda inspection: inspection.with_table(file))

    def _on_tab(self, action: str) -> None:
        part = self.tabs.currentWidget()
        if isinstance(part, LotGallery | LotImages) and action in part.handlers:
            part.handlers[action]()

    def _inspected(self, inspection: Inspection) -> None:
        self.state.open(inspection)
        self._lay_on_review_page(inspection)
        if not self.isVisible():
            self.session.say(
                "The inspection is done.", step=("Show", partial(self.session.open_page, "predict"))
            )

    def _busy_changed(self) -> None:
        self._show_state()
        if not self.runner.is_busy:  # Also after Cancel, which leaves an inspection to resume.
            self.reload()

    def _opened(self, read: tuple[list[str], Inspection | None, Inspection | None]) -> None:
        names, inspection, shown_then = read
        if shown_then is not self.state.inspection:  # What was read lacks a change that was made since.
            self.reload(
                inspection.name if inspection and inspection.name != getattr(shown_then, "name", "") else None
            )
            return
        self.inspections.offer({name: name for name in names})
        self.state.open(inspection)

    def _show_state(self) -> None:
        idle, has_model, inspection = (
            not self.runner.is_busy,
            self.model.run is not None,
            self.state.inspection,
        )
        for start in (self.folder_button, self.project_button):
            start.setEnabled(has_model and idle)
        for control in (self._kept, self._settings):
            control.setEnabled(idle)
        self._kept.setVisible(self.inspections.count() > 0)
        self._body.setCurrentIndex(2 if inspection else int(has_model))

    def _show_inspection(self) -> None:
        inspection, shown = self.state.inspection, self.lot.inspection if self.lot else None
        self._show_state()
        if inspection is None:
            self._counting.cancel()
            self.finding.clear()
            return
        record = inspection.record
        self.inspections.choose(inspection.name)
        self.inspections.setToolTip(tooltip(f"{record.model.name} on {record.image_root}"))
        self.again_button.setText("Resume" if inspection.pending else "Look for new images")
        with QSignalBlocker(self.slider.slider):
            self.slider.slider.setMinimum(max(math.ceil(round(100 * record.faintest, 6)), 1))
        self.slider.set_confidence(record.confidence)
        self.with_rules.setChecked(record.with_rules and bool(record.model.rules))
        self.with_rules.setEnabled(bool(record.model.rules))
        self.with_rules.setToolTip(tooltip("\n".join(map(sentence, record.model.rules))))
        self.group_by.offer(groupings(inspection.record, inspection.images))
        self.group_by.choose(inspection.record.group_by)
        with QSignalBlocker(self.pixel_nm):
            self.pixel_nm.setValue(record.pixel_nm or 0)
        # Until the figures follow, a box's number would point into another list of images.
        is_same = (
            shown is not None and shown.folder == inspection.folder and shown.judged == inspection.judged
        )
        self.tabs.setEnabled(is_same)
        if is_same:
            self.images.redraw()
        if not running.has_present_rules(self.project.snapshot(), inspection):
            self.runner.banner.say(_OTHER_RULES, step=("Use the project's rules", self._take_rules))
        elif self.runner.banner.text() == _OTHER_RULES:
            self.runner.banner.clear()

        def count(_progress: Progress) -> LotFigures:
            lot = LotFigures(inspection)
            defectivity.headline(lot), defectivity.group_table(lot)  # The intervals are kept.
            return lot

        self._counting.run(count)

    def _take_rules(self) -> None:
        snapshot, inspection = self.project.snapshot(), self.state.inspection
        if inspection:
            self.runner.start(
                "Applying the rules",
                lambda watch, _ties: running.with_present_rules(snapshot, inspection, watch),
                self.state.open,
            )

    def _show_lot(self, lot: LotFigures) -> None:
        inspection, before = lot.inspection, self.lot.inspection if self.lot else None
        is_new = not self.tabs.isEnabled()
        # A correction leaves the lists in their order, so that nothing jumps under the expert's keys.
        reorder = is_new or before is None or before.record != inspection.record
        self.lot = lot
        self.finding.setText(defectivity.headline(lot))
        self.result.show_lot(lot)
        self.images.show_lot(lot, reorder)
        if reorder:
            keeps = not is_new and before is not None and before.record.group_by == inspection.record.group_by
            self.gallery.show_crops(lot, self.gallery.selection if keeps else WHOLE_LOT)
        self.not_judged.set_rows(inspection.not_judged)
        self.tabs.setTabText(_NOT_JUDGED, f"Not judged ({len(inspection.not_judged):,})")
        self.tabs.setTabVisible(_NOT_JUDGED, bool(inspection.not_judged))
        self.tabs.setEnabled(True)

    def _open_crops(self, selection: DefectFilter) -> None:
        if self.lot:
            self.gallery.show_crops(self.lot, selection)
            self.tabs.setCurrentIndex(_CROPS)
            self.gallery.setFocus()

    def _open_image(self, image: int, box_id: int) -> None:
        self.tabs.setCurrentIndex(_IMAGES)
        self.images.show_box(image, box_id)
        self.images.setFocus()

    def _lay_on_review_page(self, inspection: Inspection) -> bool:
        if inspection.image_root != self.project.image_root.resolve() or not inspection.judged:
            return False
        found = corrected_boxes(inspection)
        boxes = on_project_images(self.project, found.boxes, found)
        boxes = boxes.with_columns(score=np.nan_to_num(boxes.score, nan=1))
        self.session.show_predictions(
            Predictions(found.name, boxes, found.classes, inspection.record.confidence)
        )
        return True
