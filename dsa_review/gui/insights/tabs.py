"""The Insights page's tabs: each has one figure, and a sentence on how to read it."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row, scrolling, set_role
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable
from dsa_review.reports.insights import SIZES_READING, Figure, Insights

if TYPE_CHECKING:
    from dsa_review.gui.insights.plots import Plot

_MOST_LABELERS, _MOST_MARKS = 6, 36
_ROWS_IN_VIEW = 10
_CLICK = "Click a cell to see its boxes in the gallery."


class Tab(QWidget):
    """Draws some of the insights when it is in view."""

    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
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
    """Shows bars or violins, for a crowd a few labelers at a time."""

    def __init__(self, session: Session, sizes: bool) -> None:
        super().__init__()
        self.reading = Label(role="muted", wrap=True)
        self._sizes, self._first, self._step = sizes, 0, 1
        self._session = session
        self.readout, self.shown = Label(wrap=True), Label()
        self.previous = button("Previous", partial(self._turn, -1), icon="previous")
        self.next = button("Next", partial(self._turn, 1), icon="next")
        self._pager = holder(row(self.shown, self.previous, self.next))
        footer = row(self.readout, self._pager)
        footer.setStretch(0, 1)
        self._body = column(self.reading, footer, margin=3, gap=3)
        self.setLayout(self._body)

    @cached_property
    def plot(self) -> Plot:
        from dsa_review.gui.insights.plots import Plot  # Slow to import, and the first tab has no plot.

        names = ("Box sizes", "Box area in px² (logarithmic)") if self._sizes else ("Label counts", "Boxes")
        self._body.insertWidget(1, plot := Plot(self._session, *names), 1)
        plot.opened.connect(self.opened)
        plot.described.connect(self._describe)
        plot.show()
        self._body.activate()
        return plot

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


class FigureSection(QWidget):
    """Shows one figure as a table that is as tall as its rows, under its title and how to read it."""

    opened = Signal(object)

    def __init__(self, title: str, choice: str = "") -> None:
        super().__init__()
        self.table, self.choice, self.reading = (
            FigureTable(title),
            Chooser(choice),
            Label(role="muted", wrap=True),
        )
        self._figure: Figure | None = None
        self.table.entered_cell.connect(self._open)
        heading = row(Label(title, "heading"), STRETCH, self.choice)
        self.setLayout(column(heading, self.reading, self.table, STRETCH))
        self.choice.setVisible(bool(choice))

    def show_figure(self, figure: Figure, lead: str = "") -> None:
        self._figure = figure
        self.reading.setText(f"{lead} {figure.reading}".strip())
        self.table.fill(
            figure.columns,
            figure.rows,
            lambda *cell: FigureCell(figure.text(*cell), float(figure.shades[cell])),
            figure.corner,
        )
        self.table.fit_rows(_ROWS_IN_VIEW)

    def _open(self, line: int, place: int) -> None:
        if self._figure:
            self.opened.emit(self._figure.behind(line, place))


class TablesTab(Tab):
    """Shows the habits, the agreement and the class confusion as tables whose cells open their boxes."""

    def __init__(self) -> None:
        super().__init__()
        self.habits = FigureSection("Each labeler")
        self.agreement = FigureSection("Agreement", "Agreement on")
        self.confusion = FigureSection("Class confusion", "Labeler")
        self.agreement.choice.offer({True: "Place and class", False: "Place alone"})
        for section in (self.habits, self.agreement, self.confusion):
            section.opened.connect(self.opened)
            section.choice.activated.connect(self.redraw)
        beside = row(self.agreement, self.confusion, gap=8)
        beside.setStretch(0, 1)
        beside.setStretch(1, 1)
        content = column(self.habits, beside, Label(_CLICK, "muted"), STRETCH, margin=3, gap=5)
        self.setLayout(column(scrolling(holder(content))))

    def draw(self, insights: Insights) -> None:
        self.confusion.choice.offer({None: "All together", **dict(enumerate(insights.evidence.labelers))})
        self.habits.show_figure(insights.habits)
        self.agreement.show_figure(insights.agreement(self.agreement.choice.value), insights.alpha_reading)
        self.confusion.show_figure(insights.confusion(self.confusion.choice.value))
