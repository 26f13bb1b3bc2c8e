"""Inspections made of given boxes and sites, with no model and no image files."""

import numpy as np

from dsa_review.consensus.rules import kinds
from dsa_review.inspection import store
from dsa_review.inspection.records import (
    ImageResult,
    InspectionRecord,
    ModelClass,
    ModelSummary,
    write_results,
)
from dsa_review.model.images import ImageInfo

CLASSES = ("PCH", "MH", "CP")
RULES = (kinds.Merge(classes=("CP",)), kinds.RemoveInside(classes=("PCH", "MH"), containers=("CP",)))


def seen(*boxes, closed=(), sites=1000, pixel_nm=None):
    """One image's result. A box is (class, score, x1, y1, x2, y2), and a closed site is (x, y)."""
    rows = [(*corners, CLASSES.index(name), score) for name, score, *corners in boxes]
    holes = [(x, y, 0, 0) for x, y in closed]
    packed = (np.array(table, "<f4").tobytes() for table in (rows, holes))
    lengths = (20, 10, 1) if sites else (None,) * 3
    return ImageResult("", *packed, (1000, 1000), sites, 1e6, pixel_nm, *lengths)


def single_holes(count, **more):
    return seen(*(("MH", 0.9, 30 * n, 0, 30 * n + 20, 20) for n in range(count)), **more)


def inspection_of(folder, results, classes=CLASSES, **settings):
    """`results` are by path. None stands for an image that is still to be inspected."""
    own = tuple(ModelClass(name, name.lower(), learnt=True) for name in classes)
    model = ModelSummary("first", "0", own, 0.5, True, RULES, 0.3)
    record = InspectionRecord(str(folder.parent / "secret images"), model, 0.5, True, 0.05, "2025")
    images = tuple(ImageInfo(path, 0, 0, digest=f"digest of {path}") for path in sorted(results))
    store.write_inspection(folder, record, (images, ()))
    write_results(folder, {one.digest: results[one.path] for one in images if results[one.path]})
    return store.read_inspection(folder).changed(**settings)
