"""A grid of crops of any length. Only those in view are looked up, read and painted."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from PySide6.QtCore import (
    QEvent,
    QItemSelection,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent, QPen, QRegion, QStandardItemModel
from PySide6.QtWidgets import QFrame, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolTip

from dsa_review.editing.gallery import Crop
from dsa_review.gui import theme
from dsa_review.gui.images import crop_square
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import tooltip
from dsa_review.model.boxes import Corners
from dsa_review.model.errors import UserError
from dsa_review.project.items import REJECT

_KEPT_BYTES = 64 * 2**20
_FILES_IN_FLIGHT = 2
_PADDING = theme.GRID
Index = QModelIndex | QPersistentModelIndex


class Crops(Protocol):
    """Gives crops by row. It may make each one only when it is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> Crop: ...


class CropGrid(QListView):
    """Shows crops as tiles that can be selected."""

    opened = Signal(int)
    """A double click on this row."""
    selection_changed = Signal()

    def __init__(self, session: Session, side: int = 128) -> None:
        super().__init__()
        self.crops: Crops = ()
        self.side, self._session, self._images = side, session, session.images
        self.pictures: dict[tuple[Path, Corners], QImage | UserError] = {}
        self._wanted: dict[Path, dict[Corners, None]] = {}
        self._in_flight: set[Path] = set()
        # The model only counts. Qt visits every row to lay them out, which must not call into Python.
        self._rows = QStandardItemModel(0, 1, self)
        self.setModel(self._rows)
        self.setItemDelegate(_Tile(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Crops")
        self.doubleClicked.connect(lambda index: self.opened.emit(index.row()))
        self.selectionModel().selectionChanged.connect(self.selection_changed)
        self.selectionModel().currentChanged.connect(self._announce)

    def set_crops(self, crops: Crops, current: int = 0) -> None:
        """Select the row `current`, or the last one. The grid scrolls only if that is out of view."""
        self.selectionModel().clear()
        self.crops = crops
        self._rows.setRowCount(len(crops))
        self.select(current)
        self.viewport().update()

    def set_side(self, side: int) -> None:
        self.side = side
        self.forget_pictures()
        self.setItemDelegate(_Tile(self))
        self.scrollTo(self.currentIndex())

    def colour_of(self, crop: Crop) -> str:
        name = crop.verdict or crop.label
        return (
            theme.TIE if name is None else theme.ERROR if name == REJECT else self._session.class_colour(name)
        )

    def forget_pictures(self) -> None:
        self.pictures = {}
        self.viewport().update()

    def select(self, row: int) -> None:
        if len(self.crops):
            index = self._rows.index(min(max(row, 0), len(self.crops) - 1), 0)
            self.selectionModel().setCurrentIndex(index, self.selectionModel().SelectionFlag.ClearAndSelect)

    def select_rows(self, rows: Sequence[int]) -> None:
        """`rows` are sorted."""
        self.select(rows[0])
        selection, last = QItemSelection(), len(self.crops) - 1
        for span in np.split(np.array(rows), np.flatnonzero(np.diff(rows) > 1) + 1):
            selection.select(self._rows.index(int(span[0]), 0), self._rows.index(min(int(span[-1]), last), 0))
        self.selectionModel().select(selection, self.selectionModel().SelectionFlag.ClearAndSelect)

    def selected_rows(self) -> list[int]:
        return sorted(set().union(*self._selected_spans()))

    def selected_count(self) -> int:
        return sum(map(len, self._selected_spans()))

    def tile_size(self) -> QSize:
        return QSize(self.side + 2 * _PADDING, self.side + 3 * _PADDING + 2 * self.fontMetrics().height())

    def picture(self, crop: Crop) -> QImage | UserError | None:
        """None until it has been read. Asking is what has it read."""
        if (found := self.pictures.pop((crop.file, crop.box), None)) is None:
            self._wanted.setdefault(crop.file, {})[crop.box] = None
        else:
            self.pictures[crop.file, crop.box] = found
        return found

    def keyboardSearch(self, _text: str) -> None:
        """There is no text to find, and Qt would look through every row."""

    def visualRegionForSelection(self, _selection: QItemSelection) -> QRegion:
        """Qt would add up the place of every selected row."""
        return QRegion(self.viewport().rect())

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._wanted.clear()  # What has scrolled past is not worth reading.
        self.viewport().update()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(self.side // 3)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        for file in [file for file in self._wanted if file not in self._in_flight]:
            if len(self._in_flight) == _FILES_IN_FLIGHT:
                break
            boxes = list(self._wanted.pop(file))
            self._in_flight.add(file)
            done = partial(self._arrived, file, boxes, self.pictures)
            self._images.request_crops(self, file, boxes, self._pixels(), done)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            crop = self.crops[index.row()]
            picture = self.picture(crop)
            text = str(picture) if isinstance(picture, UserError) else crop.hint or crop.caption
            QToolTip.showText(event.globalPos(), tooltip(text), self)
            return True
        return super().viewportEvent(event)

    def _selected_spans(self) -> list[range]:
        selection = self.selectionModel().selection()
        return [range(span.top(), span.bottom() + 1) for span in map(selection.at, range(selection.count()))]

    def _pixels(self) -> int:
        return round(self.side * self.devicePixelRatioF())

    def _arrived(self, file: Path, boxes: list[Corners], kept: object, cut: list[QImage] | UserError) -> None:
        self._in_flight.discard(file)
        if kept is self.pictures:  # Or it was cut for a look that has been given up since.
            for number, box in enumerate(boxes):
                self.pictures[file, box] = cut if isinstance(cut, UserError) else cut[number]
        in_view = self.width() * self.height() // self.side**2
        while len(self.pictures) > max(_KEPT_BYTES // (4 * self._pixels() ** 2), 3 * in_view):
            del self.pictures[next(iter(self.pictures))]
        self._wanted.clear()
        self.viewport().update()

    def _announce(self, index: QModelIndex) -> None:
        if 0 <= index.row() < len(self.crops):
            crop = self.crops[index.row()]
            self.setAccessibleDescription(f"{crop.caption}, {crop.detail}")


class _Tile(QStyledItemDelegate):
    def __init__(self, grid: CropGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, _option: QStyleOptionViewItem, _index: Index) -> QSize:
        return self._grid.tile_size()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        grid, tile = self._grid, option.rect
        crop, selected = grid.crops[index.row()], bool(option.state & QStyle.StateFlag.State_Selected)
        frame = QRect(tile.x() + _PADDING, tile.y() + _PADDING, grid.side, grid.side)
        line = QRect(frame.x(), frame.bottom() + _PADDING, grid.side, grid.fontMetrics().height())
        painter.save()
        if selected:
            painter.fillRect(tile.adjusted(1, 1, -1, -1), QColor(theme.ACCENT))
        picture = grid.picture(crop)
        if isinstance(picture, QImage):
            painter.drawImage(frame, picture)
            x, y, side = crop_square(crop.box)
            x1, y1, x2, y2 = (np.array(crop.box) - (x, y, x, y)) * grid.side / side + (-2, -2, 2, 2)
            painter.setPen(QPen(QColor(grid.colour_of(crop)), 1.5))
            painter.drawRect(QRectF(frame.x() + x1, frame.y() + y1, x2 - x1, y2 - y1))
        else:
            painter.fillRect(frame, QColor(theme.RAISED))
            if picture:
                self._write(painter, frame, "Cannot be read", theme.ERROR)
        if crop.verdict:
            rejected = crop.verdict == REJECT
            plate = QRect(frame.x(), frame.y(), grid.side, line.height() + _PADDING)
            painter.fillRect(plate, QColor(0, 0, 0, 170))
            text = "Not a defect" if rejected else f"You chose {crop.verdict}"
            self._write(painter, plate, text, grid.colour_of(crop))
        self._write(painter, line, crop.caption, theme.TEXT)
        below = line.translated(0, line.height())
        self._write(painter, below, crop.detail, theme.TEXT if selected else theme.MUTED, small=True)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QPen(QColor(theme.TEXT), 1))
            painter.drawRect(tile.adjusted(0, 0, -1, -1))
        painter.restore()

    def _write(self, painter: QPainter, place: QRect, text: str, colour: str, small: bool = False) -> None:
        if small:
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
        painter.setPen(QColor(colour))
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, place.width())
        painter.drawText(place, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, text)
