"""A table of any list, of any length, whose cells are plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from dsa_review.gui import theme
from dsa_review.gui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
TOP = QModelIndex()
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_FEWEST_ROWS, _FEWEST_LETTERS = 5, 24


@dataclass(frozen=True)
class Column[Row]:
    """Says how one column of a `ListTable` shows a row, and what the user may change in it."""

    title: str
    text: Callable[[Row], str]
    width: int = 0
    """In letters. The one column without it takes the rest."""
    number: bool = False
    hint: Callable[[Row], str] | None = None
    colour: Callable[[Row], str] | None = None
    ticked: Callable[[Row], bool | None] | None = None
    """None for a row without a check box."""
    tick: Callable[[Row, bool], object] | None = None
    rename: Callable[[Row, str], object] | None = None
    opens: bool = False
    """One click on it is enough to open the row."""


class _Model[Row](QAbstractTableModel):
    def __init__(self, view: QTableView, columns: Sequence[Column[Row]]) -> None:
        super().__init__(view)
        self.columns = columns
        self.rows: Sequence[Row] = ()

    def rowCount(self, parent: Index = TOP) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = TOP) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return self.columns[section].title
        if orientation == Qt.Orientation.Horizontal and role == Role.TextAlignmentRole:
            return RIGHT if self.columns[section].number else LEFT
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        column, flags = self.columns[index.column()], super().flags(index)
        flags |= Qt.ItemFlag.ItemIsUserCheckable if column.tick else Qt.ItemFlag.NoItemFlags
        return flags | Qt.ItemFlag.ItemIsEditable if column.rename else flags

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        row, column = self.rows[index.row()], self.columns[index.column()]
        if role in (Role.DisplayRole, Role.EditRole):
            return column.text(row)
        if role == Role.ToolTipRole:
            return tooltip((column.hint or column.text)(row))
        if role == Role.TextAlignmentRole:
            return RIGHT if column.number else LEFT
        if role == Role.ForegroundRole and column.colour:
            return QColor(column.colour(row))
        if role == Role.CheckStateRole and column.ticked and (ticked := column.ticked(row)) is not None:
            return Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked
        return None

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        row, column = self.rows[index.row()], self.columns[index.column()]
        if role == Role.CheckStateRole and column.tick:
            column.tick(row, Qt.CheckState(value) == Qt.CheckState.Checked)
        elif role == Role.EditRole and column.rename and value != column.text(row):
            column.rename(row, value)
        return True


class KeyboardTable(QTableView):
    """Lets Tab leave the table, and Enter open the current cell, on every system."""

    entered_cell = Signal(int, int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setHighlightSections(False)
        self.verticalHeader().setHighlightSections(False)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 3 * theme.GRID)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif index.isValid() and self.state() != QAbstractItemView.State.EditingState:
            self.entered_cell.emit(index.row(), index.column())


class ListTable[Row](KeyboardTable):
    """Shows a list of any length, a row for each element."""

    current_changed = Signal()

    def __init__(self, name: str, columns: Sequence[Column[Row]], empty: str = "") -> None:
        """`empty` shows in place of rows. A double click opens a cell as Enter does."""
        super().__init__(name)
        self.empty = empty
        self._model = _Model(self, columns)
        self.setModel(self._model)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        triggers = QAbstractItemView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.verticalHeader().hide()
        header, self._letter = self.horizontalHeader(), self.fontMetrics().horizontalAdvance("0")
        for number, column in enumerate(columns):
            header.resizeSection(number, max(column.width * self._letter, header.sectionSizeHint(number)))
        self.clicked.connect(partial(self._clicked, False))
        self.doubleClicked.connect(partial(self._clicked, True))
        self.selectionModel().currentRowChanged.connect(self.current_changed)

    @property
    def rows(self) -> Sequence[Row]:
        return self._model.rows

    @property
    def current(self) -> Row | None:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def set_rows(self, rows: Sequence[Row], current: int | None = None) -> None:
        """The current row keeps its number unless another is given."""
        was = self.currentIndex()
        if len(rows) == len(self.rows):
            self._model.rows = rows
            self.viewport().update()
        else:
            self._model.beginResetModel()
            self._model.rows = rows
            self._model.endResetModel()
        number = min(max(was.row(), 0) if current is None else current, len(rows) - 1)
        self.setCurrentIndex(self._model.index(number, max(was.column(), 0)))
        self.current_changed.emit()

    def edit_name(self) -> None:
        column = next(number for number, column in enumerate(self._model.columns) if column.rename)
        if self.current is not None:
            self.setCurrentIndex(self.currentIndex().siblingAtColumn(column))
            self.edit(self.currentIndex())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Space and F2 act on the row, whichever of its cells is current."""
        ticks = [column for column in self._model.columns if column.tick and column.ticked]
        if event.key() == Qt.Key.Key_Space and ticks and (row := self.current) is not None:
            assert ticks[0].tick and ticks[0].ticked
            if (ticked := ticks[0].ticked(row)) is not None:
                ticks[0].tick(row, not ticked)
        elif event.key() == Qt.Key.Key_F2 and any(column.rename for column in self._model.columns):
            self.edit_name()
        else:
            super().keyPressEvent(event)

    def _clicked(self, twice: bool, index: QModelIndex) -> None:
        column = self._model.columns[index.column()]
        if column.opens != twice and not (column.rename or column.tick):
            self.entered_cell.emit(index.row(), index.column())

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(40 * self._letter, _FEWEST_ROWS * self.verticalHeader().defaultSectionSize())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        elastic = [column.width for column in self._model.columns].index(0)
        others = self.horizontalHeader().length() - self.columnWidth(elastic)
        self.setColumnWidth(elastic, max(self.viewport().width() - others, _FEWEST_LETTERS * self._letter))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.MUTED))
                area = self.viewport().rect().adjusted(8 * theme.GRID, 0, -8 * theme.GRID, 0)
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.empty)
