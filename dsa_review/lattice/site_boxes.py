"""Relate boxes to the sites whose centres they hold."""

from typing import NamedTuple

import numpy as np

from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Floats
from dsa_review.model.geometry import area, components, covers, grown, touching_pairs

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
    """The extent of the centres of the failed sites or, if there are none, of all sites."""

    def snapped(self, side: float = SITE_BOX) -> Floats:
        """Return (M, 4) boxes around the sites, given the side of one site's box in pitches."""
        extent = np.column_stack([self.x1, self.y1, self.x2, self.y2])
        return extent + np.outer(self.pitch * side / 2, (-1, -1, 1, 1))


def held_sites(found: Measurement, xyxy: Floats) -> HeldSites:
    """Describe the sites in (M, 4) boxes on one image."""
    count = len(xyxy)
    table = np.full((len(HeldSites._fields), count), np.nan)
    held = HeldSites(*table)
    box, site = found.sites_in(xyxy)
    if not found.pitch or not len(box):
        return held
    held.pitch[:] = found.pitch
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
    room = area(grown(xyxy, -found.pitch / 2).clip(0)) * (np.diff(xyxy[:, ::2]) > found.pitch).ravel()
    fits = np.bincount(box, minlength=count) >= np.maximum(0.7 * room / found.pitch**2, 1)
    table[-4:, fits] = extent[fits].T
    return held


def box_at(found: Measurement, x: float, y: float, side: float = SITE_BOX) -> Floats | None:
    """Return the (4,) box of the site at a point or, in a patch of failed sites, of the whole patch."""
    if not found.pitch or not len(found):
        return None
    distance = np.hypot(*(found.xy - (x, y)).T)
    site = int(distance.argmin())
    if distance[site] > 0.75 * found.pitch:
        return None
    centres = found.xy[[site]]
    if found.failed[site]:
        failed = np.flatnonzero(found.failed)
        xy, reach = found.xy[failed], 1.2 * found.pitch
        i, j = touching_pairs(grown(np.tile(xy, 2), reach / 2), np.zeros(len(xy), np.int64))
        beside = np.hypot(*(xy[i] - xy[j]).T) < reach
        group = components(len(xy), i[beside], j[beside])
        patch = failed[group == group[np.searchsorted(failed, site)]]
        # Two holes that fail side by side are two defects.
        if len(patch) > 2 and found.closed[patch].any():
            centres = found.xy[patch]
    box = grown(np.concatenate([centres.min(axis=0), centres.max(axis=0)]), side * found.pitch / 2)
    return np.clip(box, found.field_box[:2] * 2, found.field_box[2:] * 2)
