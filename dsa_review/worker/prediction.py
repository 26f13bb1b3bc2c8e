"""Predicting with a trained run, on images that it may never have seen the like of."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dsa_review.detector.records import RunFiles
from dsa_review.detector.site_check import checked, least_openness
from dsa_review.jobs.protocol import Predict
from dsa_review.jobs.storage import read_table
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.worker.frames import Frame, Frames
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.inference import Detector
from dsa_review.worker.network import load_network


@dataclass(frozen=True, eq=False)
class Detection:
    """Holds what was found on one image, in its own pixels."""

    boxes: Boxes
    measurement: Measurement
    size: tuple[int, int]
    """The image's width and height."""


def detections(task: Predict, hardware: Hardware) -> Iterator[Detection | UserError]:
    """Yield, for each of the task's images in turn, what was found or why it was not judged."""
    files = RunFiles(Path(task.folder))
    plan, outcome = files.read_record().plan, files.read_outcome()
    frames = Frames(read_table(Path(task.images), Path(task.image_root)), plan)
    detector = Detector(load_network(files.best), plan, hardware, task.confidence)

    def load(index: int) -> tuple[int, Frame, Measurement] | UserError:
        try:
            return index, *frames.unseen(index, task.pixel_nm)
        except UserError as error:
            return error

    def look(loaded: tuple[int, Frame, Measurement] | UserError) -> Detection | UserError:
        if isinstance(loaded, UserError):
            return loaded
        index, frame, measurement = loaded
        boxes = detector.boxes(frame, index, measurement if outcome.skips_sound_regions else None)
        boxes = checked(boxes, least_openness(boxes, measurement), outcome.site_limits)
        return Detection(boxes[boxes.score >= task.confidence], measurement, frame.image_size)

    return detector.each(len(frames), load, look)
