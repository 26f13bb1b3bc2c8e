"""Small read-only tables of figures, whose cells may be tinted as a heat map."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from dsa_review.detector.metrics import Scores
from dsa_review.gui import theme
from dsa_review.gui.widgets import tooltip

_GOOD, _BAD = QColor("#1f7a5c"), QColor("#8f3a34")
HEADER_STYLE = f"""
QHeaderView {{ background: {theme.FIELD}; }}
QHeaderView::section, QTableCornerButton::section {{
    background: {theme.RAISED}; border: none; padding: 3px 8px;
}}
"""
_ROW_HEIGHT = 22


class Figure(NamedTuple):
    text: str
    heat: float = 0
    """From -1 for very bad to 1 for very good."""
    hint: str = ""
    bold: bool = False


class FigureTable(QTableWidget):
    opened = Signal(int, int)
    """By a double click or Enter."""
    _rows_in_view = 0

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setCornerButtonEnabled(False)
        self.setWordWrap(False)
        self.setStyleSheet(HEADER_STYLE)
        self.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setMaximumWidth(200)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
            header.setHighlightSections(False)
            header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.cellDoubleClicked.connect(self.opened)

    def fill(self, columns: Sequence[str], rows: Sequence[str], cells: Sequence[Sequence[Figure]]) -> None:
        self.clearSpans()
        self.setColumnCount(len(columns))
        self.setRowCount(len(rows))
        self.setHorizontalHeaderLabels(list(columns))
        self.setVerticalHeaderLabels(list(rows))
        widest = ""
        for row, figures in enumerate(cells):
            for column in range(len(columns)):
                self.setItem(
                    row, column, self._item(figures[column] if column < len(figures) else Figure(""))
                )
            if len(figures) < len(columns):  # A heading between the rows.
                self.setSpan(row, 0, 1, len(columns))
                for heading in filter(None, (self.item(row, column) for column in range(len(columns)))):
                    heading.setFlags(Qt.ItemFlag.NoItemFlags)
                    heading.setForeground(QColor(theme.TEXT))
            else:
                widest = max([widest, *(figure.text for figure in figures)], key=len)
        self.horizontalHeader().setMinimumSectionSize(
            max(self.fontMetrics().horizontalAdvance(widest) + 12, 48)
        )

    def fit_rows(self, at_most: int) -> None:
        self._rows_in_view = min(self.rowCount(), at_most)
        self.updateGeometries()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        if self._rows_in_view:
            bar = self.horizontalScrollBar()
            around = self.horizontalHeader().sizeHint().height() + 2 * self.frameWidth()
            around += bar.sizeHint().height() if bar.maximum() else 0
            self.setFixedHeight(around + self._rows_in_view * _ROW_HEIGHT)

    def text(self, row: int, column: int) -> str:
        item = self.item(row, column)
        return item.text() if item else ""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentItem():
            self.opened.emit(self.currentRow(), self.currentColumn())
        else:
            super().keyPressEvent(event)

    def _item(self, figure: Figure) -> QTableWidgetItem:
        item = QTableWidgetItem(figure.text)
        item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        item.setToolTip(tooltip(figure.hint))
        cold, hot = QColor(theme.FIELD), _GOOD if figure.heat > 0 else _BAD
        ends = zip((cold.red(), cold.green(), cold.blue()), (hot.red(), hot.green(), hot.blue()), strict=True)
        item.setBackground(QColor(*(round(low + (high - low) * abs(figure.heat)) for low, high in ends)))
        if figure.bold:
            font = self.font()
            font.setBold(True)
            item.setFont(font)
        return item


def show_scores(table: FigureTable, variants: dict[str, Scores]) -> None:
    """A row per class and one for the mean. `variants` are by what to add to their columns' names."""
    first = next(iter(variants.values()))
    columns = [f"{metric}{variant}" for metric in ("AP@0.5", "AP@0.5:0.95") for variant in variants]
    labels = [own.labels for own in first.classes.values()]
    estimates = [
        [one.classes[name].ap50 for one in variants.values()]
        + [one.classes[name].ap50_95 for one in variants.values()]
        for name in first.classes
    ]
    means = [one.map50 for one in variants.values()] + [one.map50_95 for one in variants.values()]
    cells = [
        [Figure(f"{count:,}", bold=not row), *(Figure(str(one), one.value**2, bold=not row) for one in own)]
        for row, (count, own) in enumerate(zip([sum(labels), *labels], [means, *estimates], strict=True))
    ]
    table.fill(["Test labels", *columns], ["Mean (mAP)", *first.classes], cells)
    table.fit_rows(6)
