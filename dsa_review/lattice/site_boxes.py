"""Relate boxes to the sites whose centres they hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.geometry import components, covers, grown, touching_pairs

SITE_BOX = 0.85
"""The usual side of one site's box, in pitches."""


class HeldSites(NamedTuple):
    """Describes the sites in each of M boxes. Every field is (M,), and NaN where the lattice says nothing."""

    openness: Floats
    """Of the least open site."""
    diameter: Floats
    """Of that same site, in pixels."""
    closed: Floats
    failed: Floats
    """How many sites are closed, and how many are closed or partly closed."""
    pitch: Floats
    x1: Floats
    y1: Floats
    x2: Floats
    y2: Floats
    """The extent of the centres of the failed sites, or the centre of a box's only site."""
    field_top: Floats
    field_right: Floats
    field_bottom: Floats

    @classmethod
    def unknown(cls, count: int) -> HeldSites:
        return cls(*np.full((len(cls._fields), count), np.nan))

    def snapped(self, side: float = SITE_BOX) -> Floats:
        """Return (M, 4) boxes around the sites, given the side of one site's box in pitches."""
        extent = np.column_stack([self.x1, self.y1, self.x2, self.y2])
        least = np.column_stack([0 * self.field_top, self.field_top] * 2)
        most = np.column_stack([self.field_right, self.field_bottom] * 2)
        return np.clip(extent + np.outer(self.pitch * side / 2, (-1, -1, 1, 1)), least, most)


def held_sites(found: Measurement, xyxy: Floats) -> HeldSites:
    """Describe the sites in (M, 4) boxes on one image."""
    count = len(xyxy)
    held = HeldSites.unknown(count)
    box, site = found.sites_in(xyxy)
    if not found.pitch or not len(box):
        return held
    held.pitch[:] = found.pitch
    _, held.field_top[:], held.field_right[:], held.field_bottom[:] = found.field_box
    order = np.lexsort((found.openness[site], box))
    rows, first = np.unique(box[order], return_index=True)
    least = site[order[first]]
    held.openness[rows], held.diameter[rows] = found.openness[least], found.diameter[least]
    seen = ~np.isnan(held.openness)
    for column, flags in (held.closed, found.closed), (held.failed, found.failed):
        column[seen] = np.bincount(box, flags[site], count)[seen]

    chosen = ~found.sound[site] | ~(held.failed[box] > 0)
    extent = covers(np.tile(found.xy[site[chosen]], 2), box[chosen], count)
    # A box with far fewer sites than it has room for lies partly off the lattice, and must not shrink to it.
    room = (xyxy[:, 2:] - xyxy[:, :2] - found.pitch).clip(0).prod(axis=1)
    sites = np.bincount(box, minlength=count)
    fits = ((held.failed > 0) | (sites == 1)) & (sites >= 0.7 * room / found.pitch**2)
    held.x1[fits], held.y1[fits], held.x2[fits], held.y2[fits] = extent[fits].T
    return held


def held_on_images(boxes: Boxes, describe: Callable[[int, Floats], HeldSites]) -> HeldSites:
    """Describe the sites in boxes on several images, asking `describe` with each image and its boxes."""
    order = np.argsort(boxes.image, kind="stable")
    images, starts = np.unique(boxes.image[order], return_index=True)
    table = np.empty((len(HeldSites._fields), len(boxes)))
    for image, rows in zip(images.tolist(), np.split(order, starts[1:]), strict=False):
        table[:, rows] = describe(image, boxes.xyxy[rows])
    return HeldSites(*table)


def patches(found: Measurement, failed: Flags) -> Ints:
    """For each site, name the first site of its patch of `failed` sites, or itself if it is in none."""
    rows, reach = np.flatnonzero(failed), 1.2 * (found.pitch or 0)
    xy = found.xy[rows]
    i, j = touching_pairs(grown(np.tile(xy, 2), reach / 2), np.zeros(len(xy), np.int64))
    beside = np.hypot(*(xy[i] - xy[j]).T) < reach
    first = components(len(found), rows[i[beside]], rows[j[beside]])
    # Two holes that fail side by side are two defects.
    is_patch = (np.bincount(first) > 2) & (np.bincount(first, found.closed) > 0)
    return np.where(is_patch[first], first, np.arange(len(found)))


def box_at(found: Measurement, x: float, y: float, side: float = SITE_BOX) -> Floats | None:
    """Return the (4,) box of the site at a point or, in a patch of failed sites, of the whole patch."""
    if not found.pitch or not len(found):
        return None
    distance = np.hypot(*(found.xy - (x, y)).T)
    site = int(distance.argmin())
    if distance[site] > 0.75 * found.pitch:
        return None
    patch = patches(found, found.failed)
    centres = found.xy[patch == patch[site]]
    box = grown(np.concatenate([centres.min(axis=0), centres.max(axis=0)]), side * found.pitch / 2)
    return np.clip(box, found.field_box[:2] * 2, found.field_box[2:] * 2)
