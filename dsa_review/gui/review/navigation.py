"""The keys and clicks that move about and select, and change no label."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from dsa_review.editing.editor import BoxRef
from dsa_review.gui.action_table import ARROWS, DIGITS
from dsa_review.gui.requests import ShowQueue
from dsa_review.gui.review.image_list import ImageList
from dsa_review.gui.review.layer_panel import LayerPanel
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.review.state import ReviewState
from dsa_review.project.items import TITLES, Listing

_CLICK_REACH = 4
_ZOOM_STEP = 1.5
_ADDS = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
_BOX_MENU = (
    *(f"class_{digit}" for digit in DIGITS),
    *("other_class", "reject", "restore", "", "split", "join", "except", "rule_from_boxes", ""),
)


class Navigation(QObject):
    """Moves between images, items and boxes."""

    def __init__(self, state: ReviewState, stage: Stage, images: ImageList, panel: LayerPanel) -> None:
        super().__init__(state)
        self._state, self._cursor, self._stage, self._images, self._panel = (
            state,
            state.cursor,
            stage,
            images,
            panel,
        )
        self._difference = -1

    def view_handlers(self) -> dict[str, Callable[[], object]]:
        """These work while the labels are still being merged."""
        stage = self._stage
        return {
            **{f"pan_{way}": partial(stage.canvas.pan, *step) for way, step in ARROWS.items()},
            **{f"labeler_{digit}": partial(self._panel.switch_labeler, digit - 1) for digit in DIGITS},
            "previous_image": partial(self._step_image, -1),
            "next_image": partial(self._step_image, 1),
            "find_image": partial(self._images.filter.setFocus, Qt.FocusReason.ShortcutFocusReason),
            "fit": self._fit,
            "zoom_in": partial(stage.canvas.zoom, _ZOOM_STEP),
            "zoom_out": partial(stage.canvas.zoom, 1 / _ZOOM_STEP),
            "next_view": self._panel.next_view,
            "bare": lambda: stage.set_bare(not stage.canvas.is_bare),
            "auto_contrast": stage.contrast.stretch_or_reset,
            "next_item": partial(self.step, 1),
            "previous_item": partial(self.step, -1),
        }

    def label_handlers(self) -> dict[str, Callable[[], object]]:
        return {
            "next_queue": self._next_queue,
            "next_box": partial(self._step_box, 1),
            "previous_box": partial(self._step_box, -1),
            "add_nearest": self._add_nearest,
        }

    def go_to_image(self, image: int) -> None:
        self._cursor.go_to_image(image)
        self._state.show()

    def go_to_queue(self, kind: Listing) -> None:
        if kind == "rule":
            self._state.show()
            self._state.session.send(ShowQueue(kind))
            return
        self._cursor.go_to_queue(kind)
        self._state.show(frame=True)
        self._stage.canvas.setFocus()

    def step(self, by: int) -> None:
        """Through the queue or, while merge settings are tried, through what they would change."""
        if self._state.is_merging:
            self._step_difference(by)
        elif self._state.session.is_ready:
            if not self._cursor.queue:
                self._state.session.hint(f"{TITLES[self._cursor.kind]}: nothing is open.")
            self._cursor.step(by)
            self._state.show(frame=True)

    def click(self, at: QPointF, modifiers: Qt.KeyboardModifier) -> None:
        """Where boxes lie on each other, each click takes the next larger one."""
        overlay, chosen = self._state.overlay, self._cursor.selection
        if not overlay or not self._state.can_edit:
            return
        hits = self._under(at)
        if modifiers & _ADDS and hits:
            others = [ref for ref in chosen if not overlay.same(ref, hits[0])]
            self._state.select(others if len(others) < len(chosen) else [*chosen, hits[0]])
        elif not modifiers & _ADDS:
            again = len(chosen) == 1 and self._state.has_handles
            place = hits.index(chosen[0]) + 1 if again and chosen[0] in hits else 0
            self._state.select([hits[place % len(hits)]] if hits else [])

    def show_menu(self, at: QPointF, on_screen: QPoint) -> None:
        overlay = self._state.overlay
        if not overlay or not self._state.can_edit:
            return
        hits = self._under(at)
        if hits and not any(overlay.same(hit, ref) for hit in hits for ref in self._cursor.selection):
            self._state.select(hits[:1])
        menu = QMenu(self._stage)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for name in (*(_BOX_MENU if self._cursor.selection else ()), "draw", "fit"):
            if name and (action := self._stage.window().findChild(QAction, name)):
                menu.addAction(action)
            else:
                menu.addSeparator()
        menu.popup(on_screen)

    def _under(self, at: QPointF) -> list[BoxRef]:
        overlay, reach = (
            self._state.overlay,
            _CLICK_REACH / self._stage.viewport.scale(self._stage.canvas.size()),
        )
        return overlay.at(self._state.clickable, at.x(), at.y(), reach) if overlay else []

    def _step_image(self, by: int) -> None:
        if (image := self._images.neighbour(by)) is None:
            self._state.session.hint(f"This is the {'last' if by > 0 else 'first'} image in the list.")
        else:
            self.go_to_image(image)

    def _step_difference(self, by: int) -> None:
        if not (comparison := self._state.comparison) or not len(changes := comparison.changes):
            return
        self._difference = (max(self._difference, -(by > 0)) + by) % len(changes)
        self.go_to_image(int(changes.image[self._difference]))
        self._stage.viewport.frame(changes.corners(self._difference))

    def _next_queue(self) -> None:
        if kind := self._cursor.next_queue():
            self.go_to_queue(kind)
        else:
            self._state.session.hint("Nothing is open in any other queue.")

    def _fit(self) -> None:
        viewport = self._stage.viewport
        if viewport.shows_whole_image and (box := self._state.focus_box()):
            viewport.frame(box)
        else:
            viewport.fit()

    def _step_box(self, by: int) -> None:
        overlay, chosen = self._state.overlay, self._cursor.selection
        if overlay and (
            ref := overlay.in_reading_order(self._state.clickable, chosen[-1] if chosen else None, by)
        ):
            self._state.select([ref])
            self._stage.bring_into_view(overlay.box_of(ref))

    def _add_nearest(self) -> None:
        overlay, chosen = self._state.overlay, self._cursor.selection
        if not chosen:
            self._step_box(1)
        elif overlay and (ref := overlay.nearest(self._state.clickable, chosen)):
            self._state.select([*chosen, ref])
            self._stage.bring_into_view(self._state.focus_box() or overlay.box_of(ref))
