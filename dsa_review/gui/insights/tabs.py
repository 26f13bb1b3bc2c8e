"""The Insights page's tabs: each has one figure, and a sentence on how to read it."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QWidget

from dsa_review.gui.insights.plots import Plot
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row, set_role
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable
from dsa_review.reports.insights import ALPHA_READING, SIZES_READING, Figure, Insights

_MOST_LABELERS, _MOST_MARKS = 6, 36
_CLICK = "Click a cell to see its boxes in the gallery."


class Tab(QWidget):
    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.reading = Label(wrap=True)
        self._insights: Insights | None = None

    def show_insights(self, insights: Insights) -> None:
        if insights is not self._insights:
            self._insights = insights
            self.draw(insights)

    def redraw(self) -> None:
        if self._insights:
            self.draw(self._insights)

    def draw(self, insights: Insights) -> None:
        raise NotImplementedError


class PlotTab(Tab):
    """A crowd is shown a few labelers at a time."""

    def __init__(self, sizes: bool) -> None:
        super().__init__()
        self._sizes, self._first, self._step = sizes, 0, 1
        self.plot = (
            Plot("Box sizes", "Box area in px² (logarithmic)") if sizes else Plot("Label counts", "Boxes")
        )
        self.readout, self.shown = Label(wrap=True), Label()
        self.previous = button("Previous", partial(self._turn, -1), icon="previous")
        self.next = button("Next", partial(self._turn, 1), icon="next")
        self._pager = holder(row(self.shown, self.previous, self.next))
        footer = row(self.readout, self._pager)
        footer.setStretch(0, 1)
        self.setLayout(column(self.reading, self.plot, footer, margin=3, gap=3))
        self.plot.opened.connect(self.opened)
        self.plot.described.connect(self._describe)

    def draw(self, insights: Insights) -> None:
        count = len(insights.evidence.labelers)
        self._step = min(max(_MOST_MARKS // len(insights.evidence.names), 3), _MOST_LABELERS)
        self._first = self._first if self._first < count else 0
        labelers = range(self._first, min(self._first + self._step, count))
        self.shown.setText(f"Labelers {labelers.start + 1} to {labelers.stop} of {count}")
        self._pager.setVisible(len(labelers) < count)
        self.previous.setEnabled(labelers.start > 0)
        self.next.setEnabled(labelers.stop < count)
        self.reading.setText(SIZES_READING if self._sizes else insights.counts.reading)
        (self.plot.show_sizes if self._sizes else self.plot.show_counts)(insights, labelers)

    def _turn(self, way: int) -> None:
        self._first = max(self._first + way * self._step, 0)
        self.redraw()

    def _describe(self, text: str) -> None:
        set_role(self.readout, "" if text else "muted")
        self.readout.setText(
            text or f"Click a {'shape' if self._sizes else 'bar'} to see its boxes in the gallery."
        )


class TableTab(Tab):
    def __init__(self, name: str, click: str = _CLICK, choice: str = "") -> None:
        super().__init__()
        self.table, self.choice = FigureTable(name), QComboBox()
        self.choice.setAccessibleName(choice)
        self.choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.choice.activated.connect(self.redraw)
        self._figure: Figure | None = None
        self.table.entered_cell.connect(self._open)
        chooser = [row(Label(choice), self.choice, STRETCH)] if choice else []
        self.body = column(*chooser, self.reading, self.table, Label(click, "muted"), margin=3, gap=3)
        self.body.setStretchFactor(self.table, 1)
        self.setLayout(self.body)

    def show_figure(self, figure: Figure) -> None:
        self.reading.setText(figure.reading)
        self._figure = figure
        self.table.fill(
            figure.columns,
            figure.rows,
            lambda *cell: FigureCell(figure.text(*cell), float(figure.shades[cell])),
            figure.corner,
        )

    def _open(self, line: int, place: int) -> None:
        if self._figure:
            self.opened.emit(self._figure.behind(line, place))


class AgreementTab(TableTab):
    def __init__(self) -> None:
        super().__init__(
            "Agreement", "Click a cell to see the boxes on which the two disagree.", "Agreement on"
        )
        self.choice.addItems(["Place and class", "Place alone"])
        self.alphas = [
            (Label(role="heading"), Label(role="title"), Label(role="muted", wrap=True)) for _ in range(2)
        ]
        cards = row(gap=3)
        for title, value, reading in self.alphas:
            card = QFrame()
            set_role(card, "notice")
            inside = row(value, column(title, reading, gap=1), margin=3, gap=4)
            inside.setStretch(1, 1)
            card.setLayout(inside)
            reading.setAlignment(Qt.AlignmentFlag.AlignTop)
            cards.addWidget(card, 1)
        self.body.insertLayout(0, column(Label(ALPHA_READING, wrap=True), cards))

    def draw(self, insights: Insights) -> None:
        self.show_figure(insights.agreement(with_class=self.choice.currentIndex() == 0))
        for labels, texts in zip(self.alphas, insights.alphas, strict=True):
            for label, text in zip(labels, texts, strict=True):
                label.setText(text)


class ConfusionTab(TableTab):
    def __init__(self) -> None:
        super().__init__("Class confusion", choice="Labeler")

    def draw(self, insights: Insights) -> None:
        names = ["All together", *insights.evidence.labelers]
        if names != [self.choice.itemText(number) for number in range(self.choice.count())]:
            self.choice.clear()
            self.choice.addItems(names)
        number = self.choice.currentIndex()
        self.show_figure(insights.confusion(number - 1 if number else None))


class HabitsTab(TableTab):
    def __init__(self) -> None:
        super().__init__("Habits", "Click a count or a box size to see its boxes in the gallery.")

    def draw(self, insights: Insights) -> None:
        self.show_figure(insights.habits)
