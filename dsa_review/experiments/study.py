"""The paper's Tables 2 and 3 for any project: train on each dataset, and test each model on all of them."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from dsa_review.consensus.rules.kinds import with_renamed_classes
from dsa_review.detector.evaluation import Evaluation, evaluate
from dsa_review.detector.metrics import Scores, score
from dsa_review.detector.prediction import floor_images, predictions_on, with_rules_applied
from dsa_review.detector.recipes import Size, TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import fingerprint, open_run, runs_folder
from dsa_review.detector.sources import dataset_of
from dsa_review.detector.tables import aligned, images_of
from dsa_review.experiments.series import Order, forecast, fulfil, order
from dsa_review.exporting.datasets import OpenTies
from dsa_review.formats.files import digest
from dsa_review.jobs.dispatch import ONE_DEVICE, UNWATCHED, Machines, Watch
from dsa_review.jobs.storage import read_json, write_json
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.names import name_key
from dsa_review.model.wording import duration
from dsa_review.project.snapshot import Snapshot

Kind = Literal["model", "model with rules", "labeler"]


class Design(msgspec.Struct, frozen=True):
    """Holds what the user chooses for a study."""

    settings: TrainingSettings = TrainingSettings()
    """For every training, but for its size."""
    sizes: tuple[Size, ...] = ("n",)
    without: tuple[str, ...] = ()
    """Adds a dataset: final without these partitions."""
    open_ties: OpenTies = "refuse"


class Cell(msgspec.Struct, frozen=True):
    """Holds the scores of one training dataset, or one labeler, on one test dataset."""

    kind: Kind
    train: DatasetChoice
    """What the models were trained on; or the labeler whose own boxes are scored."""
    test: DatasetChoice
    scores: Scores
    """The mean over the sizes."""
    runs: tuple[str, ...] = ()
    """One for each size. None for a labeler."""


class Study(msgspec.Struct, frozen=True):
    """Holds a finished study, as it is stored."""

    design: Design
    sources: tuple[DatasetChoice, ...]
    """The rows and the columns."""
    cells: tuple[Cell, ...]
    fingerprints: tuple[str, ...]
    """Of each dataset, and of the rules."""
    notes: tuple[str, ...]
    simulated: bool
    created: str
    class_keys: dict[str, str] = {}
    """For the class names in the scores, the keys by which they follow a rename."""

    def cell(self, kind: Kind, train: DatasetChoice, test: DatasetChoice) -> Cell | None:
        return next((c for c in self.cells if (c.kind, c.train, c.test) == (kind, train, test)), None)


@dataclass(frozen=True)
class StudyEstimate:
    """Says how much of a study is left to train."""

    trainings: int
    remaining: int
    """Those that are not yet trained on the labels as they are now."""
    seconds: float
    """At this computer's present pace. On a cluster, if all jobs start at once."""

    def describe(self) -> str:
        if not self.remaining:
            return f"All {self.trainings} models are trained on the labels as they are."
        time = duration(self.seconds)
        return f"{self.remaining} of {self.trainings} models to train: {time} at this computer's pace."


def estimate_study(
    snapshot: Snapshot, design: Design, machines: Machines = ONE_DEVICE, progress: Progress = no_progress
) -> StudyEstimate:
    """Estimate what a study has left to do. It times a few steps of training, which takes some seconds."""
    orders = _orders(snapshot, design, _datasets(snapshot, design), [])
    remaining = [one for one in orders if not one.is_trained]
    return StudyEstimate(len(orders), len(remaining), forecast(remaining, machines, progress))


def run_study(
    snapshot: Snapshot, design: Design, machines: Machines = ONE_DEVICE, watch: Watch = UNWATCHED
) -> Study:
    """Train and score a study. After an interruption or a change of labels, only what is missing trains."""
    datasets = _datasets(snapshot, design)
    fingerprints = _fingerprints(snapshot, datasets)
    notes: list[str] = []
    orders = _orders(snapshot, design, datasets, notes)
    runs = fulfil(snapshot, orders, machines, watch)
    tests = {source: dataset.split("test") for source, dataset in datasets.items()}
    cells = []
    for done, source in enumerate(datasets):
        watch.progress("Scoring", done, len(datasets))
        own = [run for run, one in zip(runs, orders, strict=True) if one.record.source == source]
        plain = [predictions_on(run, orders[0].predict, watch=watch) for run in own]
        variants: dict[Kind, list[Dataset]] = {"model": plain}
        if own and any(rule.enabled for rule in snapshot.settings.rules):
            after = [
                with_rules_applied(snapshot, run, found, watch=watch)
                for run, found in zip(own, plain, strict=True)
            ]
            variants["model with rules"] = [found for found, _ in after]
            notes += [f"Not applied to predictions, since it needs labelers: {rule}." for rule in after[0][1]]
        if source.dataset not in ("combined", "final"):
            variants["labeler"] = [tests[source]]
        for kind, predictions in variants.items():
            names = () if kind == "labeler" else tuple(run.name for run in own)
            for test, truth in tests.items():
                watch.progress("Scoring", done, len(datasets))
                pairs = [aligned(truth, found) for found in predictions]
                if pairs and len(pairs[0][0].boxes):
                    cells.append(Cell(kind, source, test, score(pairs[0][0], [p for _, p in pairs]), names))
    study = Study(
        design,
        tuple(datasets),
        tuple(cells),
        fingerprints,
        tuple(dict.fromkeys(notes)),
        snapshot.contents.catalog.simulated,
        datetime.now(UTC).isoformat(),
        {name: snapshot.settings.class_key(name) for cell in cells for name in cell.scores.classes},
    )
    write_json(_file(snapshot), study)
    return study


def last_study(snapshot: Snapshot) -> Study | None:
    """Read the last study, with its classes under today's names."""
    if not _file(snapshot).exists():
        return None
    study, today = read_json(_file(snapshot), Study), snapshot.settings.class_names

    def renamed(cell: Cell) -> Cell:
        scores = cell.scores.classes.items()
        classes = {today.get(study.class_keys.get(name, name_key(name)), name): own for name, own in scores}
        return msgspec.structs.replace(cell, scores=msgspec.structs.replace(cell.scores, classes=classes))

    return msgspec.structs.replace(study, cells=tuple(map(renamed, study.cells)))


def is_study_outdated(snapshot: Snapshot, study: Study) -> bool:
    try:
        # Format 1 knew classes only by name.
        return (
            _fingerprints(snapshot, _datasets(snapshot, study.design), not study.class_keys)
            != study.fingerprints
        )
    except UserError:
        return True


def open_cell(snapshot: Snapshot, cell: Cell, size: int = 0, watch: Watch = UNWATCHED) -> Evaluation:
    """Give the predictions and test labels behind a cell. `size` is an index into the design's sizes."""
    if cell.runs:
        run = open_run(snapshot, cell.runs[size])
        return evaluate(snapshot, run, cell.test, cell.kind == "model with rules", watch=watch)
    truth, drawn = aligned(
        *(dataset_of(snapshot, source).split("test") for source in (cell.test, cell.train))
    )
    certain = drawn.boxes.with_columns(score=np.ones(len(drawn.boxes)))
    return Evaluation(
        cell.train.title, cell.test, False, cell.scores, truth, replace(drawn, boxes=certain), 0, (), ()
    )


def _fingerprints(
    snapshot: Snapshot, datasets: dict[DatasetChoice, Dataset], by_name: bool = False
) -> tuple[str, ...]:
    keys = {name: name if by_name else snapshot.settings.class_key(name) for name in snapshot.classes}
    rules = with_renamed_classes([rule for rule in snapshot.settings.rules if rule.enabled], keys)
    labels = (fingerprint(dataset, dataset.classes if by_name else ()) for dataset in datasets.values())
    return (*labels, digest(msgspec.json.encode(rules)))


def _file(snapshot: Snapshot) -> Path:
    return runs_folder(snapshot) / ".study.json"


def _datasets(snapshot: Snapshot, design: Design) -> dict[DatasetChoice, Dataset]:
    names = [*(labeler.name for labeler in snapshot.labelers if not labeler.is_model), "combined", "final"]
    sources = [DatasetChoice(name, (), design.open_ties) for name in names]
    if design.without:
        sources.append(DatasetChoice("final", design.without, design.open_ties))
    return {source: dataset_of(snapshot, source) for source in sources}


def _orders(
    snapshot: Snapshot, design: Design, datasets: dict[DatasetChoice, Dataset], notes: list[str]
) -> list[Order]:
    if not design.sizes:
        raise UserError("Choose at least one size for the study.")
    tests = [dataset.split("test") for dataset in datasets.values()]
    if not any(len(test.boxes) for test in tests):
        raise UserError("The test split has no boxes. Give it a larger share (`update --split`).")
    images, orders = images_of(*tests, floor_images(snapshot)), []
    for source, dataset in datasets.items():
        if not all(len(dataset.split(split).boxes) for split in ("train", "val")):
            notes.append(f"No model for {source.title}: its training or validation split has no boxes.")
            continue
        for size in dict.fromkeys(design.sizes):
            settings = msgspec.structs.replace(design.settings, size=size)
            orders.append(
                order(
                    runs_folder(snapshot), f"study {source.title} {size}", dataset, source, settings, images
                )
            )
    if not orders:
        raise UserError(notes[-1])
    return orders
