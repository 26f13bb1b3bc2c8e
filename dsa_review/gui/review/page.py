"""The Review page: puts its parts together and keeps them showing the same place."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from dsa_review.editing.comparison import Comparison
from dsa_review.editing.cursor import Cursor
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.provenance import explain
from dsa_review.gui import theme
from dsa_review.gui.key_help import first_keys
from dsa_review.gui.page import Page
from dsa_review.gui.review.commands import Commands
from dsa_review.gui.review.display import Display
from dsa_review.gui.review.image_list import ImageList
from dsa_review.gui.review.inspector import Inspector
from dsa_review.gui.review.layer_panel import LayerPanel
from dsa_review.gui.review.merge_panel import MergePanel
from dsa_review.gui.review.navigation import Navigation
from dsa_review.gui.review.question import QuestionPanel
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import column, holder, scrolling

_ARROW_KEYS = {Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down}


class ReviewPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.place = Cursor(self.project)
        self.has_handles = False
        """Only a box that the expert chose has them, so that panning over a question cannot move it."""
        self.has_resumed = False
        self.merge: MergePanel | None = None
        self._was_away = True
        self._waiting_request: dict[str, Any] = {}

        self.images, self.layers, self.stage = ImageList(), LayerPanel(), Stage(session.images)
        self.question, self.inspector = QuestionPanel(session), Inspector()
        self._first_keys = first_keys()
        self.commands, self.navigation, self.display = Commands(self), Navigation(self), Display(self)
        self._lay_out()
        self._connect()
        self.display.take_predictions()

    @property
    def is_merging(self) -> bool:
        return self._right.currentWidget() is self.merge

    @property
    def comparison(self) -> Comparison | None:
        return self.merge.comparison if self.merge else None

    @property
    def can_edit(self) -> bool:
        return self.session.is_ready and not self.is_merging

    def refresh(self) -> None:
        if self.commands.is_editing:
            return
        self.place.follow_images()
        if self.merge and self.is_merging:
            self.merge.refresh()
        if not self.session.is_ready:
            self._was_away = True
            self.show_place()
        elif not self.has_resumed:
            self._resume()
        else:
            moves_on = self.place.mend()
            if moves_on and self._was_away:
                self.place.advance()
            elif moves_on:  # Under the expert's hands, no other question may take its place unseen.
                self.place.select([])
            self.show_place(frame=moves_on and self._was_away)
        if self.session.is_ready:
            self._was_away = False
            request, self._waiting_request = self._waiting_request, {}
            self.receive(**request)

    def receive(self, **request: Any) -> None:
        if not request:
            return
        if not self.session.is_ready:
            self._waiting_request = request
            return
        if self.is_merging:
            self._switch_merging()
        box, place = request.get("box"), self.place
        if "act" in request:
            box = place.go_to_act(request["act"])
        elif "item" in request:
            place.go_to_item(request["item"])
            place.mend()
        elif "queue" in request:
            place.go_to_queue(request["queue"])
        else:
            place.go_to_image(request["image"])
            place.select([BoxRef(place.image, request["box_id"])] if request.get("box_id") else [])
        self.show_place(frame="act" not in request or place.item is not None)
        if box and not place.item:
            self.stage.bring_into_view(box)

    def shut_down(self) -> None:
        self.commands.save_nudge()

    def select(self, refs: Sequence[BoxRef], show: bool = True) -> None:
        self.place.select(refs)
        self.has_handles = True
        if show:
            self.show_place()

    def after_edit(self, advance: bool) -> None:
        self.place.follow_images()
        if self.session.is_ready:
            gone = self.place.mend()
            if advance:
                self.place.advance(0 if gone else 1)
        self.show_place(frame=advance)

    def show_place(self, frame: bool = False) -> None:
        """With `frame`, also zoom to the item or selection."""
        project, place, is_ready = self.project, self.place, self.session.is_ready
        if frame:
            self.has_handles = self.commands.is_drawing = False
        explained = [explain(project, ref) for ref in place.selection[:2]] if self.can_edit else []
        selected = next(iter(explained), None)
        self.display.show_image([member for one in explained for member in one.members], frame)
        open_items, styles = project.queues.open if is_ready else None, self.display.scene.style_of
        self.images.show_state(project.images, place.image, place.kind, open_items)
        if self.can_edit:
            self.question.show_state(place, selected, styles)
        elif not is_ready:
            self.question.show_waiting()
        self.inspector.show_box(selected, len(place.selection), styles)
        self._first_keys.setVisible(not selected and not place.item)
        if self.has_resumed:
            place.remember()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange:  # The release of a held H goes elsewhere.
            self.stage.set_bare(False)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._was_away = True

    def _lay_out(self) -> None:
        left = column(self.images, self.layers, margin=2, gap=3)
        left.setStretch(0, 5)
        left.setStretch(1, 3)
        right = column(self.question, self.inspector, None, self._first_keys, gap=3)
        right.setStretch(1, 1000)
        self._right = QStackedWidget()
        self._right.addWidget(scrolling(holder(right)))
        self._right.setContentsMargins(*[2 * theme.GRID] * 4)
        self._right.setMinimumWidth(300)
        splitter = QSplitter(childrenCollapsible=False)
        for part in (holder(left), self.stage, self._right):
            splitter.addWidget(part)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([220, 600, 340])
        self.setLayout(column(splitter))
        self.setFocusProxy(self.stage.canvas)

    def _connect(self) -> None:
        commands, navigation, stage = self.commands, self.navigation, self.stage
        viewing = navigation.view_handlers() | {
            "side_by_side": self.display.switch_side_by_side,
            "merge_settings": self._switch_merging,
            "escape": self._escape,
        }
        editing = commands.handlers() | navigation.label_handlers()
        for name, handler in (viewing | editing).items():
            self.handlers[name] = partial(self._handle, name, handler, name in editing)
        for part in (stage, self.question, self.inspector):
            part.asked_for.connect(self.session.trigger)
        self.session.key_released.connect(self._key_released)
        self.images.chosen.connect(navigation.go_to_image)
        self.images.finished.connect(self.setFocus)
        stage.view_chosen.connect(self.layers.set_view)
        stage.clicked.connect(navigation.click)
        stage.menu_wanted.connect(navigation.show_menu)
        stage.canvas.drawn.connect(commands.draw)
        stage.canvas.reshaped.connect(commands.reshape)
        self.question.answered.connect(commands.answer)
        self.question.queue_chosen.connect(navigation.go_to_queue)
        self.inspector.member_taken_out.connect(commands.split)
        self.inspector.exception_switched.connect(commands.switch_exception)

    def _handle(self, name: str, handler: Callable[[], object], edits: bool) -> None:
        if not name.startswith(("move_", "resize_")):
            self.commands.save_nudge()
        if self.can_edit or not edits:
            handler()
        else:
            self.session.hint(
                "Apply or close the merge settings first."
                if self.is_merging
                else "One moment: the labels are being merged."
            )
            self.display.show_layers()

    def _key_released(self, key: int) -> None:
        if key in _ARROW_KEYS:
            self.commands.save_nudge()
        elif key == Qt.Key.Key_H:
            self.stage.set_bare(False)

    def _resume(self) -> None:
        region, is_exact = self.display.resume(), self.place.resume()
        self.has_resumed = True
        self.show_place(frame=True)
        if region and is_exact:
            self.stage.viewport.show(region)

    def _switch_merging(self) -> None:
        if self.merge is None:
            self.merge = MergePanel(self.session)
            self.merge.previewed.connect(self.show_place)
            self.merge.stepped.connect(self.navigation.step)
            self.merge.closed.connect(self._switch_merging)
            self._right.addWidget(self.merge)
        if self.is_merging:
            self.merge.stop()
            self._right.setCurrentIndex(0)
            self._was_away = True
            self.refresh()
        else:
            self._right.setCurrentWidget(self.merge)
            self.merge.start()
            self.show_place()
        self.setFocus()

    def _escape(self) -> None:
        self.setFocus()
        self.stage.set_bare(False)
        if self.is_merging:
            self._switch_merging()
        elif self.commands.is_drawing:
            self.commands.is_drawing = False
            self.show_place()
        else:
            self.navigation.go_to_image(self.place.image)
