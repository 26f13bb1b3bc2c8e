"""A run's folder: what it was trained on, how far it got, and its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from dsa_review.detector.recipes import Plan, Settings
from dsa_review.jobs.protocol import Epoch
from dsa_review.jobs.storage import read_json
from dsa_review.model.images import Split


class Source(msgspec.Struct, frozen=True):
    """Which of the project's labels to use."""

    dataset: str = "final"
    """`final`, `combined` or a labeler's name."""
    without: tuple[str, ...] = ()
    """Partitions that are left out."""
    open_ties: Literal["refuse", "suggested", "skip"] = "refuse"

    @property
    def title(self) -> str:
        return f"{self.dataset} (no {', '.join(self.without)})" if self.without else self.dataset


class Record(msgspec.Struct, frozen=True):
    """Written once, before training begins."""

    source: Source
    settings: Settings
    """Its `weights` is the file that training started from, or `SCRATCH`."""
    plan: Plan
    classes: tuple[str, ...]
    fingerprint: str
    """Of the dataset's images, their split and their labels."""
    split: dict[Split, int]
    created: str


class Outcome(msgspec.Struct, frozen=True):
    """Rewritten by the worker at each checkpoint."""

    history: tuple[Epoch, ...] = ()
    best: Epoch | None = None
    confidence: float = 0.25
    """The threshold with the best F1 on the validation split, for the best weights."""
    ending: Literal["finished", "stopped"] | None = None
    device: str = ""
    versions: dict[str, str] = {}


@dataclass(frozen=True)
class RunFiles:
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "run.json"

    @property
    def outcome(self) -> Path:
        return self.folder / "outcome.json"

    @property
    def labels(self) -> Path:
        """The training and validation splits. A worker is never given test labels."""
        return self.folder / "labels.npz"

    @property
    def best(self) -> Path:
        return self.folder / "best.pt"

    @property
    def last(self) -> Path:
        return self.folder / "last.pt"

    @property
    def predictions(self) -> Path:
        """Those of the best weights, on the project's images that have been asked for."""
        return self.folder / "predictions.npz"

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def read_record(self) -> Record:
        return read_json(self.record, Record)

    def read_outcome(self) -> Outcome:
        return read_json(self.outcome, Outcome) if self.outcome.exists() else Outcome()
