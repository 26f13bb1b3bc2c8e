"""What the lattice tells the expert at work: the box at a click, and how a box's hole compares."""

from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.rules.kinds import Snap
from dsa_review.lattice.site_boxes import SITE_BOX, box_at, held_sites
from dsa_review.model.boxes import Corners, Floats
from dsa_review.model.errors import Progress, no_progress
from dsa_review.project.snapshot import Snapshot

SOUND = ""
"""Stands for the sound holes, among the names of classes."""
_SAMPLED_IMAGES = 400
_SOUND_PER_IMAGE = 100


@dataclass(frozen=True, eq=False)
class HoleSample:
    """Holds the openness of some holes, and their diameters in pixels and in nm (NaN without a scale)."""

    openness: Floats
    diameter: Floats
    diameter_nm: Floats


def box_at_click(snapshot: Snapshot, image: int, x: float, y: float) -> Corners | None:
    """Return the box of the hole or closed patch at a point, or None where there is no site.

    It is as wide as a rule would snap it, or else as the labelers drew single holes on this image.
    """
    found = snapshot.measurements.of(image)
    if not found.pitch:
        return None
    drawn = snapshot.evidence.boxes.xyxy[snapshot.evidence.boxes.rows_of_image(image)]
    sides = (drawn[:, 2:] - drawn[:, :2]) / found.pitch
    single = sides[sides.max(axis=1) < 1.4]
    widths = [rule.width for rule in snapshot.settings.rules if rule.enabled and isinstance(rule, Snap)]
    box = box_at(found, x, y, widths[-1] if widths else float(np.median(single)) if len(single) else SITE_BOX)
    if box is None:
        return None
    x1, y1, x2, y2 = box.round(2).tolist()
    return x1, y1, x2, y2


def hole_samples(snapshot: Snapshot, progress: Progress = no_progress) -> dict[str, HoleSample]:
    """Sample the `SOUND` holes, and for each class the least open site of its final boxes.

    The result is empty for a project without a lattice.
    """
    measurements, count = snapshot.measurements, len(snapshot.images)
    images = np.unique(np.linspace(0, count - 1, min(count, _SAMPLED_IMAGES)).astype(int)).tolist()
    measurements.measure_missing(progress, images)
    final = snapshot.whole.final
    tables = [np.empty((0, 4))]
    for done, image in enumerate(images):
        progress("Comparing holes", done, len(images))
        found, boxes = measurements.of(image), final[final.rows_of_image(image)]
        held = held_sites(found, boxes.xyxy)
        sound = np.flatnonzero(found.sound)[:: len(found) // _SOUND_PER_IMAGE + 1]
        label = np.append(boxes.label, np.full(len(sound), -1))
        openness, diameter = (
            np.append(held.openness, found.openness[sound]),
            np.append(held.diameter, found.diameter[sound]),
        )
        tables.append(np.column_stack([label, openness, diameter, diameter * (found.pixel_nm or np.nan)]))
    table = np.concatenate(tables)
    table = table[~np.isnan(table[:, 1])]
    return {
        name: HoleSample(*own[:, 1:].T)
        for label, name in enumerate((SOUND, *snapshot.classes), -1)
        if len(own := table[table[:, 0] == label])
    }
