"""What a model's training frames looked like, so that a new frame can be brought to match, or be declined."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from dsa_review.formats.files import in_threads
from dsa_review.formats.microscope import measure_file
from dsa_review.formats.pixels import Pixels, read_pixels
from dsa_review.lattice.measurement import LatticeKind, Measurement
from dsa_review.model.boxes import Floats
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError, no_progress
from dsa_review.model.geometry import area
from dsa_review.model.images import ImageInfo

_SURVEYED_FRAMES = 24
_MOSTLY = 0.75
_PROFILE_RADII = np.linspace(0, 0.5, 8)
_LIKE_PROFILE, _SAME_PROFILE = 0.3, 0.9
_TEXTURE_MARGIN = 3
_FEWEST_SITES = 50
"""Fewer spots than this may line up by chance."""

Range = tuple[float, float]


class Pattern(msgspec.Struct, frozen=True):
    """Describes a lattice by its kind and its typical site."""

    kind: LatticeKind
    profile: tuple[float, ...]
    """The grey value from a site's centre out to half the pitch, with mean 0 and length 1."""

    def likeness(self, other: Pattern) -> float:
        """Return the correlation of the two profiles, or -1 for another kind of lattice."""
        return float(np.dot(self.profile, other.profile)) if self.kind == other.kind else -1.0


class Appearance(msgspec.Struct, frozen=True):
    """Summarizes a model's training frames. Lengths are in their own pixels, before the plan's scaling."""

    level: Range
    """The median grey value. A frame outside this range is shifted into it."""
    spread: Range
    """The distance between the 5th and the 95th percentile. A frame outside it is stretched into it."""
    texture: Range
    """How much stronger coarse detail is than fine detail."""
    colour: tuple[bool, ...]
    """Holds True if there were frames in colour, and False if there were grey ones."""
    patterns: tuple[Pattern, ...] = ()
    on_lattice: bool = False
    """The frames show a lattice, so one that does not cannot be judged."""
    pitch: float | None = None
    """Set if frames are scaled by their pitch."""
    pixel_nm: float | None = None
    """Set if frames are scaled by their pixel size."""

    def zoom(self, pitch: float | None, pixel_nm: float | None) -> float | None:
        """Return the factor that gives a frame the training frames' magnification, if that can be told."""
        if self.pitch:
            return self.pitch / pitch if pitch else None
        if self.pixel_nm:
            return pixel_nm / self.pixel_nm if pixel_nm else None
        return 1.0

    def levels_for(self, pixels: Pixels) -> Pixels:
        """Return the lookup table, shape (256,), that gives a frame the training frames' exposure."""
        level, spread = _exposure(pixels)
        gain = np.clip(spread, *self.spread) / spread
        levels = (np.arange(256) - level) * gain + np.clip(level, *self.level)
        return np.asarray(levels.clip(0, 255).round(), np.uint8)

    def objection(self, pixels: Pixels, measured: Measurement) -> str | None:
        """Say why a model of these frames cannot judge an image, or return None if it can."""
        field = pixels[slice(*measured.field_rows)]
        pattern = _pattern(pixels, measured)
        if self.on_lattice and not pattern:
            return "It shows no lattice, and the model knows only frames that do."
        if pattern and (self.on_lattice or len(measured) >= _FEWEST_SITES):
            if all(pattern.likeness(known) < _LIKE_PROFILE for known in self.patterns):
                sites = "bright spots" if measured.bright else "holes"
                return f"Its {pattern.kind} lattice of {sites} is not a pattern that the model has seen."
        elif field.ndim == 2 and False not in self.colour:
            return "It is grey, and the model knows only frames in colour."
        elif not self.texture[0] / _TEXTURE_MARGIN <= _texture(field) <= self.texture[1] * _TEXTURE_MARGIN:
            return "It is blank or shows something else: its texture is unlike any that the model has seen."
        if self.zoom(measured.pitch, measured.pixel_nm) is None:
            return "Its scale cannot be told: the file names no pixel size. Give one."
        return None


@dataclass(frozen=True)
class _Sighting:
    """Holds what the survey measures on one frame."""

    level: float
    spread: float
    texture: float
    colour: bool
    pattern: Pattern | None
    pitch: float | None
    pixel_nm: float | None


def survey(train: Dataset) -> Appearance | None:
    """Look at an even sample of the training frames. Returns None if none of them can be read."""
    if not train.images:
        return None
    by_key = np.argsort([image.key for image in train.images])  # So that moving files changes nothing.
    chosen = by_key[np.unique(np.linspace(0, len(by_key) - 1, _SURVEYED_FRAMES).astype(int))].tolist()
    found = in_threads(lambda index: _sight(train.image_root, train.images[index]), chosen, "", no_progress)
    seen = {index: one for index, one in zip(chosen, found, strict=True) if one}
    if not seen:
        return None
    patterns: list[Pattern] = []
    for pattern in filter(None, (one.pattern for one in seen.values())):
        if all(pattern.likeness(known) < _SAME_PROFILE for known in patterns):
            patterns.append(pattern)
    pitches = {index: one.pitch for index, one in seen.items() if one.pitch}
    per_nm = {index: 1 / one.pixel_nm for index, one in seen.items() if one.pixel_nm}
    on_lattice = len(pitches) >= _MOSTLY * len(seen)
    by_pitch = on_lattice and _boxes_follow(train, pitches)
    by_size = not by_pitch and len(per_nm) == len(seen) and _boxes_follow(train, per_nm)

    def range_of(values: list[float], narrow: bool = False) -> Range:
        low, high = np.quantile(values, (0.5, 0.5) if narrow else (0, 1)).round(3).tolist()
        return low, high

    # A lattice fills its frame, so its exposure says nothing about defects and can be made quite equal.
    return Appearance(
        range_of([one.level for one in seen.values()], on_lattice),
        range_of([one.spread for one in seen.values()], on_lattice),
        range_of([one.texture for one in seen.values()]),
        tuple(sorted({one.colour for one in seen.values()})),
        tuple(patterns),
        on_lattice,
        round(float(np.median(list(pitches.values()))), 2) if by_pitch else None,
        1 / float(np.median(list(per_nm.values()))) if by_size else None,
    )


@lru_cache(4 * _SURVEYED_FRAMES)  # A study surveys the same frames for each of its models.
def _sight(root: Path, image: ImageInfo) -> _Sighting | None:
    with suppress(UserError):
        pixels = read_pixels(image.file_in(root))
        measured = measure_file(image.file_in(root), pixels, image.data_bar, image.pixel_nm)
        field, pattern = pixels[slice(*measured.field_rows)], _pattern(pixels, measured)
        pitch = measured.pitch if pattern else None
        return _Sighting(
            *_exposure(field), _texture(field), pixels.ndim == 3, pattern, pitch, measured.pixel_nm
        )
    return None


def _boxes_follow(train: Dataset, lengths: dict[int, float]) -> bool:
    """Tell whether boxes grow with a length per image. They do not if the operator zooms to fit them."""
    boxes = train.boxes[np.isin(train.boxes.image, list(lengths))]
    if not len(boxes):
        return True

    def scatter(values: Floats) -> float:
        means = np.bincount(boxes.label, values) / np.maximum(np.bincount(boxes.label), 1)
        return float(np.std(values - means[boxes.label]))

    sizes = np.log(np.maximum(area(boxes.xyxy), 1)) / 2
    return scatter(sizes - np.log([lengths[image] for image in boxes.image])) < scatter(sizes) + 0.1


def _grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else pixels[..., 1]


def _exposure(pixels: Pixels) -> tuple[float, float]:
    """Return the median grey value, and the distance between the 5th and the 95th percentile."""
    counts = np.bincount(_grey(pixels)[::3, ::3].ravel(), minlength=256)
    shares = np.concatenate([[0], counts.cumsum() / counts.sum()])
    low, middle, high = np.interp((0.05, 0.5, 0.95), shares, np.arange(257) - 0.5).tolist()
    return middle, high - low


def _texture(pixels: Pixels) -> float:
    """Compare typical differences over 8 px with those over 2 px: a quarter for noise, more for a scene."""
    import cv2

    def step(side: int) -> float:
        size = max(pixels.shape[1] // side, 2), max(pixels.shape[0] // side, 2)
        small: NDArray[np.float32] = np.asarray(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
        return float(np.median(np.abs(np.diff(small[::2])))) + 0.1

    grey = _grey(pixels).astype(np.float32)
    return step(8) / step(2)


def _pattern(pixels: Pixels, measured: Measurement) -> Pattern | None:
    if not measured.pitch:
        return None
    sites = measured.xy[measured.inside(measured.pitch / 2 + 1)]
    if not len(sites):
        return None
    rings = measured.pitch * _PROFILE_RADII[:, None] * np.exp(2j * np.pi * np.arange(12) / 12)
    places = (sites[:: len(sites) // 200 + 1] @ (1, 1j))[:, None, None] + rings
    profile = _grey(pixels)[places.imag.astype(int), places.real.astype(int)].mean(axis=(0, 2))
    profile -= profile.mean()
    return Pattern(measured.kind, tuple((profile / (np.linalg.norm(profile) + 1e-9)).round(3).tolist()))
