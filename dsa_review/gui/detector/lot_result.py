"""An inspection's figures as tables and charts. A click on any of them asks for the crops behind it."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGridLayout, QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from dsa_review.gui import theme
from dsa_review.gui.detector.lot_state import LotState
from dsa_review.gui.widgets import STRETCH, Label, column, holder, row
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable
from dsa_review.gui.widgets.table import Column, Index, ListTable
from dsa_review.inspection.figures import LotFigures
from dsa_review.reports import defectivity
from dsa_review.reports.defectivity import Bar, BarChart, DefectFilter, group_title
from dsa_review.reports.pages import ReportTable

_ROWS_IN_VIEW, _CHARTS = 8, 4


class _BarPainter(QStyledItemDelegate):
    chart = BarChart("")

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        own, area = self.chart.bars[index.row()].estimate, QRectF(option.rect).adjusted(4, 6, -4, -6)
        value, low, high = (area.width() * self.chart.share(end) for end in (own.value, own.low, own.high))
        painter.fillRect(QRectF(area.x(), area.y(), value, area.height()), QColor(theme.ACCENT))
        painter.fillRect(QRectF(area.x() + low, area.center().y() - 1, high - low, 2), QColor(theme.TEXT))


class _Chart(QWidget):
    """Shows a bar chart as a list, so that keys and screen readers reach every bar."""

    def __init__(self) -> None:
        super().__init__()
        self.title = Label(role="heading")
        columns: list[Column[Bar]] = [
            Column("", lambda bar: bar.name, 18, opens=True),
            Column("", lambda _bar: "", opens=True),
            Column("", lambda bar: bar.text, 22, opens=True),
        ]
        self.bars = ListTable("Bars", columns)
        self.bars.horizontalHeader().hide()
        self.bars.setAlternatingRowColors(False)
        self.bars.setSelectionMode(ListTable.SelectionMode.NoSelection)
        self.bars.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self._painter = _BarPainter(self)
        self.bars.setItemDelegateForColumn(1, self._painter)
        self.setLayout(column(self.title, self.bars, STRETCH, gap=1))

    def show_chart(self, chart: BarChart) -> None:
        self._painter.chart = chart
        self.title.setText(chart.title)
        self.bars.setAccessibleName(chart.title)
        self.bars.set_rows(chart.bars)
        rows = min(len(chart.bars), _ROWS_IN_VIEW)
        self.bars.setFixedHeight(
            rows * self.bars.verticalHeader().defaultSectionSize() + 2 * self.bars.frameWidth()
        )


class LotResult(QWidget):
    """Shows the findings, two groups to compare, the tables and the charts."""

    opened = Signal(DefectFilter)

    def __init__(self, state: LotState) -> None:
        super().__init__()
        self._state = state
        self._lot: LotFigures | None = None
        self._behind: dict[FigureTable, list[DefectFilter]] = {}
        self.findings, self.cautions = Label(wrap=True), Label(role="error", wrap=True)
        self.pair = Chooser("First group"), Chooser("Second group")
        for chooser in self.pair:
            chooser.activated.connect(self._compare)
        self._comparing = holder(row(Label("Compare"), self.pair[0], Label("with"), self.pair[1], STRETCH))
        self.groups, self.classes = FigureTable("By group"), FigureTable("By class")
        for table in (self.groups, self.classes):
            table.entered_cell.connect(
                lambda line, _place, own=table: self.opened.emit(self._behind[own][line])
            )
        self.class_group = Chooser("Group to show by class")
        self.class_group.activated.connect(self._show_classes)
        self.charts, grid = [_Chart() for _ in range(_CHARTS)], QGridLayout()
        grid.setSpacing(4 * theme.GRID)
        for number, chart in enumerate(self.charts):
            chart.bars.entered_cell.connect(
                lambda line, _place, own=chart: self.opened.emit(own.bars.rows[line].selection)
            )
            grid.addWidget(chart, *divmod(number, 2))
        reading = Label(
            "In brackets and as thin lines, 95 % intervals. Click a figure to see its crops.",
            "muted",
            wrap=True,
        )
        by_class = row(Label("By class", "heading"), self.class_group, STRETCH)
        top = (self.findings, self.cautions, row(self._comparing, STRETCH))
        self.setLayout(
            column(*top, self.groups, reading, by_class, self.classes, grid, STRETCH, margin=2, gap=3)
        )

    def show_lot(self, lot: LotFigures) -> None:
        self._lot = lot
        self.findings.setText(" ".join(defectivity.findings(lot)))
        self.cautions.setText(" ".join(defectivity.cautions(lot)))
        self.cautions.setVisible(bool(self.cautions.text()))
        for place, chooser in enumerate(self.pair):
            chooser.offer({None: "Choose a group"} | {name: group_title(name) for name in lot.comparable})
            if lot.leading_pair:
                chooser.choose(lot.leading_pair[place])
        self._comparing.setVisible(len(lot.comparable) > 1)
        self._fill(self.groups, *defectivity.group_table(lot))
        self.class_group.offer({name: group_title(name) for name in (None, *lot.groups)})
        self.class_group.setVisible(len(lot.groups) > 1)
        self._show_classes()
        charts = defectivity.charts(lot)
        for number, widget in enumerate(self.charts):
            widget.setVisible(number < len(charts))
            if number < len(charts):
                widget.show_chart(charts[number])

    def _show_classes(self) -> None:
        if self._lot:
            self._fill(self.classes, *defectivity.class_table(self._lot, self.class_group.value))

    def _fill(self, view: FigureTable, table: ReportTable, selections: list[DefectFilter]) -> None:
        self._behind[view], rows = selections, table.rows
        names = [line[0] for line in rows]
        view.fill(
            table.header[1:], names, lambda line, place: FigureCell(rows[line][place + 1]), table.header[0]
        )
        header = view.horizontalHeader()  # Intervals need far wider columns than counts do.
        header.setMinimumSectionSize(1)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        for place, texts in enumerate(list(zip(table.header, *rows, strict=True))[1:]):
            header.resizeSection(
                place, view.fontMetrics().horizontalAdvance(max(texts, key=len)) + 7 * theme.GRID
            )
        view.fit_rows(_ROWS_IN_VIEW)

    def _compare(self) -> None:
        pair = tuple(chooser.value for chooser in self.pair)
        if None not in pair and pair[0] != pair[1]:
            self._state.change(lambda inspection: inspection.changed(compared=pair))
