"""The training loop: the schedule, validation, checkpoints and stopping."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import torch
import ultralytics
from msgspec.structs import replace

from dsa_review import __version__
from dsa_review.detector.metrics import average_precisions, best_confidence
from dsa_review.detector.recipes import SCRATCH, VALIDATION_FRAMES, fitness, longer_sides
from dsa_review.detector.records import Outcome, RunFiles
from dsa_review.detector.site_check import SiteLimits, choose_limits, is_as_good
from dsa_review.detector.tables import thinned
from dsa_review.formats.files import in_threads
from dsa_review.jobs.protocol import Batch, Epoch, Event, Log, TaskProgress, Train
from dsa_review.jobs.storage import read_table, write_json
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes, Floats
from dsa_review.model.errors import no_progress
from dsa_review.worker.frames import Frames
from dsa_review.worker.hardware import THREADS, CoreShare, Hardware
from dsa_review.worker.inference import Detector
from dsa_review.worker.learner import Learner, Minibatch
from dsa_review.worker.mosaics import Mosaics
from dsa_review.worker.network import expect_small_boxes, new_network, save_network, save_tensors
from dsa_review.worker.patches import Patches
from dsa_review.worker.threads import map_ahead

_CACHE_BYTES = 1_200_000_000
_FINAL_RATE = 0.01
_REPORT_SECONDS = 0.2


class Training:
    """Trains one run, from its start or its last checkpoint."""

    def __init__(
        self,
        task: Train,
        hardware: Hardware,
        report: Callable[[Event], None],
        stop_wanted: Callable[[], bool],
        began: float,
    ) -> None:
        """`began` is the `time.monotonic` from which a budget in minutes counts."""
        self._hardware, self._report, self._stop_wanted = hardware, report, stop_wanted
        self._files = RunFiles(Path(task.folder))
        self._record = self._files.read_record()
        self._plan, self._settings = self._record.plan, self._record.settings
        labels = read_table(self._files.labels, Path(task.image_root))
        frames = Frames(labels.split("train"), self._plan, _CACHE_BYTES)
        self._validation = Frames(
            thinned(labels.split("val"), VALIDATION_FRAMES), self._plan, _CACHE_BYTES // 4
        )
        source = Patches if self._settings.recipe == "fast" else Mosaics
        self._source: Patches | Mosaics = source(frames, self._plan, self._settings.seed)

        for torn in self._files.folder.glob(".*.part"):
            torn.unlink(missing_ok=True)
        torch.manual_seed(self._settings.seed)
        resuming = self._files.last.exists()
        # Pretrained weights shape the head, so a resumed run takes its shape from its own.
        weights = str(self._files.best) if resuming else self._settings.weights or SCRATCH
        network = new_network(
            self._settings.size, self._record.classes, weights, () if resuming else self._record.start_classes
        )
        if weights == SCRATCH and self._settings.recipe == "fast":
            sides = longer_sides(frames.dataset.boxes.xyxy) * self._plan.scale
            expect_small_boxes(network, float(np.clip(np.quantile(sides, 0.25), 4, 20)))
        self._learner = Learner(network, self._settings.recipe, hardware, self._plan.on_lattice)
        self._outcome, self._seen = Outcome(), 0
        if resuming:
            state = torch.load(self._files.last, "cpu", weights_only=True)
            self._learner.restore(state["learner"])
            self._outcome = msgspec.json.decode(state["outcome"], type=Outcome)
            self._seen = state["seen"]
        versions = {
            "dsa-review": __version__,
            "ultralytics": ultralytics.__version__,
            "torch": str(torch.__version__),
        }
        self._outcome = replace(self._outcome, ending=None, device=hardware.name, versions=versions)
        self._began = began - (self._outcome.history[-1].seconds if resuming else 0)
        self._frames_after, self._closing_seconds = task.frames_after, 0.0
        self._reported, self._cores = 0.0, CoreShare()
        # Drawing a small patch mostly holds Python's lock, so more loaders would only wait for each other.
        self._loaders = 1 if hardware.is_cpu else min(THREADS, 2 if source is Patches else 8)
        self._first = time.monotonic(), self._fraction()

    def run(self, batch_limit: int | None) -> None:
        wanted, pixels = (
            min(self._plan.batch, batch_limit or self._plan.batch),
            max(self._plan.width * self._plan.height, (self._plan.late_side or 0) ** 2),
        )
        batch = self._hardware.fitting_batch(wanted, self._settings.size, pixels)
        self._report(Batch(batch))
        self._introduce(batch)
        with ThreadPoolExecutor(self._loaders) as pool:
            while self._outcome.ending is None:
                self._conclude(self._epoch(pool, batch))
                self._hardware.release_cache()

    def _introduce(self, batch: int) -> None:
        weights = self._settings.weights
        start = (
            "from scratch"
            if weights == SCRATCH
            else f"from {self._record.start_run or Path(weights or '').name}"
        )
        if self._seen:
            start = f"on from epoch {len(self._outcome.history)}"
        self._report(Log(f"Training YOLOv8{self._settings.size} {start}, on {self._hardware.name}."))
        self._report(Log(f"Recipe {self._settings.recipe}: {self._plan.describe()}, batch {batch}."))
        for epoch in self._outcome.history:
            self._report(epoch)

    def _fraction(self) -> float:
        """Tell how much of the schedule is done: of the epochs or of the minutes, whichever is further."""
        by_epochs = self._seen / (self._plan.epochs * self._plan.samples) if self._plan.epochs else 0.0
        minutes = self._settings.minutes or math.inf
        by_time = (time.monotonic() - self._began + self._closing_seconds) / (60 * minutes)
        return min(max(by_epochs, by_time), 1.0)

    def _learning_rate(self) -> float:
        fraction = self._fraction()
        # A short schedule shortens its warm-up too.
        warmth = max(self._seen / (self._plan.warm_up_epochs * self._plan.samples), 5 * fraction)
        return self._plan.learning_rate * min(warmth, 1) * (1 - (1 - _FINAL_RATE) * fraction)

    def _epoch(self, pool: ThreadPoolExecutor, batch: int) -> Floats:
        """Train to the end of the epoch, the budget or the user's patience. Returns the mean losses."""
        epoch, first = divmod(self._seen, self._plan.samples)
        if isinstance(self._source, Mosaics):
            self._source.begin_epoch(epoch, self._fraction())

        def load(start: int) -> Minibatch:
            numbers, fraction = range(start, min(start + batch, self._plan.samples)), self._fraction()
            return Minibatch.of(
                [self._source.sample(epoch, number, fraction) for number in numbers], self._hardware
            )

        losses, waiting = [], 0
        for chosen in map_ahead(pool, load, range(first, self._plan.samples, batch), self._loaders + 1):
            self._cores.adapt()
            losses.append(self._learner.accumulate(chosen))
            self._seen += len(chosen)
            waiting += len(chosen)
            ending = self._fraction() >= 1 or self._stop_wanted()
            if waiting >= self._plan.samples_per_update or ending or self._seen % self._plan.samples == 0:
                self._learner.update(self._learning_rate())
                waiting = 0
            self._show(f"Training, epoch {epoch + 1}")
            if ending:
                break
        return torch.stack(losses).nan_to_num(posinf=0).mean(0).cpu().double().numpy()

    def _conclude(self, losses: Floats) -> None:
        """Record the epoch, and where it is due, validate and save."""
        number = math.ceil(self._seen / self._plan.samples)
        outcome, finished, stopped = self._outcome, self._fraction() >= 1, self._stop_wanted()
        epoch = Epoch(number, time.monotonic() - self._began, *losses.tolist())
        due = finished or stopped or number == 1 or number % self._plan.validate_every == 0
        if due:
            began = time.monotonic()
            found, truth = self._validate(), self._validation.dataset.boxes
            scores = average_precisions(found, truth, len(self._validation), len(self._record.classes))
            seconds = time.monotonic() - self._began
            epoch = replace(epoch, seconds=seconds, map50=scores.map50, map50_95=scores.map50_95)
            if outcome.best is None or fitness(epoch) > fitness(outcome.best) or not fitness(outcome.best):
                epoch = replace(epoch, best=True)
                limits: SiteLimits = ()
                if self._measurements:
                    limits, found = choose_limits(found, truth, self._measurements, len(self._record.classes))
                skips = bool(limits) and None not in limits
                skips = skips and is_as_good(self._validate(True), found, truth, self._measurements, limits)
                outcome = replace(outcome, best=epoch, confidence=best_confidence(found, truth))
                outcome = replace(outcome, site_limits=limits, skips_sound_regions=skips)
                self._files.predictions.unlink(missing_ok=True)
                save_network(self._files.best, self._learner.averaged, self._record)
            elif self._plan.patience and number - outcome.best.number >= self._plan.patience:
                self._report(Log(f"No better checkpoint in {self._plan.patience} epochs: ending here."))
                finished = True
            frames = len(self._validation)
            self._closing_seconds = (time.monotonic() - began) * (frames + self._frames_after) / frames
        ending = "finished" if finished else "stopped" if stopped else None
        # An epoch that was stopped midway gives way to its completion.
        self._outcome = replace(outcome, history=(*outcome.history[: number - 1], epoch), ending=ending)
        if due:
            self._checkpoint()
        self._report(epoch)
        self._report(Log(epoch.describe()))

    def _validate(self, skips_sound_regions: bool = False) -> Boxes:
        found, frames = [], self._validation
        detector = Detector(self._learner.averaged, self._plan, self._hardware)
        measured = self._measurements if skips_sound_regions else [None] * len(frames)
        for boxes in detector.each(
            len(frames), lambda i: (frames.labelled(i), i, measured[i]), lambda one: detector.boxes(*one)
        ):
            found.append(boxes)
            self._show("Validating")
        return Boxes.concat(found)

    @cached_property
    def _measurements(self) -> list[Measurement]:
        """Those of the validation frames, if the lattice has a say. The paper recipe gives it none."""
        if not (self._settings.recipe == "fast" and self._plan.on_lattice):
            return []
        return in_threads(self._validation.measure, range(len(self._validation)), "", no_progress)

    def _checkpoint(self) -> None:
        if self._outcome.ending != "finished":
            outcome = msgspec.json.encode(self._outcome).decode()
            state = {"learner": self._learner.state(), "outcome": outcome, "seen": self._seen}
            save_tensors(self._files.last, state)
        write_json(self._files.outcome, self._outcome)
        if self._outcome.ending == "finished":
            self._files.last.unlink(missing_ok=True)

    def _show(self, what: str) -> None:
        now, fraction = time.monotonic(), self._fraction()
        if now - self._reported >= _REPORT_SECONDS:
            self._reported = now
            since, gained = now - self._first[0], fraction - self._first[1]
            self._report(
                TaskProgress(
                    what, fraction, since * (1 - fraction) / gained if gained and since > 2 else None
                )
            )
