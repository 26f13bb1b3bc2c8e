"""Tiny projects of bright rings and dark bars, which a network learns in seconds."""

from dataclasses import replace

import cv2
import numpy as np

from dsa_review.consensus.settings import Settings
from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import read_image_folder
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler

SIDE = 96
CLASSES = ("ring", "bar")
ENOUGH = TrainingSettings(epochs=3, weights=SCRATCH)
"""Learns the shapes."""
BRIEF = TrainingSettings(epochs=1, weights=SCRATCH)


def paint(random, pixels, corners, label):
    x1, y1, x2, y2 = map(int, corners)
    if label:
        pixels[y1:y2, x1:x2] = random.integers(10, 40)
    else:
        cv2.circle(
            pixels, ((x1 + x2) // 2, (y1 + y2) // 2), (x2 - x1) // 2 - 2, int(random.integers(210, 250)), 3
        )


def ground(random, height=SIDE, width=SIDE):
    return random.normal(120, 8, (height, width)).astype(np.uint8)


def write_shapes(folder, count, seed=0):
    """Each image has a ring and a bar. Returns the paths, sorted, and the true boxes."""
    random = np.random.default_rng(seed)
    paths = sorted(f"{'near' if number % 3 else 'far'}/{number:02d}.png" for number in range(count))
    rows = []
    for image, path in enumerate(paths):
        pixels = ground(random)
        for label, cell in enumerate(random.permutation(4)[:2]):
            x, y = np.array(divmod(cell, 2)) * SIDE // 2 + random.integers(2, 20, 2)
            corners = (x, y, x + 26, y + 16) if label else (x, y, x + 22, y + 22)
            paint(random, pixels, corners, label)
            rows.append((*corners, image, label))
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    table = np.array(rows)
    return tuple(paths), Boxes.of(table[:, :4], table[:, 4], table[:, 5])


def labeler(name, paths, boxes, saw=None):
    """With `saw`, only those of the images."""
    whole = Dataset(name, CLASSES, None, paths, paths, boxes)
    own = whole.select([saw is None or index in saw for index in range(len(paths))])
    return Labeler(name, own.images, CLASSES, own.boxes)


def shapes_project(folder, count=40, labelers=lambda paths, truth: [labeler("A", paths, truth)]):
    paths, truth = write_shapes(folder / "images", count)
    images = read_image_folder(folder / "images")
    return create_project(folder, images, labelers(paths, truth), Settings(classes=CLASSES))


def table(boxes, images=4, size=(1000, 1000), splits=None, classes=CLASSES, root=None):
    """A dataset without files."""
    infos = tuple(ImageInfo(f"{number}.png", *size) for number in range(images))
    return Dataset("labels", classes, root, infos, splits or ("train",) * images, boxes)


def scored(dataset, score):
    return replace(dataset, boxes=dataset.boxes.with_columns(score=np.zeros(len(dataset.boxes)) + score))
