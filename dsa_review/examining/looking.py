"""One pass over the images: find unmarked places worth judging, and describe every place."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from dsa_review.examining import sites
from dsa_review.examining.crops import CropSource, Plane
from dsa_review.examining.places import UNKNOWN, Places, checked_images, is_distinct
from dsa_review.examining.search import Template, View, describe_peaks, search
from dsa_review.formats.pixels import read_pixels
from dsa_review.lattice.measurement import Measurement
from dsa_review.lattice.site_boxes import SITE_BOX
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.errors import Progress, UserError
from dsa_review.model.geometry import iou, pairs_between
from dsa_review.project.snapshot import Snapshot

BACKGROUND = -1
_SURVEYED_IMAGES, _FEWEST_EXAMPLES = 40, 3
_MANY_BOXES = 30
_PRACTICE_PLACES = 12_000
"""A larger project makes further examples from a sample of its images only."""
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class Looks:
    """Holds the places on the images that could be read, and how each looks."""

    places: Places
    features: Plane
    """[place, feature]. The columns of `describe_sites` come first."""
    extra: Plane
    extra_of: Ints
    """More examples to learn from, and the place that each shows, or BACKGROUND."""
    unread: tuple[str, ...]
    """Why each of the other images could not be read."""


@dataclass(frozen=True, eq=False)
class _Seen:
    """Holds one image's share of `Looks`. Its places are the marked `rows` and then those `found`."""

    rows: Ints
    found: Boxes
    features: Plane
    extra: Plane
    extra_of: Ints


def look(snapshot: Snapshot, places: Places, pieces: Boxes, seed: int, progress: Progress) -> Looks:
    """Read every image once. `pieces` are further examples of the places whose id they bear."""
    looker = _Looker(snapshot, places, pieces, seed, progress)
    seen, unread = _on_each(looker.look_at, range(len(snapshot.images)), "Looking at the images", progress)
    if not seen:
        raise UserError(f"No image could be read. {unread[0]}")
    places = places.select(np.concatenate([one.rows for one in seen]))
    extra_of, marked, unmarked = [], 0, len(places)
    for one in seen:
        own = marked + np.arange(len(one.rows)), unmarked + np.arange(len(one.found)), [BACKGROUND]
        extra_of.append(np.concatenate(own)[one.extra_of])
        marked, unmarked = marked + len(one.rows), unmarked + len(one.found)
    features = [one.features[: len(one.rows)] for one in seen] + [
        one.features[len(one.rows) :] for one in seen
    ]
    return Looks(
        places.with_proposals(Boxes.concat([one.found for one in seen]), snapshot),
        np.concatenate(features),
        np.concatenate([one.extra for one in seen]),
        np.concatenate(extra_of),
        tuple(unread),
    )


def in_threads[T](work: Callable[[int], T], numbers: Sequence[int]) -> Generator[T]:
    """Work on all cores, and yield the results in order. Stopping early drops what has not begun."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield from pool.map(work, numbers)
    finally:
        pool.shutdown(cancel_futures=True)


def _on_each[T](
    work: Callable[[int], T], images: Sequence[int], title: str, progress: Progress
) -> tuple[list[T], list[str]]:
    """Return the results in the order of the images, and the complaints about those that gave none."""

    def attempt(image: int) -> T | str:
        try:
            return work(image)
        except UserError as error:
            return str(error)

    results = []
    with closing(in_threads(attempt, images)) as attempts:
        for result in attempts:
            results.append(result)
            progress(title, len(results), len(images))
    return [one for one in results if not isinstance(one, str)], [
        one for one in results if isinstance(one, str)
    ]


class _Looker:
    """Learns from a few images what size the boxes have and what to search for, and then looks at any."""

    def __init__(
        self, snapshot: Snapshot, places: Places, pieces: Boxes, seed: int, progress: Progress
    ) -> None:
        self._pieces = pieces
        self._snapshot, self._boxes, self._agreed, self._seed = snapshot, places.boxes, places.agreed, seed
        self._sizes = np.maximum(self._boxes.xyxy[:, 2:] - self._boxes.xyxy[:, :2], 1)
        self._usual = {
            label: np.maximum(np.median(sizes, axis=0), 3)
            for label in range(places.classes)
            if len(sizes := self._sizes[self._agreed == label]) >= _FEWEST_EXAMPLES
        }
        self._unit = max(min((float(np.sqrt(size.prod())) for size in self._usual.values()), default=20), 6)
        self._practice_share = _PRACTICE_PLACES / (len(places) + 10 * len(snapshot.images))
        self._checked = checked_images(snapshot)
        self._answered = set(self._boxes.image[places.known != UNKNOWN].tolist())
        widths, self._templates = self._survey(progress)
        single = [width for width in widths if width < 1.5]
        self._site_width = float(np.median(single or SITE_BOX))
        # A patch of failed holes is one defect, unless many boxes show that each hole gets its own.
        self._as_patches = len(single) < _MANY_BOXES or len(single) < len(widths)

    def _open(self, image: int) -> tuple[CropSource, Measurement]:
        file, info = self._snapshot.image_file(image), self._snapshot.images[image]
        pixels = read_pixels(file)
        if pixels.shape[:2] != (info.height, info.width):
            raise UserError(f"{file} has changed its size since it was imported.")
        lattice = self._snapshot.measurements.of(image, pixels)
        unit = SITE_BOX * lattice.pitch if lattice.pitch else self._unit
        return CropSource(pixels[: lattice.field_rows[1]], unit), lattice

    def _survey(self, progress: Progress) -> tuple[list[float], dict[int, Template]]:
        """Find the widths of agreed boxes on lattices, in pitches, and a template for each class."""
        random = np.random.default_rng(self._seed)
        holders = (np.unique(self._boxes.image[self._agreed == label]) for label in self._usual)
        each = _SURVEYED_IMAGES // max(len(self._usual), 1) + 1
        images = sorted({image for own in holders for image in random.permutation(own)[:each].tolist()})

        def survey(image: int) -> tuple[Floats, list[tuple[Plane, Plane]]]:
            (picture, lattice), rows = self._open(image), self._boxes.rows_of_image(image)
            centres = (self._boxes.xyxy[rows, :2] + self._boxes.xyxy[rows, 2:]) / 2
            anywhere = np.random.default_rng([self._seed, image]).random((3000 // len(images), 2))
            views = {label: View(picture, size) for label, size in self._usual.items()}
            windows = [
                (view.windows(centres[self._agreed[rows] == label]), view.windows(anywhere * picture.size))
                for label, view in views.items()
            ]
            widths = self._sizes[rows].mean(axis=1) / (lattice.pitch or np.nan)
            return widths[np.isfinite(widths) & (self._agreed[rows] != UNKNOWN)], windows

        surveys, _ = _on_each(survey, images, "Looking at the agreed boxes", progress)
        widths = [width for own, _ in surveys for width in own.tolist()]
        by_class = zip(*(windows for _, windows in surveys), strict=True)
        templates = {
            label: Template.fit(size, *map(np.concatenate, zip(*own, strict=True)))
            for (label, size), own in zip(self._usual.items(), by_class, strict=False)
        }
        return widths, templates

    def look_at(self, image: int) -> _Seen:
        random = np.random.default_rng([self._seed, image])
        (picture, lattice), span = self._open(image), self._boxes.rows_of_image(image)
        own, agreed = self._boxes[span], self._agreed[span]
        peaks = search(picture, {} if lattice.pitch else self._templates, own.xyxy, agreed)
        proposed = (
            sites.odd_places(lattice, self._site_width, own.xyxy, self._as_patches)
            if lattice.pitch
            else peaks.xyxy
        )
        proposed = np.clip(proposed, 0, np.tile(picture.size, 2))
        found = proposed[is_distinct(Boxes.of(proposed, image), own)]
        judged = np.concatenate([own.xyxy, found])

        extra, extra_of = np.empty((0, 4)), np.empty(0, np.int64)
        if random.random() < self._practice_share or image in self._answered:
            copies = np.append(np.arange(len(own)), np.arange(len(judged)))
            empty = self._elsewhere(picture, lattice, own.xyxy, random)
            near = [judged, sites.site_boxes(lattice, self._site_width)[lattice.failed]]
            empty = np.delete(empty, _overlapping(empty, np.concatenate(near), 0.3)[0], axis=0)
            empty = empty[: None if self._checked[image] or lattice.pitch else 0]
            pieces = self._pieces[self._pieces.rows_of_image(image)]
            whole = np.nonzero(pieces.id[:, None] == own.id)[1]
            extra = np.concatenate([_shaken(judged[copies], random), pieces.xyxy, empty])
            extra_of = np.concatenate([copies, whole, np.full(len(empty), BACKGROUND)])
        boxes = np.concatenate([judged, extra])
        features = np.hstack(
            [
                sites.describe_sites(lattice, boxes),
                describe_peaks(peaks, boxes),
                picture.describe(boxes, sites.focus(lattice, boxes)),
            ],
            dtype=np.float32,
        )
        rows = np.arange(span.start, span.stop)
        return _Seen(rows, Boxes.of(found, image), features[: len(judged)], features[len(judged) :], extra_of)

    def _elsewhere(
        self, picture: CropSource, lattice: Measurement, own: Floats, random: np.random.Generator
    ) -> Floats:
        """Put boxes where there is probably nothing: anywhere, on a hole, and beside a box."""
        count = 16 + len(own)
        size = random.choice(self._sizes, count) if len(self._sizes) else np.full((count, 2), picture.unit)
        centre = random.random((count, 2)) * picture.size
        if len(lattice):
            centre[::2] = random.choice(lattice.xy, len(centre[::2]))
        own_size = own[:, 2:] - own[:, :2]
        turn = random.uniform(0, 2 * np.pi, len(own))
        step = np.stack([np.cos(turn), np.sin(turn)], axis=1) * random.uniform(0.5, 1, (len(own), 1))
        beside = own + np.tile(step * own_size, 2)
        return np.concatenate([_shaken(np.hstack([centre - size / 2, centre + size / 2]), random), beside])


def _overlapping(a: Floats, b: Floats, least: float) -> tuple[Ints, Ints]:
    i, j = pairs_between(a, np.zeros(len(a), np.int64), b, np.zeros(len(b), np.int64))
    enough = iou(a[i], b[j]) >= least
    return i[enough], j[enough]


def _shaken(xyxy: Floats, random: np.random.Generator) -> Floats:
    """Redraw the boxes as another hand might."""
    size = xyxy[:, 2:] - xyxy[:, :2]
    centre = xyxy[:, :2] + size * random.normal(0.5, 0.06, size.shape)
    size = size * np.exp(random.normal(0, 0.08, (len(size), 1)) + random.normal(0, 0.06, size.shape))
    return np.hstack([centre - size / 2, centre + size / 2])
