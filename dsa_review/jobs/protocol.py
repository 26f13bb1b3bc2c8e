"""What a worker is asked to do, and what it reports: a small JSON file in, JSON lines out."""

from typing import Literal

import msgspec

JOB_FILE = "job.json"
EVENTS_FILE = "events.jsonl"
OUTPUT_FILE = "output.txt"
STOP_FILE = "stop"
PREDICTING = "Predicting"
PARENT_VARIABLE = "DSA_REVIEW_PARENT"
"""Holds the id of the process without which a local worker must not go on."""


class Train(msgspec.Struct, frozen=True, tag=True):
    """Train the run in `folder`, from its last checkpoint if it has one."""

    folder: str
    image_root: str
    frames_after: int = 0
    """How many frames a budget in minutes must leave the time to predict."""


class Predict(msgspec.Struct, frozen=True, tag=True):
    """Predict with the run in `folder` on the images of the table `images`, into the table `out`."""

    folder: str
    image_root: str
    images: str
    out: str
    confidence: float = 0.0
    pixel_nm: float | None = None
    """Overrules what the files say."""


class Inspect(msgspec.Struct, frozen=True, tag=True):
    """Predict, and store each image's boxes and lattice in the inspection's `folder` instead of in `out`."""

    predict: Predict
    folder: str


class Probe(msgspec.Struct, frozen=True, tag=True):
    """Report the devices that torch can use."""


class Rehearse(msgspec.Struct, frozen=True, tag=True):
    """Time a few steps of training on blank samples."""

    size: str
    width: int
    height: int
    batch: int


class WriteOnnx(msgspec.Struct, frozen=True, tag=True):
    """Write the run in `folder` to the files `weights` and `onnx`, with these names for its classes."""

    folder: str
    classes: tuple[str, ...]
    weights: str
    onnx: str


Task = WriteOnnx | Train | Predict | Inspect | Probe | Rehearse


class WorkerJob(msgspec.Struct, frozen=True):
    """Tells a worker its tasks and its device."""

    tasks: tuple[Task, ...]
    device: str = "auto"
    batch_limit: int | None = None
    """Set after memory ran out."""


class Log(msgspec.Struct, frozen=True, tag=True):
    """Reports a line for the log."""

    text: str


class TaskProgress(msgspec.Struct, frozen=True, tag=True):
    """Reports how far the present task has got."""

    what: str
    fraction: float
    """Of the present task, 0 to 1."""
    seconds_left: float | None = None


class Epoch(msgspec.Struct, frozen=True, tag=True):
    """Reports an epoch's losses and validation scores."""

    number: int
    seconds: float
    """Since training began."""
    box_loss: float
    class_loss: float
    dfl_loss: float
    map50: float | None = None
    """On the validation split's whole frames. None for an epoch that was not validated."""
    map50_95: float | None = None
    best: bool = False
    """This epoch's weights were the best so far."""

    @property
    def loss(self) -> float:
        return self.box_loss + self.class_loss + self.dfl_loss

    def describe(self) -> str:
        text = f"Epoch {self.number}, {self.seconds:.0f} s: loss {self.loss:.3f}"
        if self.map50 is None:
            return text
        return f"{text}, mAP@0.5 {self.map50:.3f}, mAP@0.5:0.95 {self.map50_95:.3f}{' (best)' * self.best}"


class Batch(msgspec.Struct, frozen=True, tag=True):
    """Reports how many samples the worker holds in memory at once."""

    size: int


class Unreadable(msgspec.Struct, frozen=True, tag=True):
    """Reports an image that was left out, and why."""

    image: str
    message: str


class Device(msgspec.Struct, frozen=True):
    """A processor that torch can use."""

    id: str
    """`cpu`, `mps` or `cuda:N`."""
    name: str


class Found(msgspec.Struct, frozen=True, tag=True):
    """Answers `Probe`."""

    devices: tuple[Device, ...]
    """The preferred one first."""
    advice: str = ""


class Pace(msgspec.Struct, frozen=True, tag=True):
    """Answers `Rehearse`."""

    seconds_per_pixel: float
    """Of a training sample."""


class Ended(msgspec.Struct, frozen=True, tag=True):
    """Reports how the job ended. It is the last event."""

    outcome: Literal["done", "out of memory", "failed"]
    message: str = ""


Event = Log | TaskProgress | Epoch | Batch | Unreadable | Found | Pace | Ended
