"""Array geometry on x1, y1, x2, y2 corners. Two arrays are compared row by row, or by broadcasting."""

import numpy as np

from dsa_review.model.boxes import Floats, Ints

_BOXES_AT_ONCE = 100_000
_PAIRS_AT_ONCE = 2_000_000


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def gap(a: Floats, b: Floats) -> Floats:
    """Measure the wider of the horizontal and vertical clearances, which is negative for an overlap."""
    return (np.maximum(a[..., :2], b[..., :2]) - np.minimum(a[..., 2:], b[..., 2:])).max(axis=-1)


def grown(xyxy: Floats, margin: float) -> Floats:
    return xyxy + np.array([-margin, -margin, margin, margin])


def covers(xyxy: Floats, group: Ints, groups: int) -> Floats:
    """Find the smallest box that covers each group of (N, 4) boxes. Returns (groups, 4)."""
    result = np.tile([[np.inf], [np.inf], [-np.inf], [-np.inf]], groups)
    for edge, outermost in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
        outermost.at(result[edge], group, xyxy[:, edge])
    return result.T.copy()


def ranges(starts: Ints, counts: Ints) -> Ints:
    """Join `range(start, start + count)` for each start and count, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def touching_pairs(xyxy: Floats, group: Ints) -> tuple[Ints, Ints]:
    """Find the rows (i, j), i < j, of all boxes in the same group that overlap or touch.

    Boxes are dealt into horizontal bands, and each band is swept along x, so the work follows the
    number of neighbours and not the square of the boxes.
    """
    if len(xyxy) < 2:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    x1, y1, x2, y2 = np.ascontiguousarray((xyxy - xyxy.min()).T)
    band_height = 4 * float((y2 - y1).mean()) + 1
    top = (y1 / band_height).astype(np.int64)
    spans = (y2 / band_height).astype(np.int64) - top + 1
    row, band = np.repeat(np.arange(len(xyxy)), spans), ranges(top, spans)
    lane = (group[row] * (band.max() + 1) + band) * (int(x2.max()) + 2)
    left = lane + x1[row].astype(np.int64)
    order = np.argsort(left)
    row, band, left = row[order], band[order], left[order]
    following = np.arange(1, len(row) + 1)
    counts = np.searchsorted(left, lane[order] + x2[row].astype(np.int64), "right") - following

    firsts, seconds = [], []
    cuts = np.searchsorted(np.cumsum(counts), np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for start, stop in zip([0, *cuts], [*cuts, len(row)], strict=True):
        entry = np.repeat(np.arange(start, stop), counts[start:stop])
        i, j = row[entry], row[ranges(following[start:stop], counts[start:stop])]
        # A pair that shares several bands counts only in the first of them.
        keep = (y1[i] <= y2[j]) & (y1[j] <= y2[i]) & (band[entry] == np.maximum(top[i], top[j]))
        i, j = i[keep], j[keep]
        keep = (x1[i] <= x2[j]) & (x1[j] <= x2[i])
        firsts.append(np.minimum(i, j)[keep])
        seconds.append(np.maximum(i, j)[keep])
    return np.concatenate(firsts), np.concatenate(seconds)


def pairs_between(a: Floats, a_group: Ints, b: Floats, b_group: Ints) -> tuple[Ints, Ints]:
    """Pair the rows of `a` with those of `b` that are in the same group and overlap or touch them."""
    xyxy, group = np.concatenate([a, b]), np.concatenate([a_group, b_group])
    # Some groups at a time, since the sweep's working arrays are several times the size of the boxes.
    turn = (np.cumsum(np.bincount(group, minlength=1)) // _BOXES_AT_ONCE)[group]
    firsts, seconds = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for number in np.flatnonzero(np.bincount(turn)):
        rows = np.flatnonzero(turn == number)
        i, j = (rows[side] for side in touching_pairs(xyxy[rows], group[rows]))
        across = (i < len(a)) & (j >= len(a))
        firsts.append(i[across])
        seconds.append(j[across] - len(a))
    return np.concatenate(firsts), np.concatenate(seconds)


def pair_off(i: Ints, j: Ints, overlap: Floats) -> tuple[Ints, Ints]:
    """Choose among the candidate pairs (i, j), largest overlap first, using each row at most once."""
    order = np.argsort(-overlap, kind="stable")
    i, j = i[order], j[order]
    firsts, seconds = [i[:0]], [j[:0]]
    while len(i):
        best = np.intersect1d(np.unique(i, return_index=True)[1], np.unique(j, return_index=True)[1])
        firsts.append(i[best])
        seconds.append(j[best])
        free = ~np.isin(i, i[best]) & ~np.isin(j, j[best])
        i, j = i[free], j[free]
    return np.concatenate(firsts), np.concatenate(seconds)


def best_overlap(a: Floats, a_group: Ints, b: Floats, b_group: Ints) -> Floats:
    """Find each row of `a`'s highest IoU with a row of `b` in the same group, or 0."""
    i, j = pairs_between(a, a_group, b, b_group)
    best = np.zeros(len(a))
    np.maximum.at(best, i, iou(a[i], b[j]))
    return best


def components(count: int, i: Ints, j: Ints) -> Ints:
    """Label each of `count` rows with the first row that the links (i, j) connect it to."""
    root = np.arange(count)
    while len(i):
        np.minimum.at(root, np.maximum(i, j), np.minimum(i, j))
        while not np.array_equal(root, jumped := root[root]):
            root = jumped
        i, j = root[i], root[j]
        i, j = i[i != j], j[i != j]
    return root
