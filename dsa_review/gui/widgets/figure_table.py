"""A read-only table of figures, whose cells may be tinted as a heat map."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from dsa_review.gui import theme
from dsa_review.gui.widgets import Label, tooltip
from dsa_review.gui.widgets.table import TOP, Index, KeyboardTable, Role

_WIDEST_HEADING, _NARROWEST_CELL, _ROW_HEIGHT = 220, 56, 26


class FigureCell(NamedTuple):
    """Holds what one cell of a `FigureTable` shows."""

    text: str
    heat: float = 0
    """How strongly it is tinted: up to 1 in the accent colour, and down to -1 in the colour of errors."""
    hint: str = ""
    bold: bool = False


class _Model(QAbstractTableModel):
    columns: Sequence[str] = ()
    rows: Sequence[str] = ()
    cell: Callable[[int, int], FigureCell]

    def rowCount(self, parent: Index = TOP) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = TOP) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        name = (self.columns if orientation == Qt.Orientation.Horizontal else self.rows)[section]
        return name if role == Role.DisplayRole else tooltip(name)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        cell = self.cell(index.row(), index.column())
        return cell.text if role == Role.DisplayRole else tooltip(cell.hint)


class _CellPainter(QStyledItemDelegate):
    def __init__(self, model: _Model) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell, font = self._model.cell(index.row(), index.column()), QFont(option.font)
        tint = QColor(theme.ACCENT if cell.heat > 0 else theme.ERROR)
        tint.setAlphaF(cell.heat * (0.8 if cell.heat > 0 else -0.5))
        painter.fillRect(option.rect, tint)
        font.setBold(cell.bold)
        painter.setFont(font)
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter, cell.text)
        if option.state & QStyle.StateFlag.State_Selected:  # A fill would pass for a value.
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))


class FigureTable(KeyboardTable):
    """Shows figures under named rows and columns. Enter or a click sends `entered_cell`."""

    _rows_in_view = 0

    def __init__(self, name: str, opens_on_click: bool = True) -> None:
        """Without `opens_on_click`, it takes a double click."""
        super().__init__(name)
        self._model = _Model(self)
        self.setModel(self._model)
        self.setItemDelegate(_CellPainter(self._model))
        self.setCornerButtonEnabled(False)
        self._corner = Label(role="muted")
        self._corner.setParent(self)
        self._corner.setContentsMargins(9, 5, 8, 0)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.verticalHeader().setMaximumWidth(_WIDEST_HEADING)
        opening = self.clicked if opens_on_click else self.doubleClicked
        opening.connect(lambda index: self.entered_cell.emit(index.row(), index.column()))

    def fill(
        self,
        columns: Sequence[str],
        rows: Sequence[str],
        cell: Callable[[int, int], FigureCell],
        corner: str = "",
    ) -> None:
        """Show `cell(row, column)`, which is asked only for the cells in view. The current cell stays."""
        was, model = self.currentIndex(), self._model
        model.beginResetModel()
        model.columns, model.rows, model.cell = columns, rows, cell
        model.endResetModel()
        self.clearSpans()
        self._corner.setText(corner)
        self._corner.adjustSize()
        self.verticalHeader().setMinimumWidth(self._corner.width())
        texts = [cell(len(rows) - 1, column).text for column in range(len(columns) if rows else 0)]
        widest = max(map(self.fontMetrics().horizontalAdvance, texts), default=0)
        self.horizontalHeader().setMinimumSectionSize(max(widest + 4 * theme.GRID, _NARROWEST_CELL))
        self.set_current(max(was.row(), 0), max(was.column(), 0))

    def set_current(self, row: int, column: int) -> None:
        self.setCurrentIndex(self._model.index(row, column))

    def text(self, row: int, column: int) -> str:
        return self._model.cell(row, column).text

    def fit_rows(self, at_most: int) -> None:
        """Be just as tall as the rows need, and scroll beyond `at_most` of them."""
        self._rows_in_view = min(self._model.rowCount(), at_most)
        self.updateGeometries()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        if self._rows_in_view:
            bar = self.horizontalScrollBar()
            around = self.horizontalHeader().sizeHint().height() + 2 * self.frameWidth()
            around += bar.sizeHint().height() if bar.maximum() else 0
            self.setFixedHeight(around + self._rows_in_view * _ROW_HEIGHT)
