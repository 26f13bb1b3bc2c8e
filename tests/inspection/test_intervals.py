import math

import numpy as np
import pytest

from dsa_review.inspection.intervals import rates, ratio
from tests.support.failure_counts import KINDS, coverage


@pytest.mark.slow
@pytest.mark.parametrize("kind", list(KINDS)[:4])
def test_intervals_cover_the_truth_about_95_times_in_100(kind):
    of_rate, of_ratio = coverage(kind, images=30, lots=400)
    assert 0.91 <= of_rate <= 0.99
    assert of_ratio >= 0.92


def test_a_patch_is_less_certain_than_as_many_single_failures():
    counts = np.column_stack([[40] + [0] * 39, [1] * 40, [0] * 40]).astype(float)
    patch, singles, none = rates(counts, np.full(40, 1000.0))
    assert patch.value == singles.value == 0.001
    assert patch.high - patch.low > 5 * (singles.high - singles.low) > 0
    assert (none.value, none.low, none.high) == (0, 0, 3 / 40_000)


def test_many_images_are_pooled_without_changing_the_width():
    counts = np.random.default_rng(0).poisson(2, (20_000, 1)).astype(float)
    (rate,) = rates(counts, np.ones(len(counts)))
    assert rate.high - rate.low == pytest.approx(2 * 1.96 * math.sqrt(2 / 20_000), rel=0.15)
    assert rates(counts[::-1], np.ones(len(counts))) == [rate]


def test_one_patch_against_none_tells_nothing_but_failures_everywhere_do():
    ones, none = np.ones(15), np.zeros(15)
    assert ratio((np.array([40.0] + [0] * 14), ones), (none, ones)).low < 1
    assert ratio((3 * ones, ones), (none, ones)).low > 1
    assert ratio((none, ones), (3 * ones, ones)).high < 1
    assert math.isnan(ratio((none, ones), (none, ones)).value)
