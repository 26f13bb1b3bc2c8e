"""One image's boxes as the canvas's layers, each in its own stroke."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.evidence import Evidence
from dsa_review.editing.comparison import Comparison
from dsa_review.editing.overlay import Marks, Overlay, labelers_marks, tagged
from dsa_review.editing.provenance import Member
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.session import Predictions
from dsa_review.model.boxes import Boxes, Corners, Floats
from dsa_review.model.geometry import covers
from dsa_review.model.wording import counted

LAYER_TITLES = {
    "labelers": "Labelers",
    "clusters": "Cluster outlines",
    "combined": "Combined",
    "final": "Final",
    "removed": "Removed",
    "predictions": "Predictions",
}
LAYER_COLOURS = {
    "clusters": theme.MUTED,
    "combined": theme.TEXT,
    "final": theme.GOOD,
    "removed": theme.ERROR,
    "predictions": theme.MODEL,
}
VIEWS = {"Labelers": {"labelers", "clusters"}, "Combined": {"combined"}, "Final": {"final"}}
FEW_LABELERS = 9
_OUTSIDE = 5


class Scene:
    def __init__(self, evidence: Evidence, image: int, derivation: Derivation | None) -> None:
        """Without a derivation, while the labels are being merged, only the labelers' boxes show."""
        self.evidence, self.image, self.derivation = evidence, image, derivation
        self.overlay = Overlay(derivation) if derivation else None
        self.drawn_by = labelers_marks(evidence, image)
        # A crowd has more people than there are strokes, so its members are styled image by image.
        few = len(evidence.labelers) <= FEW_LABELERS
        self.listed = list(range(len(evidence.labelers)) if few else self.drawn_by)

    @cached_property
    def style_of(self) -> dict[str, int]:
        return {self.evidence.labelers[labeler]: place for place, labeler in enumerate(self.listed)}

    def caption(self, labeler: int) -> str:
        marks = self.drawn_by.get(labeler)
        work = counted(len(marks.boxes), "box") if marks and len(marks.boxes) else "found nothing"
        return f"{self.evidence.labelers[labeler]}: {work if marks else 'no record'}"

    def labeler_layer(self, labeler: int, tags: bool = True) -> Layer:
        style = self.listed.index(labeler)
        marks = self.drawn_by.get(labeler, Marks(Boxes.of(), []))
        layer = _layer(marks, theme.hue(style), dashes=theme.dashes(style))
        return layer if tags else replace(layer, tags=())

    def layers(self, on: Collection[str], labelers: Sequence[int]) -> tuple[list[Layer], list[Marks]]:
        """What to paint, and what of that can be clicked. The first layers' tags win where it is crowded."""
        overlay, layers, shown = self.overlay, [], []

        def add(marks: Marks, colour: str, **stroke: Any) -> None:
            layers.append(_layer(marks, colour, **stroke))
            shown.append(marks)

        if overlay:
            add(overlay.ties, theme.TIE, margin=_OUTSIDE, prominent=True)
            add(overlay.unresolved, theme.ERROR, dashes=(3, 2), margin=_OUTSIDE, prominent=True)
            if "final" in on:
                add(overlay.final, theme.GOOD)
            elif "combined" not in on:
                add(overlay.corrected, theme.GOOD, prominent=True)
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
                Layer(np.array([member.box]), theme.hue(style), theme.dashes(style), flagged=by_model)
            )
            voters.setdefault(member.label, {})[member.labeler + " (model)" * (member.score is not None)] = (
                None
            )
        keyed = self.evidence.names[: min(self.evidence.class_count, 9)]
        for label, names in sorted(voters.items(), key=lambda vote: -len(vote[1])):
            key = f"[{keyed.index(label) + 1}] " if label in keyed else ""
            who = ", ".join(names)
            who = who if len(who) <= 20 else counted(len(names), "vote")
            colour = theme.hue(self.style_of[who]) if who in self.style_of else theme.TEXT
            layers.append(
                Layer(
                    cover, colour, width=0, tags=[f"{key}{label}: {who}"], margin=_OUTSIDE + 2, prominent=True
                )
            )
        return layers


def in_background(layers: Sequence[Layer]) -> list[Layer]:
    """What a question is not about stays in sight, but steps back."""
    return [replace(layer, width=min(layer.width, 1), tags=(), faint=True) for layer in layers]


def selection_layer(boxes: Sequence[Corners], margin: float = _OUTSIDE) -> Layer:
    return Layer(np.array(boxes, float).reshape(-1, 4), theme.TEXT, margin=margin, prominent=True)


def tie_layer(box: Corners, members: Sequence[Member]) -> Layer:
    return Layer(_cover(box, members), theme.TIE, margin=_OUTSIDE, prominent=True)


def _cover(box: Corners, members: Sequence[Member]) -> Floats:
    xyxy = np.array([box, *(member.box for member in members)])
    return covers(xyxy, np.zeros(len(xyxy), np.int64), 1)


def predictions_layer(predictions: Predictions, image: int, confidence: float) -> Layer:
    boxes = predictions.boxes[predictions.boxes.rows_of_image(image)]
    boxes = boxes[boxes.score >= confidence]
    tags = [
        f"{predictions.names[label]} {score:.2f}"
        for label, score in zip(boxes.label, boxes.score, strict=True)
    ]
    return Layer(boxes.xyxy, theme.MODEL, (6, 1.5), tags=tags, flagged=boxes.model_made)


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
