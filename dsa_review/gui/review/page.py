"""The Review page: puts its parts together and keeps them showing the same place."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from dsa_review.gui import theme
from dsa_review.gui.keys import key_text
from dsa_review.gui.page import Page
from dsa_review.gui.review import scene
from dsa_review.gui.review.commands import Commands
from dsa_review.gui.review.image_list import ImageList
from dsa_review.gui.review.inspector import Inspector
from dsa_review.gui.review.layer_panel import LayerPanel
from dsa_review.gui.review.merge_panel import MergePanel
from dsa_review.gui.review.navigation import Navigation
from dsa_review.gui.review.question import QuestionPanel
from dsa_review.gui.review.scene import Scene
from dsa_review.gui.review.stage import MOST_PANES, Stage
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import column, holder, scrolling
from dsa_review.model.boxes import Corners
from dsa_review.project.comparison import Comparison
from dsa_review.project.cursor import Cursor
from dsa_review.project.editor import Spot
from dsa_review.project.overlay import Marks
from dsa_review.project.provenance import Member, explain

_ARROW_KEYS = {Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down}
_ITEMS_READ_AHEAD = 3


class _View(msgspec.Struct):
    layers: set[str]
    hidden_labelers: set[str]
    side_by_side: bool
    region: Corners


class ReviewPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.place = Cursor(self.review)
        self.scene = Scene(self.review.evidence, 0, None)
        self.clickable: list[Marks] = []
        self.has_handles = False
        """Only a box that the expert chose has them, so that panning over a question cannot move it."""
        self.is_side_by_side = False
        self.merge: MergePanel | None = None
        self._members: list[Member] = []
        self._merged_basis: object = None
        self._was_away = True
        self._waiting_request: dict[str, Any] = {}

        self.images, self.layers, self.stage = ImageList(), LayerPanel(), Stage(session.images)
        self.question, self.inspector = QuestionPanel(session), Inspector()
        self.commands, self.navigation = Commands(self), Navigation(self)
        self._lay_out()
        self._connect()
        self._when_idle = QTimer(self, singleShot=True, interval=0)
        self._when_idle.timeout.connect(self._read_ahead)
        self._take_predictions()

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
        elif self._merged_basis is None:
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
            place.select([Spot(place.image, request["box_id"])] if request.get("box_id") else [])
        self.show_place(frame="act" not in request or place.item is not None)
        if box and not place.item:
            self.stage.bring_into_view(box)

    def shut_down(self) -> None:
        self.commands.save_nudge()
        self._when_idle.stop()

    def select(self, spots: Sequence[Spot], show: bool = True) -> None:
        self.place.select(spots)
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
        review, place, is_ready = self.review, self.place, self.session.is_ready
        self._update_scene()
        info = review.images[place.image]
        title = (
            f"{info.path}   {place.image + 1:,} of {len(review.images):,}   {info.width} × {info.height} px"
        )
        self.stage.show_image(review.image_file(place.image), (info.width, info.height), title)
        self.images.show_state(
            review.images, place.image, place.kind, review.ledger.open if is_ready else None
        )
        if frame:
            self.has_handles = self.commands.is_drawing = False
        explained = [explain(review, spot) for spot in place.selection[:2]] if self.can_edit else []
        selected = next(iter(explained), None)
        self._members = [member for one in explained for member in one.members]
        if self.can_edit:
            self.question.show_state(place, selected, self.scene.style_of)
        elif not is_ready:
            self.question.show_waiting()
        self.inspector.show_box(selected, len(place.selection), self.scene.style_of)
        self._show_layers()
        if frame:
            box = self.navigation.focus_box() if self.can_edit else None
            self.stage.viewport.frame(box) if box else self.stage.viewport.fit()
        if self._merged_basis is not None:
            place.remember()
        self._when_idle.start()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.isAutoRepeat():
            return
        if event.key() in _ARROW_KEYS:
            self.commands.save_nudge()
        elif event.key() == Qt.Key.Key_H:
            self.stage.set_bare(False)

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
        right = column(self.question, self.inspector, None, gap=3)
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
            "side_by_side": self._switch_side_by_side,
            "merge_settings": self._switch_merging,
            "escape": self._escape,
        }
        editing = commands.handlers() | navigation.label_handlers()
        for name, handler in (viewing | editing).items():
            self.handlers[name] = partial(self._handle, name, handler, name in editing)
        for part in (stage, self.question, self.inspector):
            part.asked_for.connect(self.session.trigger)
        self.images.chosen.connect(navigation.go_to_image)
        self.images.finished.connect(self.setFocus)
        self.layers.changed.connect(self._show_layers)
        stage.view_chosen.connect(self.layers.set_view)
        stage.clicked.connect(navigation.click)
        stage.menu_wanted.connect(navigation.show_menu)
        stage.viewport.changed.connect(self._remember_view)
        stage.canvas.drawn.connect(commands.draw)
        stage.canvas.reshaped.connect(commands.reshape)
        self.question.answered.connect(commands.answer)
        self.question.queue_chosen.connect(navigation.go_to_queue)
        self.inspector.member_taken_out.connect(commands.split)
        self.inspector.exception_switched.connect(commands.switch_exception)
        self.session.predictions_changed.connect(self._take_predictions)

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
            self._show_layers()

    def _update_scene(self) -> None:
        review, image = self.review, self.place.image
        basis = review.snapshot().basis
        if self.session.is_ready:
            self._merged_basis = basis
        if self.comparison:
            derivation = self.comparison.trial.image(image)
        else:  # After a change of rules one image is quick to derive, after one of the matching it is not.
            derivation = review.image(image) if basis is self._merged_basis else None
        if (review.evidence, image, derivation) != (
            self.scene.evidence,
            self.scene.image,
            self.scene.derivation,
        ):
            self.scene = Scene(review.evidence, image, derivation)

    def _show_layers(self) -> None:
        panel, stage, shown, place = self.layers, self.stage, self.scene, self.place
        predictions, labelers = self.session.predictions, panel.chosen_labelers(shown)
        on, panes = panel.on, []
        if self.is_side_by_side:
            on = on & {"combined", "predictions"} if "combined" in on else (on & {"predictions"}) | {"final"}
            panes = [(shown.caption(one), [shown.labeler_layer(one)]) for one in labelers[:MOST_PANES]]
        layers, self.clickable = shown.layers(on, labelers if "labelers" in on else [])
        if self.is_side_by_side:
            self.clickable += [shown.drawn_by[one] for one in labelers if one in shown.drawn_by]
        boxes = (
            [shown.overlay.box_of(spot) for spot in place.selection]
            if shown.overlay and self.can_edit
            else []
        )
        spotlight = None
        if self.comparison:
            layers = scene.difference_layers(self.comparison, shown.image) + scene.in_background(layers)
        elif self.can_edit and place.item and not self.commands.is_drawing:
            spotlight = self.navigation.focus_box() or place.item.box
            if "labelers" in on:
                layers = scene.in_background(layers) + shown.vote_layers(self._members, spotlight, labelers)
            is_tie = place.kind == "tie"
            layers.append(
                scene.tie_layer(spotlight, self._members)
                if is_tie
                else scene.selection_layer(boxes or [spotlight])
            )
        elif len(boxes) > 1 or not self.has_handles:
            layers.append(scene.selection_layer(boxes))
        if predictions and "predictions" in on:
            layers.insert(
                0, scene.predictions_layer(predictions, shown.image, panel.confidence.value() / 100)
            )
        is_drawing = self.commands.is_drawing and self.can_edit
        stage.canvas.set_editing(
            boxes[0] if len(boxes) == 1 and self.has_handles and not is_drawing else None, is_drawing
        )
        stage.canvas.caption = self._caption(is_drawing, "Combined" if "combined" in on else "Final")
        stage.show_layers(layers, panes, spotlight)
        panel.show_scene(shown, predictions)
        for name, view_button in stage.views.items():
            view_button.setChecked(name == panel.view)
        for name, is_on in (
            ("draw", is_drawing),
            ("side_by_side", self.is_side_by_side),
            ("merge_settings", self.is_merging),
        ):
            stage.tools[name].setChecked(is_on)
        self._remember_view()

    def _caption(self, is_drawing: bool, merged: str) -> str:
        if is_drawing:
            return (
                f"Drag to draw {self.commands.class_to_draw}. A digit picks the class, "
                f"{key_text('accept')} puts one in the middle, {key_text('escape')} cancels."
            )
        if self.comparison:
            return "Preview: not applied yet"
        return merged if self.is_side_by_side else ""

    def _resume(self) -> None:
        view = None
        with suppress(KeyError, msgspec.ValidationError):
            view = msgspec.convert(self.review.place["view"], _View)
            self.layers.on, self.layers.hidden_labelers = view.layers, view.hidden_labelers
            self.is_side_by_side = view.side_by_side
        is_exact = self.place.resume()
        self.show_place(frame=True)
        if view and is_exact:
            self.stage.viewport.show(view.region)

    def _remember_view(self) -> None:
        if self._merged_basis is not None:
            view = _View(
                self.layers.on, self.layers.hidden_labelers, self.is_side_by_side, self.stage.viewport.region
            )
            self.review.place["view"] = msgspec.to_builtins(view)

    def _read_ahead(self) -> None:
        if self.session.project is None:
            return
        queued = (
            [item.image_index for item in self.place.upcoming(_ITEMS_READ_AHEAD)]
            if self.session.is_ready
            else []
        )
        beside = [image for by in (1, 2, -1) if (image := self.images.neighbour(by)) is not None]
        wanted = [*queued, beside[0]] if self.place.item and beside else [*beside, *queued[:1]]
        self.session.images.read_ahead(map(self.review.image_file, wanted))

    def _take_predictions(self) -> None:
        if predictions := self.session.predictions:
            self.layers.on = self.layers.on | {"predictions"}
            self.layers.confidence.setValue(round(100 * predictions.confidence))
        self._show_layers()

    def _switch_side_by_side(self) -> None:
        self.is_side_by_side = not self.is_side_by_side
        self._show_layers()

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
