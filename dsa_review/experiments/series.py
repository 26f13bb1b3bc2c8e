"""Training several models as one job that can be interrupted, and that repeats nothing already done."""

import hashlib
import math
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from dsa_review.detector.prediction import missing_predictions
from dsa_review.detector.recipes import SCRATCH, Settings
from dsa_review.detector.records import Record, RunFiles, Source
from dsa_review.detector.runs import Run, create_run, fingerprint, locked, make_record, read_run, without_test
from dsa_review.detector.sources import require_images
from dsa_review.jobs.dispatch import Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Task, Train
from dsa_review.jobs.storage import write_json
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError


@dataclass(frozen=True, eq=False)
class Order:
    """One model to train, and the images that it must then have predicted."""

    title: str
    files: RunFiles
    dataset: Dataset
    record: Record
    predict: Dataset

    @property
    def is_trained(self) -> bool:
        return self.files.read_outcome().ending == "finished"


def order(
    parent: Path, title: str, dataset: Dataset, source: Source, settings: Settings, predict: Dataset
) -> Order:
    """The folder is named for all that shapes the model, so only a change leads to a new training."""
    record = make_record(dataset, source, settings)
    weights = record.settings.weights or SCRATCH
    shaping = msgspec.structs.replace(settings, weights=None), record.plan, fingerprint(without_test(dataset))
    digest = hashlib.sha256(msgspec.json.encode(shaping))
    if weights != SCRATCH:
        digest.update(Path(weights).read_bytes())
    stem = "-".join(re.findall(r"\w+", title))[:60]
    return Order(title, RunFiles(parent / f"{stem}-{digest.hexdigest()[:8]}"), dataset, record, predict)


def fulfil(orders: Sequence[Order], machines: Machines, watch: Watch) -> list[Run]:
    with ExitStack() as stack:
        works = []
        for one in orders:
            folder = one.files.folder
            stack.enter_context(locked(folder))
            _prepare(one)
            tasks: list[Task] = []
            if not one.is_trained:
                require_images(without_test(one.dataset))
                one.files.predictions.unlink(missing_ok=True)
                tasks.append(
                    Train(str(folder), str(one.dataset.image_root.resolve()), len(one.predict.images))
                )
            tasks += stack.enter_context(missing_predictions(one.files, one.predict))
            if tasks:
                works.append(Work(one.title, tuple(tasks), folder))
        # A model that was stopped early would not be comparable with the others.
        dispatch(works, machines, replace(watch, stop=None))
    return [read_run(one.files.folder) for one in orders]


def share_of(settings: Settings, models: int, machines: Machines, usual_epochs: int) -> Settings:
    """One model's settings, where the minutes are for all of them."""
    if settings.minutes is None:
        usual = usual_epochs if settings.recipe == "fast" else None
        return msgspec.structs.replace(settings, epochs=settings.epochs or usual)
    turns = 1 if machines.cluster else math.ceil(models / len(machines.devices))
    return msgspec.structs.replace(settings, minutes=settings.minutes / turns)


def discard_others(parent: Path, orders: Sequence[Order]) -> None:
    """Remove the helper models that these have superseded, unless another program is training them."""
    for folder in set(parent.iterdir()) - {one.files.folder for one in orders}:
        if folder.is_dir():
            with suppress(UserError), locked(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _prepare(one: Order) -> None:
    if not one.files.record.exists():
        create_run(one.files.folder, one.dataset, one.record)
    elif (kept := one.files.read_record()).fingerprint != one.record.fingerprint:
        # Only test labels differ, so the model is as current as a new one would be.
        write_json(one.files.record, msgspec.structs.replace(one.record, created=kept.created))
