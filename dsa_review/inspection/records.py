"""What an inspection stores: its settings, its model's summary, each image's result, and corrections."""

import secrets
import time
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.formats.whole_file import write_whole
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.geometry import grown
from dsa_review.model.groups import marked

RESULT_SUFFIX = ".results"
FAINTEST = 0.05
"""Boxes are stored down to this confidence, unless a lower threshold is asked for at the start."""


class ModelClass(msgspec.Struct, frozen=True):
    """A class of an inspection, with how the model did on it in its test split."""

    name: str
    key: str = ""
    """The project's key of the class, by which it follows a rename."""
    learnt: bool = False
    """Whether the network knows it. Otherwise only a rule or the expert can give it to a box."""
    labels: int = 0
    found: tuple[tuple[int, ...], ...] = ()
    """Labels found, by [whether the rules apply][confidence in hundredths]. Empty without a test."""
    false: tuple[tuple[int, ...], ...] = ()
    """Boxes without a label of their class, indexed in the same way."""


class ModelSummary(msgspec.Struct, frozen=True):
    """Holds all that an inspection needs to know of a model and its project, and outlives both."""

    name: str
    weights: str
    """The digest of the weights file."""
    classes: tuple[ModelClass, ...]
    """The network's classes in its order, and then the project's others, which rules may name."""
    confidence: float
    with_rules: bool
    """Whether the rules apply unless the user says otherwise."""
    rules: tuple[Rule, ...] = ()
    floor: float = 1
    """The confidence from which a box may merge with or remove another."""
    test_images: int = 0
    simulated: bool = False


class InspectionRecord(msgspec.Struct, frozen=True):
    """Says which folder is inspected with which model, and how the result is counted and grouped."""

    image_root: str
    model: ModelSummary
    confidence: float
    with_rules: bool
    faintest: float
    created: str
    pixel_nm: float | None = None
    """Set by the user. It overrules what the files say."""
    group_by: int | str = 0
    """How many levels of subfolder make a group, with 0 for all; or the name of a column of `table`."""
    table: dict[str, tuple[str, ...]] = {}
    """The user's table about the wafers or images, by column."""
    compared: tuple[str, ...] = ()
    """The two groups that the user wants compared, if any."""


class ImageResult(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Holds what the model and the lattice measurement saw on one image. Lengths are in pixels."""

    problem: str = ""
    """Why the image could not be judged. Empty if it was."""
    boxes: bytes = b""
    """float32 (N, 6): the corners, the class and the confidence."""
    sites: bytes = b""
    """float32 (M, 4): x, y, diameter and openness, only of the sites that have failed or lie at a box."""
    size: tuple[int, int] = (0, 0)
    """The image's width and height."""
    site_count: int = 0
    area: float = 0
    """Of the field, without the data bar."""
    pixel_nm: float | None = None
    """What the file says. For an image that was not judged, the user's pixel size at the time."""
    pitch: float | None = None
    cd: float | None = None
    lcdu: float | None = None

    @classmethod
    def of(cls, boxes: Boxes, size: tuple[int, int], measured: Measurement) -> ImageResult:
        at_box = measured.sites_in(grown(boxes.xyxy, (measured.pitch or 0) / 2))[1]
        kept = measured.failed | marked(at_box, len(measured))
        top, bottom = measured.field_rows
        return cls(
            boxes=np.column_stack([boxes.xyxy, boxes.label, boxes.score]).astype("<f4").tobytes(),
            sites=np.c_[measured.xy, measured.diameter, measured.openness][kept].astype("<f4").tobytes(),
            size=size,
            site_count=len(measured),
            area=measured.width * (bottom - top),
            pixel_nm=measured.pixel_nm,
            pitch=measured.pitch,
            cd=measured.cd,
            lcdu=measured.lcdu,
        )


class Correction(msgspec.Struct, frozen=True):
    """The expert's word on one box. A later one with the same image and id takes its place."""

    image: str
    """The digest of the file, so that it follows a rename or a move."""
    id: int
    box: Corners
    label: int
    rejected: bool = False
    replaces: tuple[int, ...] = ()
    """The ids of the model's boxes that it stands for: several where a rule had merged them."""


class CorrectionStep(msgspec.Struct, frozen=True):
    """The corrections of one key press, which one undo takes back."""

    title: str
    corrections: tuple[Correction, ...]


def write_results(folder: Path, results: dict[str, ImageResult]) -> None:
    """Store some images' results, by the digests of their files, in a file of their own."""
    name = f"{time.time_ns()}-{secrets.token_hex(4)}{RESULT_SUFFIX}"  # Read in this order.
    write_whole(folder / name, msgspec.msgpack.encode(results))
