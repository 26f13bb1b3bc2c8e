"""The projects, truths and measuring tools that the detector's benchmarks share."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from dsa_review.consensus.settings import Settings
from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.project import open_demo
from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import list_runs
from dsa_review.detector.sources import project_images
from dsa_review.detector.training import train
from dsa_review.importing import sources as importing
from dsa_review.importing.creation import create_project, propose_classes
from dsa_review.model.boxes import Boxes
from dsa_review.project.project import Project
from tests.support.shared_data import DATA

ROOT = Path(__file__).parents[2]


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, help="Keep the projects and models here, to use them again.")
    parser.add_argument("--images", type=int, default=339, help="The size of the demo.")
    return parser


@contextmanager
def work_folder(options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.work or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def demo(work, images, deal=False, rough=False):
    """The demo project, and its truth."""
    folder = work / f"demo-{images}{'-dealt' * deal}{'-rough' * rough}"
    project = open_demo(folder, images, deal=deal, rough=rough)
    return project, replace(project_images(project.snapshot()), boxes=plan_wafer(images, rough=rough).truth)


def trained_run(project, epochs, device="cpu"):
    """The project's run of that many epochs from scratch, which is trained the first time."""
    snapshot, name = project.snapshot(), f"epochs-{epochs}"
    if run := next((run for run in list_runs(snapshot) if run.name == name), None):
        return run
    settings = TrainingSettings(epochs=epochs, weights=SCRATCH)
    return train(snapshot, name, DatasetChoice(open_ties="suggested"), settings, device)


def blood_cells(work):
    source, folder = DATA / "blood-cells", work / "blood-cells"
    if not source.exists():
        sys.exit(f"blood-cells is not in {DATA}: set DSA_REVIEW_DATA")
    if folder.exists():
        return Project.open(folder)
    images = importing.read_image_folder(source / "images")
    labels = next(source.rglob("*.xml")).parent
    labelers = importing.read_source(importing.Source(labels, "BCCD"), images.images)
    settings = Settings(classes=propose_classes(labelers)[0])
    return create_project(folder, images, labelers, settings)


def measured(*arguments):
    """Run `python -m ...`. Returns its seconds, and the peak memory of it and its children in GB."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)], cwd=ROOT, stdout=output, stderr=output
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(True))))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read().decode(errors="replace")[-3000:])
    return time.perf_counter() - began, peak / 1e9


def score_rows(truth, rows):
    """`rows` are [image path, class number, x1, y1, x2, y2, score]. Only `truth`'s images count."""
    index = {image.path: number for number, image in enumerate(truth.images)}
    rows = [row for row in rows if row[0] in index]
    found = Boxes.of(
        [row[2:6] for row in rows],
        [index[row[0]] for row in rows],
        [row[1] for row in rows],
        score=[row[6] for row in rows],
    )
    return average_precisions(found, truth.boxes, len(truth.images), len(truth.classes))


def coco_rows(file):
    document = json.loads(file.read_bytes())
    paths = {image["id"]: image["file_name"] for image in document["images"]}
    rows = []
    for box in document["annotations"]:
        x, y, width, height = box["bbox"]
        rows.append(
            [paths[box["image_id"]], box["category_id"] - 1, x, y, x + width, y + height, box["score"]]
        )
    return rows
