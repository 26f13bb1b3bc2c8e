"""Label sets with a truth, and how labels are scored against it."""

import csv
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.demo.labelers import PAPER_HABITS, simulate_labelers
from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.exporting.datasets import build_dataset
from dsa_review.formats.labels import read_labels
from dsa_review.importing.creation import propose_classes
from dsa_review.model.geometry import area, intersection, iou
from dsa_review.model.images import ImageInfo
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.snapshot import Snapshot

CORNERS = "x1", "y1", "x2", "y2"


@dataclass
class LabelSet:
    images: tuple
    labelers: tuple
    settings: Settings
    truth: dict
    """Image path to (class, box) pairs, for the images that have a truth."""
    least_iou: float = 0.5

    def snapshot(self):
        catalog = Catalog(image_root="", images=self.images, splits=("train",) * len(self.images))
        return Snapshot(Contents(catalog, self.labelers), self.settings, {})

    def for_script(self):
        """The labels and image sizes as `plain_script.merge` takes them."""
        by_image = defaultdict(list)
        for one in self.labelers:
            columns = one.boxes.image.tolist(), one.boxes.label.tolist(), one.boxes.xyxy.tolist()
            for image, label, box in zip(*columns, strict=True):
                by_image[one.images[image]].append((one.name, one.class_names[label], tuple(box)))
        return by_image, {image.path: (image.width, image.height) for image in self.images}

    def errors(self, found):
        """Spurious plus missed boxes, at `least_iou` with the same class."""
        total = 0
        for image, truth in self.truth.items():
            own, hits = found.get(image, []), 0
            if own and truth:
                fits = (
                    iou(np.array([box for _, box in own])[:, None], np.array([box for _, box in truth]))
                    >= self.least_iou
                )
                fits &= np.array([name for name, _ in own])[:, None] == np.array([name for name, _ in truth])
                hits = int(fits[linear_sum_assignment(fits, maximize=True)].sum())
            total += len(own) + len(truth) - 2 * hits
        return total

    def expert(self, image, box):
        """A simulated expert: the class of the true defect that the box marks, or None."""
        if not (truth := self.truth.get(image)):
            return None
        box, true_boxes = np.array(box), np.array([corners for _, corners in truth])
        if (fits := iou(box, true_boxes)).max() >= min(0.3, self.least_iou):
            return truth[fits.argmax()][0]
        inside = intersection(box, true_boxes) / area(box)
        return truth[inside.argmax()][0] if inside.max() >= 0.75 else None


def by_image(boxes, images, names):
    found = defaultdict(list)
    for image, label, box in zip(
        boxes.image.tolist(), boxes.label.tolist(), boxes.xyxy.tolist(), strict=True
    ):
        found[images[image].path].append((names[label], box))
    return found


def wafer(images, seed, rough=False):
    layout = plan_wafer(images, seed, rough)
    truth = {image.path: [] for image in layout.images} | by_image(layout.truth, layout.images, CLASSES)
    settings = Settings(classes=tuple(CLASSES), rules=load_rules("paper"))
    return LabelSet(tuple(layout.images), tuple(simulate_labelers(layout)), settings, truth)


def crowd_images(rows):
    """The sets come without images, and one without sizes: those get room for every box."""
    return tuple(
        ImageInfo(f"{name}.png", int(row["width"] or 4000), int(row["height"] or 4000))
        for name, row in sorted(
            {row["image"]: row for row in rows}.items(), key=lambda pair: f"{pair[0]}.png"
        )
    )


def read_rows(file):
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def crowd(folder, most_labelers=None):
    """With `most_labelers`, each image keeps only its first annotators, sorted as text."""
    rows, names = read_rows(folder / "boxes.csv"), defaultdict(set)
    for row in rows:
        names[row["image"]].add(row["annotator"])
    rows = [row for row in rows if row["annotator"] in sorted(names[row["image"]])[:most_labelers]]
    images = crowd_images(rows)
    with tempfile.TemporaryDirectory() as scratch:
        with (file := Path(scratch, "boxes.csv")).open("w", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        labelers = tuple(read_labels(file, images))
    truth, frames = defaultdict(list), {image.path: (image.width, image.height) * 2 for image in images}
    for row in read_rows(folder / "gold.csv"):
        boxes = truth[path := f"{row['image']}.png"]
        if row["x1"]:  # Clipped to the image, as every imported box is.
            boxes.append((row["label"], np.clip([float(row[edge]) for edge in CORNERS], 0, frames[path])))
    return LabelSet(images, labelers, Settings(classes=propose_classes(labelers)[0]), dict(truth))


PAPER = load_rules("paper")
TIDY = {
    name: replace(habits, holes_in_patches=0, splits_patches=0, stray_class=False)
    for name, habits in PAPER_HABITS.items()
}


def simulated(images, seed, habits=PAPER_HABITS, rename=None, deal=False, **settings):
    """A snapshot of a simulated wafer, without rules unless `settings` gives some."""
    base = wafer(images, seed)
    classes = tuple((rename or {}).get(name, name) for name in base.settings.classes)
    return replace(
        base,
        labelers=tuple(simulate_labelers(plan_wafer(images, seed), habits, deal, rename)),
        settings=msgspec.structs.replace(base.settings, **{"classes": classes, "rules": ()} | settings),
    ).snapshot()


def final_errors(labels, snapshot):
    dataset = build_dataset(snapshot, "final", "suggested")
    return labels.errors(by_image(dataset.boxes, dataset.images, dataset.classes))
