"""The Train page: choose, press one button, and watch the curves or go on reviewing."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMessageBox, QPlainTextEdit, QStackedWidget, QWidget

from dsa_review.detector import training
from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import Run, delete_run, free_name
from dsa_review.exporting.datasets import OpenTies
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.fields import EpochsField, MinutesField, Ticks, WeightsField
from dsa_review.gui.detector.hardware import DeviceField
from dsa_review.gui.detector.plots import LinePlot
from dsa_review.gui.detector.run_lists import RunTable
from dsa_review.gui.detector.runner import Runner, Task
from dsa_review.gui.files.report import reveal
from dsa_review.gui.page import Page
from dsa_review.gui.requests import UseRun
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row
from dsa_review.gui.widgets.fields import Chooser, form
from dsa_review.inspection.saved_models import add_model
from dsa_review.jobs.dispatch import Watch
from dsa_review.jobs.protocol import Epoch, Event, Log
from dsa_review.reports.model_folder import CARD, save_model

_LOG_LINES = 5000


class TrainPage(Page):
    """Trains models, lists the project's runs, and saves and adds models."""

    shows_files = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.runner = Runner(session, "The training", "Its last checkpoint is kept, and you can resume it.")
        self.runner.heard.connect(self._hear)
        self.runner.busy_changed.connect(self._busy_changed)
        self._training = ""
        """The name of the run that this page is training."""
        self.epochs_seen: dict[int, Epoch] = {}
        self._is_listed = False
        self.start_button = button("Train", self.start, primary=True, icon="play")
        settings, results = self._build_settings(), self._build_results()
        self._body = QStackedWidget()
        text = "Press Train. The settings suit most projects, and you can go on reviewing meanwhile."
        self._body.addWidget(self.runner.invitation("No model yet", text))
        self._body.addWidget(results)
        title = Label("A new model", "heading")
        side = fields.side_panel(title, settings, start=self.start_button)
        self.setLayout(row(side, column(self.runner, self._body), margin=4, gap=2))
        self.add_button = button("Add a saved model…", self.add, icon="add")
        self.add_tools(self.add_button)
        self.setFocusProxy(self.start_button)
        self.handlers = {
            "train": self.start,
            "resume": self.resume,
            "stop_training": self.runner.stop,
            "cancel_job": self.runner.bar.cancel,
            "download_weights": self.weights.download,
        }

    def _build_settings(self) -> QWidget:
        self.dataset, self.partitions = Chooser("Labels"), Ticks("Partitions", ticked_at_first=True)
        self.size_choice = Chooser("Size", fields.SIZE_TITLES)
        self.recipe = Chooser("Recipe", fields.RECIPE_TITLES)
        self.minutes, self.epochs = MinutesField("Time limit"), EpochsField()
        self.weights, self.device = WeightsField(self.runner, self.size_choice), DeviceField()
        self.name = QLineEdit()
        self.name.setAccessibleName("Name of the run")
        self.name.returnPressed.connect(self.start)
        self._form = form(
            ("Labels", self.dataset),
            ("Partitions", self.partitions),
            ("Size", self.size_choice),
            ("Recipe", self.recipe),
            ("Time limit", self.minutes),
            ("Epochs", self.epochs),
            ("Start from", self.weights),
            self.weights.note,
            ("Device", self.device),
            self.device.advice,
            ("Name", self.name),
        )
        return holder(self._form)

    def _build_results(self) -> QWidget:
        self.runs = RunTable(self.session)
        self.runs.setMaximumHeight(150)
        self.runs.chosen.connect(self._show_run)
        self.resume_button = button("Resume", self.resume, icon="play")
        self.evaluate_button = button("Evaluate", partial(self._use_on, "evaluate"), icon="evaluate")
        self.predict_button = button("Inspect", partial(self._use_on, "predict"), icon="predict")
        self.save_button = button("Save…", self.save, icon="export")
        self.save_button.setToolTip("Saves the model as one folder, to use in another project or program.")
        self.delete_button = button("Delete…", self._delete, icon="remove")
        self.loss = LinePlot("Loss: lower is better", "epoch")
        self.score = LinePlot("Validation score: higher is better", "epoch", up_to_one=True)
        self.loss.place_legend(-8, 8)
        self.score.place_legend(-8, -8)
        self.log = QPlainTextEdit(readOnly=True, maximumBlockCount=_LOG_LINES)
        self.log.setAccessibleName("Log")
        self.log.setTabChangesFocus(True)
        steps = (
            self.resume_button,
            self.evaluate_button,
            self.predict_button,
            self.save_button,
            self.delete_button,
        )
        layout = column(row(self.loss, self.score), self.log, row(STRETCH, *steps))
        layout.addWidget(self.runs)
        layout.setStretch(0, 5)
        layout.setStretch(1, 2)
        layout.setStretch(3, 3)
        return holder(layout)

    def refresh(self) -> None:
        self.dataset.offer(fields.dataset_titles(self.project))
        self.partitions.offer(fields.partition_titles(self.project))
        self._form.setRowVisible(self.partitions, self.partitions.count() > 1)
        self.runs.reload()
        self.weights.look_again()

    def may_close(self) -> bool:
        return not self._training or self.runner.may_close()

    def start(self) -> None:
        snapshot, device = self.project.snapshot(), self.device.device
        name = self.name.text().strip() or free_name(snapshot)
        dataset, without = self.dataset.value, self.partitions.ticked(False)
        length = self.epochs.epochs, self.minutes.minutes
        settings = TrainingSettings(self.recipe.value, self.size_choice.value, *length, self.weights.weights)
        earlier = self.weights.run

        def train(watch: Watch, open_ties: OpenTies) -> Run:
            return training.train(
                snapshot, name, DatasetChoice(dataset, without, open_ties), settings, device, watch, earlier
            )

        self._follow(name, train)

    def resume(self) -> None:
        snapshot, run, device = self.project.snapshot(), self.runs.run, self.device.device
        if run and run.can_resume:
            self._follow(run.name, lambda watch, _ties: training.resume(snapshot, run.name, device, watch))
        else:
            self.session.hint("Select a run that was stopped or interrupted.")

    def save(self) -> None:
        """Ask where, and save the selected run there as a folder with the run's name."""
        snapshot, run, device = self.project.snapshot(), self.runs.run, self.device.device
        if run and (parent := QFileDialog.getExistingDirectory(self, f"Save {run.name} as a folder in")):
            out = Path(parent, run.name)

            def saved(text: str) -> None:
                self.runner.tell(text, step=("Open the card", partial(reveal, out / CARD)))

            self.runner.start("Saving", lambda watch, _: save_model(snapshot, run, out, device, watch), saved)

    def add(self) -> None:
        snapshot = self.project.snapshot()

        def added(run: Run) -> None:
            self.runs.reload(run.name)
            step = ("Use it", partial(self.session.send, UseRun("predict", run.name)))
            self.runner.tell(f"Added {run.name}, which finds {', '.join(run.record.classes)}.", step=step)

        if folder := QFileDialog.getExistingDirectory(self, "Choose a saved model's folder"):
            self.session.run("Adding the model", lambda _: add_model(snapshot, Path(folder)), added)

    def _follow(self, name: str, task: Task) -> None:
        def announced(watch: Watch, open_ties: OpenTies) -> Run:
            self.runner.heard.emit(name)
            return task(watch, open_ties)

        self.runner.start("Preparing the labels", announced, self._trained, stoppable=True)

    def _hear(self, event: Event | str) -> None:
        if isinstance(event, str):
            self._training, self.epochs_seen = event, {}
            self._is_listed = False
            self._plot([])
            self.log.clear()
        elif isinstance(event, Epoch):
            self.epochs_seen[event.number] = event
            if self._is_live():
                self._plot(list(self.epochs_seen.values()))
            if event.best:
                self.runs.reload()
        elif isinstance(event, Log) and not self._is_listed:
            self._is_listed = True
            self.runs.reload(self._training)
        elif isinstance(event, Log) and self._is_live():
            self._show_log()

    def _is_live(self) -> bool:
        return self.runs.run is not None and self.runs.run.name == self._training

    def _trained(self, run: Run) -> None:
        self.name.clear()
        step = ("Evaluate it", partial(self.session.send, UseRun("evaluate", run.name)))
        self.runner.tell(run.describe(), step=step if run.has_weights else None)

    def _busy_changed(self) -> None:
        self.start_button.setEnabled(not self.runner.is_busy)
        if not self.runner.is_busy:
            self.runs.reload(self._training)
            self._training = ""
        self._enable_steps()

    def _show_run(self) -> None:
        run = self.runs.run
        self._body.setCurrentIndex(run is not None)
        self.name.setPlaceholderText(free_name(self.project.snapshot()))
        self.weights.offer_runs(self.runs.runs)
        self.finding.setText(_finding(run) if run else "")
        self._enable_steps()
        if run:
            epochs = {epoch.number: epoch for epoch in run.outcome.history}
            self._plot(list((epochs | self.epochs_seen if self._is_live() else epochs).values()))
            self._show_log()

    def _show_log(self) -> None:
        """From the run's file, which also has what came before a resume. A reader keeps their place."""
        bar = self.log.verticalScrollBar()
        place, follows = bar.value(), bar.value() == bar.maximum()
        self.log.setPlainText(self.runs.run.read_log().rstrip() if self.runs.run else "")
        bar.setValue(bar.maximum() if follows else place)

    def _enable_steps(self) -> None:
        run = self.runs.run
        self.resume_button.setEnabled(bool(run and run.can_resume and not self.runner.is_busy))
        self.evaluate_button.setEnabled(bool(run and run.has_weights))
        self.predict_button.setEnabled(bool(run and run.has_weights))
        self.save_button.setEnabled(bool(run and run.has_weights and not self.runner.is_busy))
        self.delete_button.setEnabled(bool(run and run.state != "running"))

    def _plot(self, epochs: list[Epoch]) -> None:
        numbers = [epoch.number for epoch in epochs]
        self.loss.show_lines(
            {
                "Class": (numbers, [epoch.class_loss for epoch in epochs]),
                "Box": (numbers, [epoch.box_loss for epoch in epochs]),
                "Box edges": (numbers, [epoch.dfl_loss for epoch in epochs]),
            }
        )
        scored = [epoch for epoch in epochs if epoch.map50 is not None]
        at = [epoch.number for epoch in scored]
        self.score.show_lines(
            {
                "mAP@0.5": (at, [epoch.map50 or 0 for epoch in scored]),
                "mAP@0.5:0.95": (at, [epoch.map50_95 or 0 for epoch in scored]),
            }
        )
        for plot in (self.loss, self.score):
            plot.plot.setXRange(0, max([5, *numbers]))

    def _use_on(self, page: str) -> None:
        if self.runs.run:
            self.session.send(UseRun(page, self.runs.run.name))

    def _delete(self) -> None:
        snapshot, run, answers = self.project.snapshot(), self.runs.run, QMessageBox.StandardButton
        if run is None:
            return
        text = f"Delete {run.name} and its weights? That cannot be undone."
        question = QMessageBox(QMessageBox.Icon.Warning, "DSA Review", text, answers.Yes | answers.No, self)
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setDefaultButton(answers.No)
        if question.exec() == answers.Yes:
            self.session.run(
                "Deleting", lambda _: delete_run(snapshot, run.name), lambda _: self.runs.reload()
            )
        question.deleteLater()


def _finding(run: Run) -> str:
    if not (best := run.outcome.best):
        return f"{run.name} has no score yet."
    scores = "is still learning. So far it scores" if run.state == "running" else "scores"
    return f"{run.name} {scores} {best.map50:.2f} on its validation images, where 1 is perfect."
