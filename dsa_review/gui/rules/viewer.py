"""A rule's difference on one image, with one place on it before and after."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from dsa_review.consensus.derivation import Derivation
from dsa_review.editing.overlay import boxes_at
from dsa_review.editing.rule_preview import ChangedArea, Difference
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, column, row
from dsa_review.gui.widgets.flow import Flow
from dsa_review.model import geometry
from dsa_review.model.boxes import Flags, Ints

_OLD, _NEW, _SAME, _EXCEPTED = theme.ERROR, theme.GOOD, theme.TEXT, theme.MODEL
_SELECTED = theme.LINK
_LEGEND = {"■ affected": _OLD, "■ result": _NEW, "■ unchanged": _SAME, "■ excepted": _EXCEPTED}
_MOST_SELECTED = 2


class DifferenceViewer(QWidget):
    """Shows what a rule changes on one image, with one area before and after."""

    selection_changed = Signal()

    def __init__(self, session: Session, compare: Callable[[int], tuple[Difference, str] | None]) -> None:
        """`compare(image)` gives the difference there and the rule's id, or None while it cannot."""
        super().__init__()
        self._session, self._compare = session, compare
        self.image = 0
        self.place: ChangedArea | None = None
        self.selected: list[int] = []
        """Box ids, on this image."""
        self.difference: Difference | None = None
        self._excepted: Flags = np.zeros(0, bool)
        self.canvas, self.before = Canvas(session.images), Canvas(session.images)
        self.after = Canvas(session.images, self.before.viewport)
        for canvas, name in (self.before, "Before"), (self.after, "After"):
            canvas.caption = name
            canvas.setAccessibleName(f"The example {name.lower()} the rule")
            canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            canvas.setMinimumSize(80, 60)
        for canvas in self.canvas, self.before, self.after:
            canvas.clicked.connect(self._click)
        self.canvas.setMinimumHeight(160)
        self._problem = Label(role="error", wrap=True)
        self._problem.hide()
        self.canvas.loaded.connect(self._show_problem)
        legend = Flow()
        for text, colour in _LEGEND.items():
            legend.addWidget(key := Label(text))
            key.setStyleSheet(f"color: {colour}")
        legend.addWidget(Label("■ open tie", "tie"))
        legend.addWidget(Label("   Click a box to select it, Shift+click for a second.", "muted"))
        self._crops = column(self.before, self.after, gap=1)
        self._pictures = row(self.canvas, self._crops, gap=1)
        self.setLayout(layout := column(self._problem, self._pictures, legend, gap=1))
        layout.setStretch(1, 1)
        self.setFocusProxy(self.canvas)

    def show_place(self, place: ChangedArea) -> None:
        self._go(place.image, place, [place.box_id])

    def show_image(self, image: int, selected: list[int] | None = None) -> None:
        self._go(min(max(image, 0), len(self._session.project.images) - 1), None, selected or [])

    def show_comparison(self, is_shown: bool) -> None:
        """Without a rule there is no before and after, only a closer look."""
        self.after.setVisible(is_shown)
        self.before.caption = "Before" if is_shown else "Close-up"

    def redraw(self) -> None:
        """After any change to the rule or the project."""
        project = self._session.project
        if self.image >= len(project.images):
            self.image, self.place, self.selected = 0, None, []
        info = project.images[self.image]
        self.canvas.caption = info.path
        for canvas in self.canvas, self.before, self.after:
            canvas.show_image(project.image_file(self.image), (info.width, info.height))
        self.difference, rule_id = self._compare(self.image) or (None, "")
        if self.difference:
            clusters, merged_into = self.difference.clusters, self.difference.before.after_rules.merged_into
            self._excepted = np.isin(
                np.arange(len(merged_into)), merged_into[clusters.excepted.get(rule_id, slice(0))]
            )
        self._paint()

    def selected_rows(self) -> list[int]:
        """As the rule finds the boxes."""
        if not (difference := self.difference):
            return []
        rows = (difference.clusters.row_of(box_id) for box_id in self.selected)
        return [int(difference.before.after_rules.merged_into[own]) for own in rows if own is not None]

    def selection_is_excepted(self) -> bool:
        return bool(self._excepted[self.selected_rows()].any())

    def select_next(self, step: int) -> None:
        if len(rows := self._selectable()):
            now = np.flatnonzero(np.isin(rows, self.selected_rows()[-1:]))
            self._select(int(rows[(now[0] + step if len(now) else min(step, 0)) % len(rows)]), frame=True)

    def add_nearest(self) -> None:
        chosen = self.selected_rows()
        if self.difference and chosen and len(rows := np.setdiff1d(self._selectable(), chosen)):
            xyxy = self.difference.before.after_rules.boxes.xyxy
            self._select(int(rows[geometry.gap(xyxy[rows], xyxy[chosen[-1]]).argmin()]), add=True)

    def select_nothing(self) -> None:
        self.selected = []
        self._paint()

    def toggle_fit(self) -> None:
        viewport = self.canvas.viewport
        viewport.frame(self.place.box) if self.place and viewport.shows_whole_image else viewport.fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a low strip, the three pictures stand side by side."""
        super().resizeEvent(event)
        is_low = self.width() > 2.2 * self.height()
        ways = QBoxLayout.Direction
        self._crops.setDirection(ways.LeftToRight if is_low else ways.TopToBottom)
        for place, share in enumerate((1, 2) if is_low else (3, 2)):
            self._pictures.setStretch(place, share)

    def _go(self, image: int, place: ChangedArea | None, selected: list[int]) -> None:
        if image != self.image:
            self.canvas.viewport.fit()
        self.image, self.place, self.selected = image, place, selected
        self.redraw()
        if place is None and self.difference and (rows := self.selected_rows()):
            xyxy = self.difference.before.after_rules.boxes.xyxy[rows]
            place = ChangedArea(
                image, (*xyxy[:, :2].min(0).tolist(), *xyxy[:, 2:].max(0).tolist()), selected[0]
            )
        elif place is None and self.difference and len(self.difference.places):
            place = self.difference.places[0]
        self._frame(place)

    def _frame(self, place: ChangedArea | None) -> None:
        self.place = place
        if place:
            x1, y1, x2, y2 = place.box
            margin = 24 + 0.15 * max(x2 - x1, y2 - y1)
            self.before.viewport.show((x1 - margin, y1 - margin, x2 + margin, y2 + margin))
        else:
            self.before.viewport.fit()
        self._paint()

    def _selectable(self) -> Ints:
        return (
            np.flatnonzero(self.difference.before.after_rules.alive) if self.difference else np.empty(0, int)
        )

    def _click(self, point: QPointF, modifiers: Qt.KeyboardModifier) -> None:
        if not self.difference:
            return
        rows = self._selectable()
        hits = rows[boxes_at(self.difference.before.after_rules.boxes.xyxy[rows], point.x(), point.y())]
        if len(hits):
            add = bool(modifiers & (Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier))
            self._select(int(hits[0]), add, frame=self.sender() is self.canvas and not add)
        else:
            self.select_nothing()

    def _select(self, chosen: int, add: bool = False, frame: bool = False) -> None:
        assert self.difference
        boxes = self.difference.before.after_rules.boxes
        box_id = int(boxes.id[chosen])
        self.selected = list(dict.fromkeys([*self.selected * add, box_id]))[-_MOST_SELECTED:]
        if frame:
            own, places = ChangedArea(self.image, boxes.corners(chosen), box_id), self.difference.places
            around = places.index_at(own)
            self._frame(own if around is None else places[around])
        else:
            self._paint()

    def _paint(self) -> None:
        if not (difference := self.difference):
            for canvas in self.canvas, self.before, self.after:
                canvas.set_layers([])
        else:
            before, after, changed = difference.before, difference.after, difference.changed
            same = before.after_rules.alive & ~changed
            old, new = before.after_rules.alive & changed, after.after_rules.alive & changed
            # Tags on small bystanders would hide what the rule does.
            sizes = geometry.area(before.after_rules.boxes.xyxy)
            plain, minor = same & ~self._excepted, sizes < (1.5 * np.median(sizes[old]) if old.any() else 0)
            rest = [
                _layer(before, same & self._excepted, _EXCEPTED),
                _layer(before, plain & ~minor, _SAME, width=1),
                Layer(before.after_rules.boxes.xyxy[plain & minor], _SAME, width=1),
                Layer(difference.clusters.placed[difference.clusters.ties], theme.TIE, (2, 2), 1),
            ]
            ring = Layer(before.after_rules.boxes.xyxy[self.selected_rows()], _SELECTED, margin=4)
            gone = Layer(before.after_rules.boxes.xyxy[difference.removed], _OLD, crossed=True)
            pieces = Layer(before.after_rules.boxes.xyxy[difference.merged], _OLD, (3, 2), 1)
            result = _layer(after, new, _NEW)
            shown = Layer(
                np.array([self.before.viewport.region] * bool(self.place)).reshape(-1, 4),
                _SELECTED,
                (4, 4),
                1,
            )
            self.canvas.set_layers([gone, pieces, result, *rest, ring, shown])
            self.before.set_layers([_layer(before, old, _OLD), *rest, ring])
            self.after.set_layers([result, *rest])
        self.selection_changed.emit()

    def _show_problem(self, problem: str) -> None:
        self._problem.setText(problem)
        self._problem.setVisible(bool(problem))


def _layer(derivation: Derivation, rows: Flags, colour: str, width: float = 2) -> Layer:
    boxes, names = derivation.after_rules.boxes[rows], derivation.clusters.evidence.names
    return Layer(boxes.xyxy, colour, width=width, tags=[names[label] for label in boxes.label.tolist()])
