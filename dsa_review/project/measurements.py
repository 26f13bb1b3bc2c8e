"""The measurements of a project's images: made when first needed, and kept in a file beside the project."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import msgspec
import numpy as np
import xxhash

from dsa_review.consensus.settings import Settings
from dsa_review.formats.measuring import measure_image, measure_images
from dsa_review.formats.microscope import measure_file, read_microscope_data
from dsa_review.formats.pixels import Pixels
from dsa_review.lattice.measurement import METHOD_VERSION, Measurement
from dsa_review.lattice.site_boxes import HeldSites, held_on_images, held_sites
from dsa_review.model.boxes import Boxes, Floats
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.places import MEASUREMENTS_FILE, PROJECT_FILE

_ARRAYS = {"xy": ("<f4", 2), "diameter": ("<f4", 2), "openness": ("<f4", 3)}
"""How each is stored, and the decimals that make it exact again."""
_SAVED_AT_ONCE = 32
_RECENT_IMAGES = 400
_RECENT_BOX_SETS = 100_000


class Measurements:
    """Gives the lattice of any of a project's images, by its number. Any thread may ask.

    An image that has not been measured is measured on the spot, so no answer depends on what is stored.
    """

    def __init__(self, folder: Path, root: Path, images: Sequence[ImageInfo], settings: Settings) -> None:
        self._file, self._root, self._images, self._settings = _file_in(folder), root, images, settings
        self.unread: set[int] = set()
        """The images that were asked for and could not be read. They counted as having no lattice."""

    @cached_property
    def images(self) -> tuple[ImageInfo, ...]:
        """List the images, each with the pixel size and the data bar that the user set for it."""
        if not (self._settings.pixel_sizes or self._settings.data_bars):
            return tuple(self._images)
        return tuple(map(self._calibrated, range(len(self._images))))

    def of(self, image: int, pixels: Pixels | None = None) -> Measurement:
        """Return an image's measurement. Passing its `pixels` spares decoding it again."""
        return self._with_scale(image, self._lattice(image, pixels))

    def stored(self, image: int) -> Measurement | None:
        """Return an image's measurement only if that takes no measuring."""
        found = self._file.get(_key(self._calibrated(image)))
        return None if found is None else self._with_scale(image, found)

    def missing(self, images: Sequence[int] | None = None) -> list[int]:
        """List those of the images, or of all, that have no stored measurement."""
        keys = {
            image: _key(self._calibrated(image))
            for image in (range(len(self._images)) if images is None else images)
        }
        absent = self._file.absent(list(keys.values()))
        return [image for image, key in keys.items() if key in absent]

    def measure_missing(self, progress: Progress = no_progress, images: Sequence[int] | None = None) -> int:
        """Measure and store what `missing` lists, on all cores. Return how many were measured."""
        wanted = [self._calibrated(image) for image in self.missing(images)]
        unsaved, count = {}, 0
        try:
            for info, result in zip(wanted, measure_images(self._root, wanted, progress), strict=True):
                if not isinstance(result, str):
                    unsaved[_key(info)] = result
                    count += 1
                if len(unsaved) >= _SAVED_AT_ONCE:
                    self._file.put(unsaved)
                    unsaved = {}
        finally:
            self._file.put(unsaved)
        return count

    def held_by(self, boxes: Boxes) -> HeldSites:
        """Describe the sites in boxes on any of the images."""
        if len(images := np.unique(boxes.image).tolist()) > 1:
            self.measure_missing(images=[image for image in images if image not in self.unread])
        return held_on_images(boxes, self._held_on)

    def _held_on(self, image: int, xyxy: Floats) -> HeldSites:
        # Dragging a rule's limit asks about the same boxes again and again.
        key = _key(self._calibrated(image)), xxhash.xxh3_64_digest(xyxy.tobytes())
        remembered = self._file.held
        if (table := remembered.get(key)) is None:
            table = np.array(held_sites(self._lattice(image), xyxy))
            if len(remembered) > _RECENT_BOX_SETS:
                remembered.clear()
            if image not in self.unread:
                remembered[key] = table
        return HeldSites(*table)

    def _lattice(self, image: int, pixels: Pixels | None = None) -> Measurement:
        info = self._calibrated(image)
        if (found := self._file.get(_key(info))) is not None:
            return found
        file = info.file_in(self._root)
        if pixels is not None and _is_unchanged(file, info):
            result: Measurement | str = measure_file(file, pixels, info.data_bar)
        else:
            result = measure_image(self._root, info)
        if isinstance(result, str):
            self.unread.add(image)
            return Measurement(info.width, (0, info.height))
        self._file.put({_key(info): result})
        return result

    def _with_scale(self, image: int, found: Measurement) -> Measurement:
        # The scale is no part of what is stored: the user or a file beside the image can change it.
        info = self._calibrated(image)
        return replace(
            found, pixel_nm=info.pixel_nm or read_microscope_data(info.file_in(self._root)).pixel_nm
        )

    def _calibrated(self, image: int) -> ImageInfo:
        info, settings = self._images[image], self._settings
        if not (settings.pixel_sizes or settings.data_bars):
            return info
        pixel_nm, data_bar = _inherited(settings.pixel_sizes, info), _inherited(settings.data_bars, info)
        return msgspec.structs.replace(info, pixel_nm=pixel_nm, data_bar=data_bar)


def _inherited[Value](by_place: Mapping[str, Value], image: ImageInfo) -> Value | None:
    """Find the value that was set for the image itself, or else for the nearest folder above it."""
    place = image.key if image.key in by_place else image.partition
    while place and place not in by_place:
        place = place.rpartition("/")[0]
    return by_place.get(place)


def _key(image: ImageInfo) -> str:
    return f"{METHOD_VERSION:04d} {image.digest} {image.data_bar or ''}"


def _is_unchanged(file: Path, image: ImageInfo) -> bool:
    with suppress(OSError):
        stat = file.stat()
        return (stat.st_size, stat.st_mtime_ns) == (image.byte_size, image.modified_ns)
    return False


class _MeasurementFile:
    """Keeps measurements in SQLite, and the recent ones in memory.

    All of it can be made again, so a file that is damaged or cannot be written costs only time.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._recent: dict[str, Measurement] = {}
        self._lock = Lock()
        self.held: dict[tuple[str, bytes], Floats] = {}

    def get(self, key: str) -> Measurement | None:
        if (found := self._recent.get(key)) is not None:
            return found
        with self._connected() as db:
            row = db.execute("SELECT data, checksum FROM measurements WHERE key = ?", (key,)).fetchone()
            if row and xxhash.xxh3_64_digest(row[0]) == row[1]:
                self._remember({key: (found := _decoded(row[0]))})
        return found

    def absent(self, keys: Sequence[str]) -> set[str]:
        absent = {key for key in keys if key not in self._recent}
        if absent:
            with self._connected() as db:
                query = "SELECT key FROM measurements WHERE key IN (SELECT value FROM json_each(?))"
                absent -= {key for (key,) in db.execute(query, (msgspec.json.encode(absent).decode(),))}
        return absent

    def put(self, measured: Mapping[str, Measurement]) -> None:
        self._remember(measured)
        encoded = {key: _encoded(one) for key, one in measured.items()}
        rows = [(key, data, xxhash.xxh3_64_digest(data)) for key, data in encoded.items()]
        if rows:
            with self._connected() as db, db:
                db.execute("DELETE FROM measurements WHERE key < ?", (f"{METHOD_VERSION:04d}",))
                db.executemany("REPLACE INTO measurements VALUES (?, ?, ?)", rows)

    def _remember(self, measured: Mapping[str, Measurement]) -> None:
        with self._lock:
            self._recent.update(measured)
            while len(self._recent) > _RECENT_IMAGES:
                del self._recent[next(iter(self._recent))]

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Open the file for a moment, as the project's store does. An error ends the block quietly."""
        file = self._folder / MEASUREMENTS_FILE
        try:
            db = sqlite3.connect(file if (self._folder / PROJECT_FILE).exists() else ":memory:", timeout=2)
        except sqlite3.Error, OSError:
            db = sqlite3.connect(":memory:")
        try:
            with closing(db):
                with suppress(sqlite3.Error):
                    db.execute("PRAGMA synchronous = OFF")
                    db.execute(
                        "CREATE TABLE IF NOT EXISTS measurements (key TEXT PRIMARY KEY, data, checksum)"
                    )
                yield db
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_NOTADB,
            ):
                with suppress(OSError):
                    file.unlink()


_file_in = lru_cache(2)(_MeasurementFile)


def _encoded(found: Measurement) -> bytes:
    values = {field.name: getattr(found, field.name) for field in fields(found) if field.name != "pixel_nm"}
    arrays = {name: values[name].astype(kind).tobytes() for name, (kind, _) in _ARRAYS.items()}
    return msgspec.msgpack.encode(values | arrays)


def _decoded(data: bytes) -> Measurement:
    values = msgspec.msgpack.decode(data)
    for name, (kind, decimals) in _ARRAYS.items():
        values[name] = np.frombuffer(values[name], kind).astype(np.float64).round(decimals)
    return Measurement(
        **values | {"xy": values["xy"].reshape(-1, 2), "field_rows": tuple(values["field_rows"])}
    )
