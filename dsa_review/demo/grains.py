"""The hexagonal lattices of a simulated wafer's images."""

from dataclasses import dataclass

import numpy as np

from dsa_review.model.boxes import Flags, Floats, Ints

_CLOSEST = 0.8
"""In pitches. Where two grains meet, one of any two sites that are closer than this is left out."""
_MOST_GRAINS = 4
_CELL_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


@dataclass(frozen=True, eq=False)
class Grains:
    """One or more grains for each image. A site is (column, row, grain).

    Each row starts half a pitch further on. `image` is one index for all sites, or one for each.
    """

    pitch: Floats
    """(images,) in pixels."""
    origin: Floats
    """(images, grains, 2)"""
    basis: Floats
    """(images, grains, 2, 2): the steps to the next column and row, as columns."""
    nucleus: Floats
    """(images, grains, 2): each point belongs to the grain whose nucleus is nearest."""
    waves: Floats
    """(images, 3, 2, 2): the amplitude, wave number and phase by which y and x bend x and y in the scan."""

    @classmethod
    def perfect(cls, rng: np.random.Generator, images: int, pitch: float) -> Grains:
        """Give each image one grain that is almost level, and an exact scan."""
        angle = rng.uniform(-0.04, 0.04, (images, 1))
        origin = rng.uniform(0, pitch, (images, 1, 2))
        pitches = np.full(images, pitch)
        return cls(pitches, origin, _basis(pitches, angle), 0 * origin, np.zeros((images, 3, 2, 2)))

    @classmethod
    def rough(cls, rng: np.random.Generator, images: int, pitch: float, size: int) -> Grains:
        """Give each image its own pitch, two to four grains at any angle, and a stretched, wavy scan."""
        pitches = pitch * rng.uniform(0.85, 1.2, images)
        shape = (images, _MOST_GRAINS)
        stretch, shear = rng.uniform(-0.02, 0.02, (2, images))
        scan = np.eye(2) + np.array([[stretch, shear], [shear, -stretch]]).transpose(2, 0, 1)
        basis = scan[:, None] @ _basis(pitches, rng.uniform(0, np.pi / 3, shape))
        nucleus = rng.uniform(0, size, (*shape, 2))
        nucleus[np.arange(_MOST_GRAINS) >= rng.integers(2, _MOST_GRAINS + 1, (images, 1))] = np.inf
        amplitude = pitches[:, None, None] * rng.uniform(0.03, 0.12, (images, 2, 2))
        number = 2 * np.pi / (pitches[:, None, None] * rng.uniform(15, 45, (images, 2, 2)))
        waves = np.stack([amplitude, number, rng.uniform(0, 2 * np.pi, (images, 2, 2))], axis=1)
        return cls(pitches, size / 2 + rng.uniform(0, pitch, (*shape, 2)), basis, nucleus, waves)

    def centres(self, image: Ints | int, sites: Ints) -> Floats:
        """Return where the scan shows (N, 3) sites, in pixels."""
        points = self._unbent(image, sites)
        amplitude, number, phase = np.moveaxis(self.waves[image], -3, 0)
        return points + (amplitude * np.sin(number * points[..., None, :] + phase)).sum(axis=-1)

    def sites_near(self, image: Ints | int, points: Floats) -> Ints:
        grain = self._grain_at(image, points)
        return np.column_stack([np.rint(self._steps(image, grain, points)), grain]).astype(np.int64)

    def exist(self, image: Ints | int, sites: Ints) -> Flags:
        """Mark the sites that lie in their own grain and leave room for those of earlier grains."""
        points, own = self._unbent(image, sites), sites[:, 2]
        exists = self._grain_at(image, points) == own
        for earlier in range(self.origin.shape[1] - 1):
            rows = np.flatnonzero(exists & (own > earlier))
            images, grain = np.broadcast_to(image, len(sites))[rows], np.full(len(rows), earlier)
            cell = np.floor(self._steps(images, grain, points[rows])).astype(np.int64)
            for corner in _CELL_CORNERS:
                rival = self._unbent(images, np.column_stack([cell + corner, grain]))
                close = np.hypot(*(rival - points[rows]).T) < _CLOSEST * self.pitch[images]
                exists[rows[close & (self._grain_at(images, rival) == earlier)]] = False
        return exists

    def _unbent(self, image: Ints | int, sites: Ints) -> Floats:
        own = image, sites[..., 2]
        return self.origin[own] + np.einsum("...ij,...j->...i", self.basis[own], sites[..., :2])

    def _steps(self, image: Ints | int, grain: Ints, points: Floats) -> Floats:
        inverse = np.linalg.inv(self.basis[image, grain])
        return np.einsum("...ij,...j->...i", inverse, points - self.origin[image, grain])

    def _grain_at(self, image: Ints | int, points: Floats) -> Ints:
        winding = points + 25 * np.sin(points[..., ::-1] / 45)
        return np.square(self.nucleus[image] - winding[..., None, :]).sum(axis=-1).argmin(axis=-1)


def _basis(pitch: Floats, angle: Floats) -> Floats:
    both = angle[..., None] + np.array([0, np.pi / 3])
    return pitch[:, None, None, None] * np.stack([np.cos(both), np.sin(both)], axis=-2)
