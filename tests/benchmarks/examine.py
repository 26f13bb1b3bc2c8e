"""Label errors before and after `examine` and `accept`, and what that costs.

    python -m tests.benchmarks.examine [clean] [rough] [crowd-spots] [blood-cells] [few-examples] [speed]

Wafers, their labelers, the labelers of blood-cells and the expert are simulated.
The workers of crowd-spots are real.
"""

import csv
import shutil
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsa_review.consensus.settings import Settings
from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.wafer import write_images
from dsa_review.editing import edits
from dsa_review.examining.examine import examine
from dsa_review.formats.labels import read_labels
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from dsa_review.model.boxes import Boxes
from dsa_review.model.geometry import area, iou
from dsa_review.model.labelers import Labeler
from dsa_review.project.items import REJECT
from tests.benchmarks.training_projects import measured, parser, work_folder
from tests.support.label_sets import CORNERS, LabelSet, by_image, final_errors, read_rows, wafer
from tests.support.shared_data import DATA

ANSWERS = 25
COLUMNS = "before", "perfect expert", "its answers", "accepted", "right", "after", "estimate", "after 25"


def demo(work, seed, images=339, rough=False):
    if not (folder := work / f"wafer-{images}-{seed}{'-rough' * rough}").exists():
        write_images(plan_wafer(images, seed, rough), folder)
    return wafer(images, seed, rough), read_image_folder(folder)


def crowd_spots(work, _seed):
    """Each image keeps its first three workers, sorted as text."""
    source, names, truth = DATA / "crowd-spots", defaultdict(set), defaultdict(list)
    rows, folder = read_rows(source / "labels.csv"), read_image_folder(source / "images")
    for row in rows:
        names[row["image"]].add(row["annotator"])
    with (file := work / "spots.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(row for row in rows if row["annotator"] in sorted(names[row["image"]])[:3])
    for row in read_rows(source / "gold.csv"):
        truth[row["image"]].append(("spot", np.clip([float(row[edge]) for edge in CORNERS], 0, 300)))
    labelers = tuple(read_labels(file, folder.images))
    return LabelSet(folder.images, labelers, Settings(classes=("spot",)), dict(truth), 0.25), folder


def blood_cells(_work, seed, hard=False):
    """Three labelers who each miss 10 %, give 6 % a random class and add 4 % false boxes.

    `hard` keeps 36 images, and splits the red cells into three classes that the pixels barely tell apart.
    Its labelers slip three times as often, and share their blind spots and some of their mistakes.
    """
    folder, random = read_image_folder(DATA / "blood-cells" / "images"), np.random.default_rng(seed)
    (gold,) = read_labels(DATA / "blood-cells" / "labels", folder.images)
    truth, names, frame = gold.boxes, gold.class_names, np.array([640, 480])
    count = len(truth)
    if hard:
        size = np.log(area(truth.xyxy))
        grade, red = (
            (size - np.median(size)) / 0.3 + random.normal(0, 1.5, count),
            truth.label == names.index("RBC"),
        )
        truth = truth.with_columns(
            label=np.select([red & (grade > 0.5), red & (grade < -1.5)], [3, 4], truth.label)
        )
        names = (*names, "large RBC", "small RBC")

    def slipped(label, share):
        return np.where(random.random(count) < share, random.integers(len(names), size=count), label)

    seems, faint, labelers = slipped(truth.label, 0.12 * hard), random.random(count) < 0.2 * hard, []
    size = truth.xyxy[:, 2:] - truth.xyxy[:, :2]
    for name in "ABC":
        xyxy = truth.xyxy + np.tile(size, 2) * random.normal(0, 0.05, (count, 4))
        drawn = Boxes.of(xyxy, truth.image, slipped(seems, 0.18 if hard else 0.06))
        like = random.integers(count, size=count // 25)
        corner = random.random((len(like), 2)) * (frame - size[like])
        false = Boxes.of(np.hstack([corner, corner + size[like]]), truth.image[like], truth.label[like])
        boxes = Boxes.concat([drawn[random.random(count) > np.where(faint, 0.6, 0.1)], false])
        labelers.append(
            Labeler(name, gold.images, names, boxes.with_columns(xyxy=boxes.xyxy.clip(0, [*frame] * 2)))
        )
    labels = LabelSet(
        folder.images, tuple(labelers), Settings(classes=names), by_image(truth, folder.images, names)
    )
    return cut_down(labels, folder, 36, seed) if hard else (labels, folder)


SETS = {
    "clean": demo,
    "rough": lambda work, seed: demo(work, seed, rough=True),
    "crowd-spots": crowd_spots,
    "blood-cells": blood_cells,
    "few-examples": lambda work, seed: blood_cells(work, seed, hard=True),
}


def cut_down(labels, folder, count, seed):
    rows = np.sort(np.random.default_rng(seed).permutation(len(folder.images))[:count])
    images = tuple(folder.images[row] for row in rows)
    paths = {image.path for image in images}
    labelers = tuple(own for one in labels.labelers if (own := one.on_images(paths)).images)
    truth = {path: boxes for path, boxes in labels.truth.items() if path in paths}
    return replace(labels, images=images, labelers=labelers, truth=truth), replace(folder, images=images)


def answer(project, labels, items):
    edits.decide(project, [(item, labels.expert(item.image, item.box) or REJECT) for item in items])


def is_right(labels, item):
    """The expert's answer is right. So is rejecting a box that fits no true one well enough to count."""
    true_boxes = np.reshape([box for _, box in labels.truth.get(item.image, [])], (-1, 4))
    fits = (iou(np.array(item.box), true_boxes) >= labels.least_iou).any()
    return item.suggestion == labels.expert(item.image, item.box) or (item.suggestion == REJECT and not fits)


def scores(labels, folder, seed=0):
    """The figures in COLUMNS. The perfect expert answers all ties and lone boxes, without `examine`."""
    with tempfile.TemporaryDirectory() as scratch:
        project = create_project(Path(scratch), folder, labels.labelers, labels.settings)
        before = final_errors(labels, project.snapshot())
        answer(project, labels, asked := project.queues["tie"] + project.queues["lone"])
        perfect = final_errors(labels, project.snapshot())
        project.undo()
        project.store_examination(examine(project.snapshot(), seed=seed))
        taken = edits.accept(project)
        right = sum(is_right(labels, item) for item in taken)
        after, estimate = final_errors(labels, project.snapshot()), project.queues.errors_left
        for _ in range(ANSWERS):
            answer(project, labels, project.queues["all"][:1])
        last = final_errors(labels, project.snapshot())
    return before, perfect, len(asked), len(taken), right, after, estimate, last


def accuracy(name, work, seeds):
    whole, small = [], []
    for seed in seeds:
        labels, folder = SETS[name](work, seed)
        whole.append(scores(labels, folder, seed))
        small += [scores(*cut_down(labels, folder, 10, [seed, turn])) for turn in range(2)]
        print(f"{name}, seed {seed}:", *(f"{value:.4g}" for value in whole[-1]), file=sys.stderr)
    worse = sum(row[COLUMNS.index("after")] > row[0] for row in small)
    for title, rows in ((name, whole), (f"{name}, 10 images (worse in {worse} of {len(small)})", small)):
        print(f"| {title} |", " | ".join(f"{mean:,.1f}" for mean in np.mean(rows, axis=0)), "|", flush=True)


def speed(work, seed):
    for images in (339, 3390):
        labels, folder = demo(work, seed, images)
        shutil.rmtree(work / "timed", ignore_errors=True)
        create_project(work / "timed", folder, labels.labelers, labels.settings)
        for turn in ("first", "again"):
            seconds, peak = measured("dsa_review", "examine", work / "timed")
            print(f"examine, {images:,} images, {turn}: {seconds:.0f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("cases", nargs="*", default=[*SETS, "speed"])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[200, 201, 202])
    chosen = arguments.parse_args()
    print("| |", " | ".join(COLUMNS), "|\n|" + "---|" * (len(COLUMNS) + 1))
    with work_folder(chosen) as work:
        for case in chosen.cases:
            if case == "speed":
                speed(work, chosen.seeds[0])
            elif case in ("clean", "rough") or DATA.is_dir():
                accuracy(case, work, chosen.seeds)
            else:
                print(f"| {case} | not in {DATA} |")
