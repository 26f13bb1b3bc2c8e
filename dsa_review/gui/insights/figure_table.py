"""A figure as a tinted table whose cells open their boxes."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from dsa_review.gui import theme
from dsa_review.gui.files.table import TOP, Index, KeyboardTable, Role
from dsa_review.gui.widgets import Label, tooltip
from dsa_review.reports.insights import Figure

_WIDEST_HEADING = 220
_CELL_WIDTHS, _CELL_HEIGHTS = (64, 120), (26, 48)


class _Model(QAbstractTableModel):
    figure: Figure | None = None

    def rowCount(self, parent: Index = TOP) -> int:
        return len(self.figure.rows) if self.figure else 0

    def columnCount(self, parent: Index = TOP) -> int:
        return len(self.figure.columns) if self.figure else 0

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if self.figure is None or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        name = (self.figure.columns if orientation == Qt.Orientation.Horizontal else self.figure.rows)[
            section
        ]
        return name if role == Role.DisplayRole else tooltip(name)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        assert self.figure
        if role == Role.DisplayRole:
            return self.figure.text(index.row(), index.column())
        return float(self.figure.shades[index.row(), index.column()]) if role == Role.UserRole else None


class _Cell(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        tint = QColor(theme.ACCENT)
        tint.setAlphaF(0.8 * index.data(Role.UserRole))
        painter.fillRect(option.rect, tint)
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter, index.data())
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))


class FigureTable(KeyboardTable):
    opened = Signal(object)
    """A Selection, or None for a cell with no boxes behind it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._model = _Model(self)
        self.setModel(self._model)
        # A selected cell's fill would pass for a value, so the current one shows as a frame.
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setItemDelegate(_Cell(self))
        self.setCornerButtonEnabled(False)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self._corner = Label(role="muted")
        self._corner.setParent(self)
        self._corner.setContentsMargins(9, 5, 8, 0)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setMaximumWidth(_WIDEST_HEADING)
        self.clicked.connect(lambda index: self._open(index.row(), index.column()))
        self.entered_cell.connect(self._open)

    def show_figure(self, figure: Figure) -> None:
        was = self.currentIndex()
        row, column = max(was.row(), 0), max(was.column(), 0)
        self._model.beginResetModel()
        self._model.figure = figure
        self._model.endResetModel()
        self._corner.setText(figure.corner)
        self._corner.adjustSize()
        self.verticalHeader().setMinimumWidth(max(self._corner.width(), _CELL_WIDTHS[1]))
        self._fit_cells()
        self.setCurrentIndex(self._model.index(row, column))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cells()

    def _fit_cells(self) -> None:
        """By the table's own size, which a scroll bar that comes or goes does not change."""
        if not (figure := self._model.figure):
            return
        height = (self.height() - 2 * _CELL_HEIGHTS[0]) // len(figure.rows)
        width = (self.width() - _WIDEST_HEADING) // (len(figure.columns) + 1)
        self.verticalHeader().setDefaultSectionSize(int(np.clip(height, *_CELL_HEIGHTS)))
        narrowest = int(np.clip(width, *_CELL_WIDTHS))
        for number, name in enumerate(figure.columns):
            wanted = self.fontMetrics().horizontalAdvance(name) + 7 * theme.GRID
            self.setColumnWidth(number, min(max(wanted, narrowest), _WIDEST_HEADING))

    def _open(self, row: int, column: int) -> None:
        if self._model.figure:
            self.opened.emit(self._model.figure.behind(row, column))
