"""The project's runs, as a table to manage them and as a list to pick a model from."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from dsa_review.detector.runs import Run, list_runs, outdated_runs
from dsa_review.gui import theme
from dsa_review.gui.jobs import Latest
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import EmptyState, button
from dsa_review.gui.widgets.fields import Chooser

OUTDATED = "but the labels have changed"
_STATES = {"running": "Training", "finished": "Finished", "stopped": "Stopped", "interrupted": "Interrupted"}


class RunTable(QTreeWidget):
    """Lists the project's runs with their states."""

    chosen = Signal()
    """Another run is selected, or the selected one may have changed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._wanted = session, ""
        self.runs: list[Run] = []
        self._outdated: set[str] = set()
        self.setAccessibleName("Runs")
        self.setHeaderLabels(["Run", "State", "Validation mAP@0.5", "Labels", "Model"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.currentItemChanged.connect(self.chosen)
        # Comparing the labels takes a pass over the project, which the list does not wait for.
        self._listing, self._comparing = Latest(self), Latest(self)
        self._listing.succeeded.connect(self._show_runs)
        self._comparing.succeeded.connect(self._mark)

    @property
    def run(self) -> Run | None:
        number = self.currentIndex().row()
        return self.runs[number] if 0 <= number < len(self.runs) else None

    def reload(self, select: str = "") -> None:
        snapshot, self._wanted = self._session.project.snapshot(), select or self._wanted
        self._listing.run(lambda _progress: list_runs(snapshot))

    def _show_runs(self, runs: list[Run]) -> None:
        snapshot, wanted = (
            self._session.project.snapshot(),
            self._wanted or (self.run.name if self.run else ""),
        )
        self.runs, self._wanted = runs, ""
        self.blockSignals(True)
        self.clear()
        for run in runs:
            settings, best = run.record.settings, run.outcome.best
            model, score = f"{settings.size}, {settings.recipe}", f"{best.map50:.3f}" if best else ""
            item = QTreeWidgetItem(self, [run.name, "", score, run.labels_title, model])
            item.setTextAlignment(2, Qt.AlignmentFlag.AlignCenter)
            if run.name == wanted or run is runs[0]:
                self.setCurrentItem(item)
        self.blockSignals(False)
        self._mark(self._outdated)
        self._comparing.run(lambda _progress: outdated_runs(snapshot, runs))
        self.chosen.emit()

    def _mark(self, outdated: set[str]) -> None:
        self._outdated = outdated
        for number, run in enumerate(self.runs):
            if item := self.topLevelItem(number):
                changed = run.name in outdated
                item.setText(1, f"{_STATES[run.state]}, {OUTDATED}" if changed else _STATES[run.state])
                item.setIcon(1, theme.icon("problems", theme.ERROR) if changed else QIcon())


class RunChooser(Chooser):
    """Offers the runs that can predict. It looks again whenever it is shown."""

    listed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__("Model")
        self._session, self._wanted = session, ""
        self._runs: dict[str, Run] = {}
        self.setMinimumContentsLength(20)
        self._listing = Latest(self)
        self._listing.succeeded.connect(self._show_runs)

    @property
    def run(self) -> Run | None:
        return self._runs.get(self.value)

    def reload(self, select: str = "") -> None:
        snapshot, self._wanted = self._session.project.snapshot(), select or self._wanted
        self._listing.run(lambda _progress: list_runs(snapshot))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.reload()

    def _show_runs(self, runs: list[Run]) -> None:
        own_first = sorted(runs, key=lambda run: run.name.startswith("study-"))
        self._runs = {run.name: run for run in own_first if run.has_weights}
        self.offer({name: f"{name} (on {run.labels_title})" for name, run in self._runs.items()})
        self.choose(self._wanted)
        self._wanted = ""
        self.listed.emit()


def no_model_yet(session: Session, purpose: str) -> EmptyState:
    train = button("Train a model", lambda: session.open_page("train"), primary=True)
    return EmptyState("No model yet", f"Train one on your labels first. Then {purpose} here.", train)
