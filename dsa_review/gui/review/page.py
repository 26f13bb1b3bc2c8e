"""The Review page: puts its parts together and keeps them showing the same place."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from dsa_review.editing.editor import BoxRef
from dsa_review.editing.provenance import explain
from dsa_review.gui import theme
from dsa_review.gui.key_help import first_keys
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ShowAct, ShowImage, ShowItem, ShowQueue
from dsa_review.gui.review.commands import Commands
from dsa_review.gui.review.display import Display
from dsa_review.gui.review.image_list import ImageList
from dsa_review.gui.review.inspector import Inspector
from dsa_review.gui.review.layer_panel import LayerPanel
from dsa_review.gui.review.merge_panel import MergePanel
from dsa_review.gui.review.navigation import Navigation
from dsa_review.gui.review.question import QuestionPanel
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.review.state import ReviewState
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import button, column, holder, scrolling
from dsa_review.model.boxes import Corners
from dsa_review.reports.overview import review_state

_ARROW_KEYS = {Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down}
_Request = ShowAct | ShowImage | ShowItem | ShowQueue


class ReviewPage(Page):
    """Shows one image with its boxes, between the list of images and the current question."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = state = ReviewState(session, self)
        self.place = state.cursor
        self.merge: MergePanel | None = None
        self._was_away = True
        self._waiting_request: _Request | None = None

        self.images, self.layers, self.stage = ImageList(), LayerPanel(), Stage(session)
        self.question, self.inspector = QuestionPanel(session), Inspector()
        self._first_keys = first_keys()
        self.rules_button = button("See the rules", partial(session.send, ShowQueue("rule")), icon="rules")
        self.add_tools(self.rules_button)
        self.commands = Commands(state, self.stage, self.question.question)
        self.navigation = Navigation(state, self.stage, self.images, self.layers)
        self.display = Display(state, self.stage, self.images, self.layers)
        self._lay_out()
        self._connect()
        self._take_predictions()

    def refresh(self) -> None:
        if self.state.is_editing:
            return
        self.place.follow_images()
        if self.merge and self.state.is_merging:
            self.merge.refresh()
            self.state.comparison = None
        if not self.session.is_ready:
            self._was_away = True
            self.state.show()
        elif not self.state.has_resumed:
            self._resume()
        else:
            asked, moves_on = self.place.item, self.place.mend()
            if asked and self.place.item and asked.suggestion != self.place.item.suggestion:
                self.state.suggested_at = time.monotonic()
            if moves_on and self._was_away:
                self.place.advance()
            elif moves_on:  # Under the expert's hands, no other question may take its place unseen.
                self.place.select([])
            self.state.show(frame=moves_on and self._was_away)
        if self.session.is_ready:
            self._was_away = False
            request, self._waiting_request = self._waiting_request, None
            if request:
                self.receive(request)

    def receive(self, request: _Request) -> None:
        if not self.session.is_ready:
            self._waiting_request = request
            return
        if self.state.is_merging:
            self._switch_merging()
        place = self.place
        box: Corners | None = None
        match request:
            case ShowAct(act):
                box = place.go_to_act(act)
            case ShowItem(item):
                place.go_to_item(item)
                place.mend()
            case ShowQueue(kind):
                place.go_to_queue(kind)
            case ShowImage(image, box, box_id):
                place.go_to_image(image)
                place.select([BoxRef(image, box_id)] if box_id else [])
        self.state.show(frame=not isinstance(request, ShowAct) or place.item is not None)
        if box and not place.item:
            self.stage.bring_into_view(box)

    def may_close(self) -> bool:
        self.inspector.save_note()
        return True

    def shut_down(self) -> None:
        self.commands.save_nudge()

    def _show_state(self, frame: bool) -> None:
        project, place, is_ready = self.project, self.place, self.session.is_ready
        explained = [explain(project, ref) for ref in place.selection[:2]] if self.state.can_edit else []
        selected = next(iter(explained), None)
        self.display.show_image([member for one in explained for member in one.members], frame)
        queues, styles = project.queues if is_ready else None, self.display.scene.style_of
        self.images.show_state(project.images, place.image, place.kind, queues)
        if self.state.can_edit:
            self.question.show_state(place, selected, styles)
        elif not is_ready:
            self.question.show_waiting()
        self.inspector.show_box(selected, place.selection, styles, self.state.pixel_nm)
        if is_ready:
            self.finding.setText(review_state(project.queues))
            self.rules_button.setVisible(bool(project.queues["rule"]))
        self._first_keys.setVisible(not selected and not place.item)
        if self.state.has_resumed:
            place.remember()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange:  # The release of a held H goes elsewhere.
            self.stage.set_bare(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Only a text field lets Esc come this far. It hands the keys back to the image."""
        if event.key() == Qt.Key.Key_Escape:
            self.setFocus()
        else:
            super().keyPressEvent(event)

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
        splitter.setSizes([200, 600, 372])
        self.setLayout(column(splitter))
        self.setFocusProxy(self.stage.canvas)

    def _connect(self) -> None:
        commands, navigation, stage = self.commands, self.navigation, self.stage
        viewing: dict[str, Callable[[], object]] = navigation.view_handlers() | {
            "side_by_side": self.display.switch_side_by_side,
            "merge_settings": self._switch_merging,
            "escape": self._escape,
            "lattice": partial(self.layers.switch, "lattice"),
            "denoise": self.display.lattice.switch_denoising,
            "ruler": self.display.lattice.switch_ruler,
        }
        editing = commands.handlers() | navigation.label_handlers() | {"note": self.inspector.note.setFocus}
        for name, handler in (viewing | editing).items():
            self.handlers[name] = partial(self._handle, name, handler, name in editing)
        for part in (stage, self.question, self.inspector):
            part.asked_for.connect(self.session.trigger)
        self.state.changed.connect(self._show_state)
        self.session.predictions_changed.connect(self._take_predictions)
        self.display.lattice.arrived.connect(self.refresh_when_shown)
        self.session.measured.connect(self.refresh_when_shown)
        self.session.key_released.connect(self._key_released)
        self.images.chosen.connect(navigation.go_to_image)
        self.images.finished.connect(self.setFocus)
        stage.view_chosen.connect(self.layers.set_view)
        stage.clicked.connect(navigation.click)
        stage.menu_wanted.connect(navigation.show_menu)
        stage.canvas.drawn.connect(commands.draw)
        stage.canvas.pointed.connect(commands.draw_at)
        stage.canvas.reshaped.connect(commands.reshape)
        self.question.answered.connect(commands.answer)
        self.question.queue_chosen.connect(navigation.go_to_queue)
        self.inspector.member_taken_out.connect(commands.split)
        self.inspector.noted.connect(commands.write_note)
        self.inspector.note.returnPressed.connect(self.setFocus)
        self.inspector.exception_switched.connect(commands.switch_exception)

    def _handle(self, name: str, handler: Callable[[], object], edits: bool) -> None:
        if not name.startswith(("move_", "resize_")):
            self.commands.save_nudge()
        if self.state.can_edit or not edits:
            handler()
        else:
            self.session.hint(
                "Apply or close the merge settings first."
                if self.state.is_merging
                else "One moment: the labels are being merged."
            )
            self.display.show_layers()

    def _take_predictions(self) -> None:
        self.display.take_predictions()
        self.refresh_when_shown()

    def _show_comparison(self) -> None:
        self.state.comparison = self.merge.comparison if self.merge else None
        self.state.show()

    def _key_released(self, key: int) -> None:
        if key in _ARROW_KEYS:
            self.commands.save_nudge()
        elif key == Qt.Key.Key_H:
            self.stage.set_bare(False)

    def _resume(self) -> None:
        region, is_exact = self.display.resume(), self.place.resume()
        self.state.has_resumed = True
        self.state.show(frame=True)
        if region and is_exact:
            self.stage.viewport.show(region)

    def _switch_merging(self) -> None:
        if self.merge is None:
            self.merge = MergePanel(self.session)
            self.merge.previewed.connect(self._show_comparison)
            self.merge.stepped.connect(self.navigation.step)
            self.merge.closed.connect(self._switch_merging)
            self._right.addWidget(self.merge)
        self.state.is_merging, self.state.comparison = not self.state.is_merging, None
        if not self.state.is_merging:
            self.merge.stop()
            self._right.setCurrentIndex(0)
            self._was_away = True
            self.refresh()
        else:
            self._right.setCurrentWidget(self.merge)
            self.merge.start()
            self.state.show()
        self.setFocus()

    def _escape(self) -> None:
        self.setFocus()
        self.stage.set_bare(False)
        if self.state.is_merging:
            self._switch_merging()
        elif self.state.is_drawing or self.state.has_ruler:
            self.state.is_drawing = self.state.has_ruler = False
            self.state.show()
        else:
            self.navigation.go_to_image(self.place.image)
