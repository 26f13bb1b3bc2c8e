"""Decides what the canvas shows, from the place, the layer switches and any preview."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec
from PySide6.QtCore import QObject, QSignalBlocker, QTimer

from dsa_review.consensus.derivation import Derivation
from dsa_review.editing.provenance import Member
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.keys import key_text
from dsa_review.gui.review import image_layers
from dsa_review.gui.review.image_layers import BESIDE_ANY_VIEW, ImageLayers
from dsa_review.gui.review.image_list import ImageList
from dsa_review.gui.review.lattice_view import LatticeView
from dsa_review.gui.review.layer_panel import LayerPanel
from dsa_review.gui.review.stage import Stage
from dsa_review.gui.review.state import ReviewState
from dsa_review.model.boxes import Corners

_MOST_PANES = 11
_ITEMS_READ_AHEAD = 3
_AFTER_PAINTING_MS = 15


class _View(msgspec.Struct):
    layers: set[str]
    hidden_labelers: set[str]
    side_by_side: bool
    region: Corners


class Display(QObject):
    """Keeps the stage and the layer switches showing the state."""

    def __init__(self, state: ReviewState, stage: Stage, images: ImageList, panel: LayerPanel) -> None:
        super().__init__(state)
        self._state, self._stage, self._images, self._panel = state, stage, images, panel
        self._session, self._project, self._place = state.session, state.project, state.cursor
        self.scene = ImageLayers(self._session, 0, None)
        self.lattice = LatticeView(state, stage)
        stage.scale.edited.connect(self.show_layers)
        self._members: Sequence[Member] = ()
        self._is_side_by_side = False
        self._was_whole = False
        self._idle = QTimer(self, singleShot=True, interval=_AFTER_PAINTING_MS)
        self._idle.timeout.connect(self._read_ahead)
        self._session.closing.connect(self._idle.stop)
        self._panel.changed.connect(self.show_layers)
        self._stage.viewport.changed.connect(self._view_moved)

    def show_image(self, members: Sequence[Member], frame: bool) -> None:
        """`members` are those of the selection."""
        project, image, self._members = self._project, self._place.image, members
        old, derivation = self.scene, self._derivation(image)
        if old.evidence is not project.evidence or old.image != image or old.derivation is not derivation:
            self.scene = ImageLayers(self._session, image, derivation)
        self._state.overlay = self.scene.overlay
        with QSignalBlocker(self._stage.scale):
            self.lattice.show_image()
        info, count = project.images[image], len(project.images)
        title = f"{info.path}   {image + 1:,} of {count:,}   {info.width} × {info.height} px"
        title += f" of {self._state.pixel_nm:.3g} nm" if self._state.pixel_nm else ""
        viewport = self._stage.viewport
        with QSignalBlocker(viewport):
            self._stage.show_image(project.image_file(image), (info.width, info.height), title)
            if frame and (box := self._state.focus_box()):
                viewport.frame(box)
            elif frame:
                viewport.fit()
        self.show_layers()
        self._idle.start()

    def show_layers(self) -> None:
        state, panel, stage, shown = self._state, self._panel, self._stage, self.scene
        self._was_whole = stage.viewport.shows_whole_image
        on, labelers, panes = panel.on, panel.chosen_labelers(shown), []
        view = panel.view
        if view == "Labelers" and not shown.evidence.people[shown.image]:
            # Nobody has labelled this image, so what counts is what marking it done would accept.
            on, view = (on & BESIDE_ANY_VIEW) | {"final"}, "Final"
        if self._is_side_by_side:
            on = (on & BESIDE_ANY_VIEW) | {"combined" if "combined" in on else "final"}
            panes = [(shown.caption(one), [shown.labeler_layer(one)]) for one in labelers[:_MOST_PANES]]
        layers, self._state.clickable = shown.layers(on, labelers if "labelers" in on else [])
        if self._is_side_by_side:
            self._state.clickable += [shown.drawn_by[one] for one in labelers if one in shown.drawn_by]

        boxes, is_drawing = state.selected_boxes(), state.is_drawing and state.can_edit
        editable = (
            boxes[0]
            if len(boxes) == 1 and state.has_handles and not is_drawing and not state.has_ruler
            else None
        )
        asked = state.focus_box() if self._place.item and not (is_drawing or state.has_ruler) else None
        if state.comparison:
            layers = image_layers.difference_layers(state.comparison, shown.image) + layers
        elif asked and self._was_whole:  # An overview shows everything, and only marks the question.
            layers.append(image_layers.selection_layer(boxes or [asked], 8))
        elif asked:
            layers = self._with_question(layers, boxes or [asked], asked, on, labelers)
            panes = panes or [("Denoised" if stage.canvas.blur else "As imaged", [])]
        elif not editable:
            layers.append(image_layers.selection_layer(boxes))
        if (predictions := self._session.predictions) and "predictions" in on:
            confidence = panel.confidence.value() / 100
            layers[:0] = shown.prediction_layers(predictions, confidence)

        layers += self.lattice.layers("lattice" in on)
        stage.holes.show_holes(state.lattice, state.focus_box(), not state.has_ruler)
        stage.canvas.pixel_nm = stage.scale.pixel_nm.value() if state.has_ruler else None
        stage.tools["lattice"].setChecked("lattice" in on)
        stage.canvas.set_editing(editable, is_drawing)
        stage.canvas.caption = self._caption(is_drawing, on, len(labelers) - _MOST_PANES)
        stage.show_layers(layers, panes)
        panel.show_scene(shown, predictions)
        for name, view_button in stage.views.items():
            view_button.setChecked(name == view)
        stage.tools["draw"].setChecked(is_drawing)
        stage.tools["side_by_side"].setChecked(self._is_side_by_side)
        stage.tools["merge_settings"].setChecked(self._state.is_merging)
        self._remember()

    def switch_side_by_side(self) -> None:
        self._is_side_by_side = not self._is_side_by_side
        self.show_layers()

    def take_predictions(self) -> None:
        if predictions := self._session.predictions:
            self._panel.on = self._panel.on | {"predictions"}
            with QSignalBlocker(self._panel.confidence):
                self._panel.confidence.setValue(round(100 * predictions.confidence))

    def resume(self) -> Corners | None:
        """Set the switches as they were left. Returns the region that was in view."""
        with suppress(KeyError, msgspec.ValidationError):
            view = msgspec.convert(self._project.place["view"], _View)
            self._panel.on, self._panel.hidden_labelers = view.layers, view.hidden_labelers
            self._is_side_by_side = view.side_by_side
            return view.region
        return None

    def _derivation(self, image: int) -> Derivation | None:
        if comparison := self._state.comparison:
            return comparison.trial.image(image)
        return self._project.image(image) if self._session.is_matched(self._project.snapshot()) else None

    def _with_question(
        self,
        layers: list[Layer],
        boxes: list[Corners],
        cover: Corners,
        on: Collection[str],
        labelers: list[int],
    ) -> list[Layer]:
        layers = image_layers.in_background(layers, cover)
        if "labelers" in on:
            layers += self.scene.vote_layers(self._members, cover, labelers)
        return [*layers, image_layers.question_layer(boxes if len(boxes) > 1 else [cover], self._members)]

    def _caption(self, is_drawing: bool, on: Collection[str], left_out: int) -> str:
        if is_drawing:
            how = "Click a hole or drag" if self._state.lattice and self._state.lattice.pitch else "Drag"
            return (
                f"{how} to draw {self._state.class_to_draw}. "
                "A digit picks the class, "
                f"{key_text('accept')} puts one in the middle, {key_text('escape')} ends."
            )
        if self._state.has_ruler:
            return "Drag to measure. To set the scale, drag along the scale bar and type its length below."
        if self._state.comparison:
            return "Preview: not applied yet"
        if not self._is_side_by_side:
            return "Denoised" if self._stage.canvas.blur and not self._place.item else ""
        return ("Combined" if "combined" in on else "Final") + f" ({left_out} not shown)" * (left_out > 0)

    def _view_moved(self) -> None:
        if self._place.item and self._was_whole != self._stage.viewport.shows_whole_image:
            self.show_layers()
        self._remember()

    def _remember(self) -> None:
        if self._state.has_resumed:
            panel = self._panel
            view = _View(panel.on, panel.hidden_labelers, self._is_side_by_side, self._stage.viewport.region)
            self._project.place["view"] = msgspec.to_builtins(view)

    def _read_ahead(self) -> None:
        is_ready, images = self._session.is_ready, self._images
        queued = [item.image_index for item in self._place.upcoming(_ITEMS_READ_AHEAD)] if is_ready else []
        beside = [image for by in (1, 2, -1) if (image := images.neighbour(by)) is not None]
        wanted = [*queued, *beside[:1]] if self._place.item else [*beside, *queued[:1]]
        if is_ready and wanted:
            self._project.image(wanted[0])
        self.lattice.fetch(wanted[:2])
        self._session.images.read_ahead(map(self._project.image_file, wanted))
