from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dsa_review.model import geometry
from tests.support.strategies import boxes


@given(st.lists(st.tuples(boxes(step=3.3, places=60, sizes=40), st.integers(0, 2)), max_size=40))
def test_touching_pairs_are_those_that_comparing_all_finds(rows):
    xyxy, group = np.array([box for box, _ in rows]).reshape(-1, 4), np.array([n for _, n in rows], np.int64)
    expected = [
        (i, j)
        for i, j in combinations(range(len(rows)), 2)
        if group[i] == group[j] and geometry.gap(xyxy[i], xyxy[j]) <= 0
    ]
    assert sorted(zip(*geometry.touching_pairs(xyxy, group), strict=True)) == expected


def test_pairs_are_the_same_when_found_in_slices(monkeypatch):
    corners = np.random.default_rng(0).uniform(0, 200, (300, 2))
    xyxy, group = np.hstack([corners, corners + 30]), np.zeros(300, np.int64)
    whole = set(zip(*geometry.touching_pairs(xyxy, group), strict=True))
    monkeypatch.setattr(geometry, "_PAIRS_AT_ONCE", 17)
    assert len(whole) > 1000
    assert set(zip(*geometry.touching_pairs(xyxy, group), strict=True)) == whole


def test_pairs_between_two_tables_are_whole_when_found_some_groups_at_a_time(monkeypatch):
    random = np.random.default_rng(0)
    a, b = (np.tile(random.uniform(0, 100, (count, 2)), 2) + np.array([0, 0, 30, 30]) for count in (90, 50))
    a_group, b_group = random.integers(0, 9, 90), random.integers(2, 11, 50)
    expected = np.argwhere((geometry.gap(a[:, None], b) <= 0) & (a_group[:, None] == b_group)).tolist()
    monkeypatch.setattr(geometry, "_BOXES_AT_ONCE", 25)
    assert len(expected) > 50
    assert sorted(np.column_stack(geometry.pairs_between(a, a_group, b, b_group)).tolist()) == expected


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=1, max_size=25))
def test_components_agree_with_scipy(links):
    i, j = np.array(links).T
    _, expected = connected_components(coo_array((np.ones(len(i)), (i, j)), shape=(20, 20)), directed=False)
    assert geometry.components(20, i, j).tolist() == [expected.tolist().index(label) for label in expected]
