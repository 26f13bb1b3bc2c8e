"""Small projects written out by hand."""

import numpy as np
from PIL import Image

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.settings import Settings
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import ImageFolder
from dsa_review.model.boxes import Boxes
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.snapshot import Snapshot

CLASSES = ("CP", "MH", "PCH")
PAPER_RULES = load_rules("paper")
IMAGE = "one.png"


def labeler(name, rows, seen=(IMAGE,), scores=None):
    """Each row is (class, box) on the one image, or (class, box, image)."""
    paths = [row[2] if len(row) > 2 else IMAGE for row in rows]
    images, names = tuple(dict.fromkeys([*paths, *seen])), tuple(dict.fromkeys(row[0] for row in rows))
    boxes = Boxes.of(
        [row[1] for row in rows],
        [images.index(path) for path in paths],
        [names.index(row[0]) for row in rows],
        score=np.nan if scores is None else scores,
    )
    return Labeler(
        name, images, names, boxes, files=(f"{name}.csv",) * len(images), is_model=scores is not None
    )


def _parts(drawn, settings):
    labelers = tuple(one if isinstance(one, Labeler) else labeler(name, one) for name, one in drawn.items())
    paths = sorted({path for one in labelers for path in one.images})
    return (
        tuple(ImageInfo(path, 1000, 1000) for path in paths),
        labelers,
        Settings(**{"classes": CLASSES} | settings),
    )


def snapshot_of(drawn, **settings):
    """`drawn` maps each labeler's name to their rows, or to a ready `Labeler`."""
    images, labelers, settings = _parts(drawn, settings)
    catalog = Catalog(image_root="", images=images, splits=("train",) * len(images))
    return Snapshot(Contents(catalog, labelers), settings, {})


def review_of(folder, drawn, **settings):
    images, labelers, settings = _parts(drawn, settings)
    return create_project(folder, ImageFolder(folder, images), labelers, settings)


def listed(boxes, names):
    """Sorted (class, box) pairs, rounded to a thousandth of a pixel."""
    rows = zip(boxes.label.tolist(), boxes.xyxy.round(3).tolist(), strict=True)
    return sorted((names[label], tuple(box)) for label, box in rows)


def final(project):
    snapshot = project if isinstance(project, Snapshot) else project.snapshot()
    return listed(snapshot.whole.final, snapshot.evidence.names)


def combined(project):
    snapshot = project if isinstance(project, Snapshot) else project.snapshot()
    return listed(snapshot.whole.combined, snapshot.evidence.names)


def write_blank_images(folder, images):
    """Nearly blank, and each different from the others."""
    for number, info in enumerate(images):
        (file := folder / info.path).parent.mkdir(parents=True, exist_ok=True)
        picture = Image.new("1", (info.width, info.height))
        picture.putpixel((number % info.width, number // info.width), 1)
        picture.save(file)
