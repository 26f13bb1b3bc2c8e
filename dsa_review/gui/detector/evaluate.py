"""The Evaluate page: a model's scores on the test split, and its mistakes."""

from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QFileDialog, QHeaderView, QStackedWidget, QWidget

from dsa_review.detector.evaluation import Evaluation, Mistakes, evaluate, last_evaluated
from dsa_review.detector.metrics import RECALLS
from dsa_review.detector.records import DatasetChoice
from dsa_review.editing.gallery import judged_by_model
from dsa_review.exporting.datasets import OpenTies
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.browser import ConfidenceSlider, PredictionBrowser
from dsa_review.gui.detector.plots import LinePlot
from dsa_review.gui.detector.run_lists import RunChooser, no_model_yet
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.detector.tables import show_scores
from dsa_review.gui.files.report import reveal
from dsa_review.gui.jobs import Latest
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowCrops, UseRun
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row
from dsa_review.gui.widgets.fields import Chooser, tab_widget
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.boxes import Boxes
from dsa_review.model.wording import counted
from dsa_review.reports.evaluation_report import write_evaluation

_READING = "AP runs from 0 to 1, where 1 is perfect. In brackets, 95 % intervals over the test images."


class EvaluatePage(Page):
    """Scores a model on the test split, and shows its mistakes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.results: dict[bool, Evaluation] = {}
        """By whether the rules were applied."""
        self.mistakes: Mistakes | None = None
        self._start_when_listed = False
        self._basis: object = None
        self.runner = Runner(session, "The evaluation")
        self.runner.busy_changed.connect(self._show_state)
        self.model, self.dataset = RunChooser(session), Chooser("Labels to score against")
        self.dataset.setMinimumContentsLength(18)
        self.model.listed.connect(self._listed)
        self.model.activated.connect(self._show_kept)
        self.start_button = button("Evaluate", self.start, primary=True, icon="evaluate")
        self._body = QStackedWidget()
        self._body.addWidget(no_model_yet(session, "see how good it is"))
        text = "Press Evaluate to score the model on the test images, which it has never seen."
        self._body.addWidget(self.runner.invitation("How good is the model?", text))
        self._body.addWidget(self._build_results())
        self.with_rules = QCheckBox("Curves and mistakes with the rules")
        self.with_rules.toggled.connect(self._show_variant)
        top = row(Label("Model"), self.model, Label("against"), self.dataset, self.start_button, STRETCH)
        self.save_button = button("Save…", self.save, icon="export")
        self.add_tools(self.with_rules, self.save_button)
        self.setLayout(column(top, self.runner, self._body, margin=4))
        self.setFocusProxy(self.start_button)
        self.handlers = self.browser.handlers | {
            "evaluate": partial(self.receive, UseRun("evaluate", "")),
            "save_result": self.save,
            "cancel_job": self.runner.bar.cancel,
        }

    def _build_results(self) -> QWidget:
        self.title, self.notes = Label(role="heading", wrap=True), Label(role="muted", wrap=True)
        self.scores = FigureTable("Scores by class")
        self.curves = LinePlot("Precision and recall, at IoU 0.5", "recall", "precision", up_to_one=True)
        self.curves.place_legend(8, -8)
        self.curves.plot.setXRange(0, 1)
        self.confusion = FigureTable("Confusion matrix")
        self.confusion.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.confusion.entered_cell.connect(self._open_cell)
        self.slider = ConfidenceSlider()
        self.slider.moved.connect(self._count_mistakes)
        self._counting = Latest(self)
        self._counting.succeeded.connect(self._show_mistakes)
        self.false_button = button("False boxes", partial(self._open_all, False), icon="gallery")
        self.missed_button = button("Missed boxes", partial(self._open_all, True), icon="gallery")
        self.browser = PredictionBrowser(self.session)
        for one, other in permutations((self.slider.slider, self.browser.slider.slider)):
            one.valueChanged.connect(other.setValue)
        matrix = column(
            row(Label("Labels and what the model found", "heading"), STRETCH, self.slider),
            self.confusion,
            row(
                Label("Click a cell to see its boxes.", "muted"),
                STRETCH,
                self.false_button,
                self.missed_button,
            ),
            gap=1,
        )
        lower = row(self.curves, matrix, gap=4)
        lower.setStretch(0, 2)
        lower.setStretch(1, 3)
        figures = column(self.title, self.scores, self.notes, lower, margin=2)
        figures.setStretch(3, 1)
        self.tabs = tab_widget("Results")
        self.tabs.addTab(holder(figures), "Scores")
        self.tabs.addTab(holder(column(self.browser, margin=2)), "Test images")
        return self.tabs

    def refresh(self) -> None:
        self.dataset.offer({None: "Its own dataset"} | fields.dataset_titles(self.project))
        self._show_state()
        if self.results and self.project.snapshot() is not self._basis:
            text = "The project has changed since these figures were worked out."
            self.runner.banner.say(text, step=("Evaluate again", self.start))

    def receive(self, request: UseRun) -> None:
        """Evaluate the run."""
        self._start_when_listed = True
        self.model.reload(request.run)

    def start(self, open_ties: OpenTies | None = None) -> None:
        snapshot, run, dataset = self.project.snapshot(), self.model.run, self.dataset.value
        if run is None:
            return
        own = run.record.source
        variants = (False, True) if any(rule.enabled for rule in snapshot.settings.rules) else (False,)

        def score(watch: Watch, open_ties: OpenTies) -> dict[bool, Evaluation]:
            source = DatasetChoice(dataset or own.dataset, () if dataset else own.without, open_ties)
            return {ruled: evaluate(snapshot, run, source, ruled, watch=watch) for ruled in variants}

        self.runner.start("Scoring", score, partial(self._show_results, snapshot), open_ties or own.open_ties)

    def save(self) -> None:
        if not self.results:
            self.session.hint("There is no evaluation to save yet.")
            return
        shown, confidence = self.shown, self.slider.confidence
        start = str(self.project.folder / f"Evaluation of {shown.run}.html")
        if file := QFileDialog.getSaveFileName(self, "Save the evaluation", start, "Web page (*.html)")[0]:
            self.session.run(
                "Saving",
                lambda _progress: write_evaluation(shown, Path(file), confidence),
                lambda _nothing: self.runner.tell(
                    f"Saved {file}", step=("Open it", partial(reveal, Path(file)))
                ),
            )

    @property
    def shown(self) -> Evaluation:
        return self.results.get(self.with_rules.isChecked(), self.results[False])

    def _listed(self) -> None:
        self._show_state()
        if self._start_when_listed:
            self._start_when_listed = False
            self.start()
        elif not (self.results or self.runner.is_busy):
            self._show_kept()

    def _show_kept(self) -> None:
        """Bring back the chosen model's last evaluation."""
        if (run := self.model.run) and (source := last_evaluated(run)):
            self.dataset.choose(None if source.dataset == run.record.source.dataset else source.dataset)
            self.start(source.open_ties)

    def _show_state(self) -> None:
        self.save_button.setVisible(bool(self.results))
        if not self.results:
            self.finding.clear()
        self.start_button.setEnabled(self.model.run is not None and not self.runner.is_busy)
        self.with_rules.setVisible(True in self.results)
        self._body.setCurrentIndex(2 if self.results else int(self.model.run is not None))

    def _show_results(self, basis: object, results: dict[bool, Evaluation]) -> None:
        self.results, self._basis = results, basis
        plain = results[False]
        images = counted(plain.scores.images, "test image")
        self.title.setText(f"{plain.run} on {images}, against {plain.source.title}")
        self.finding.setText(
            f"{plain.run} scores mAP@0.5 {plain.scores.map50.value:.2f}, where 1 is perfect."
        )
        show_scores(self.scores, {" + rules" * with_rules: one.scores for with_rules, one in results.items()})
        skipped = results[True].skipped_rules if True in results else ()
        self.notes.setText(" ".join([_READING, *plain.notes, *fields.skipped_rules_note(skipped)]))
        self.slider.set_confidence(plain.confidence)
        self._show_variant()
        self._show_state()

    def _show_variant(self) -> None:
        shown = self.shown
        self.browser.show_predictions(shown.predictions, self.slider.confidence, shown.truth)
        self._count_mistakes()

    def _count_mistakes(self) -> None:
        shown, confidence = self.shown, self.slider.confidence
        self._counting.run(lambda _progress: (shown.curves(), shown.mistakes(confidence)))

    def _show_mistakes(self, result: tuple[dict[str, Any], Mistakes]) -> None:
        curves, self.mistakes = result
        self.curves.show_lines({name: (RECALLS.tolist(), curve) for name, curve in curves.items()})
        counts, classes = self.mistakes.confusion.tolist(), self.shown.truth.classes
        cells = [
            [
                FigureCell(f"{count:,}", (1 if place == number else -1) * count / max(sum(line), 1))
                for place, count in enumerate(line)
            ]
            for number, line in enumerate(counts)
        ]
        cells[-1][-1] = FigureCell("–")
        found, labelled = ([f"{verb} {name}" for name in classes] for verb in ("Found", "Labelled"))
        self.confusion.fill(
            [*found, "Not found"], [*labelled, "No label"], lambda line, place: cells[line][place]
        )
        for step, boxes, noun in (
            (self.false_button, self.mistakes.false, "false box"),
            (self.missed_button, self.mistakes.missed, "missed box"),
        ):
            step.setText(counted(len(boxes), noun))
            step.setEnabled(len(boxes) > 0)

    def _open_all(self, missed: bool) -> None:
        if self.mistakes:
            title = "Labels that the model missed" if missed else "Predictions without a label of their class"
            self._open(title, self.mistakes.missed if missed else self.mistakes.false)

    def _open_cell(self, labelled: int, found: int) -> None:
        if self.mistakes and self.mistakes.confusion[labelled, found]:
            names = [*self.shown.truth.classes, "nothing"]
            self._open(
                f"Labelled {names[labelled]}, found {names[found]}", self.mistakes.behind(labelled, found)
            )

    def _open(self, title: str, boxes: Boxes) -> None:
        listed = judged_by_model(self.project, f"{self.shown.run}: {title}", boxes, self.shown.truth)
        self.session.send(ShowCrops(listed))
