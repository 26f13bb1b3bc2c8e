"""Reductions over rows that carry a group number."""

import numpy as np

from dsa_review.model.boxes import Flags, Floats, Ints


def sums(group: Ints, values: Floats, groups: int) -> Floats:
    """Sum (N,) or (N, K) values by group. Returns (groups,) or (groups, K)."""
    if values.ndim == 1:
        return np.bincount(group, values, groups).astype(np.float64, copy=False)
    return np.stack([sums(group, column, groups) for column in values.T], axis=1)


def maxima(group: Ints, values: Floats, groups: int, empty: float = -np.inf) -> Floats:
    """Find the largest value in each group, passing over NaN."""
    result = np.full(groups, empty)
    np.fmax.at(result, group, values)
    return result


def minima(group: Ints, values: Ints, groups: int) -> Ints:
    result = np.full(groups, np.iinfo(np.int64).max)
    np.minimum.at(result, group, values)
    return result


def marked(rows: Ints, count: int) -> Flags:
    flags = np.zeros(count, bool)
    flags[rows] = True
    return flags


def distinct_pairs(group: Ints, value: Ints) -> tuple[Ints, Ints]:
    """List each (group, value) that occurs, once and in order. Values must not be negative."""
    width = int(value.max(initial=0)) + 1
    keys = np.sort(group * width + value)
    return np.divmod(keys[np.diff(keys, prepend=-1) != 0], width)


def renumbered(root: Ints) -> tuple[Ints, int]:
    """Number the groups from 0, given the row that stands for each row's group, and count them."""
    used = marked(root, len(root))
    return (np.cumsum(used) - 1)[root], int(used.sum())


def hash_columns(state: Ints, values: Ints) -> Ints:
    """Hash two columns to 63 bits with SplitMix64's finaliser. Stored ids depend on every bit."""
    bits = (state.view(np.uint64) ^ values.view(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(1)).view(np.int64)
