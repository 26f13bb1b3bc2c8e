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
from dsa_review.detector.recipes import PREDICTION_COST, SCRATCH, VALIDATION_FRAMES, TrainingSettings
from dsa_review.detector.records import DatasetChoice, RunFiles, RunRecord
from dsa_review.detector.runs import (
    Run,
    create_run,
    fingerprint,
    follow_images,
    locked,
    make_record,
    read_run,
    without_test,
)
from dsa_review.detector.sources import require_images
from dsa_review.detector.tables import images_of
from dsa_review.jobs.dispatch import Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Event, Pace, Rehearse, Task, Train
from dsa_review.jobs.storage import write_json
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError
from dsa_review.project.snapshot import Snapshot

_START_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Order:
    """Asks for one model to be trained, and for the images that it must then predict."""

    title: str
    files: RunFiles
    dataset: Dataset
    record: RunRecord
    predict: Dataset

    @property
    def is_trained(self) -> bool:
        return self.files.read_outcome().ending == "finished"


def order(
    parent: Path,
    title: str,
    dataset: Dataset,
    source: DatasetChoice,
    settings: TrainingSettings,
    predict: Dataset,
) -> Order:
    """Plan one model. Its folder is named for all that shapes it, so only a change trains it again."""
    record = make_record(dataset, source, settings)
    weights = record.settings.weights or SCRATCH
    shaping = msgspec.structs.replace(settings, weights=None), record.plan, fingerprint(without_test(dataset))
    digest = hashlib.sha256(msgspec.json.encode(shaping))
    if weights != SCRATCH:
        digest.update(Path(weights).read_bytes())
    stem = "-".join(re.findall(r"\w+", title))[:60]
    return Order(title, RunFiles(parent / f"{stem}-{digest.hexdigest()[:8]}"), dataset, record, predict)


def fulfil(snapshot: Snapshot, orders: Sequence[Order], machines: Machines, watch: Watch) -> list[Run]:
    """Train and predict whatever the orders still lack, and return their runs."""
    used = images_of(*(one.dataset for one in orders), *(one.predict for one in orders))
    require_images(snapshot, used, watch.progress)
    with ExitStack() as stack:
        works = []
        for one in orders:
            folder = one.files.folder
            stack.enter_context(locked(folder))
            _prepare(one)
            tasks: list[Task] = []
            if not one.is_trained:
                follow_images(snapshot, one.files)
                one.files.predictions.unlink(missing_ok=True)
                tasks.append(
                    Train(str(folder), str(one.dataset.image_root.resolve()), len(one.predict.images))
                )
            tasks += stack.enter_context(missing_predictions(one.files, one.predict))
            if tasks:
                works.append(Work(one.title, tuple(tasks), one.files.log))
        # A model that was stopped early would not be comparable with the others.
        dispatch(works, machines, replace(watch, stop=None))
    return [read_run(snapshot, one.files.folder) for one in orders]


def share_of(
    settings: TrainingSettings, models: int, machines: Machines, usual_epochs: int
) -> TrainingSettings:
    """Give one model's settings, when the minutes are a budget for all the models."""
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


def forecast(orders: Sequence[Order], machines: Machines, progress: Progress) -> float:
    """Estimate the seconds that all the orders take. The paper's recipe may stop sooner."""
    if not orders:
        return 0
    timed = {one.record.settings.size: one.record.plan for one in orders if one.record.plan.epochs}
    events: list[Event] = []
    if timed:
        tasks = tuple(Rehearse(size, plan.width, plan.height, plan.batch) for size, plan in timed.items())
        dispatch([Work("Timing", tasks)], Machines(machines.devices[:1]), Watch(progress, events.append))
    paces = dict(
        zip(timed, (event.seconds_per_pixel for event in events if isinstance(event, Pace)), strict=True)
    )
    lanes = [0.0] * (len(orders) if machines.cluster else len(machines.devices))
    for one in orders:
        lanes[lanes.index(min(lanes))] += _seconds(one, paces.get(one.record.settings.size, 0))
    return max(lanes)


def _seconds(order: Order, pace: float) -> float:
    plan, minutes = order.record.plan, order.record.settings.minutes
    history = order.files.read_outcome().history
    limits = [60 * minutes - (history[-1].seconds if history else 0)] if minutes else []
    if plan.epochs:
        epochs = plan.epochs - len(history)
        validated = min(order.record.split["val"], VALIDATION_FRAMES) * (1 + epochs / plan.validate_every)
        predicted = (validated + len(order.predict.images)) * plan.frame_side**2 * PREDICTION_COST
        limits.append(_START_SECONDS + pace * (epochs * plan.samples * plan.width * plan.height + predicted))
    return max(min(limits), _START_SECONDS)


def _prepare(one: Order) -> None:
    if not one.files.record.exists():
        create_run(one.files.folder, one.dataset, one.record)
    elif (kept := one.files.read_record()).fingerprint != one.record.fingerprint:
        # Only test labels differ, so the model is as current as a new one would be.
        write_json(one.files.record, msgspec.structs.replace(one.record, created=kept.created))
