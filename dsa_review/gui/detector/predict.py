"""The Predict page: run a model on the project's images or on a folder of new ones, browse and save."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QFileDialog, QStackedWidget

from dsa_review.detector.folders import (
    FolderPredictions,
    predict_folder,
    predict_own_images,
    save_predictions,
)
from dsa_review.editing.gallery import on_project_images
from dsa_review.exporting.datasets import OpenTies
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.browser import PredictionBrowser
from dsa_review.gui.detector.run_lists import RunChooser, no_model_yet
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.page import Page
from dsa_review.gui.requests import UseRun
from dsa_review.gui.session import Predictions, Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.dataset import Dataset
from dsa_review.model.wording import counted

_PROBLEMS_NAMED = 3


class PredictPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.result: FolderPredictions | None = None
        self._title = ""
        self.runner = Runner(session, "The prediction", "What it has found so far is not saved.")
        self.runner.busy_changed.connect(self._show_state)
        self.model, self.with_rules = RunChooser(session), QCheckBox("Apply the rules")
        self.model.listed.connect(self._show_state)
        self.folder_button = button("A folder of new images…", self.choose_folder, True, "folder")
        self.project_button = button("This project's images", self.predict_on_project, icon="predict")
        self.browser, self.notes = PredictionBrowser(session.images), Label(role="muted", wrap=True)
        self.review_button = button("Show on the Review page", self._show_on_review_page, icon="review")
        self.save_button = button("Save as COCO, YOLO and CSV…", self.choose_destination, icon="export")
        below = row(self.notes, self.review_button, self.save_button)
        below.setStretch(0, 1)
        self._body = QStackedWidget()
        self._body.addWidget(no_model_yet(session, "let it find defects in new images"))
        text = "Choose a folder of new images above. Then look through what the model finds, and save it."
        self._body.addWidget(self.runner.invitation("Find defects with a model", text))
        self._body.addWidget(holder(column(self.browser, below)))
        starts = (Label("Run it on"), self.folder_button, self.project_button)
        top = row(Label("Model"), self.model, self.with_rules, STRETCH, *starts)
        self.setLayout(column(top, self.runner, self._body, margin=3))
        self.setFocusProxy(self.model)
        self.handlers = self.browser.handlers | {
            "predict_folder": self.choose_folder,
            "predict_project": self.predict_on_project,
            "save_result": self.choose_destination,
            "cancel_job": self.runner.bar.cancel,
        }

    def refresh(self) -> None:
        self.with_rules.setEnabled(any(rule.enabled for rule in self.project.settings.rules))
        self._show_state()

    def receive(self, request: UseRun) -> None:
        self.model.reload(request.run)

    def may_close(self) -> bool:
        return self.runner.may_close()

    def choose_folder(self) -> None:
        snapshot, run, with_rules = self.project.snapshot(), self.model.run, self.with_rules.isChecked()
        if run and (folder := QFileDialog.getExistingDirectory(self, "Choose a folder of images")):

            def predict(watch: Watch, _open_ties: OpenTies) -> FolderPredictions:
                return predict_folder(snapshot, run, Path(folder), None, with_rules, watch=watch)

            self.runner.start("Reading the folder", predict, partial(self._show_result, run.name, False))

    def predict_on_project(self) -> None:
        snapshot, run, with_rules = self.project.snapshot(), self.model.run, self.with_rules.isChecked()
        if run is None:
            return

        def predict(watch: Watch, _open_ties: OpenTies) -> FolderPredictions:
            return predict_own_images(snapshot, run, with_rules, watch)

        self.runner.start("Predicting", predict, partial(self._show_result, run.name, True))

    def choose_destination(self) -> None:
        result, confidence = self.result, self.browser.slider.confidence
        if result is None:
            self.session.hint("There is nothing to save yet.")
            return
        start = str(self.project.folder / f"Predictions on {result.found.image_root.name}")
        accept = QFileDialog.Option.DontConfirmOverwrite  # Only what an earlier save wrote is replaced.
        out, _ = QFileDialog.getSaveFileName(self, "Name a folder for the results", start, options=accept)
        if out:
            self.runner.start(
                "Saving",
                lambda watch, _ties: save_predictions(result, Path(out), confidence, watch.progress),
                partial(self._saved, Path(out), confidence),
            )

    def _show_state(self) -> None:
        idle, has_model = not self.runner.is_busy, self.model.run is not None
        self.folder_button.setEnabled(has_model and idle)
        self.project_button.setEnabled(has_model and idle)
        self.save_button.setEnabled(idle)
        self._body.setCurrentIndex(2 if self.result else int(has_model))

    def _show_result(self, run: str, on_project: bool, result: FolderPredictions) -> None:
        self.result, self._title = result, run
        self.browser.show_predictions(result.found, result.confidence)
        notes = [f"{run} on {result.found.image_root}.", *fields.skipped_rules_note(result.skipped_rules)]
        self.notes.setText(" ".join(notes))
        self.review_button.setVisible(on_project)
        self._show_state()
        if on_project:
            self._lay_on_review_page()
        if problems := result.problems:
            named = " ".join(f"{one.file}: {one.message}" for one in problems[:_PROBLEMS_NAMED])
            self.runner.tell(
                f"Left out {counted(len(problems), 'unreadable file')}, as the CSV will list. {named}"
            )
        elif not self.isVisible():
            self.session.say(
                "The predictions are ready.", step=("Show", partial(self.session.open_page, "predict"))
            )
        if self.isVisible():
            self.browser.setFocus()

    def _lay_on_review_page(self) -> None:
        if self.result:
            found = self.result.found
            boxes = on_project_images(self.project, found.boxes, found)
            confidence = self.browser.slider.confidence
            self.session.show_predictions(Predictions(self._title, boxes, found.classes, confidence))

    def _show_on_review_page(self) -> None:
        if self.result:
            self._lay_on_review_page()
            path = self.result.found.images[self.browser.list.currentIndex().row()].path
            self.session.show_image(self.project.index_of.get(path, 0))

    def _saved(self, out: Path, confidence: float, saved: Dataset) -> None:
        what = f"{counted(len(saved.boxes), 'box')} on {counted(len(saved.images), 'image')}"
        step = ("Open the folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(out)))
        self.runner.tell(f"Saved {what}, at confidence {confidence:.2f} or more, in {out}", step=step)
