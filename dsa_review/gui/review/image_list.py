"""The project's images, with a filter and how much is open on each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHeaderView,
    QLineEdit,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from dsa_review.gui import theme
from dsa_review.gui.widgets import Label, column, tooltip
from dsa_review.model.boxes import Flags, Ints
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.items import TITLES, Listing
from dsa_review.project.queues import Queues
from dsa_review.project.states import ImageState

Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_MARKS = {ImageState.UNLABELLED: "○", ImageState.PROPOSED: "◇", ImageState.IN_PROGRESS: "◐"}
_ALL, _OPEN = -1, -2


class _Images(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.images: Sequence[ImageInfo] = ()
        self.shown: Ints = np.empty(0, np.int64)
        self.ties = self.others = self.states = self.shown
        """Per image: open ties, the items of the current queue if that is another, and its state."""

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        image = self.shown[index.row()]
        state = ImageState(self.states[image]).title
        text = f"{self.images[image].path}, {state}, {counted(int(self.ties[image]), 'open question')}"
        return text if role == Qt.ItemDataRole.DisplayRole else tooltip(text)


class _Row(QStyledItemDelegate):
    """Paints straight from the arrays: Qt's own delegate would ask the model seven times per row."""

    def __init__(self, model: _Images) -> None:
        super().__init__(model)
        self._model = model
        self._text, self._current = QColor(theme.TEXT), QColor(theme.LINE)
        self._count_colours = QColor(theme.TIE), QColor(theme.MUTED)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, rect, metrics = self._model, option.rect, option.fontMetrics
        image = model.shown[index.row()]
        if option.state & QStyle.StateFlag.State_Selected:
            has_focus = option.state & QStyle.StateFlag.State_HasFocus
            painter.fillRect(rect, QColor(theme.ACCENT) if has_focus else self._current)
        rect = rect.adjusted(2 * theme.GRID, 0, -2 * theme.GRID, 0)
        if (state := ImageState(model.states[image])) != ImageState.DONE:
            painter.setPen(self._count_colours[1])
            painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, _MARKS[state])
            rect.setLeft(rect.left() + metrics.horizontalAdvance(_MARKS[state]) + theme.GRID)
        for count, colour in zip((model.ties[image], model.others[image]), self._count_colours, strict=True):
            if count:
                painter.setPen(colour)
                painter.drawText(
                    rect, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, str(count)
                )
                rect.setRight(rect.right() - metrics.horizontalAdvance(str(count)) - 2 * theme.GRID)
        painter.setPen(self._text)
        name = metrics.elidedText(model.images[image].path, Qt.TextElideMode.ElideMiddle, rect.width())
        painter.drawText(rect, Qt.AlignmentFlag.AlignVCenter, name)


class _Filter(QLineEdit):
    left = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.left.emit()
        else:
            super().keyPressEvent(event)


class ImageList(QWidget):
    """Lists the images that pass its filter, each with its open items."""

    chosen = Signal(int)
    finished = Signal()
    """The keys may go back to the canvas."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Images(self)
        self._current = 0
        self._is_syncing = False
        self._keys: list[str] | None = None
        self._named: Ints = np.empty(0, np.int64)
        self._open = self._named
        self._within: Flags | None = None
        self.filter = _Filter(placeholderText="Find an image", clearButtonEnabled=True)
        self.filter.setAccessibleName("Find an image")
        self.filter.addAction(
            QAction(theme.icon("search", theme.MUTED), "Find", self), QLineEdit.ActionPosition.LeadingPosition
        )
        self.filter.textChanged.connect(self._match_names)
        self.filter.returnPressed.connect(self._choose_first)
        self.filter.left.connect(self.finished)
        self.only = QComboBox()
        self.only.setAccessibleName("Which images to list")
        self.only.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.only.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.only.addItem("All images", _ALL)
        self.only.addItem("", _OPEN)
        for state in ImageState:
            self.only.addItem(f"{_MARKS.get(state, '')} {state.title.capitalize()}".strip(), int(state))
        self.only.currentIndexChanged.connect(self._narrow)
        self.only.activated.connect(self.finished)
        self._nothing = Label("No image matches. Clear the filter.", "muted", wrap=True)
        self.table = table = QTableView()
        table.setAccessibleName("Images, with their open ties")
        table.setModel(self._model)
        table.setItemDelegate(_Row(self._model))
        table.setShowGrid(False)
        table.setTabKeyNavigation(False)
        table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 2 * theme.GRID)
        table.horizontalHeader().hide()
        table.verticalHeader().hide()
        table.selectionModel().currentRowChanged.connect(self._row_chosen)
        table.clicked.connect(self.finished)
        self.setLayout(column(self.filter, self.only, self._nothing, table, gap=1))

    @property
    def shown(self) -> Ints:
        return self._model.shown

    def neighbour(self, by: int) -> int | None:
        """The next or previous image that passes the filter."""
        place = int(np.searchsorted(self.shown, self._current, "right" if by > 0 else "left"))
        place += by - (by > 0)
        return int(self.shown[place]) if 0 <= place < len(self.shown) else None

    def show_state(
        self, images: Sequence[ImageInfo], current: int, kind: Listing, queues: Queues | None
    ) -> None:
        """`queues` is None while they are being worked out."""
        model, none = self._model, np.zeros(len(images), np.int64)
        self._current, self._open = current, queues.open[kind] if queues else none
        self._within = queues.within if queues and queues.batch else None
        model.ties = queues.open["tie"] + queues.open["doubtful"] if queues else none
        model.others = none if kind in ("tie", "doubtful", "unreviewed") else self._open
        model.states = queues.states if queues else none + ImageState.DONE
        self.only.setItemText(1, f"With {TITLES[kind].lower()}")
        if images is not model.images:
            model.images, self._keys = images, None
            self._match_names()
        else:
            self._narrow()
        self.table.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        QTimer.singleShot(0, self, lambda: self.table.scrollTo(self.table.currentIndex()))

    def _match_names(self) -> None:
        images, words = self._model.images, name_key(self.filter.text()).split()
        named: Sequence[int] = range(len(images))
        for word in words:
            self._keys = self._keys or [name_key(image.path) for image in images]
            named = [image for image in named if word in self._keys[image]]
        self._named = np.array(named, np.int64)
        self._narrow()

    def _narrow(self) -> None:
        model, shown, only = self._model, self._named, self.only.currentData()
        if self._within is not None:
            shown = shown[self._within[shown]]
        if only != _ALL:
            shown = shown[self._open[shown] > 0 if only == _OPEN else model.states[shown] == only]
        self._is_syncing = True
        if shown is not model.shown and not np.array_equal(shown, model.shown):
            model.beginResetModel()
            model.shown = shown
            model.endResetModel()
        place = int(np.searchsorted(shown, self._current))
        is_listed = place < len(shown) and shown[place] == self._current
        self.table.setCurrentIndex(model.index(place) if is_listed else _ROOT)
        self._is_syncing = False
        self._nothing.setVisible(not len(shown))

    def _row_chosen(self, index: QModelIndex) -> None:
        if index.isValid() and not self._is_syncing:
            self.chosen.emit(int(self.shown[index.row()]))

    def _choose_first(self) -> None:
        if len(self.shown) and self.filter.text():
            self.chosen.emit(int(self.shown[0]))
        self.finished.emit()
