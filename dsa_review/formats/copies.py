"""Telling which images hold the same picture.

Two fields of one hole array look alike at every scale, so a thumbnail cannot tell them apart. What a copy
shares with its original, and another field does not, is the grain: the noise and the small irregularities.
A fingerprint keeps the sign of the grain at 32 x 32 places. Two fields agree at about half of them, and a
copy at nearly all.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Flags, Ints
from dsa_review.model.geometry import ranges
from dsa_review.model.images import ImageInfo

_SIDE, _SIGNS, _CELLS = 128, 32, 8
_CYCLES = 56
"""The finest grain that is kept, in periods across the middle of the picture. Resizing spares this much."""
_MOST_DIFFERENT = _SIGNS**2 // 4
_BUCKET = 16
"""The most look-alikes that one lookup follows, which bounds the work for thousands of similar drawings."""
_DIGEST_BYTES = 8
_LAYOUT = np.dtype(
    [("digest", "V8"), ("signs", "u1", _SIGNS**2 // 8), ("means", "<u2", _CELLS**2)]  # Means are in 1/256.
)


def fingerprint(pixels: Pixels) -> bytes:
    """Summarize grey or BGR pixels in 264 bytes. A picture without grain gets only the digest's 8."""
    import cv2

    digest = xxhash.xxh3_64_digest(pixels.data, seed=len(pixels))
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    sums = cv2.integral(grey, sdepth=cv2.CV_32S if grey.size < 1 << 23 else cv2.CV_64F)
    middle = _means(sums, np.linspace(1 / 8, 7 / 8, _SIDE + 1))  # Data bars and captions lie outside it.
    if min(grey.shape) < _SIGNS or np.mean(np.abs(np.diff(np.diff(middle), axis=0)) > 1e-3) < 0.25:
        return digest
    window, band = _filters()
    spectrum = np.fft.rfft2((middle - middle.mean()) * window)
    # With every frequency equally strong, the few that make up a lattice count for little.
    grain = np.fft.irfft2(spectrum * band / (np.abs(spectrum) + 1e-9))
    signs = np.packbits(grain[17:111:3, 17:111:3] > 0)
    means = np.rint(256 * _means(sums, np.linspace(0, 1, _CELLS + 1))).astype("<u2")
    return digest + signs.tobytes() + means.tobytes()


def same_pictures(old: Sequence[ImageInfo], new: Sequence[ImageInfo]) -> list[tuple[int, int]]:
    """List the (old, new) index pairs that the same boxes fit, closest first.

    These hold one picture at one size and orientation: as equal files, or saved again in another format,
    depth or contrast.
    """
    distance: dict[tuple[int, int], int] = {}
    for one, other, different in zip(*(part.tolist() for part in _look_alikes(old, new, 1)), strict=True):
        if (old[one].width, old[one].height) == (new[other].width, new[other].height):
            distance[one, other] = different
    for rank, key in ((-1, _pixel_digest), (-2, _file_digest)):
        places = defaultdict(list)
        for one, image in enumerate(old):
            places[key(image)].append(one)
        for other, image in enumerate(new):
            distance |= {(one, other): rank for one in places[key(image)] if key(image)}
    return sorted(distance, key=lambda pair: (distance[pair], pair))


def copy_groups(images: Sequence[ImageInfo]) -> Ints:
    """Give each image a group number, which it shares with its copies: also flipped, turned or resized ones.

    Roboflow's augmented copies are known by their names. The number is the index of the group's first image.
    """
    links = list(zip(*(part.tolist() for part in _look_alikes(images, images, 8)[:2]), strict=True))
    for key in (_pixel_digest, _file_digest, _roboflow_source):
        first: dict[bytes, int] = {}
        links += [(first.setdefault(key(one), index), index) for index, one in enumerate(images) if key(one)]
    one, other = np.array(links, np.int64).reshape(-1, 2).T
    groups = np.arange(len(images))
    while (groups[one] != groups[other]).any():
        np.minimum.at(groups, one, groups[other])
        np.minimum.at(groups, other, groups[one])
    return groups


def _pixel_digest(image: ImageInfo) -> bytes:
    return image.fingerprint[:_DIGEST_BYTES]


def _file_digest(image: ImageInfo) -> bytes:
    return image.digest.encode()


def _roboflow_source(image: ImageInfo) -> bytes:
    named = re.search(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$", image.path) if ".rf." in image.path else None
    return named[1].encode() if named else b""


def _means(sums: NDArray[Any], edges: NDArray[Any]) -> NDArray[np.float64]:
    """Average the cells between `edges`, given as shares of each side, from an integral image."""
    for _ in range(2):
        places = edges * (len(sums) - 1)
        before = np.minimum(places.astype(np.int64), len(sums) - 2)
        at_edges = sums[before] + (sums[before + 1] - sums[before]) * (places - before)[:, None]
        sums = (np.diff(at_edges, axis=0) / np.diff(places)[:, None]).T
    return sums


@cache
def _filters() -> tuple[NDArray[np.float64], Flags]:
    cycles = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE)) * _SIDE
    return np.outer(np.hanning(_SIDE), np.hanning(_SIDE)), (cycles > 4) & (cycles <= _CYCLES)


def _with_grain(images: Sequence[ImageInfo]) -> tuple[Ints, NDArray[Any]]:
    chosen = [index for index, image in enumerate(images) if len(image.fingerprint) == _LAYOUT.itemsize]
    prints = np.frombuffer(b"".join(images[index].fingerprint for index in chosen), _LAYOUT)
    return np.array(chosen, np.int64), prints


def _look_alikes(old: Sequence[ImageInfo], new: Sequence[ImageInfo], poses: int) -> tuple[Ints, Ints, Ints]:
    """Find pairs with the same grain, in the first `poses` of the eight flips and turns.

    Returns the index in `old`, the index in `new`, and how many signs differ.
    """
    (old_index, old_prints), (new_index, new_prints) = _with_grain(old), _with_grain(new)
    if not len(old_index) or not len(new_index):
        return old_index[:0], old_index[:0], old_index[:0]
    signs = np.unpackbits(new_prints["signs"], axis=1).reshape(-1, _SIGNS, _SIGNS)
    turned = (np.rot90(side, turns, (1, 2)) for side in (signs, signs[:, ::-1]) for turns in range(4))
    posed = np.concatenate([np.packbits(next(turned).reshape(len(signs), -1), axis=1) for _ in range(poses)])
    one, row, different = _close_rows(np.ascontiguousarray(old_prints["signs"]), posed)
    other = row % len(signs)
    # Equal in most places and unequal in a few: two drawings on one background, which no re-save gives.
    change = np.abs(old_prints["means"][one].astype(np.int32) - new_prints["means"][other])
    redrawn = ((change == 0).mean(axis=1) > 0.5) & (change.max(axis=1) > 8)
    return old_index[one[~redrawn]], new_index[other[~redrawn]], different[~redrawn]


def _close_rows(known: NDArray[np.uint8], asked: NDArray[np.uint8]) -> tuple[Ints, Ints, Ints]:
    """Find rows of packed signs that mostly agree. Only rows that share a whole run of signs are compared."""
    run = min(16, max(6, len(known).bit_length()))
    known_keys, asked_keys = (np.ascontiguousarray(rows.view("<u2").T >> 16 - run) for rows in (known, asked))
    known_words, asked_words = known.view(np.uint64), asked.view(np.uint64)
    known_heads, asked_heads = known_words[:, [0, 8]].T.copy(), asked_words[:, [0, 8]].T.copy()
    found = []
    for keys, wanted in zip(known_keys, asked_keys, strict=True):
        sizes = np.bincount(keys, minlength=1 << run)
        met = np.minimum(sizes, _BUCKET)[wanted]
        row = np.repeat(np.arange(len(asked)), met)
        one = np.argsort(keys, kind="stable")[ranges((sizes.cumsum() - sizes)[wanted], met)]
        # An eighth of the signs is enough to dismiss nearly all chance meetings.
        rough = sum(np.bitwise_count(a[one] ^ b[row]) for a, b in zip(known_heads, asked_heads, strict=True))
        found.append((one * len(asked) + row)[rough <= 40])
    one, row = np.divmod(np.unique(np.concatenate(found)), len(asked))
    different = np.bitwise_count(known_words[one] ^ asked_words[row]).sum(axis=1, dtype=np.int64)
    close = different <= _MOST_DIFFERENT
    return one[close], row[close], different[close]
