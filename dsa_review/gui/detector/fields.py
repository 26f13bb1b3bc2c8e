"""The fields that several of these pages share."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QFileDialog,
    QFrame,
    QListWidget,
    QListWidgetItem,
    QScrollArea,
    QWidget,
)

from dsa_review.detector.recipes import SCRATCH, Size
from dsa_review.detector.runs import Run
from dsa_review.detector.weights import download_weights, pretrained_weights
from dsa_review.exporting.datasets import dataset_names
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.widgets import STRETCH, Label, Part, button, column, holder, row
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.project.project import Project

SIZE_TITLES = {
    "n": "n: smallest and quickest",
    "s": "s: small",
    "m": "m: medium",
    "l": "l: large, for a GPU",
    "x": "x: largest, for a GPU",
}
RECIPE_TITLES = {"fast": "Fast: patches around the labels", "paper": "Paper: whole frames, for a GPU"}
_DATASET_TITLES = {"final": "Final labels", "combined": "Combined labels, before the rules"}
_SIDE_WIDTH = 332
_ROWS_IN_VIEW = 4


class Ticks(QListWidget):
    """A short list of values to tick."""

    def __init__(self, name: str, ticked_at_first: bool) -> None:
        super().__init__()
        self._values: list[str] = []
        self._ticked_at_first = ticked_at_first
        self.setAccessibleName(name)
        self.setStyleSheet("QListView::item { height: 22px; }")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def offer(self, titles: Mapping[str, str]) -> None:
        if list(titles) == self._values:
            return
        earlier = {value: value in self.ticked() for value in self._values}
        self._values = list(titles)
        self.clear()
        for title in titles.values():
            self.addItem(QListWidgetItem(title))
        self.tick(tuple(value for value in titles if earlier.get(value, self._ticked_at_first)))
        rows = len(titles) if len(titles) <= _ROWS_IN_VIEW + 1 else _ROWS_IN_VIEW + 0.5
        self.setFixedHeight(round(rows * self.sizeHintForRow(0)) + 2 * self.frameWidth() + 2)

    def tick(self, values: tuple[str, ...]) -> None:
        for number, value in enumerate(self._values):
            self.item(number).setCheckState(
                Qt.CheckState.Checked if value in values else Qt.CheckState.Unchecked
            )

    def ticked(self, wanted: bool = True) -> tuple[str, ...]:
        states = (self.item(number).checkState() == Qt.CheckState.Checked for number in range(self.count()))
        return tuple(value for value, state in zip(self._values, states, strict=True) if state == wanted)


class _OptionalNumber(QDoubleSpinBox):
    """Zero stands for none, and shows as words."""

    def __init__(self, name: str, none: str, decimals: int, suffix: str = "") -> None:
        super().__init__(decimals=decimals, maximum=100_000, suffix=suffix)
        self.setAccessibleName(name)
        self.setSpecialValueText(none)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.text() == self.specialValueText():
            self.selectAll()  # A digit must replace the words, since it cannot be typed among them.
        super().keyPressEvent(event)


class MinutesField(_OptionalNumber):
    """Takes a time limit in minutes, or none."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "No limit", 1, " min")

    @property
    def minutes(self) -> float | None:
        return self.value() or None


class EpochsField(_OptionalNumber):
    """Takes a number of epochs, or leaves it to the recipe."""

    def __init__(self) -> None:
        super().__init__("Epochs", "Automatic", 0)
        self.setToolTip("How often training goes through the labels.")

    @property
    def epochs(self) -> int | None:
        return int(self.value()) or None


class WeightsField(QWidget):
    """Chooses what a training starts from. Only its Download button uses the network."""

    def __init__(self, runner: Runner, size: Chooser) -> None:
        super().__init__()
        self._runner, self._size = runner, size
        self._file: Path | None = None
        self._runs: dict[tuple[str, Size], str] = {}
        self.chooser, self.note = Chooser("Starting weights"), Label(role="muted", wrap=True)
        self.download_button = button("Download", self.download, icon="download")
        self.download_button.setToolTip("Fetches the pretrained weights from huggingface.co. Sends no data.")
        self.file_button = button("File…", self.choose_file, icon="file")
        self.setLayout(column(self.chooser, row(self.download_button, self.file_button, STRETCH), gap=1))
        self.note.setParent(self)  # Until a form takes it, or showing it would open a window.
        size.currentIndexChanged.connect(self.look_again)
        self.chooser.currentIndexChanged.connect(self._explain)
        self._has_pretrained = False
        self.look_again()

    @property
    def weights(self) -> str | None:
        return None if self.run else self.chooser.value

    @property
    def run(self) -> str | None:
        """The name of the earlier run that is chosen, if one is."""
        return self.chooser.value[0] if self.chooser.value in self._runs else None

    def offer_runs(self, runs: list[Run]) -> None:
        usable = (run for run in runs if run.has_weights)
        self._runs = {(run.name, run.record.settings.size): f"The run {run.name}" for run in usable}
        self.look_again()

    def look_again(self) -> None:
        had, self._has_pretrained = self._has_pretrained, pretrained_weights(self._size.value) is not None
        titles: dict[object, str] = {None: "Pretrained on COCO"} if self._has_pretrained else {}
        titles[SCRATCH] = "Nothing: from scratch"
        if self._file:
            titles[str(self._file)] = self._file.name
        self.chooser.offer(titles | self._runs)
        if self._has_pretrained and not had and self.weights == SCRATCH:
            self.chooser.choose(None)
        self.download_button.setVisible(not self._has_pretrained)
        self._explain()

    def download(self) -> None:
        size: Size = self._size.value
        self._runner.start(
            "Connecting", lambda watch, _ties: download_weights(size, watch.progress), self._downloaded
        )

    def choose_file(self) -> None:
        file, _ = QFileDialog.getOpenFileName(self, "Choose starting weights", "", "YOLOv8 weights (*.pt)")
        if file:
            self._file = Path(file)
            self.look_again()
            self.chooser.choose(str(self._file))
            self._explain()

    def _downloaded(self, file: Path) -> None:
        self.look_again()
        self._runner.tell(f"Saved {file.name}. Trainings of that size now start from it.")

    def _explain(self) -> None:
        self._size.setEnabled(not self.run)
        if self.run:
            self._size.choose(self.chooser.value[1])
            self.note.setText("It keeps what that run has learnt, so a short training is enough.")
        else:
            self.note.setText("Training starts from scratch. Pretrained weights usually learn sooner.")
        self.note.setVisible(bool(self.run) or (self.weights == SCRATCH and not self._has_pretrained))


def dataset_titles(project: Project) -> dict[str, str]:
    return {
        name: _DATASET_TITLES.get(name, f"Labels of {name}") for name in dataset_names(project.snapshot())
    }


def partition_titles(project: Project) -> dict[str, str]:
    return {name: name or "(top folder)" for name in project.evidence.partitions}


class _Settings(QScrollArea):
    """As tall as its content, where there is room for that."""

    def __init__(self, content: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._content = content
        self.setWidget(content)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def sizeHint(self) -> QSize:
        # As if beside the scroll bar: once shown, it wraps the text further, which would keep it there.
        height = self._content.heightForWidth(_SIDE_WIDTH - self.verticalScrollBar().sizeHint().width())
        return QSize(_SIDE_WIDTH, height if height > 0 else self._content.sizeHint().height())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().viewportEvent(event)


def side_panel(*settings: Part, start: Part) -> QWidget:
    """The settings scroll on a small screen. `start` stays in view."""
    area = _Settings(holder(column(*settings, STRETCH, margin=1, gap=3)))
    panel = holder(column(area, column(start, margin=1), STRETCH, gap=1))
    panel.setFixedWidth(_SIDE_WIDTH)
    return panel


def skipped_rules_note(rules: tuple[str, ...]) -> list[str]:
    return [f"Skipped, since predictions have no labelers: {rule}." for rule in rules]
