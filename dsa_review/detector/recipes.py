"""The two training recipes, worked out for one dataset."""

import math
from typing import Literal, get_args

import msgspec
import numpy as np

from dsa_review.detector.appearance import Appearance
from dsa_review.jobs.protocol import Epoch
from dsa_review.model.boxes import Floats
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import area

Recipe = Literal["fast", "paper"]
Size = Literal["n", "s", "m", "l", "x"]
RECIPES: tuple[Recipe, ...] = get_args(Recipe)
SIZES: tuple[Size, ...] = get_args(Size)

STRIDE = 32
SCRATCH = "none"
"""As `TrainingSettings.weights`: start from scratch even where pretrained weights are at hand."""
_FAST_EPOCHS = 40
FURTHER_EPOCHS = 8
"""Of the fast recipe, when it starts from an earlier run."""
BACKGROUND_SHARE = 0.2
PREDICTION_COST = 0.2
"""Of a pixel, as a share of what it costs to train on it."""
VALIDATION_FRAMES = 200
"""More frames than this would slow each epoch and choose no better checkpoint."""

_PAPER_SIDE = 992
_SMALLEST_OBJECT = 20
_LATTICE_PITCH, _LATTICE_OBJECT, _LATTICE_PATCH = 16, 12, 96
"""On a lattice a defect is a site that differs from its neighbours, which takes fewer pixels to see."""
_PATCH_RANGE = (192, 640)
_EPOCH_RANGE = (256, 4096)


class TrainingSettings(msgspec.Struct, frozen=True):
    """Holds what the user chooses for a training."""

    recipe: Recipe = "fast"
    size: Size = "n"
    epochs: int | None = None
    """None: the recipe's own number, or as many as fit into `minutes`."""
    minutes: float | None = None
    weights: str | None = None
    """A file, or `SCRATCH`. None: the pretrained weights of this size if the user has them."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise UserError(f"There is no recipe '{self.recipe}'. Choose {' or '.join(RECIPES)}.")
        if self.size not in SIZES:
            raise UserError(f"There is no size '{self.size}'. Choose one of {', '.join(SIZES)}.")
        if self.epochs is not None and self.epochs < 1:
            raise UserError("The number of epochs must be 1 or more.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise UserError("The number of minutes must be more than 0.")


class Plan(msgspec.Struct, frozen=True):
    """Holds the numbers that follow from the settings and the labels. Lengths are in pixels after scaling."""

    scale: float
    """Applied to a frame with the usual magnification, in training and in prediction."""
    width: int
    height: int
    """Of one training sample."""
    whole_frames: bool
    samples: int
    """In an epoch."""
    batch: int
    samples_per_update: int
    epochs: int | None
    patience: int | None
    warm_up_epochs: float
    learning_rate: float
    validate_every: int
    frame_side: int
    """The longer side of a typical training frame."""
    largest_object: int
    max_detections: int
    appearance: Appearance | None = None
    """Without one, frames keep their magnification and exposure, and all are judged."""
    late_side: int | None = None
    """Patches grow to this side for the last part of the schedule."""

    @property
    def on_lattice(self) -> bool:
        return bool(self.appearance and self.appearance.on_lattice)

    def describe(self) -> str:
        kind = "whole frames" if self.whole_frames else "patches"
        scale = "full resolution" if self.scale == 1 else f"{self.scale:.0%} of full resolution"
        return f"{self.samples} {kind} an epoch, {self.width} × {self.height} px, at {scale}"


def fitness(epoch: Epoch) -> float:
    """Rate a checkpoint as the paper does."""
    return 0.1 * (epoch.map50 or 0) + 0.9 * (epoch.map50_95 or 0)


def padded(length: float) -> int:
    """Round a length in pixels up to one that the network accepts."""
    return max(math.ceil(length / STRIDE - 1e-9), 1) * STRIDE


def longer_sides(xyxy: Floats) -> Floats:
    return (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1)


def make_plan(
    dataset: Dataset, settings: TrainingSettings, pretrained: bool, appearance: Appearance | None = None
) -> Plan:
    """Work a recipe out for a dataset, whose training frames have that `appearance`."""
    train = dataset.split("train")
    validation_frames = min(dataset.splits.count("val"), VALIDATION_FRAMES)
    if not len(train.boxes):
        raise UserError(f"The dataset '{dataset.name}' has no boxes in the training split to learn from.")
    if not len(dataset.split("val").boxes):
        raise UserError(
            f"The dataset '{dataset.name}' has no boxes in the validation split, so no checkpoint can be "
            "chosen. Label more images, or give it a larger share (`update --split`)."
        )
    frame = np.median([(image.width, image.height) for image in train.images], axis=0)
    pitch = appearance.pitch if appearance else None
    paper = settings.recipe == "paper"
    scale = _PAPER_SIDE / float(frame.max()) if paper else _fast_scale(train, pitch)
    frame = frame * scale
    sides = longer_sides(train.boxes.xyxy) * scale
    plan = Plan(
        scale=scale,
        width=_PAPER_SIDE,
        height=_PAPER_SIDE,
        whole_frames=True,
        samples=len(train.images),
        batch=16 if settings.size in ("l", "x") else 32,
        samples_per_update=64,
        epochs=settings.epochs or 200,
        patience=50,
        warm_up_epochs=3,
        # What Ultralytics picks for a dataset of the paper's size.
        learning_rate=0.01 / (4 + len(dataset.classes)),
        validate_every=1,
        frame_side=padded(frame.max()),
        largest_object=math.ceil(sides.max()),
        max_detections=max(300, 2 * int(np.bincount(train.boxes.image).max())),
        appearance=appearance,
    )
    if paper:
        return plan

    def patch_for(share: float) -> int:
        least = _LATTICE_PATCH if pitch else _PATCH_RANGE[0]
        room = max(1.3 * np.quantile(sides, share), 4 * np.median(sides))
        return padded(np.clip(room, least, _PATCH_RANGE[1]))

    # On a lattice, a part of a large defect teaches what it looks like, and only its outline needs the whole.
    patch, late_side = patch_for(0.85 if pitch else 0.98), min(patch_for(0.98), padded(frame.min()))
    patches = len(train.boxes) / (1 - BACKGROUND_SHARE)
    frame_pixels = float(frame.prod())
    dense = patches * patch**2 >= len(train.images) * frame_pixels
    whole = dense and frame.max() <= _PATCH_RANGE[1]
    width, height = (padded(side if whole else min(side, patch)) for side in frame)
    if dense:
        patches = len(train.images) * frame_pixels / (width * height)
    samples = round(np.clip(len(train.images) if whole else patches, *_EPOCH_RANGE))
    batch = 4 if width * height > 300**2 else 8
    # Spend about a tenth of the time on validation.
    validation_cost = validation_frames * frame_pixels * PREDICTION_COST / (samples * width * height)
    return msgspec.structs.replace(
        plan,
        width=width,
        height=height,
        whole_frames=bool(whole),
        late_side=late_side if late_side > patch and not whole else None,
        samples=math.ceil(samples / batch) * batch,
        batch=batch,
        samples_per_update=batch,
        epochs=settings.epochs or (None if settings.minutes else _FAST_EPOCHS),
        patience=None,
        warm_up_epochs=0.5,
        learning_rate=0.001 if pretrained else 0.002,
        validate_every=int(np.clip(round(validation_cost / 0.12), 1, 5)),
    )


def _fast_scale(train: Dataset, pitch: float | None) -> float:
    """Keep full resolution, unless even every class's small boxes are far larger than the network needs."""
    sides = np.sqrt(area(train.boxes.xyxy))
    labels = train.boxes.label
    smallest = min(float(np.quantile(sides[labels == label], 0.1)) for label in np.unique(labels))
    scale = _SMALLEST_OBJECT / max(smallest, 1)
    if pitch:
        scale = max(_LATTICE_PITCH / pitch, _LATTICE_OBJECT / max(smallest, 1))
    return 1.0 if scale > 0.75 else round(scale, 3)
