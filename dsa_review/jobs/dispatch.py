"""Driving workers: handing out jobs, relaying their events, and retrying when memory runs out."""

import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event as Flag

import msgspec

from dsa_review.jobs import protocol
from dsa_review.jobs.launch import ChildWorker, Cluster, ClusterWorker
from dsa_review.jobs.protocol import Batch, Ended, Epoch, Event, Log, Task, TaskProgress, WorkerJob
from dsa_review.jobs.storage import write_json
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.wording import duration

PROGRESS_STEPS = 1000
_POLL_SECONDS = 0.05
_EVENT = msgspec.json.Decoder(Event)


@dataclass(frozen=True)
class Machines:
    """Says where jobs run: one at a time on each of `devices`, or all at once on a cluster."""

    devices: tuple[str, ...] = ("auto",)
    cluster: Cluster | None = None


@dataclass(frozen=True)
class Watch:
    """Lets a caller follow and stop long work. Both callbacks are called in the caller's thread."""

    progress: Progress = no_progress
    """Called several times a second, also while the workers are silent. Raise `Cancelled` to end them."""
    on_event: Callable[[Event], None] | None = None
    stop: Flag | None = None
    """Set it, from any thread, to end training in good order and keep the best weights."""


ONE_DEVICE = Machines()
UNWATCHED = Watch()


@dataclass(frozen=True)
class Work:
    """Lists the tasks that one worker does in order."""

    title: str
    tasks: tuple[Task, ...]
    log: Path | None = None
    """The file that gets the worker's log. A cluster's job files go beside it."""


class _Attempt:
    """One worker on one piece of work."""

    def __init__(self, work: Work, job: WorkerJob, cluster: Cluster | None) -> None:
        self.work, self.job = work, job
        self.step = TaskProgress("Waiting for the cluster" if cluster else "Starting", 0)
        self.batch = 1
        self.ended: Ended | None = None
        self._read = 0
        home = work.log.parent if work.log else None
        if home and isinstance(work.tasks[0], protocol.Train):
            # A cluster's job may have outlived an earlier start. It ends when its job file goes.
            for earlier in home.glob("dsa-review-job-*"):
                shutil.rmtree(earlier, ignore_errors=True)
        self.folder = Path(tempfile.mkdtemp(prefix="dsa-review-job-", dir=home if cluster else None))
        job_file = self.folder / protocol.JOB_FILE
        write_json(job_file, job)
        (self.folder / protocol.EVENTS_FILE).touch()
        self.worker = ClusterWorker(job_file, cluster) if cluster else ChildWorker(job_file)

    def new_events(self) -> list[Event]:
        alive = self.worker.is_alive()
        with (self.folder / protocol.EVENTS_FILE).open("rb") as stream:
            stream.seek(self._read)
            lines = [line for line in stream if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        events: list[Event] = [_EVENT.decode(line) for line in lines]
        for event in events:
            if isinstance(event, TaskProgress):
                self.step = event
            elif isinstance(event, Batch):
                self.batch = event.size
            elif isinstance(event, Ended):
                self.ended = event
        if not alive and self.ended is None:
            died = Ended("failed", "The detector's process ended unexpectedly. The project is unharmed.")
            self.ended = Ended("out of memory") if self.worker.was_out_of_memory() else died
        return events

    def log(self, text: str) -> None:
        if self.work.log and text:
            with suppress(OSError), self.work.log.open("a", encoding="utf-8") as stream:
                stream.write(text.rstrip() + "\n")

    def close(self) -> None:
        self.worker.end(finished=self.ended is not None)
        if self.ended and self.ended.outcome == "failed":
            for output in (*self.folder.glob(protocol.OUTPUT_FILE), *self.folder.glob("*.err")):
                self.log(output.read_text(encoding="utf-8", errors="replace"))
        shutil.rmtree(self.folder, ignore_errors=True)


def dispatch(works: Sequence[Work], machines: Machines, watch: Watch) -> None:
    """Do all the work. However this ends, no worker is left."""
    waiting, free = list(works), list(machines.devices)
    if machines.cluster:
        free = ["auto"] * len(works)
    active: list[_Attempt] = []
    try:
        while active or waiting:
            while waiting and free:
                work = waiting.pop(0)
                active.append(_Attempt(work, WorkerJob(work.tasks, free.pop(0)), machines.cluster))
            time.sleep(_POLL_SECONDS)
            for attempt in list(active):
                _relay(attempt, watch, named=len(works) > 1)
                if attempt.ended:
                    active.remove(attempt)
                    attempt.close()
                    if retry := _retry(attempt, watch):
                        active.append(_Attempt(attempt.work, retry, machines.cluster))
                    else:
                        free.append(attempt.job.device)
            if active:
                _show(active, len(works) - len(waiting) - len(active), len(works), watch.progress)
    except OSError as error:
        raise UserError(f"The detector cannot use {error.filename}: {error.strerror}.") from error
    finally:
        for attempt in active:
            attempt.close()


def _relay(attempt: _Attempt, watch: Watch, named: bool) -> None:
    if watch.stop and watch.stop.is_set():
        (attempt.folder / protocol.STOP_FILE).touch()
    for event in attempt.new_events():
        if isinstance(event, Log):
            attempt.log(event.text)
            event = Log(f"{attempt.work.title}: {event.text}") if named else event
        # The curves of several trainings would run into each other.
        if watch.on_event and not (named and isinstance(event, Epoch | TaskProgress)):
            watch.on_event(event)


def _retry(attempt: _Attempt, watch: Watch) -> WorkerJob | None:
    """Return the job with a smaller batch if memory ran out, and raise if the attempt failed otherwise."""
    assert attempt.ended
    if attempt.ended.outcome == "done":
        return None
    if attempt.ended.outcome == "failed":
        raise UserError(attempt.ended.message)
    if attempt.batch == 1:
        raise UserError(
            "Memory ran out, even with one image at a time. Choose a smaller size or another device."
        )
    note = f"Memory ran out with a batch of {attempt.batch}. Trying again with {attempt.batch // 2}."
    attempt.log(note)
    if watch.on_event:
        watch.on_event(Log(note))
    return msgspec.structs.replace(attempt.job, batch_limit=attempt.batch // 2)


def _show(active: list[_Attempt], finished: int, total: int, progress: Progress) -> None:
    def share(attempt: _Attempt) -> float:
        trained = attempt.step.what == protocol.PREDICTING and isinstance(
            attempt.work.tasks[0], protocol.Train
        )
        return 1.0 if trained else attempt.step.fraction

    what, left = active[0].step.what, active[0].step.seconds_left
    if left is not None:
        what = f"{what}, {duration(left)} left"
    if total > 1:
        what = f"{finished} of {total} done. {active[0].work.title}: {what}"
    progress(what, int(PROGRESS_STEPS * (finished + sum(map(share, active))) / total), PROGRESS_STEPS)
