"""Rates with 95 % intervals that resample images, since failures cluster in patches and by field.

The resampling is a Bayesian bootstrap: each draw gives every image a random weight. On its own that is too
narrow for few images or rare patches, as it knows only the images that were seen. So each draw also holds
one imagined image, in turn further above and further below the mean than any that was seen.
"""

import math

import numpy as np
from scipy.special import ndtr, stdtrit

from dsa_review.detector.metrics import Estimate
from dsa_review.model.boxes import Floats
from dsa_review.model.groups import sums

DRAWS = 4000
_IMAGINED_REACH = 1.5
"""As a multiple of the largest excess that was seen. Chosen by simulating the coverage."""
_MOST_UNITS = 400
"""More images than this are pooled at random, which keeps their variance and bounds the work."""


def rates(counts: Floats, exposure: Floats) -> list[Estimate]:
    """Estimate each column's count per unit of exposure.

    `counts` is (images, columns), and `exposure` is (images,) and positive: sites, area or ones.
    Where nothing was found, the upper bound is the one-sided 3 / N.
    """
    low, high = np.quantile(_draws(counts, exposure, 0), _tails(len(exposure)), axis=0).tolist()
    total = float(exposure.sum())
    return [
        Estimate(count / total, own_low, own_high) if count else Estimate(0, 0, 3 / total)
        for count, own_low, own_high in zip(counts.sum(axis=0).tolist(), low, high, strict=True)
    ]


def ratio(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> Estimate:
    """Estimate how many times the second group's rate the first's is. Each is (counts, exposure) by image.

    The value is infinite if only the first has any count, and NaN if neither has.
    """
    hit = np.concatenate([counts[counts > 0] for counts, _ in (first, second)])
    if not len(hit):
        return Estimate(math.nan, 0, math.inf)
    # One group may hold patches that the other has missed by chance, so both imagine such an image.
    cluster = max(_cluster_size(*first), _cluster_size(*second))
    values, draws = [], []
    for seed, (counts, exposure) in enumerate((first, second)):
        values.append(counts.sum() / exposure.sum())
        # A group without any may just have missed one image like the other group's.
        missed = np.random.default_rng(seed).exponential(hit.mean() / exposure.sum(), DRAWS)
        draws.append(_draws(counts[:, None], exposure, seed, cluster)[:, 0] if counts.any() else missed)
    low, high = np.quantile(draws[0] / draws[1], _tails(min(len(first[1]), len(second[1])))).tolist()
    if not values[1]:
        return Estimate(math.inf, low, math.inf)
    return Estimate(float(values[0] / values[1]), low if values[0] else 0, high)


def _tails(images: int) -> tuple[float, float]:
    """Give the quantiles of a 95 % interval. With few images they lie further out, by Student's t."""
    tail = float(ndtr(stdtrit(max(images - 1, 2), 0.025)))
    return tail, 1 - tail


def _cluster_size(counts: Floats, exposure: Floats) -> float:
    """Estimate how many failures come at once, as the variance over the mean. Independent ones give 1."""
    return float(np.square(counts - exposure * counts.sum() / exposure.sum()).sum() / max(counts.sum(), 1))


def _draws(counts: Floats, exposure: Floats, seed: int, cluster: float = 0) -> Floats:
    """Resample the rates: shape (DRAWS, columns)."""
    random = np.random.default_rng(seed)
    rate, usual = counts.sum(axis=0) / exposure.sum(), exposure.mean()
    excess = (counts - np.outer(exposure, rate)).max(axis=0)
    reach = _IMAGINED_REACH * np.maximum(excess, 2 * np.sqrt(rate * usual))
    reach = np.maximum(reach, cluster)
    imagined = np.maximum(rate * usual + np.outer(np.resize((1, -1), DRAWS), reach), 0)
    # Sorted first, so that the result does not depend on what the files are called.
    table = np.column_stack([exposure, counts])
    units = min(len(table), _MOST_UNITS)
    table = sums(random.permutation(len(table)) % units, table[np.lexsort(table.T)], units)
    seen, weight = random.exponential(size=(DRAWS, units)) @ table, random.exponential(size=(DRAWS, 1))
    return (seen[:, 1:] + weight * imagined) / (seen[:, :1] + weight * usual)
