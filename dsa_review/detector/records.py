"""A run's folder: what it was trained on, how far it got, and its weights."""

from pathlib import Path
from typing import Literal

import msgspec

from dsa_review.detector.recipes import Plan, TrainingSettings
from dsa_review.jobs.protocol import Epoch
from dsa_review.jobs.storage import read_json
from dsa_review.model.images import Split


class DatasetChoice(msgspec.Struct, frozen=True):
    """Says which of the project's labels to use."""

    dataset: str = "final"
    """`final`, `combined` or a labeler's name."""
    without: tuple[str, ...] = ()
    """Partitions that are left out."""
    open_ties: Literal["refuse", "suggested", "skip"] = "refuse"

    @property
    def title(self) -> str:
        return f"{self.dataset} (no {', '.join(self.without)})" if self.without else self.dataset


class RunRecord(msgspec.Struct, frozen=True):
    """Says what a run trains on, and how. It is written once, before training begins."""

    source: DatasetChoice
    settings: TrainingSettings
    """Its `weights` is the file that training started from, or `SCRATCH`."""
    plan: Plan
    classes: tuple[str, ...]
    fingerprint: str
    """Of the dataset's images, their split and their labels."""
    split: dict[Split, int]
    created: str
    class_keys: tuple[str, ...] = ()
    """For each of `classes`, the project's key, by which it follows a rename."""
    start_run: str = ""
    """The earlier run whose weights it started from."""
    start_classes: tuple[str, ...] = ()
    """That run's classes, under the names that they had at this run's start."""
    also_seen: tuple[str, ...] = ()
    """The digests of the images, beyond those in its labels, that its weights have been trained on."""
    added: bool = False
    """It comes from a saved model, and has no labels."""


class Outcome(msgspec.Struct, frozen=True):
    """Says how far a run has got. The worker rewrites it at each checkpoint."""

    history: tuple[Epoch, ...] = ()
    best: Epoch | None = None
    confidence: float = 0.25
    """The threshold with the best F1 on the validation split, for the best weights."""
    ending: Literal["finished", "stopped"] | None = None
    device: str = ""
    versions: dict[str, str] = {}
    site_limits: tuple[float | None, ...] = ()
    """Those of `site_check`, for the best weights."""
    skips_sound_regions: bool = False
    """All classes lie on failed sites, and the validation split loses nothing if only those are looked at."""


class RunFiles:
    """Names the files in a run's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder, folder / "log.txt"
        self.record, self.outcome = folder / "run.json", folder / "outcome.json"
        self.best, self.last = folder / "best.pt", folder / "last.pt"
        self.labels = folder / "labels.npz"
        """The training and validation splits. A worker is never given test labels."""
        self.predictions = folder / "predictions.npz"
        """Those of the best weights, on the project's images that have been asked for."""
        self.evaluated = folder / "evaluated.json"

    def read_record(self) -> RunRecord:
        return read_json(self.record, RunRecord)

    def read_outcome(self) -> Outcome:
        return read_json(self.outcome, Outcome) if self.outcome.exists() else Outcome()
