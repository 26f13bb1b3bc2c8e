"""Doing a job's tasks, in order."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsa_review.detector.records import RunFiles
from dsa_review.jobs.protocol import (
    PREDICTING,
    Event,
    Inspect,
    Log,
    Pace,
    Predict,
    Rehearse,
    TaskProgress,
    Train,
    Unreadable,
    WorkerJob,
    WriteOnnx,
)
from dsa_review.jobs.storage import read_table, write_table
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.worker.hardware import Hardware, choose_hardware, find_devices
from dsa_review.worker.inspecting import inspect
from dsa_review.worker.learner import Learner, Minibatch
from dsa_review.worker.network import new_network
from dsa_review.worker.onnx_file import write_onnx
from dsa_review.worker.patches import Sample
from dsa_review.worker.prediction import detections
from dsa_review.worker.training import Training


def do_job(
    job: WorkerJob, report: Callable[[Event], None], stop_wanted: Callable[[], bool], began: float
) -> None:
    hardware = choose_hardware(job.device)
    for task in job.tasks:
        if isinstance(task, Train):
            # After running out of memory in a later task, this one may be done already.
            if RunFiles(Path(task.folder)).read_outcome().ending == "finished":
                continue
            if job.device == "auto" and hardware.is_cpu and (advice := find_devices().advice):
                report(Log(advice))
            Training(task, hardware, report, stop_wanted, began).run(job.batch_limit)
        elif isinstance(task, Predict):
            _predict(task, hardware, report)
        elif isinstance(task, Inspect):
            inspect(task, hardware, report)
        elif isinstance(task, WriteOnnx):
            write_onnx(task)
        elif isinstance(task, Rehearse):
            report(_rehearse(task, hardware))
        else:
            report(find_devices())


def _rehearse(task: Rehearse, hardware: Hardware) -> Pace:
    # A CPU's time follows the pixels, so a small sample tells as much as a large one.
    shape = (224, 224) if hardware.is_cpu else (task.height, task.width)
    sample = Sample(np.zeros((*shape, 3), np.uint8), np.array([[8.0, 8, 40, 40]]), np.zeros(1, np.int64))
    samples = [sample] * min(task.batch, 8 if shape[0] < 500 else 4)
    learner = Learner(new_network(task.size, ("object",)), "fast", hardware)
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds[1:]) < 1:
        began = time.monotonic()
        learner.accumulate(Minibatch.of(samples, hardware))
        learner.update(0.001)
        seconds.append(time.monotonic() - began)
    return Pace(float(np.median(seconds[1:])) / (len(samples) * shape[0] * shape[1]))


def _predict(task: Predict, hardware: Hardware, report: Callable[[Event], None]) -> None:
    wanted = read_table(Path(task.images), Path(task.image_root))
    found, readable, total, began = [], [], len(wanted.images), time.monotonic()
    for done, result in enumerate(detections(task, hardware), 1):
        readable.append(not isinstance(result, UserError))
        if isinstance(result, UserError):
            report(Unreadable(wanted.images[done - 1].path, str(result)))
        else:
            found.append(result.boxes)
        if done % (1 + total // 1000) == 0:
            report(TaskProgress(PREDICTING, done / total, (time.monotonic() - began) * (total - done) / done))
    predictions = replace(
        wanted, classes=RunFiles(Path(task.folder)).read_record().classes, boxes=Boxes.concat(found)
    )
    write_table(Path(task.out), predictions.select(readable))
