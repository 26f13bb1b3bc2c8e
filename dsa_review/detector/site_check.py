"""A second opinion on a model's boxes, from the measured lattice.

A model that has seen only well-ordered arrays takes the gap at a grain boundary for a missing hole, and a
slightly small hole for a partly closed one. The measurement compares each site with its neighbours and
knows better. It gets a say only on a class whose labels lie on failed sites, and only where the validation
split shows that this costs nothing.
"""

from collections.abc import Sequence

import numpy as np

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.recipes import longer_sides
from dsa_review.lattice.measurement import FAILED_BELOW, Measurement
from dsa_review.model.boxes import Boxes, Flags, Floats
from dsa_review.model.groups import marked

SiteLimits = tuple[float | None, ...]
"""For each class, the openness above which a box is doubted, or None if it never is."""

_FEWEST_LABELS = 10
_LOWEST_LIMIT, _RAMP = 0.7, 0.15
_DOUBTED_SHARE = 0.25
"""What is left of the score of a box that holds no site, or only sound ones."""
_NO_SITE = 2.0
_MOST_LOSS = 0.005
"""Of average precision. Less is chance."""


def least_openness(boxes: Boxes, measured: Measurement) -> Floats:
    """Give each of one image's boxes the openness of its most closed site. One that cannot be seen is 0."""
    box, site = measured.sites_in(boxes.xyxy)
    # A large box without a site has no open hole either, so only a small one can be a mere gap.
    is_small = longer_sides(boxes.xyxy) < 3 * (measured.pitch or 0)
    least = np.where(is_small | marked(box, len(boxes)), _NO_SITE, 0.0)
    np.minimum.at(least, box, np.nan_to_num(measured.openness[site]))
    return least


def checked(boxes: Boxes, openness: Floats, limits: SiteLimits) -> Boxes:
    """Lower the scores of the boxes whose least openness is above their class's limit."""
    if not limits:
        return boxes
    limit = np.array([np.inf if one is None else one for one in limits])[boxes.label]
    doubt = np.clip((openness - limit) / _RAMP, 0, 1)
    return boxes.with_columns(score=boxes.score * (1 - (1 - _DOUBTED_SHARE) * doubt))


def odd_sites(measured: Measurement) -> Flags:
    """Mark the sites where a box could keep its score. One that the border cuts in half is not among them."""
    unseen = np.isnan(measured.openness) & measured.inside((measured.pitch or 0) / 4)
    return unseen | (measured.openness < _LOWEST_LIMIT + _RAMP)


def choose_limits(
    found: Boxes, truth: Boxes, measured: Sequence[Measurement], classes: int
) -> tuple[SiteLimits, Boxes]:
    """Choose the limits on the validation split, and return its predictions as they then are."""
    of_found, of_truth = (_on_all_images(boxes, measured) for boxes in (found, truth))

    def limit_of(label: int) -> float | None:
        own = of_truth[truth.label == label]
        # The last tenth may be labels that are wrong.
        usual = float(np.quantile(own, 0.9)) if len(own) >= _FEWEST_LABELS else np.inf
        return round(max(usual, _LOWEST_LIMIT), 2) if usual < FAILED_BELOW else None

    tried = tuple(map(limit_of, range(classes)))
    before, after = (
        average_precisions(boxes, truth, len(measured), classes).at_50[0]
        for boxes in (found, checked(found, of_found, tried))
    )
    limits = tuple(
        limit if loss < _MOST_LOSS else None for limit, loss in zip(tried, before - after, strict=True)
    )
    return limits, checked(found, of_found, limits)


def is_as_good(
    skipping: Boxes, whole: Boxes, truth: Boxes, measured: Sequence[Measurement], limits: SiteLimits
) -> bool:
    """Tell whether the boxes found without the sound regions score as the checked ones of whole frames do."""
    skipping = checked(skipping, _on_all_images(skipping, measured), limits)
    before, after = (
        average_precisions(boxes, truth, len(measured), len(limits)).map50 for boxes in (whole, skipping)
    )
    return before - after < _MOST_LOSS


def _on_all_images(boxes: Boxes, measured: Sequence[Measurement]) -> Floats:
    return np.concatenate(
        [least_openness(boxes[boxes.rows_of_image(i)], one) for i, one in enumerate(measured)]
    )
