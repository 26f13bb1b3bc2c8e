"""From an inspection's stored boxes to the defects that count: threshold, rules, corrections and sites."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from dsa_review.consensus.rules.predictions import run_on_predictions
from dsa_review.detector.tables import with_classes
from dsa_review.inspection.records import Correction
from dsa_review.inspection.store import Inspection
from dsa_review.lattice.measurement import CLOSED_BELOW, FAILED_BELOW, Measurement
from dsa_review.lattice.site_boxes import HeldSites, held_on_images, held_sites
from dsa_review.model.boxes import Boxes, Corners, Floats, Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.geometry import area, iou, pairs_between
from dsa_review.model.groups import marked
from dsa_review.model.images import ImageInfo, Split

_SAME_DEFECT_IOU = 0.5
UNSEEN: Split = "test"


@dataclass(frozen=True, eq=False)
class Defects:
    """Holds the boxes that count on some of an inspection's images, and those that the expert rejected."""

    found: Dataset
    """A box's id is unique within its image. A box that the expert has confirmed or made has no score."""
    failed_sites: Ints
    """(boxes,): how many lattice sites each stands for; 0 on an image without a lattice."""
    rejected: Boxes
    """Their labels point into the inspection's classes."""


def corrected_boxes(inspection: Inspection) -> Dataset:
    """Give the judged images with their boxes after the threshold, the rules and the corrections.

    The expert stands behind a box whose score is NaN. The others are the model's alone.
    """
    return defects_of(inspection).found


def defects_of(inspection: Inspection, images: Sequence[ImageInfo] | None = None) -> Defects:
    """Work out the defects on these judged images, or on all of them."""
    images = inspection.judged if images is None else images
    boxes, rejected, _ = _derive(inspection, images)
    model, used = inspection.record.model, np.unique(boxes.label).tolist()
    # A class that the model cannot find must not be reported as having no defects.
    listed = [label for label, one in enumerate(model.classes) if one.learnt or label in used]
    names, splits = tuple(model.classes[label].name for label in listed), (UNSEEN,) * len(images)
    numbered = boxes.with_columns(label=np.searchsorted(listed, boxes.label))
    found = Dataset(model.name, names, inspection.image_root, tuple(images), splits, numbered)
    return Defects(with_classes(found, ()), _failed_sites(inspection, images, boxes), rejected)


def verdicts(
    inspection: Inspection, chosen: Sequence[tuple[int, int]], label: str | None, reject: bool = False
) -> list[Correction]:
    """Confirm, reclassify or reject boxes, given as (judged image, id). `label` None keeps the class."""
    made = []
    for image, on_image in groupby(sorted(chosen), key=lambda pair: pair[0]):
        info = inspection.judged[image]
        boxes, rejected, members = _derive(inspection, [info])
        boxes, earlier = Boxes.concat([boxes, rejected]), inspection.corrections.get(info.digest, {})
        for row in np.flatnonzero(np.isin(boxes.id, [box_id for _, box_id in on_image])).tolist():
            box_id = int(boxes.id[row])
            replaces = {
                *members[members[:, 0] == box_id, 1].tolist(),
                *(earlier[box_id].replaces if box_id in earlier else ()),
            }
            number = int(boxes.label[row]) if label is None else inspection.classes.index(label)
            made.append(
                Correction(info.digest, box_id, boxes.corners(row), number, reject, tuple(sorted(replaces)))
            )
    return made


def drawn(inspection: Inspection, image: int, box: Corners, label: str) -> Correction:
    """Make the correction that adds a defect which the model missed."""
    box_id = (1 << 32) + secrets.randbits(52)  # Clear of the model's ids, which count from 1.
    return Correction(inspection.judged[image].digest, box_id, box, inspection.classes.index(label))


def _derive(inspection: Inspection, images: Sequence[ImageInfo]) -> tuple[Boxes, Boxes, Ints]:
    """Give the boxes that count, the rejected ones, and (N, 2) ids: a box, and each that is part of it."""
    record, model = inspection.record, inspection.record.model
    image, rows = _unpacked([inspection.results[one.digest].boxes for one in images], 6)
    ids = np.arange(len(image)) - np.searchsorted(image, image) + 1
    stored = Boxes.of(rows[:, :4], image, rows[:, 4], score=rows[:, 5], id=ids)

    floor = min(model.floor, record.confidence)
    kept = stored.score >= floor
    made = [
        (number, one)
        for number, info in enumerate(images)
        for one in inspection.corrections.get(info.digest, {}).values()
    ]
    for number, one in made:
        kept[stored.rows_of_image(number).start + np.array(one.replaces, np.int64) - 1] = False
    own = Boxes.of(
        [one.box for _, one in made],
        [number for number, _ in made],
        [one.label for _, one in made],
        id=[one.id for _, one in made],
    )
    is_rejected = np.array([one.rejected for _, one in made], bool)
    own, rejected, stored = own[~is_rejected], own[is_rejected], stored[kept]
    # A lower threshold may bring up the model's box for a defect that the expert has drawn since.
    theirs, ours = pairs_between(stored.xyxy, stored.image, own.xyxy, own.image)
    drawn_too = (iou(stored.xyxy[theirs], own.xyxy[ours]) >= _SAME_DEFECT_IOU) & (own.id[ours] >> 32 > 0)
    given = Boxes.concat([stored[~marked(theirs[drawn_too], len(stored))], own])

    rules = model.rules if record.with_rules else ()
    sites = partial(held_on_images, describe=partial(_held_sites, inspection, images))
    result = run_on_predictions(given, inspection.classes, images, rules, floor, sites)
    boxes = result.boxes[result.alive & ~(result.boxes.score < record.confidence)]
    members = np.column_stack([given.id[result.merged_into], given.id])[given.model_made]
    return boxes[np.lexsort((boxes.id, boxes.image))], rejected, members


def _held_sites(inspection: Inspection, images: Sequence[ImageInfo], image: int, xyxy: Floats) -> HeldSites:
    result = inspection.results[images[image].digest]
    sites, (width, height) = _unpacked([result.sites], 4)[1].round(3), result.size
    found = Measurement(
        width, (0, height), pitch=result.pitch, xy=sites[:, :2], diameter=sites[:, 2], openness=sites[:, 3]
    )
    return held_sites(found, xyxy)


def _failed_sites(inspection: Inspection, images: Sequence[ImageInfo], boxes: Boxes) -> Ints:
    """Count each failed site for the largest box that holds it. A box that holds none counts as one."""
    results = [inspection.results[one.digest] for one in images]
    image, sites = _unpacked([one.sites for one in results], 4)
    failed = sites[:, 3] < FAILED_BELOW
    box, site = pairs_between(boxes.xyxy, boxes.image, np.tile(sites[failed, :2], 2), image[failed])
    order = np.argsort(-area(boxes.xyxy)[box], kind="stable")
    owners = box[order][np.unique(site[order], return_index=True)[1]]
    counts = np.bincount(owners, minlength=len(boxes)) + ~marked(box, len(boxes))
    return counts * np.array([one.site_count > 0 for one in results], bool)[boxes.image]


def closed_sites_left_out(inspection: Inspection, defects: Defects) -> int:
    """Count the closed sites that lie in no box, counted or rejected: what the model may have missed."""
    image, sites = _unpacked([inspection.results[one.digest].sites for one in defects.found.images], 4)
    closed, boxes = sites[:, 3] < CLOSED_BELOW, Boxes.concat([defects.found.boxes, defects.rejected])
    held = pairs_between(boxes.xyxy, boxes.image, np.tile(sites[closed, :2], 2), image[closed])[1]
    return int(closed.sum()) - len(np.unique(held))


def _unpacked(packed: Sequence[bytes], columns: int) -> tuple[Ints, Floats]:
    """Join the images' float32 tables into one, and give each row's image."""
    rows = np.frombuffer(b"".join(packed), "<f4").reshape(-1, columns).astype(np.float64)
    lengths = np.array([len(one) // (4 * columns) for one in packed], np.int64)
    return np.repeat(np.arange(len(packed)), lengths), rows
