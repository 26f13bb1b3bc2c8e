"""A study's results: every model and labeler against every dataset, with the classes of the chosen cell."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from dsa_review.detector.metrics import Estimate, Scores
from dsa_review.experiments.study import Cell, Study
from dsa_review.experiments.study_tables import StudyTable, caption, tables
from dsa_review.gui.detector.tables import show_scores
from dsa_review.gui.widgets import STRETCH, Label, button, column, row
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable
from dsa_review.model.wording import counted

Metric = tuple[str | None, bool]
"""A class or the mean, and whether at IoU 0.5:0.95."""
_ROWS_IN_VIEW = 20


class HeatMap(QWidget):
    """Shows a study's scores as a tinted table."""

    opened = Signal(object, int)
    """A cell, and which of its sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.study: Study | None = None
        self._tables: list[StudyTable] = []
        self.cells: list[tuple[Cell | None, ...]] = []
        self.figure_choice, self.size_choice = (
            Chooser("FigureCell to show"),
            Chooser("Size of the model to show"),
        )
        self.size_choice.setMinimumContentsLength(6)
        self.figure_choice.currentIndexChanged.connect(self._fill)
        self.table, self.classes = (
            FigureTable("Heat map", opens_on_click=False),
            FigureTable("Scores by class"),
        )
        self.table.selectionModel().currentChanged.connect(self._show_cell)
        self.table.entered_cell.connect(lambda: self._open())
        self.caption, self.cell_title = Label(role="muted", wrap=True), Label(role="heading", wrap=True)
        self.open_button = button("Show the boxes", self._open, icon="eye")
        self.tools = row(
            Label("Trained on the row, tested on the column", "heading", wrap=True),
            STRETCH,
            self.figure_choice,
        )
        self.tools.setStretch(0, 100)
        below = row(self.cell_title, STRETCH, self.size_choice, self.open_button)
        below.setStretch(0, 100)
        self.setLayout(column(self.tools, self.table, below, self.classes, self.caption, STRETCH))

    @property
    def cell(self) -> Cell | None:
        line, place = self.table.currentIndex().row(), self.table.currentIndex().column()
        return self.cells[line][place] if line >= 0 and self.cells[line] else None

    def show_study(self, study: Study) -> None:
        self.study, self._tables = study, tables(study)
        titles: dict[Metric, str] = {(None, False): "mAP@0.5", (None, True): "mAP@0.5:0.95"}
        names = dict.fromkeys(name for cell in study.cells for name in cell.scores.classes)
        self.figure_choice.offer(titles | {(name, False): f"AP@0.5 of {name}" for name in names})
        self.size_choice.offer({number: f"Size {size}" for number, size in enumerate(study.design.sizes)})
        self.caption.setText(" ".join([caption(study), *study.notes]))
        self.table.set_current(-1, -1)
        self._fill()
        # The last model on its own labels: final on final, which is what the project is for.
        self.table.set_current(len(self._tables[0].rows), len(study.sources) - 1)

    def _fill(self) -> None:
        assert self.study
        self.cells, names, figures = [], [], []
        for table in self._tables:
            self.cells += [(), *table.rows.values()]
            names += ["", *table.rows]
            figures.append([FigureCell(table.title, bold=True)] * len(self.study.sources))
            figures += [[self._figure(cell) for cell in cells] for cells in table.rows.values()]
        self.table.fill(
            [f"on {source.title}" for source in self.study.sources],
            names,
            lambda line, place: figures[line][place],
        )
        for line, cells in enumerate(self.cells):
            if not cells:
                self.table.setSpan(line, 0, 1, len(self.study.sources))
        self.table.fit_rows(_ROWS_IN_VIEW)

    def _figure(self, cell: Cell | None) -> FigureCell:
        estimate = _estimate(cell.scores, self.figure_choice.value) if cell else None
        if estimate is None:
            return FigureCell("–", hint="No test label to score against.")
        text = f"{estimate.value:.2f}  ({estimate.low:.2f}–{estimate.high:.2f})"
        return FigureCell(text, estimate.value**2, str(estimate))

    def _show_cell(self) -> None:
        cell = self.cell
        self.open_button.setEnabled(cell is not None)
        self.classes.setEnabled(cell is not None)
        self.size_choice.setVisible(cell is not None and len(cell.runs) > 1)
        if cell:
            self.cell_title.setText(cell_title(cell))
            show_scores(self.classes, {"": cell.scores})

    def _open(self) -> None:
        if self.cell:
            self.opened.emit(self.cell, self.size_choice.value)


def cell_title(cell: Cell) -> str:
    who = f"Labeler {cell.train.title}" if cell.kind == "labeler" else f"The model of {cell.train.title}"
    rules = ", with the rules," if cell.kind == "model with rules" else ""
    return f"{who}{rules} on {counted(cell.scores.images, 'test image')} of {cell.test.title}"


def _estimate(scores: Scores, metric: Metric) -> Estimate | None:
    name, strict = metric
    if name is None:
        return scores.map50_95 if strict else scores.map50
    return scores.classes[name].ap50 if name in scores.classes else None
