"""The keys and clicks that change labels."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF, QTimer
from PySide6.QtWidgets import QWidget

from dsa_review.editing import edits, nudging
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.holes import box_at_click
from dsa_review.editing.overlay import usual_box
from dsa_review.editing.provenance import explain
from dsa_review.gui.action_table import ARROWS, DIGITS
from dsa_review.gui.keys import key_text
from dsa_review.gui.requests import ProposeRules
from dsa_review.gui.review.class_picker import ClassPicker
from dsa_review.gui.review.question import OTHER
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.review.state import ReviewState
from dsa_review.model.boxes import Corners
from dsa_review.model.geometry import iou
from dsa_review.project.history import LogEntry
from dsa_review.project.items import ACCEPT, JOIN, REJECT

_SAME_BOX = 0.4
_SECONDS_IN_A_RUN = 2.0
_SAVE_NUDGE_AFTER_MS = 200
_SECONDS_TO_NOTICE = 1.0


class Commands(QObject):
    """Turns keys and clicks into edits of the labels."""

    def __init__(self, state: ReviewState, stage: Stage, picker_anchor: QWidget) -> None:
        super().__init__(state)
        self._state, self._stage, self._picker_anchor = state, stage, picker_anchor
        self._session, self._project, self._cursor = state.session, state.project, state.cursor
        self._drawn: BoxRef | None = None
        self.nudged: tuple[BoxRef, Corners] | None = None
        """Where a held arrow key has taken the box. It is saved when the key comes up."""
        self._last_nudge: tuple[LogEntry | None, float] = None, 0.0
        self._nudge_timer = QTimer(self, singleShot=True, interval=_SAVE_NUDGE_AFTER_MS)
        self._nudge_timer.timeout.connect(self.save_nudge)

    def handlers(self) -> dict[str, Callable[[], object]]:
        return {
            **{f"class_{digit}": partial(self._choose_class, digit) for digit in DIGITS},
            **{f"move_{way}": partial(self._nudge, *step, False) for way, step in ARROWS.items()},
            **{f"resize_{way}": partial(self._nudge, *step, True) for way, step in ARROWS.items()},
            "other_class": partial(self.answer, OTHER),
            "accept": self._accept,
            "reject": partial(self.answer, REJECT),
            "done": self._mark_done,
            "restore": self._restore,
            "draw": self._switch_drawing,
            "split": self.split,
            "join": self._join,
            "except": self._except,
            "rule_from_boxes": self._ask_for_rule,
        }

    def answer(self, answer: str) -> None:
        """To the queue's item if there is one, or else for the selected boxes."""
        project, item, refs = self._project, self._cursor.item, self._cursor.selection
        if answer in project.classes:
            self._state.last_class = answer
        if answer == OTHER:
            self._list_classes()
        elif self._state.is_drawing and refs != [self._drawn]:
            self._state.show()
        elif item and item.kind == "unreviewed":
            self._mark_done() if answer == ACCEPT else self._needs_selection()
        elif item:
            said = {REJECT: "Not a defect", JOIN: "Joined"}.get(answer, answer)
            self._edit(
                partial(edits.decide, project, [(item, answer)]), f"{said} on {item.image}", advance=True
            )
        elif self._needs_selection():
            return
        elif answer == REJECT:
            self._edit(partial(edits.reject, project, refs), "Rejected")
        else:
            self._edit(partial(edits.reclassify, project, refs, answer), f"Changed to {answer}")

    def draw(self, box: Corners) -> None:
        """Drawing stays on. Until the next box, a digit also changes this one's class."""
        label = self._state.class_to_draw

        def change() -> None:
            self._drawn = edits.draw(self._project, self._cursor.image, box, label)
            self._state.select([self._drawn], show=False)

        self._edit(change, f"Drew {label}. A digit changes its class")

    def draw_at(self, point: QPointF) -> None:
        """Draw the box of the hole or the closed patch at a point, unless it has one already."""
        box = box_at_click(self._project.snapshot(), self._cursor.image, point.x(), point.y())
        final = self._project.image(self._cursor.image).final
        if box is None:
            self._session.hint("There is no lattice site here. Drag to draw the box.")
        elif (iou(final.xyxy, np.array(box)) > _SAME_BOX).any():
            self._session.hint(f"That has a box already. {key_text('escape')} ends drawing, to change it.")
        else:
            self.draw(box)

    def reshape(self, box: Corners) -> None:
        self._edit(partial(edits.move, self._project, self._cursor.selection[0], box), "Moved")

    def split(self, member: int | None = None) -> None:
        if not self._needs_selection():
            ref = self._cursor.selection[0]
            leaving = [member] if member else []
            self._edit(
                partial(edits.split, self._project, ref._replace(box_id=member or ref.box_id), leaving),
                "Split",
            )

    def switch_exception(self, rule_id: str, excepted: bool) -> None:
        change = partial(edits.except_from, self._project, self._cursor.selection[0], rule_id, excepted)
        self._edit(change, "Excepted from the rule" if excepted else "The rule applies again")

    def write_note(self, ref: BoxRef, text: str) -> None:
        self._edit(partial(edits.write_note, self._project, ref, text), "Noted")

    def save_nudge(self) -> None:
        self._nudge_timer.stop()
        if self.nudged is None:
            return
        (ref, box), self.nudged = self.nudged, None
        act, when = self._last_nudge
        continues = act if time.monotonic() - when < _SECONDS_IN_A_RUN else None
        if self._edit(partial(nudging.nudge, self._project, ref, box, continues), "Moved"):
            self._last_nudge = self._project.history.done[-1], time.monotonic()

    def _edit(self, change: Callable[[], object], done: str, advance: bool = False) -> bool:
        self._state.is_editing = True
        try:
            saved = self._session.edit(change)
        finally:
            self._state.is_editing = False
        if saved:
            self._session.hint(f"{done}. {key_text('undo')} takes it back.")
        self._cursor.follow_images()
        if self._session.is_ready:
            gone = self._cursor.mend()
            if advance and saved:
                self._cursor.advance(0 if gone else 1)
        self._state.show(frame=advance and saved)
        return saved

    def _needs_selection(self) -> bool:
        if not self._cursor.selection:
            self._session.hint(
                f"No box is selected. Click one, press {key_text('next_box')}, "
                f"or press {key_text('next_item')} for the queue's next item."
            )
        return not self._cursor.selection

    def _choose_class(self, digit: int) -> None:
        if digit <= len(self._project.classes):
            self.answer(self._project.classes[digit - 1])

    def _list_classes(self) -> None:
        picker = ClassPicker(self._project.classes, self._picker_anchor)
        picker.picked.connect(self.answer)
        picker.show()

    def _accept(self) -> None:
        if self._state.is_drawing:
            self._state.is_drawing = False  # The arrows move it next.
            x1, y1, x2, y2 = self._stage.viewport.region
            self.draw(
                usual_box(
                    self._project.snapshot().basis, self._state.class_to_draw, (x1 + x2) / 2, (y1 + y2) / 2
                )
            )
        elif time.monotonic() - self._state.suggested_at < _SECONDS_TO_NOTICE:
            self._session.hint("The suggestion has just changed. Look, and press the key again.")
        elif self._cursor.item:
            self.answer(self._cursor.item.suggestion)
        else:
            self._session.hint(
                f"Only a queue's item has a suggestion. {key_text('next_item')} goes to the next."
            )

    def _mark_done(self) -> None:
        path = self._project.images[image := self._cursor.image].path
        if self._edit(partial(edits.mark_done, self._project, [image]), f"{path} is done"):
            if not self._cursor.go_to_unfinished():
                self._session.hint("Every image is done.")
            is_drawing = self._state.is_drawing and not self._cursor.item
            self._state.show(frame=True)
            if not self._cursor.item:
                self._stage.viewport.fit()
            self._state.is_drawing = is_drawing
            self._state.show()

    def _restore(self) -> None:
        item = self._cursor.item
        if item and item.set_aside and item.label in self._project.classes:
            self.answer(item.label)
        elif not self._needs_selection():
            change = partial(edits.restore, self._project, self._cursor.selection)
            self._edit(change, "Restored", advance=bool(item and item.set_aside))

    def _switch_drawing(self) -> None:
        self._state.is_drawing, self._drawn = not self._state.is_drawing, None
        self._state.show()

    def _join(self) -> None:
        item, refs = self._cursor.item, self._cursor.selection
        if item and item.partner:
            self.answer(JOIN)
        elif len(refs) < 2:
            self._session.hint(
                f"Select two boxes first: Shift+click the second, or press {key_text('add_nearest')}."
            )
        elif self._edit(partial(edits.join, self._project, refs), "Joined"):
            self._state.select(refs[:1])

    def _except(self) -> None:
        if self._needs_selection():
            return
        if effects := explain(self._project, self._cursor.selection[0]).rules:
            # An exception that is in force comes first, so that the same key ends it.
            effect = max(reversed(effects), key=lambda effect: effect.excepted)
            self.switch_exception(effect.rule_id, not effect.excepted)
        else:
            self._session.hint("No rule has touched this box.")

    def _ask_for_rule(self) -> None:
        if not self._needs_selection():
            self._session.send(ProposeRules(self._cursor.selection))

    def _nudge(self, dx: int, dy: int, resize: bool) -> None:
        overlay = self._state.overlay
        if self._needs_selection() or not overlay:
            return
        ref = self._cursor.selection[0]
        box = self.nudged[1] if self.nudged else overlay.box_of(ref)
        if (moved := nudging.nudged(box, dx, dy, resize, self._project.images[ref.image])) != box:
            self.nudged = ref, moved
            self._stage.canvas.set_editing(moved, False)
            self._state.has_handles = True
            self._nudge_timer.start()
