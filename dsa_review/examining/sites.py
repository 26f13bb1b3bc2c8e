"""What an image's lattice adds: odd sites as places to judge, and the holes in each box as features."""

import numpy as np

from dsa_review.lattice.measurement import Measurement
from dsa_review.lattice.site_boxes import patches
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.geometry import covers, grown, pairs_between
from dsa_review.model.groups import marked, maxima, sums

_ALWAYS_JUDGED = 10
_FEATURES = 10
SITES, OPENNESS, FAILED_SITES = 0, 1, 2
"""Columns of `describe_sites`: the sites in the box, their mean openness, and how many have failed."""


def site_boxes(lattice: Measurement, width: float) -> Floats:
    """Put a box of `width` pitches on every site."""
    return grown(np.tile(lattice.xy, 2), width * (lattice.pitch or 0) / 2)


def oddness(lattice: Measurement) -> Floats:
    """Measure each site's distance from the usual openness, in robust standard deviations. 0 if unseen."""
    seen = lattice.openness[np.isfinite(lattice.openness)]
    sound = seen[seen >= np.median(seen) * 0.8] if len(seen) else np.ones(1)
    usual = np.median(sound)
    return np.nan_to_num(np.abs(lattice.openness - usual) / (1.48 * np.median(np.abs(sound - usual)) + 0.005))


def odd_places(lattice: Measurement, width: float, taken: Floats, as_patches: bool) -> Floats:
    """Put boxes on the failed and the oddest sites. `as_patches` gives a patch outside `taken` one box."""
    free = ~marked(_sites_in(lattice, taken)[1], len(lattice))
    oddest = np.argsort(-oddness(lattice) * (free & ~lattice.failed), kind="stable")[:_ALWAYS_JUDGED]
    chosen = lattice.failed | marked(oddest, len(lattice))
    first, group = np.unique(
        patches(lattice, lattice.failed & free & as_patches)[chosen], return_inverse=True
    )
    return covers(site_boxes(lattice, width)[chosen], group, len(first))


def focus(lattice: Measurement, xyxy: Floats) -> Floats:
    """Return the centre of each box, or more exactly that of its site if it holds just one."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    box, site = _sites_in(lattice, xyxy)
    single = np.bincount(box)[box] == 1
    centres[box[single]] = lattice.xy[site[single]]
    return centres


def describe_sites(lattice: Measurement, xyxy: Floats) -> Floats:
    """Compute [box, feature] from the sites in and around each box. All are 0 without a lattice."""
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
