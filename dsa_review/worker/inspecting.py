"""Inspecting a lot: the model's boxes and the lattice of each image, stored as they come."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dsa_review.formats.microscope import read_microscope_data
from dsa_review.inspection.listing import is_intact
from dsa_review.inspection.records import ImageResult, write_results
from dsa_review.jobs.protocol import Event, Inspect, TaskProgress
from dsa_review.jobs.storage import read_table
from dsa_review.model.errors import UserError
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.prediction import detections

_SAVE_SECONDS = 10
"""The most work that an interruption costs."""


def inspect(task: Inspect, hardware: Hardware, report: Callable[[Event], None]) -> None:
    root = Path(task.predict.image_root)
    images = read_table(Path(task.predict.images), root).images
    results: dict[str, ImageResult] = {}
    began = saved = time.monotonic()
    for done, (image, found) in enumerate(zip(images, detections(task.predict, hardware), strict=True), 1):
        if not isinstance(found, UserError):
            measured = found.measurement
            if task.predict.pixel_nm:  # The user may take their pixel size back.
                measured = replace(measured, pixel_nm=read_microscope_data(image.file_in(root)).pixel_nm)
            results[image.digest] = ImageResult.of(found.boxes, found.size, measured)
        elif is_intact(root, image):  # A file that is out of reach for the moment stays to be done.
            why = str(found).removeprefix(f"{image.file_in(root)}: ")  # A report tells no folder's path.
            results[image.digest] = ImageResult(why, pixel_nm=task.predict.pixel_nm)
        now = time.monotonic()
        if now - saved > _SAVE_SECONDS or done == len(images):
            write_results(Path(task.folder), results)
            results, saved = {}, now
        if done % (1 + len(images) // 1000) == 0:
            report(
                TaskProgress("Inspecting", done / len(images), (now - began) * (len(images) - done) / done)
            )
