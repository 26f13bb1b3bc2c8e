"""One image's boxes as the canvas's layers, each in its own stroke."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.editing.comparison import Comparison
from dsa_review.editing.overlay import Marks, Overlay, labelers_marks, tagged
from dsa_review.editing.provenance import Member
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.session import Predictions, Session
from dsa_review.model.boxes import Boxes, Corners, Floats
from dsa_review.model.geometry import covers, iou
from dsa_review.model.wording import counted

LAYER_TITLES = {
    "clusters": "Cluster outlines",
    "combined": "Combined",
    "final": "Final",
    "removed": "Removed",
    "lattice": "Lattice",
    "predictions": "Predictions",
}
LAYER_COLOURS = {
    "clusters": (theme.MUTED,),
    "combined": (theme.TEXT,),
    "removed": (theme.ERROR,),
    "lattice": theme.OPENNESS,
}
"""The other layers have the colours of their classes."""
VIEWS = {"Labelers": {"labelers", "clusters"}, "Combined": {"combined"}, "Final": {"final"}}
BESIDE_ANY_VIEW = {"lattice", "predictions"}
FEW_LABELERS = 9
PREDICTED = (6, 1.5)
_OUTSIDE = 5
_SAME_PLACE = 0.2


class ImageLayers:
    """Turns one image's boxes into layers: classes in their own colours, labelers pale and dashed."""

    def __init__(self, session: Session, image: int, derivation: Derivation | None) -> None:
        """Without a derivation, while the labels are being merged, only the labelers' boxes show."""
        self._session, self.image, self.derivation = session, image, derivation
        self.evidence = evidence = session.project.evidence
        self.overlay = Overlay(derivation) if derivation else None
        self.drawn_by = labelers_marks(evidence, image)
        # A crowd has more people than there are strokes, so its members are styled image by image.
        few = len(evidence.labelers) <= FEW_LABELERS
        self.listed = list(range(len(evidence.labelers)) if few else self.drawn_by)

    @cached_property
    def style_of(self) -> dict[str, int]:
        names = [self.evidence.labelers[labeler] for labeler in self.listed]
        few = len(self.evidence.labelers) <= FEW_LABELERS
        return {name: self._session.labeler_style(name) if few else place for place, name in enumerate(names)}

    @cached_property
    def class_colours(self) -> tuple[str, ...]:
        return tuple(map(self._session.class_colour, self._session.project.classes))

    def caption(self, labeler: int) -> str:
        marks = self.drawn_by.get(labeler)
        work = counted(len(marks.boxes), "box") if marks and len(marks.boxes) else "found nothing"
        return f"{self.evidence.labelers[labeler]}: {work if marks else 'no record'}"

    def labeler_layer(self, labeler: int, tags: bool = True) -> Layer:
        style = self.style_of[self.evidence.labelers[labeler]]
        marks = self.drawn_by.get(labeler, Marks(Boxes.of(), []))
        layer = _layer(marks, theme.labeler_colour(style), dashes=theme.dashes(style))
        return layer if tags else replace(layer, tags=())

    def layers(self, on: Collection[str], labelers: Sequence[int]) -> tuple[list[Layer], list[Marks]]:
        """What to paint, and what of that can be clicked. The first layers' tags win where it is crowded."""
        overlay, layers, shown = self.overlay, [], []

        def add(marks: Marks, colour: str, **stroke: Any) -> None:
            layers.append(_layer(marks, colour, **stroke))
            shown.append(marks)

        if overlay:
            add(overlay.ties, theme.TIE, margin=_OUTSIDE, prominent=True)
            add(overlay.unresolved, theme.TIE, dashes=(3, 2), margin=_OUTSIDE, prominent=True)
            if "final" in on:
                layers += class_layers(self._session, overlay.final, self.evidence.names)
                shown.append(overlay.final)
            elif "combined" not in on:
                layers += class_layers(self._session, overlay.corrected, self.evidence.names, prominent=True)
                shown.append(overlay.corrected)
            if "combined" in on:
                add(overlay.combined, theme.TEXT, width=1 if "final" in on else 2)
            if "clusters" in on:
                marks, single = overlay.clusters, overlay.is_single
                layers.append(Layer(marks.boxes.xyxy[~single], theme.MUTED, width=1, margin=_OUTSIDE))
                if "final" not in on and "combined" not in on:
                    add(marks, theme.TEXT, width=0, margin=_OUTSIDE * (not single.all()))
                else:
                    shown.append(marks)
            struck = {"width": 1, "margin": _OUTSIDE * bool(labelers), "crossed": True}
            if "removed" in on or "clusters" in on:
                add(overlay.dropped, theme.ERROR, **struck)
            if "removed" in on:
                add(overlay.removed.noted(["removed"] * len(overlay.removed.tags)), theme.ERROR, **struck)
            elif "clusters" in on and labelers:
                add(overlay.removed, theme.MUTED, width=0)
        for labeler in labelers:
            if labeler in self.drawn_by:
                layers.append(self.labeler_layer(labeler, tags=not overlay or "clusters" not in on))
                shown.append(self.drawn_by[labeler])
        return layers, shown

    def vote_layers(self, members: Sequence[Member], box: Corners, labelers: Sequence[int]) -> list[Layer]:
        """The boxes behind a question, and around them each vote with its key."""
        shown = {self.evidence.labelers[labeler] for labeler in labelers}
        members = [member for member in members if member.labeler in shown]
        cover, layers = _cover(box, members), []
        voters: dict[str, dict[str, None]] = {}
        for member in members:
            style = self.style_of[member.labeler]
            by_model = np.array([member.score is not None])
            layers.append(
                Layer(
                    np.array([member.box]),
                    theme.labeler_colour(style),
                    theme.dashes(style),
                    flagged=by_model,
                    halo=False,
                )
            )
            voters.setdefault(member.label, {})[member.labeler + " (model)" * (member.score is not None)] = (
                None
            )
        keyed = self.evidence.names[: min(self.evidence.class_count, 9)]
        for label, names in sorted(voters.items(), key=lambda vote: -len(vote[1])):
            key = f"[{keyed.index(label) + 1}] " if label in keyed else ""
            who = ", ".join(names)
            who = who if len(who) <= 20 else counted(len(names), "vote")
            colour = theme.labeler_colour(self.style_of[who]) if who in self.style_of else theme.TEXT
            layers.append(
                Layer(
                    cover, colour, width=0, tags=[f"{key}{label}: {who}"], margin=_OUTSIDE + 4, prominent=True
                )
            )
        return layers

    def prediction_layers(self, predictions: Predictions, confidence: float) -> list[Layer]:
        boxes = predictions.boxes[predictions.boxes.rows_of_image(self.image)]
        return scored_layers(
            self._session, boxes[boxes.score >= confidence], predictions.names, dashes=PREDICTED
        )


def scored_layers(session: Session, boxes: Boxes, names: Sequence[str], **stroke: Any) -> list[Layer]:
    """Make the layers of a model's boxes. A reviewed one has a tick for its score."""
    tags = [
        f"{names[label]} {'✓' if np.isnan(score) else f'{score:.2f}'}"
        for label, score in zip(boxes.label, boxes.score, strict=True)
    ]
    return class_layers(session, Marks(boxes, tags), names, **stroke)


def class_layers(session: Session, marks: Marks, names: Sequence[str], **stroke: Any) -> list[Layer]:
    """Make a layer for each class among the marks, in that class's colour."""
    layers = []
    for label in np.unique(marks.boxes.label).tolist():
        rows = np.flatnonzero(marks.boxes.label == label)
        own = Marks(marks.boxes[rows], [marks.tags[row] for row in rows.tolist()])
        layers.append(_layer(own, session.class_colour(names[label]), **stroke))
    return layers


def in_background(layers: Sequence[Layer], asked: Corners) -> list[Layer]:
    """Fade the boxes around a question, and leave out those on it."""
    return [
        Layer(
            layer.xyxy[iou(layer.xyxy, np.array(asked)) < _SAME_PLACE],
            layer.colour,
            layer.dashes,
            1,
            halo=False,
            faint=True,
        )
        for layer in layers
        if layer.width and not (layer.margin and not layer.prominent)
    ]


def selection_layer(boxes: Sequence[Corners], margin: float = _OUTSIDE) -> Layer:
    return Layer(np.array(boxes, float).reshape(-1, 4), theme.TEXT, margin=margin, prominent=True)


def question_layer(boxes: Sequence[Corners], members: Sequence[Member]) -> Layer:
    xyxy = _cover(boxes[0], members) if len(boxes) == 1 else np.array(boxes)
    return Layer(xyxy, theme.TIE, margin=_OUTSIDE + 2, prominent=True)


def _cover(box: Corners, members: Sequence[Member]) -> Floats:
    xyxy = np.array([box, *(member.box for member in members)])
    return covers(xyxy, np.zeros(len(xyxy), np.int64), 1)


def difference_layers(comparison: Comparison, image: int) -> list[Layer]:
    layers = []
    for boxes, colour, word in (
        (comparison.lost, theme.ERROR, "goes"),
        (comparison.gained, theme.GOOD, "comes"),
    ):
        marks = tagged(boxes[boxes.rows_of_image(image)], comparison.trial.evidence.names)
        tags = [f"{tag} {word}" for tag in marks.tags]
        layers.append(
            Layer(marks.boxes.xyxy, colour, width=3, tags=tags, crossed=word == "goes", prominent=True)
        )
    return layers


def _layer(marks: Marks, colour: str, **stroke: Any) -> Layer:
    return Layer(marks.boxes.xyxy, colour, tags=marks.tags, flagged=marks.boxes.model_made, **stroke)
