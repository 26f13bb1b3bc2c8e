"""The answers that can be given, each with its key, its votes and agreed examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton

from dsa_review.editing.exemplars import exemplars
from dsa_review.gui import theme
from dsa_review.gui.jobs import Latest
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import tooltip
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.errors import UserError

_CROP = 72
_CROPS, _KEPT_CROPS = 3, 200
_PAD = theme.GRID


@dataclass(frozen=True)
class Answer:
    """Describes one answer that the panel offers."""

    answer: str
    key: str
    title: str
    voters: tuple[tuple[str, str], ...] = ()
    """Name and colour."""
    is_suggested: bool = False
    is_tall: bool = False
    """With room for examples."""


class Examples(QObject):
    """Keeps crops of each class that the labelers agreed on. They are cut when first wanted."""

    arrived = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._chosen: dict[str, Boxes] = {}
        self._crops: dict[tuple[Path, Corners], QImage | None] = {}
        self._alike: dict[str, Boxes] = {}
        self._made_from: object = None
        self._chooser = Latest(self)
        self._chooser.succeeded.connect(self._take_choice)

    def keep_current(self) -> None:
        if self._made_from != (now := self._sources()):
            self._made_from = now
            self._chooser.run(partial(exemplars, self._session.project.snapshot(), _CROPS))

    @property
    def are_alike(self) -> bool:
        return bool(self._alike)

    def liken(self, alike: dict[str, Boxes]) -> None:
        """Show these boxes, which look like the one in question, in place of the typical ones."""
        if alike or self._alike:
            self._alike = alike
            self.arrived.emit()

    def has(self, name: str) -> bool:
        return bool(self._alike.get(name) or self._chosen.get(name))

    def of(self, name: str, ratio: float) -> list[QImage]:
        boxes, project = self._alike.get(name) or self._chosen.get(name) or Boxes.of(), self._session.project
        wanted = [
            (project.image_file(int(boxes.image[row])), boxes.corners(row)) for row in range(len(boxes))
        ]
        for key in wanted:
            # Entering each anew keeps those in view the last to be dropped.
            is_new, self._crops[key] = key not in self._crops, self._crops.pop(key, None)
            if is_new:
                done = partial(self._take_crop, key)
                self._session.images.request_crops(self, key[0], [key[1]], round(_CROP * ratio), done)
        while len(self._crops) > _KEPT_CROPS:
            del self._crops[next(iter(self._crops))]
        return [crop for key in wanted if (crop := self._crops.get(key))]

    def _sources(self) -> object:
        """An example that the expert has since rejected must go."""
        project = self._session.project
        images = {image for boxes in self._chosen.values() for image in boxes.image.tolist()}
        ids = {box for boxes in self._chosen.values() for box in boxes.id.tolist()}
        made = (one for image in sorted(images) for one in project.snapshot().decisions.get(image, ()))
        return project.contents, project.settings, [one.id for one in made if not ids.isdisjoint(one.boxes)]

    def _take_choice(self, chosen: dict[str, Boxes]) -> None:
        self._chosen, self._crops = chosen, {}
        self._made_from = self._sources()
        self.arrived.emit()

    def _take_crop(self, key: tuple[Path, Corners], result: list[QImage] | UserError) -> None:
        if not isinstance(result, UserError):
            self._crops[key] = result[0]
            self.arrived.emit()


class AnswerButton(QAbstractButton):
    """Shows an answer with its key, who voted for it, and agreed examples."""

    def __init__(self, examples: Examples) -> None:
        super().__init__()
        self.choice = Answer("", "", "")
        self._examples = examples
        examples.arrived.connect(self.update)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def show_choice(self, choice: Answer) -> None:
        if choice == self.choice:
            return
        self.choice = choice
        votes = f", drawn by {', '.join(name for name, _ in choice.voters)}" if choice.voters else ""
        text = f"{choice.title}{votes}{', suggested' if choice.is_suggested else ''}"
        self.setAccessibleName(text)
        self.setToolTip(tooltip(text))
        line = self.fontMetrics().height()
        self.setFixedHeight((max(_CROP, 2 * line) if choice.is_tall else line + _PAD) + 2 * _PAD + 2)
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        choice = self.choice
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            edge = theme.TEXT if self.hasFocus() else theme.ACCENT if choice.is_suggested else theme.RAISED
            painter.setPen(QColor(edge))
            fill = (
                theme.LINE if self.underMouse() else theme.SUGGESTED if choice.is_suggested else theme.RAISED
            )
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), _PAD, _PAD)
            space = self.rect().adjusted(2 * _PAD, _PAD + 1, -_PAD - 1, -_PAD - 1)
            side = self.fontMetrics().height() + _PAD
            cap = QRect(space.left(), space.center().y() - side // 2 + 1, side, side)
            if choice.key:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(theme.BACKDROP))
                painter.drawRoundedRect(cap, _PAD, _PAD)
                painter.setPen(QColor(theme.TEXT))
                painter.drawText(cap, Qt.AlignmentFlag.AlignCenter, choice.key)
            space.setLeft(cap.right() + 2 * _PAD)
            crops = self._examples.of(choice.answer, self.devicePixelRatioF()) if choice.is_tall else []
            for crop in reversed(crops):
                painter.drawImage(QRect(space.right() - _CROP + 1, space.top(), _CROP, _CROP), crop)
                space.setRight(space.right() - _CROP - 2)
            self._paint_words(painter, space.adjusted(0, 0, -_PAD, 0))

    def _paint_words(self, painter: QPainter, space: QRect) -> None:
        choice, middle = self.choice, Qt.AlignmentFlag.AlignVCenter
        title, votes = QRect(space), QRect(space)
        if choice.is_tall and choice.voters:
            title.setTop(space.center().y() - self.fontMetrics().height())
            title.setBottom(space.center().y())
            votes.setTop(space.center().y())
            votes.setHeight(title.height())
        elif choice.voters:
            title.setRight(space.center().x())
            votes.setLeft(space.center().x() + _PAD)
        self._paint_voters(painter, votes, choice.voters)
        font = QFont(self.font())
        font.setBold(bool(choice.voters) or choice.is_suggested)
        painter.setFont(font)
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(
            title,
            middle,
            QFontMetrics(font).elidedText(choice.title, Qt.TextElideMode.ElideRight, title.width()),
        )

    def _paint_voters(self, painter: QPainter, space: QRect, voters: Sequence[tuple[str, str]]) -> None:
        metrics = self.fontMetrics()
        if sum(metrics.horizontalAdvance(f"{name}  ") for name, _ in voters) > space.width():
            voters = [(f"{len(voters)} votes", theme.MUTED)] if len(voters) > 1 else voters
        for name, colour in voters:
            painter.setPen(QColor(colour))
            text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, space.width())
            painter.drawText(space, Qt.AlignmentFlag.AlignVCenter, text)
            space.setLeft(space.left() + metrics.horizontalAdvance(f"{name}  "))
