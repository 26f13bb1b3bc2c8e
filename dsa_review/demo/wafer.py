"""Write a simulated wafer to disk: images, three labelers' files, and the truth kept aside."""

import csv
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2

from dsa_review.demo.label_files import write_coco_annotator, write_labelimg_voc, write_labelimg_yolo
from dsa_review.demo.labelers import simulate_labelers
from dsa_review.demo.layout import CLASSES, WaferPlan, plan_wafer
from dsa_review.demo.render import render_image
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.labelers import Labeler

DEFAULT_IMAGES = 24
FEWEST_IMAGES = 3
"""One for each labeler, when the images are dealt out."""

_NOTE = """\
Everything in this folder is simulated by DSA Review. No microscope took these images, and no person
drew these labels.

images/     hexagonal hole arrays with partially closed holes (PCH), missing holes (MH) and closed
            patches (CP); MD holds the images with defects of several kinds
labels/     three simulated labelers: A as COCO, B as Pascal VOC, C as YOLO
truth.csv   where the defects really are, for measuring; the app never reads it
"""


@dataclass(frozen=True)
class WaferFiles:
    """Where a simulated wafer's images and labels were written."""

    images: Path
    labels: dict[str, Path]
    """Each labeler's file or folder."""


def write_wafer(
    folder: Path,
    images: int = DEFAULT_IMAGES,
    seed: int = 0,
    deal: bool = False,
    progress: Progress = no_progress,
    rough: bool = False,
    zoom: float = 1.0,
) -> WaferFiles:
    """Write the wafer that `plan_wafer` plans. With `deal`, each image has one labeler and not three."""
    if images < FEWEST_IMAGES:
        raise UserError(f"The demo needs at least {FEWEST_IMAGES} images. Ask for more than {images}.")
    if seed < 0:
        raise UserError(f"The demo's seed cannot be negative. Use 0 or more, not {seed}.")
    layout = plan_wafer(images, seed, rough, zoom)
    write_images(layout, folder / "images", progress)
    labels = write_labels(simulate_labelers(layout, deal=deal), folder / "labels")
    _write_truth(layout, folder / "truth.csv")
    (folder / "SIMULATED.txt").write_text(_NOTE, encoding="utf-8")
    return WaferFiles(folder / "images", labels)


def write_images(layout: WaferPlan, folder: Path, progress: Progress = no_progress) -> None:
    count = len(layout.images)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, _ in enumerate(pool.map(partial(_write_image, layout, folder), range(count)), 1):
            progress("Simulating images", done, count)
    finally:
        pool.shutdown(cancel_futures=True)


def write_labels(labelers: Sequence[Labeler], folder: Path) -> dict[str, Path]:
    """Write three labelers' files, each as the tool of the paper's A, B and C would save them."""
    writers = (write_coco_annotator, write_labelimg_voc, write_labelimg_yolo)
    return {labeler.name: write(labeler, folder) for labeler, write in zip(labelers, writers, strict=True)}


def _write_image(layout: WaferPlan, folder: Path, index: int) -> None:
    file = folder / layout.images[index].path
    file.parent.mkdir(parents=True, exist_ok=True)
    # Encoded in memory, since OpenCV cannot open every path on Windows.
    file.write_bytes(cv2.imencode(".png", render_image(layout, index))[1].tobytes())


def _write_truth(layout: WaferPlan, file: Path) -> None:
    truth = layout.truth
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["image", "label", "x1", "y1", "x2", "y2"])
        for image, label, corners in zip(truth.image, truth.label, truth.xyxy.round(2).tolist(), strict=True):
            writer.writerow([layout.images[image].path, CLASSES[label], *corners])
