"""Decides what the canvas shows, from the place, the layer switches and any preview."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from PySide6.QtCore import QObject, QSignalBlocker, QTimer

from dsa_review.consensus.derivation import Derivation
from dsa_review.editing.overlay import Marks
from dsa_review.editing.provenance import Member
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.keys import key_text
from dsa_review.gui.review import scene
from dsa_review.gui.review.scene import Scene
from dsa_review.model.boxes import Corners

if TYPE_CHECKING:
    from dsa_review.gui.review.page import ReviewPage

_MOST_PANES = 11
_ITEMS_READ_AHEAD = 3
_AFTER_PAINTING_MS = 15


class _View(msgspec.Struct):
    layers: set[str]
    hidden_labelers: set[str]
    side_by_side: bool
    region: Corners


class Display(QObject):
    def __init__(self, page: ReviewPage) -> None:
        super().__init__(page)
        self._page, self._stage, self._panel, self._place = page, page.stage, page.layers, page.place
        self._session, self._project = page.session, page.project
        self.scene = Scene(self._project.evidence, 0, None)
        self.clickable: list[Marks] = []
        self._members: Sequence[Member] = ()
        self._is_side_by_side = False
        self._was_whole = False
        self._merged_basis: object = None
        self._idle = QTimer(self, singleShot=True, interval=_AFTER_PAINTING_MS)
        self._idle.timeout.connect(self._read_ahead)
        self._session.closing.connect(self._idle.stop)
        self._session.predictions_changed.connect(self.take_predictions)
        self._panel.changed.connect(self.show_layers)
        self._stage.viewport.changed.connect(self._view_moved)

    def show_image(self, members: Sequence[Member], frame: bool) -> None:
        """`members` are those of the selection."""
        project, image, self._members = self._project, self._place.image, members
        old, derivation = self.scene, self._derivation(image)
        if old.evidence is not project.evidence or old.image != image or old.derivation is not derivation:
            self.scene = Scene(project.evidence, image, derivation)
        info, count = project.images[image], len(project.images)
        title = f"{info.path}   {image + 1:,} of {count:,}   {info.width} × {info.height} px"
        viewport = self._stage.viewport
        with QSignalBlocker(viewport):
            self._stage.show_image(project.image_file(image), (info.width, info.height), title)
            if frame and (box := self._page.navigation.focus_box()):
                viewport.frame(box)
            elif frame:
                viewport.fit()
        self.show_layers()
        self._idle.start()

    def show_layers(self) -> None:
        page, panel, stage, shown = self._page, self._panel, self._stage, self.scene
        self._was_whole = stage.viewport.shows_whole_image
        on, labelers, panes = panel.on, panel.chosen_labelers(shown), []
        if self._is_side_by_side:
            on = (on & {"predictions"}) | {"combined" if "combined" in on else "final"}
            panes = [(shown.caption(one), [shown.labeler_layer(one)]) for one in labelers[:_MOST_PANES]]
        layers, self.clickable = shown.layers(on, labelers if "labelers" in on else [])
        if self._is_side_by_side:
            self.clickable += [shown.drawn_by[one] for one in labelers if one in shown.drawn_by]

        overlay, is_drawing = shown.overlay, page.commands.is_drawing and page.can_edit
        boxes = [overlay.box_of(ref) for ref in self._place.selection] if overlay and page.can_edit else []
        editable = boxes[0] if len(boxes) == 1 and page.has_handles and not is_drawing else None
        spotlight = page.navigation.focus_box() if self._place.item and not is_drawing else None
        if page.comparison:
            layers = scene.difference_layers(page.comparison, shown.image) + layers
        elif spotlight and self._was_whole:  # An overview shows everything, and only marks the question.
            layers, spotlight = [*layers, scene.selection_layer(boxes or [spotlight], 8)], None
        elif spotlight:
            layers = self._with_question(layers, boxes or [spotlight], spotlight, on, labelers)
        elif not editable:
            layers.append(scene.selection_layer(boxes))
        if (predictions := self._session.predictions) and "predictions" in on:
            confidence = panel.confidence.value() / 100
            layers.insert(0, scene.predictions_layer(predictions, shown.image, confidence))

        stage.canvas.set_editing(editable, is_drawing)
        stage.canvas.caption = self._caption(is_drawing, on, len(labelers) - _MOST_PANES)
        stage.show_layers(layers, panes, spotlight)
        panel.show_scene(shown, predictions)
        for name, view_button in stage.views.items():
            view_button.setChecked(name == panel.view)
        stage.tools["draw"].setChecked(is_drawing)
        stage.tools["side_by_side"].setChecked(self._is_side_by_side)
        stage.tools["merge_settings"].setChecked(page.is_merging)
        self._remember()

    def switch_side_by_side(self) -> None:
        self._is_side_by_side = not self._is_side_by_side
        self.show_layers()

    def take_predictions(self) -> None:
        if predictions := self._session.predictions:
            self._panel.on = self._panel.on | {"predictions"}
            with QSignalBlocker(self._panel.confidence):
                self._panel.confidence.setValue(round(100 * predictions.confidence))
        self._page.refresh_when_shown()

    def resume(self) -> Corners | None:
        """Set the switches as they were left. Returns the region that was in view."""
        with suppress(KeyError, msgspec.ValidationError):
            view = msgspec.convert(self._project.place["view"], _View)
            self._panel.on, self._panel.hidden_labelers = view.layers, view.hidden_labelers
            self._is_side_by_side = view.side_by_side
            return view.region
        return None

    def _derivation(self, image: int) -> Derivation | None:
        basis = self._project.snapshot().basis
        if self._session.is_ready:
            self._merged_basis = basis
        if comparison := self._page.comparison:
            return comparison.trial.image(image)
        # After a change of rules one image is quick to derive. After a change of the matching it is not.
        return self._project.image(image) if basis is self._merged_basis else None

    def _with_question(
        self,
        layers: list[Layer],
        boxes: list[Corners],
        cover: Corners,
        on: Collection[str],
        labelers: list[int],
    ) -> list[Layer]:
        if "labelers" in on:
            layers = scene.in_background(layers) + self.scene.vote_layers(self._members, cover, labelers)
        is_tie = self._place.kind == "tie"
        return [*layers, scene.tie_layer(cover, self._members) if is_tie else scene.selection_layer(boxes)]

    def _caption(self, is_drawing: bool, on: Collection[str], left_out: int) -> str:
        if is_drawing:
            return (
                f"Drag to draw {self._page.commands.class_to_draw}. A digit picks the class, "
                f"{key_text('accept')} puts one in the middle, {key_text('escape')} cancels."
            )
        if self._page.comparison:
            return "Preview: not applied yet"
        if not self._is_side_by_side:
            return ""
        return ("Combined" if "combined" in on else "Final") + f" ({left_out} not shown)" * (left_out > 0)

    def _view_moved(self) -> None:
        if self._place.item and self._was_whole != self._stage.viewport.shows_whole_image:
            self.show_layers()
        self._remember()

    def _remember(self) -> None:
        if self._page.has_resumed:
            panel = self._panel
            view = _View(panel.on, panel.hidden_labelers, self._is_side_by_side, self._stage.viewport.region)
            self._project.place["view"] = msgspec.to_builtins(view)

    def _read_ahead(self) -> None:
        is_ready, images = self._session.is_ready, self._page.images
        queued = [item.image_index for item in self._place.upcoming(_ITEMS_READ_AHEAD)] if is_ready else []
        beside = [image for by in (1, 2, -1) if (image := images.neighbour(by)) is not None]
        wanted = [*queued, *beside[:1]] if self._place.item else [*beside, *queued[:1]]
        if is_ready and wanted:
            self._project.image(wanted[0])
        self._session.images.read_ahead(map(self._project.image_file, wanted))
