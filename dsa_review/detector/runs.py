"""A project's training runs: making, listing, locking and deleting them."""

import hashlib
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from dsa_review.detector.appearance import survey
from dsa_review.detector.recipes import SCRATCH, TrainingSettings, make_plan
from dsa_review.detector.records import DatasetChoice, Outcome, RunFiles, RunRecord
from dsa_review.detector.sources import dataset_of, project_images
from dsa_review.detector.weights import starting_weights
from dsa_review.jobs.storage import read_table, write_json, write_table
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.images import SPLITS
from dsa_review.model.names import name_key
from dsa_review.model.places import RUNS_FOLDER
from dsa_review.project.snapshot import Snapshot

State = Literal["running", "finished", "stopped", "interrupted"]
# A name that is one folder on every system.
_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w([\w .+()-]{0,78}[\w)])?", re.IGNORECASE)


@dataclass(frozen=True)
class Run:
    """A training run, as it was when its folder was read."""

    files: RunFiles
    record: RunRecord
    outcome: Outcome
    state: State

    @property
    def name(self) -> str:
        return self.files.folder.name

    @property
    def has_weights(self) -> bool:
        """Whether it can predict now."""
        return self.state != "running" and self.files.best.exists()

    @property
    def can_resume(self) -> bool:
        return self.state in ("stopped", "interrupted")

    @property
    def labels_title(self) -> str:
        """Names the labels that it was trained on."""
        return "another project's labels" if self.record.added else self.record.source.title

    def describe(self) -> str:
        settings, best = self.record.settings, self.outcome.best
        score = f" Best validation mAP@0.5: {best.map50:.3f}, in epoch {best.number}." if best else ""
        what = f"YOLOv8{settings.size} on {self.labels_title}, recipe {settings.recipe}"
        return f"{self.name}: {what}, {self.state}.{score}"

    def read_log(self) -> str:
        return self.files.log.read_text(encoding="utf-8") if self.files.log.exists() else ""


def runs_folder(snapshot: Snapshot) -> Path:
    return snapshot.folder.resolve() / RUNS_FOLDER


def list_runs(snapshot: Snapshot) -> list[Run]:
    """List the runs, newest first. A damaged one is left out; `open_run` names the damage."""
    runs = []
    for folder in runs_folder(snapshot).glob("*"):
        with suppress(UserError, OSError):
            runs.append(read_run(snapshot, folder))
    return sorted(runs, key=lambda run: run.record.created, reverse=True)


def open_run(snapshot: Snapshot, name: str) -> Run:
    return read_run(snapshot, _existing_folder(snapshot, name))


def read_run(snapshot: Snapshot, folder: Path) -> Run:
    """Read a run, with its classes under today's names."""
    files, today = RunFiles(folder), snapshot.settings.class_names
    record, outcome = files.read_record(), files.read_outcome()
    keys = record.class_keys or record.classes  # In format 1, a name stood for the key.
    names = tuple(today.get(name_key(key), name) for key, name in zip(keys, record.classes, strict=True))
    record = msgspec.structs.replace(record, classes=names, class_keys=keys)
    return Run(files, record, outcome, "running" if _is_locked(folder) else outcome.ending or "interrupted")


def free_name(snapshot: Snapshot, stem: str = "run") -> str:
    return next(name for number in count(1) if not _folder_named(snapshot, name := f"{stem}-{number}"))


def is_folder_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def check_name(name: str, what: str) -> None:
    if not is_folder_name(name):
        raise UserError(f"'{name}' cannot name {what}. Use up to 80 letters, digits, spaces and hyphens.")


def new_run_folder(snapshot: Snapshot, name: str) -> Path:
    check_name(name, "a run")
    if _folder_named(snapshot, name) or (runs_folder(snapshot) / name).is_file():
        raise UserError(f"The run '{name}' exists already. Choose another name, or resume or delete it.")
    return runs_folder(snapshot) / name


def delete_run(snapshot: Snapshot, name: str) -> None:
    folder = _existing_folder(snapshot, name)
    with locked(folder):
        shutil.rmtree(folder)


def outdated_runs(snapshot: Snapshot, runs: Sequence[Run]) -> set[str]:
    """Name the runs whose labels, images or split have changed since they were made."""
    current = {}
    for source in {run.record.source for run in runs}:
        with suppress(UserError):  # Its dataset has new open ties, or is gone.
            current[source] = dataset_of(snapshot, source)

    def is_current(record: RunRecord) -> bool:
        dataset = current.get(record.source)
        if dataset is None or dataset.classes != record.classes:
            return False
        return fingerprint(dataset, record.class_keys) == record.fingerprint

    return {run.name for run in runs if not (run.record.added or is_current(run.record))}


def fingerprint(dataset: Dataset, class_keys: Sequence[str] = ()) -> str:
    """Hash a dataset's images, split and labels. Renaming a class or moving a file does not change it."""
    boxes, order = dataset.boxes, sorted(range(len(dataset.images)), key=lambda one: dataset.images[one].key)
    place = np.argsort(order)[boxes.image]
    rows = np.column_stack([place, boxes.label, np.rint(100 * boxes.xyxy)]).astype("<i8")
    images = [(dataset.images[one].key, dataset.images[one].digest) for one in order]
    splits = [dataset.splits[one] for one in order]
    digest = hashlib.sha256(msgspec.json.encode((class_keys or dataset.class_keys, images, splits)))
    digest.update(rows[np.lexsort(rows.T)].tobytes())
    return digest.hexdigest()


def without_test(dataset: Dataset) -> Dataset:
    return dataset.select([split != "test" for split in dataset.splits])


def make_record(dataset: Dataset, source: DatasetChoice, settings: TrainingSettings) -> RunRecord:
    weights = starting_weights(settings)
    return RunRecord(
        source=source,
        settings=msgspec.structs.replace(settings, weights=weights),
        plan=make_plan(dataset, settings, weights != SCRATCH, survey(dataset.split("train"))),
        classes=dataset.classes,
        class_keys=dataset.class_keys,
        fingerprint=fingerprint(dataset),
        split={split: dataset.splits.count(split) for split in SPLITS},
        created=datetime.now(UTC).isoformat(),
    )


def create_run(folder: Path, dataset: Dataset, record: RunRecord) -> None:
    """Write a new run's files, under the folder's lock. The record comes last, and makes the folder a run."""
    folder.mkdir(exist_ok=True)
    write_table(RunFiles(folder).labels, without_test(dataset))
    write_json(RunFiles(folder).record, record)


def seen_digests(run: Run) -> set[str]:
    """Collect the digests of all images that a run's weights were trained or validated on."""
    own = () if run.record.added else read_table(run.files.labels, Path()).images
    return {*run.record.also_seen, *(image.digest for image in own)} - {""}


def follow_images(snapshot: Snapshot, files: RunFiles) -> Dataset:
    """Point a run's stored labels at the files that hold their pictures now. Call it under the run's lock."""
    labels, index_of = read_table(files.labels, snapshot.image_root), snapshot.contents.index_of_key
    if gone := [image.path for image in labels.images if image.key not in index_of]:
        raise UserError(f"The run was trained on {gone[0]}, which has left the project. Start a new run.")
    now = project_images(snapshot).images
    labels = replace(labels, images=tuple(now[index_of[image.key]] for image in labels.images))
    write_table(files.labels, labels)
    return labels


@contextmanager
def locked(folder: Path, busy: str = "") -> Iterator[None]:
    """Mark a run as in training. The system lifts the lock when its process ends, however it ends."""
    lock = _lock(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0.5)
    except Timeout as error:
        raise UserError(
            busy or f"The run '{folder.name}' is being trained. Wait for it, or stop it."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot write to {folder.parent}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _lock(folder: Path) -> FileLock:
    # Beside the folder, since Windows cannot delete a folder that holds an open file.
    return FileLock(folder.with_name(f".{folder.name}.lock"))


def _is_locked(folder: Path) -> bool:
    try:
        # Long enough to outwait another look at the same lock.
        with _lock(folder).acquire(timeout=0.02, poll_interval=0.005):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _folder_named(snapshot: Snapshot, name: str) -> Path | None:
    folders = (record.parent for record in runs_folder(snapshot).glob(f"*/{RunFiles(Path()).record}"))
    return next((folder for folder in folders if name_key(folder.name) == name_key(name)), None)


def _existing_folder(snapshot: Snapshot, name: str) -> Path:
    if folder := _folder_named(snapshot, name):
        return folder
    names = ", ".join(run.name for run in list_runs(snapshot))
    raise UserError(
        f"The project has no run '{name}'. {f'Its runs: {names}.' if names else 'Train one first.'}"
    )
