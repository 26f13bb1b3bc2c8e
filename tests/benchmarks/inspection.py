"""Inspections on simulated lots: the intervals' coverage, the rates against the truth, and a very large lot.

python -m tests.benchmarks.inspection coverage|clean|rough|large
"""

import csv
import shutil
import time

import cv2
import numpy as np

from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.project import open_demo
from dsa_review.demo.render import true_sites
from dsa_review.demo.wafer import write_images
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import list_runs
from dsa_review.detector.training import train
from dsa_review.formats.pixels import read_pixels
from dsa_review.inspection import store
from dsa_review.inspection.figures import LotFigures
from dsa_review.reports.lot_files import save_lot
from tests.benchmarks.training_projects import measured, parser, work_folder
from tests.support.failure_counts import KINDS, coverage
from tests.support.lots import inspection_of, seen
from tests.support.shapes import ENOUGH, shapes_project

LOT_SEEDS = (101, 102)


def show_coverage(lots=1000):
    print(f"Of {lots} lots, the share whose interval holds the true rate; and the true ratio of two groups.")
    for kind in KINDS:
        shares = (coverage(kind, images, lots) for images in (5, 15, 50, 200))
        print(
            f"| {kind} |", " | ".join(f"{100 * rate:.0f}; {100 * ratio:.0f}" for rate, ratio in shares), "|"
        )


def show_accuracy(options, work):
    rough = options.case == "rough"
    project = open_demo(work / f"{options.case}-{options.images}", options.images, rough=rough)
    if not list_runs(project.snapshot()):
        how = "--open-ties", "suggested", "--epochs", options.epochs, "--weights", "none"
        measured("dsa_review", "train", project.folder, "first", *how)
    shutil.rmtree(store.inspections_folder(project.snapshot()), ignore_errors=True)
    for seed in LOT_SEEDS:
        plan, lot = plan_wafer(options.lot, seed, rough), work / f"{options.case}-lot-{seed}"
        if not lot.exists():
            write_images(plan, lot)
        sites = [true_sites(plan, image).failed for image in range(options.lot)]
        truth = 1e6 * sum(one.sum() for one in sites) / sum(map(len, sites))
        out = work / f"{lot.name}-report"
        seconds, _ = measured("dsa_review", "predict", project.folder, "first", lot, out)
        rows = csv.DictReader((out / "summary.csv").read_text("utf-8-sig").splitlines())
        counts = [(int(row["failed_sites"]), int(row["sites"])) for row in rows if row["class"] == "all"]
        found = 1e6 * np.divide(*np.sum(counts, axis=0))
        print(f"Seed {seed}: {found:,.0f} failed per million, truly {truth:,.0f} ({found / truth - 1:+.1%}).")
        counting = _cpu_seconds_to_report(store.inspections_folder(project.snapshot()) / lot.name, out)
        print(f"  {options.lot} images in {seconds:.1f} s; CPU for counting and the report {counting:.2f} s.")


def show_large(work):
    """Small images through the real worker, and then as many results as dense as the demo's."""
    project, random = shapes_project(work / "shapes"), np.random.default_rng(0)
    train(project.snapshot(), "first", DatasetChoice(), ENOUGH, "cpu")
    frames = [read_pixels(project.image_file(image)) for image in range(len(project.images))]
    for count in (3390, 33_900):
        for number in range(count):
            (folder := work / f"lot-{count}" / f"wafer-{number % 25}").mkdir(parents=True, exist_ok=True)
            pixels = cv2.add(frames[number % len(frames)], random.integers(0, 3, frames[0].shape, np.uint8))
            cv2.imwrite(str(folder / f"{number}.png"), pixels)
        seconds, peak = measured(
            "dsa_review", "predict", project.folder, "first", folder.parent, work / f"out-{count}"
        )
        print(
            f"{count:,} images of 96 px: {seconds:.0f} s, peak memory in all {peak:.2f} GB.",
            flush=True,
        )
    singles = [("MH", 0.1 * score, 30 * score, 0, 30 * score + 20, 20) for score in range(1, 10)]
    result = seen(*singles, ("CP", 0.9, 0, 100, 400, 140), closed=[(20 * x, 120) for x in range(20)])
    inspection = inspection_of(work / "dense", {f"wafer-{n % 25}/{n}.png": result for n in range(33_900)})
    seconds = _cpu_seconds_to_report(inspection.folder, work / "dense-report")
    print(f"33,900 images with 10 stored boxes each: CPU for counting and the report {seconds:.1f} s.")


def _cpu_seconds_to_report(folder, out):
    began = time.process_time()
    save_lot(LotFigures(store.read_inspection(folder)), out)
    return time.process_time() - began


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("case", choices=("coverage", "clean", "rough", "large"))
    arguments.add_argument("--epochs", type=int, default=10, help="To train for.")
    arguments.add_argument("--lot", type=int, default=100, help="The number of images in each lot.")
    chosen = arguments.parse_args()
    with work_folder(chosen) as scratch:
        if chosen.case == "coverage":
            show_coverage()
        elif chosen.case == "large":
            show_large(scratch)
        else:
            show_accuracy(chosen, scratch)
