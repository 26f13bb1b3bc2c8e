"""The study's tab: train on each dataset, and test each model on all of them."""

from functools import partial
from pathlib import Path

import msgspec
import xxhash
from PySide6.QtWidgets import QFileDialog, QStackedWidget

from dsa_review.detector.evaluation import Evaluation
from dsa_review.experiments import study
from dsa_review.experiments.study import Cell, Design, Study, StudyEstimate
from dsa_review.experiments.study_tables import study_csv
from dsa_review.exporting.datasets import OpenTies
from dsa_review.formats.whole_file import write_whole
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.browser import PredictionBrowser
from dsa_review.gui.detector.heat_map import HeatMap, cell_title
from dsa_review.gui.detector.series_tab import SeriesTab
from dsa_review.gui.jobs import Latest
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, button, column, holder, row, scrolling
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.errors import Progress

_PURPOSE = (
    "Whose labels train the best model? One model is trained on each labeler, one on the combined and one "
    "on the final labels, and each is tested on all of them. Only what has changed is trained again."
)
_OUTDATED = "The labels have changed since this study."
_EMPTY, _MAP, _CELL = range(3)


class ComparisonTab(SeriesTab):
    """Sets up a study, runs it, and shows it as a heat map."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The study", "Run the study", "Time for each")
        self.sizes = fields.Ticks("Sizes to average over", ticked_at_first=False)
        self.sizes.offer(fields.SIZE_TITLES)
        self.sizes.tick(("n",))
        self.recipe = Chooser("Recipe", fields.RECIPE_TITLES)
        self.without = fields.Ticks("Also train on final without these partitions", ticked_at_first=False)
        self.without.offer(fields.partition_titles(session.project))
        self.heat_map, self.browser = HeatMap(), PredictionBrowser(session)
        self.heat_map.opened.connect(self._open_cell)
        self.save_button = button("Save as CSV…", self.save, icon="export")
        self.heat_map.tools.addWidget(self.save_button)
        self._cell_title = Label(role="heading", wrap=True)
        above = row(button("Back to the heat map", self.show_map, icon="previous"), self._cell_title)
        above.setStretch(1, 1)
        self._body = QStackedWidget()
        self._body.addWidget(
            self.runner.invitation("No study yet", "Press “Run the study”. It says how long it will take.")
        )
        self._body.addWidget(scrolling(self.heat_map))
        self._body.addWidget(holder(column(above, self.browser)))
        own_rows = ("Sizes", self.sizes), ("Also final\nwithout", self.without), ("Recipe", self.recipe)
        self.lay_out("Compare the datasets", _PURPOSE, self._body, *own_rows)
        self.estimate_button = button("Only estimate the time", self.estimate)
        self.buttons.addWidget(self.estimate_button)
        self.runner.heard.connect(self._hear)
        self.runner.busy_changed.connect(self._show_state)
        self._loading = Latest(self)
        self._loading.succeeded.connect(self._show_stored)
        self._loading.failed.connect(self.runner.banner.fail)
        # Remembered, so that after a restart one button resumes the same study.
        self._unfinished_key = f"studies/{xxhash.xxh64_hexdigest(bytes(session.project.folder))}"
        if unfinished := self._unfinished():
            self._show_design(unfinished)
        self._show_state()

    def refresh(self) -> None:
        super().refresh()
        snapshot = self.session.project.snapshot()
        self.without.offer(fields.partition_titles(self.session.project))
        self.form.setRowVisible(self.without, self.without.count() > 1)

        def load(_progress: Progress) -> tuple[Study, bool] | None:
            stored = study.last_study(snapshot)
            return (stored, study.is_study_outdated(snapshot, stored)) if stored else None

        self._loading.run(load)

    def start(self) -> None:
        snapshot, design, machines = self.session.project.snapshot(), self._design(), self.device.machines()

        def run(watch: Watch, open_ties: OpenTies) -> Study:
            wanted, where = msgspec.structs.replace(design, open_ties=open_ties), machines()
            self.runner.heard.emit((wanted, study.estimate_study(snapshot, wanted, where, watch.progress)))
            return study.run_study(snapshot, wanted, where, watch)

        unfinished = self._unfinished()
        self.runner.start("Estimating", run, self._finished, unfinished.open_ties if unfinished else "refuse")

    def estimate(self) -> None:
        snapshot, design, machines = self.session.project.snapshot(), self._design(), self.device.machines()

        def time(watch: Watch, open_ties: OpenTies) -> StudyEstimate:
            wanted = msgspec.structs.replace(design, open_ties=open_ties)
            return study.estimate_study(snapshot, wanted, machines(), watch.progress)

        self.runner.start("Estimating", time, lambda estimate: self.runner.tell(estimate.describe()))

    def save(self) -> None:
        result = self.heat_map.study
        if result is None:
            self.session.hint("There is no study to save yet.")
            return
        start = str(self.session.project.folder / "study.csv")
        file, _ = QFileDialog.getSaveFileName(self, "Save the study", start, "Spreadsheets (*.csv)")
        if file:
            self.session.run(
                "Saving",
                lambda _progress: write_whole(Path(file), study_csv(result)),
                lambda _nothing: self.runner.tell(f"Saved {file}"),
            )

    def show_map(self) -> None:
        if self.heat_map.study:
            self._body.setCurrentIndex(_MAP)
            self.heat_map.table.setFocus()

    def _design(self) -> Design:
        settings = msgspec.structs.replace(self.settings(), recipe=self.recipe.value)
        return Design(settings, self.sizes.ticked(), self.without.ticked())  # type: ignore[arg-type]

    def _show_design(self, design: Design) -> None:
        self.sizes.tick(design.sizes)
        self.without.tick(design.without)
        self.recipe.choose(design.settings.recipe)
        self.minutes.setValue(design.settings.minutes or 0)
        self.epochs.setValue(design.settings.epochs or 0)

    def _unfinished(self) -> Design | None:
        stored = str(self.session.preferences.value(self._unfinished_key, ""))
        return msgspec.json.decode(stored, type=Design) if stored else None

    def _hear(self, event: object) -> None:
        if isinstance(event, tuple):
            design, estimate = event
            self.session.preferences.setValue(self._unfinished_key, msgspec.json.encode(design).decode())
            self.runner.banner.say(f"{estimate.describe()} You can go on reviewing meanwhile.")

    def _show_state(self) -> None:
        self.estimate_button.setEnabled(not self.runner.is_busy)
        resumes = self._unfinished() and not self.runner.is_busy
        self.start_button.setText("Resume the study" if resumes else "Run the study")

    def _finished(self, result: Study) -> None:
        self.session.preferences.remove(self._unfinished_key)
        self.heat_map.show_study(result)
        self._body.setCurrentIndex(_MAP)
        self.runner.banner.clear()
        if not self.isVisible():
            self.session.say("The study is done.", step=("Show", partial(self.session.open_page, "study")))

    def _show_stored(self, stored: tuple[Study, bool] | None) -> None:
        if stored is None or self.runner.is_busy:
            return
        result, is_outdated = stored
        if self.heat_map.study is None and not self._unfinished():
            self._show_design(result.design)
        if self.heat_map.study is None or self.heat_map.study.created != result.created:
            self.heat_map.show_study(result)
            self._body.setCurrentIndex(_MAP)
        banner = self.runner.banner
        shows_failure = banner.text() and banner.property("role") == "failure"
        if is_outdated and not shows_failure:
            banner.say(_OUTDATED, step=("Update it", self.start))
        elif banner.text() == _OUTDATED:
            banner.clear()

    def _open_cell(self, cell: Cell, size: int) -> None:
        snapshot = self.session.project.snapshot()

        def show(result: Evaluation) -> None:
            self._cell_title.setText(cell_title(cell))
            self.browser.show_predictions(result.predictions, result.confidence, result.truth)
            self._body.setCurrentIndex(_CELL)
            self.browser.setFocus()

        # In the status bar's job, so that an earlier study's cells open while a new one trains.
        self.session.run(
            "Opening", lambda progress: study.open_cell(snapshot, cell, size, Watch(progress)), show
        )
