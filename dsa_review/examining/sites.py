"""What an image's lattice adds: odd sites as places to judge, and the holes in each box as features."""

import numpy as np

from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.geometry import components, covers, grown, pairs_between, touching_pairs
from dsa_review.model.groups import marked, maxima, renumbered, sums

USUAL_BOX = 0.85
"""The width of a box around one hole, in pitches, until the project's own boxes say otherwise."""
_ALWAYS_JUDGED = 10
_FEATURES = 10
SITES, OPENNESS, FAILED_SITES = 0, 1, 2
"""Columns of `describe_sites`: the sites in the box, their mean openness, and how many have failed."""


def site_boxes(lattice: Measurement, width: float) -> Floats:
    """A box of `width` pitches on every site."""
    return grown(np.tile(lattice.xy, 2), width * (lattice.pitch or 0) / 2)


def oddness(lattice: Measurement) -> Floats:
    """Per site, how far its openness lies from the usual, in robust standard deviations. 0 if unseen."""
    seen = lattice.openness[np.isfinite(lattice.openness)]
    sound = seen[seen >= np.median(seen) * 0.8] if len(seen) else np.ones(1)
    usual = np.median(sound)
    return np.nan_to_num(np.abs(lattice.openness - usual) / (1.48 * np.median(np.abs(sound - usual)) + 0.005))


def odd_places(lattice: Measurement, width: float, taken: Floats) -> Floats:
    """Put boxes on the failed and the oddest sites, and on each failed patch outside the `taken` boxes."""
    boxes, odd = site_boxes(lattice, width), oddness(lattice)
    free = ~marked(_sites_in(lattice, taken)[1], len(lattice))
    chosen = lattice.failed | marked(np.argsort(-odd * free, kind="stable")[:_ALWAYS_JUDGED], len(lattice))
    failed = np.flatnonzero(lattice.failed & free)
    i, j = touching_pairs(site_boxes(lattice, 1.25)[failed], np.zeros_like(failed))
    adjacent = np.hypot(*(lattice.xy[failed[i]] - lattice.xy[failed[j]]).T) < 1.25 * (lattice.pitch or 0)
    patch, count = renumbered(components(len(failed), i[adjacent], j[adjacent]))
    return np.concatenate([covers(boxes[failed], patch, count)[np.bincount(patch) > 1], boxes[chosen]])


def focus(lattice: Measurement, xyxy: Floats) -> Floats:
    """The centre of each box, or more exactly that of its site if it holds just one."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    box, site = _sites_in(lattice, xyxy)
    single = np.bincount(box)[box] == 1
    centres[box[single]] = lattice.xy[site[single]]
    return centres


def describe_sites(lattice: Measurement, xyxy: Floats) -> Floats:
    """[box, feature], all 0 without a lattice."""
    count = len(xyxy)
    if not lattice.pitch:
        return np.zeros((count, _FEATURES))
    openness, odd = np.nan_to_num(lattice.openness, nan=1.0), oddness(lattice)
    box, site = _sites_in(lattice, xyxy)
    ring_box, ring_site = _sites_in(lattice, grown(xyxy, 0.8 * lattice.pitch))
    held = np.bincount(box, minlength=count)

    def inside(values: Floats | Flags) -> Floats:
        return sums(box, values[site].astype(float), count)

    around = sums(ring_box, lattice.failed[ring_site].astype(float), count) - inside(lattice.failed)
    least = -maxima(box, -openness[site], count, -1.2)
    return np.column_stack([
        inside(np.isfinite(lattice.openness)),
        np.where(held, inside(openness) / np.maximum(held, 1), 1),
        inside(lattice.failed),
        least,
        maxima(box, openness[site], count, 0.0),
        maxima(box, odd[site], count, 0.0),
        inside(lattice.closed),
        around,
        inside(np.isnan(lattice.openness)) > 0,
        np.hypot(*(focus(lattice, xyxy) - (xyxy[:, :2] + xyxy[:, 2:]) / 2).T) / lattice.pitch,
    ])  # fmt: skip


def _sites_in(lattice: Measurement, xyxy: Floats) -> tuple[Ints, Ints]:
    return pairs_between(
        xyxy, np.zeros(len(xyxy), np.int64), np.tile(lattice.xy, 2), np.zeros(len(lattice), np.int64)
    )
