"""A list of rules or proposals, each a card of wrapped text."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QDropEvent, QFont, QFontMetrics, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from dsa_review.gui import theme

_PAD = 2 * theme.GRID
_TICK = 24
_Index = QModelIndex | QPersistentModelIndex


class Card(NamedTuple):
    """Holds the text of one entry in a `CardList`."""

    title: str
    text: str
    note: str
    enabled: bool | None = None
    """None for a card without a tick box."""
    is_warning: bool = False


class CardList(QListWidget):
    """Lists cards of wrapped text, which may be ticked and dragged."""

    chosen = Signal(int)
    toggled = Signal(int)
    moved = Signal(int, int)
    """A card was dragged from one row to another. The list changes only through `show_cards`."""

    def __init__(self, name: str, movable: bool = False) -> None:
        super().__init__()
        self.cards: Sequence[Card] = ()
        self.setAccessibleName(name)
        self.setItemDelegate(_CardPainter(self))
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        if movable:
            self.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.itemSelectionChanged.connect(self._selected)

    def show_cards(self, cards: Sequence[Card], current: int | None) -> None:
        with QSignalBlocker(self):
            # Items are reused, so that a click or a drag in progress keeps its item.
            while self.count() > len(cards):
                self.takeItem(self.count() - 1)
            self.cards = cards
            self.addItems([""] * (len(cards) - self.count()))
            for number, card in enumerate(cards):
                state = " (off)" if card.enabled is False else ""
                self.item(number).setText(". ".join(filter(None, (card.title, card.text + state, card.note))))
            if current is None:
                self.clearSelection()
            else:
                self.setCurrentRow(current)
        self.scheduleDelayedItemsLayout()
        self.setVisible(bool(cards))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(0, sum(map(self.sizeHintForRow, range(self.count()))) + 2 * self.frameWidth() + 2)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, min(self.sizeHint().height(), 96))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.updateGeometry()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        number = self.indexAt(event.position().toPoint()).row()
        super().mousePressEvent(event)
        if number >= 0 and self.cards[number].enabled is not None and event.position().x() < _PAD + _TICK:
            self.toggled.emit(number)

    def dropEvent(self, event: QDropEvent) -> None:
        target = self.indexAt(event.position().toPoint()).row()
        event.setDropAction(Qt.DropAction.IgnoreAction)
        event.accept()
        self.moved.emit(self.currentRow(), target if target >= 0 else self.count() - 1)

    def _selected(self) -> None:
        for item in self.selectedItems():
            self.chosen.emit(self.row(item))


class _CardPainter(QStyledItemDelegate):
    def __init__(self, view: CardList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, _option: QStyleOptionViewItem, index: _Index) -> QSize:
        lines = self._lines(index.row())
        return QSize(0, lines[-1][0].bottom() + _PAD if lines else 0)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        card, frame = self._view.cards[index.row()], option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(frame, QColor(theme.RAISED))
            painter.fillRect(frame.x(), frame.y(), 3, frame.height(), QColor(theme.ACCENT))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor(theme.ACCENT))
            painter.drawRect(frame.adjusted(0, 0, -1, -1))
        if card.enabled is not None:
            tick = QRect(frame.x() + _PAD + 2, frame.y() + _PAD, 15, 15)
            painter.setPen(QColor(theme.ACCENT if card.enabled else theme.MUTED))
            painter.setBrush(QColor(theme.ACCENT if card.enabled else theme.FIELD))
            painter.drawRect(tick)
            if card.enabled:
                theme.icon("check").paint(painter, tick.adjusted(0, 0, 1, 1))
        for place, text, font, colour in self._lines(index.row()):
            painter.setFont(font)
            painter.setPen(QColor(colour))
            painter.drawText(place.translated(frame.topLeft()), Qt.TextFlag.TextWordWrap, text)
        painter.restore()

    def _lines(self, number: int) -> list[tuple[QRect, str, QFont, str]]:
        if number >= len(self._view.cards):
            return []
        card, plain = self._view.cards[number], self._view.font()
        bold = QFont(plain)
        bold.setWeight(QFont.Weight.DemiBold)
        left = _PAD + (theme.GRID if card.enabled is None else _TICK)
        top, width, lines = _PAD, self._view.viewport().width() - left - _PAD, []
        for text, font, colour in (
            (card.title, bold, theme.TEXT),
            (card.text, plain, theme.MUTED if card.enabled is False else theme.TEXT),
            (card.note, plain, theme.ERROR if card.is_warning else theme.MUTED),
        ):
            if text:
                height = (
                    QFontMetrics(font).boundingRect(0, 0, width, 0, Qt.TextFlag.TextWordWrap, text).height()
                )
                lines.append((QRect(left, top, width, height), text, font, colour))
                top += height + 2
        return lines
