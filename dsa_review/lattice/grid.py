"""The geometry of sites: which points form a lattice, and where that lattice has empty sites.

Points are complex numbers, x + iy, so that turning one is a product.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.geometry import components

Points = NDArray[np.complex128]

_FEWEST_ORDERED = 6
_CELLS_PER_PITCH = 6
_WIDEST_GAP = 1.8
"""In pitches. A point this far from every hole lies in a closed patch, and not between two grains."""
_LARGEST_PATCH, _LARGEST_PATCH_AT_BORDER = 500, 80
"""In sites. A larger void lies outside the array."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Open holes that form a lattice, in one grain or several."""

    points: Points
    """(N,) centres in pixels."""
    fold: int
    """The neighbours of a site: 6 or 4."""
    pitch: float
    skew: complex
    """The stretch of the whole image, which `level` undoes."""
    step: Points
    """(N,) the levelled step to a neighbour, by the lattice around each hole; 0 where that has no order."""
    order: float
    """The share of all candidate points that sit in an ordered neighbourhood."""

    def level(self, points: Points) -> Points:
        return points - self.skew * points.conj()

    def unlevel(self, points: Points) -> Points:
        return (points + self.skew * points.conj()) / (1 - abs(self.skew) ** 2)


def as_xy(points: Points) -> Floats:
    return np.ascontiguousarray(points).view(np.float64).reshape(-1, 2)


def tree_of(points: Points) -> cKDTree:
    return cKDTree(as_xy(points), balanced_tree=False, compact_nodes=False)


def pairs_within(points: Points, reach: float) -> tuple[Ints, Ints]:
    """Return the rows of all points that are within reach of each other, both ways round."""
    i, j = tree_of(points).query_pairs(reach, output_type="ndarray").T
    return np.concatenate([i, j]), np.concatenate([j, i])


def sum_by(group: Ints, values: Points, count: int) -> Points:
    return np.bincount(group, values.real, count) + 1j * np.bincount(group, values.imag, count)


def fit_grid(points: Points, period: float) -> Grid | None:
    """Fit a lattice whose rows are about `period` apart, or return None if the points form none."""
    count = len(points)
    if count < _FEWEST_ORDERED:
        return None
    i, j = pairs_within(points, 1.6 * period)
    link = points[j] - points[i]
    length = np.abs(link)
    near = length < 1.32 * period
    if near.sum() < 2 * _FEWEST_ORDERED:
        return None
    pitch = float(np.median(length[near]))
    near = np.abs(length / pitch - 1) < 0.2
    # Both lattices look the same in every direction to a second moment, unless the image is stretched.
    skew = complex(np.square(link[near]).sum() / np.square(length[near]).sum() / 2)
    link = link - skew * link.conj()
    near = np.abs(np.abs(link) / pitch - 1) < 0.17
    a, b, link = i[near], j[near], link[near]
    links = np.bincount(a, minlength=count)
    twice = np.square(link / np.abs(link))
    turns = {4: twice * twice, 6: twice * twice * twice}
    sums = {fold: sum_by(a, turn, count) for fold, turn in turns.items()}
    fold = max(sums, key=lambda fold: np.abs(sums[fold]).sum())
    own = sums[fold]
    ordered = (links >= 2) & (np.abs(own) > 0.8 * links)
    agree = ordered[a] & ordered[b] & ((own[a] * own[b].conj()).real > 0.85 * np.abs(own[a] * own[b]))
    ordered &= np.bincount(a[agree], minlength=count) >= 2
    if ordered.sum() < _FEWEST_ORDERED:
        return None

    direction = np.where(ordered, own + sum_by(a[agree], own[b[agree]], count), 0)
    lengths = np.abs(link[agree])
    total, number = np.bincount(a[agree], lengths, count), np.bincount(a[agree], minlength=count)
    local = (total + np.bincount(a[agree], total[b[agree]], count) + 12 * lengths.mean()) / (
        number + np.bincount(a[agree], number[b[agree]], count) + 12
    )
    step = np.where(direction != 0, local * np.exp(1j * np.angle(direction) / fold), 0)
    _adopt_steps(points - skew * points.conj(), step, fold)
    # Specks outside the array are connected with no ordered hole.
    group = components(count, i[i < j], j[i < j])
    keep = (np.bincount(group, ordered)[group] >= 2) | (step != 0)
    pitch = float(length[near][agree].mean())
    return Grid(points[keep], fold, pitch, skew, step[keep], float(ordered.mean()))


def _adopt_steps(points: Points, step: Points, fold: int) -> None:
    """Give a hole with few or foreign neighbours the step of a nearby hole on whose lattice it lies."""
    for _ in range(2):
        known, lacking = np.flatnonzero(step), np.flatnonzero(step == 0)
        _, nearest = tree_of(points[known]).query(as_xy(points[lacking]), 4)
        offset = (points[lacking, None] - points[known[nearest]]) / step[known[nearest]]
        fits = (np.abs(offset) < 2.5) & (_off_lattice(offset, fold) < 0.15)
        adopts = fits.sum(axis=1) >= 2
        step[lacking[adopts]] = step[known[nearest[adopts, fits[adopts].argmax(axis=1)]]]


def _off_lattice(offset: Points, fold: int) -> Floats:
    """Return how far offsets, in steps, end from a site of the lattice."""
    second = np.exp(2j * np.pi / fold)
    row = np.rint(offset.imag / second.imag)
    return np.abs(offset - row * second - np.rint(offset.real - row * second.real))


def empty_sites(grid: Grid, width: int, height: int) -> tuple[Points, Points]:
    """Find the sites without an open hole, by growing the lattice into its voids from all sides.

    Return those, and the places beside another grain that are sites only if a hole shows there.
    """
    pitch, fold = grid.pitch, grid.fold
    room, in_patch = _room_for_sites(grid, width, height)

    def look_up(cells: Flags, levelled: Points) -> Flags:
        x, y, cell = *as_xy(grid.unlevel(levelled)).T, pitch / _CELLS_PER_PITCH
        in_frame = (np.minimum(x, y) > -0.2 * pitch) & (np.maximum(x - width, y - height) < 0.2 * pitch)
        return in_frame & cells[_cells(y, cell, len(cells)), _cells(x, cell, cells.shape[1])]

    turns = np.exp(2j * np.pi * np.arange(fold) / fold)
    holes = grid.level(grid.points)
    tree = tree_of(holes)
    sites, steps = holes[grid.step != 0], grid.step[grid.step != 0]
    some = slice(None, None, len(sites) // 60 + 1)
    usual = max(float(np.median(_misfit(sites[some], steps[some], holes, tree, fold)[1])), 0.05)
    added = np.empty(0, np.complex128)
    proposed, proposed_step, doubtful = added, added, added
    while len(sites):
        new = (sites[:, None] + steps[:, None] * turns).ravel()
        free = np.flatnonzero(look_up(room, new))
        proposed = np.concatenate([proposed, new[free]])
        proposed_step = np.concatenate([proposed_step, steps[free // fold]])
        if len(added) and len(proposed):
            clear = tree_of(added).query(as_xy(proposed))[0] > 0.7 * pitch
            proposed, proposed_step = proposed[clear], proposed_step[clear]
        if not len(proposed):
            break
        sites, steps, votes = _pool(proposed, proposed_step, pitch, fold)
        clearance, wide, near = _misfit(sites, steps, holes, tree, fold)
        clear = clearance > 0.75
        # Around a grain boundary's gap, the holes lie on no one lattice.
        fits = clear & (
            (wide < 1.8 * usual) | ((near < 1.2 * usual) & (clearance < 1.3)) | look_up(in_patch, sites)
        )
        doubtful = sites[clear & ~fits]
        # The best supported go first, so that a patch closes in evenly and errors do not add up.
        fits &= votes >= min(2, votes[fits].max(initial=0))
        sites, steps, votes = sites[fits], steps[fits], votes[fits]
        i, j = pairs_within(sites, 0.75 * pitch)
        keep = np.ones(len(sites), bool)
        keep[i[(votes[i] < votes[j]) | ((votes[i] == votes[j]) & (i > j))]] = False
        sites, steps = sites[keep], steps[keep]
        added = np.concatenate([added, sites])
    doubtful = doubtful if len(proposed) else proposed
    return grid.unlevel(added), grid.unlevel(doubtful)


def _cells(position: Floats, cell: float, count: int) -> Ints:
    return np.clip((position / cell).astype(np.int64), 0, count - 1)


def _room_for_sites(grid: Grid, width: int, height: int) -> tuple[Flags, Flags]:
    """Map, in cells, where a site would be clear of holes and inside the array, and where deep in a patch."""
    cell = grid.pitch / _CELLS_PER_PITCH
    empty = np.ones((int(height / cell) + 1, int(width / cell) + 1), np.uint8)
    empty[_cells(grid.points.imag, cell, len(empty)), _cells(grid.points.real, cell, empty.shape[1])] = 0
    clearance = cv2.distanceTransform(empty, cv2.DIST_L2, 5) / _CELLS_PER_PITCH
    # Holes that the border cuts were not looked for, so voids are judged a pitch further in.
    rim = min(_CELLS_PER_PITCH, min(empty.shape) // 3)
    void = (clearance[rim:-rim, rim:-rim] > 0.87).astype(np.uint8)
    count, numbered, stats, _ = cv2.connectedComponentsWithStats(void)
    label = numbered.astype(np.intp)
    border = np.concatenate([label[0], label[-1], label[:, 0], label[:, -1]])
    on_border = np.bincount(border, minlength=count)
    shore = cv2.dilate(label.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    on_holes = np.bincount(shore[void == 0].astype(np.int64), minlength=count)
    area = stats[:, cv2.CC_STAT_AREA] / _CELLS_PER_PITCH**2
    spans = (stats[:, cv2.CC_STAT_WIDTH] == void.shape[1]) | (stats[:, cv2.CC_STAT_HEIGHT] == len(void))
    mostly_open = (on_border > 0.9 * on_holes) & (on_border > 10 * _CELLS_PER_PITCH)
    outside = (area > np.where(on_border, _LARGEST_PATCH_AT_BORDER, _LARGEST_PATCH)) | spans | mostly_open
    outside[0] = False
    count, whole = cv2.connectedComponents((clearance > 0.8).astype(np.uint8))
    beyond = np.bincount(whole.astype(np.intp)[rim:-rim, rim:-rim][outside[label]], minlength=count) > 0
    barred = beyond[whole.astype(np.intp)].astype(np.uint8)
    barred[rim:-rim, rim:-rim] = outside[label]
    room = (clearance > 0.65) & (cv2.dilate(barred, np.ones((5, 5), np.uint8)) == 0)
    from_depths = cv2.distanceTransform((clearance < _WIDEST_GAP).astype(np.uint8), cv2.DIST_L2, 3)
    return room, from_depths < _CELLS_PER_PITCH


def _pool(proposed: Points, steps: Points, pitch: float, fold: int) -> tuple[Points, Points, Ints]:
    """Average the proposals that mean the same site, and count them."""
    i, j = pairs_within(proposed, 0.3 * pitch)
    _, group, votes = np.unique(components(len(proposed), i, j), return_inverse=True, return_counts=True)
    direction = np.angle(sum_by(group, (steps / np.abs(steps)) ** fold, len(votes))) / fold
    length = np.bincount(group, np.abs(steps)) / votes
    return (
        sum_by(group, proposed, len(votes)) / votes,
        np.asarray(length * np.exp(1j * direction), complex),
        votes,
    )


def _misfit(sites: Points, steps: Points, holes: Points, tree: cKDTree, fold: int) -> Floats:
    """Return, in pitches, each site's distance from the nearest hole, and how far the holes around it lie
    off its lattice: those within two rows, and those next to it.
    """
    pitch = np.abs(steps)[:, None]
    distance, nearest = tree.query(as_xy(sites), min(20, len(holes)), distance_upper_bound=2.3 * pitch.max())
    distance /= pitch
    offset = (holes[np.minimum(nearest, len(holes) - 1)] - sites[:, None]) / steps[:, None]
    miss = np.square(_off_lattice(offset, fold))
    wide, near = (
        np.sqrt((miss * around).sum(axis=1) / np.maximum(around.sum(axis=1), 1))
        for around in (distance < 2.3, distance < 1.55)
    )
    return np.stack([distance[:, 0], wide, near])


def placement_error(points: Points, pitch: float) -> float | None:
    """Return three standard deviations, per axis, of points about the middle of their neighbours."""
    i, j = pairs_within(points, 1.2 * pitch)
    links = np.bincount(i, minlength=len(points))
    pull = sum_by(i, points[j] - points[i], len(points))
    # Only neighbours that come in opposite pairs have the site as their middle.
    usable = (links >= 2) & (links % 2 == 0) & (np.abs(pull) < np.minimum(0.15 * links, 0.8) * pitch)
    if usable.sum() < 3:
        return None
    variance = np.square(np.abs(pull[usable])) / (links * (links + 1))[usable] / 2
    return float(3 * np.sqrt(variance.mean()))
