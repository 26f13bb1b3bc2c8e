"""What a project holds besides its log, and how that is turned into bytes."""

import os
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import numpy as np
import xxhash

from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Problem
from dsa_review.model.images import FIRST_BATCH, ImageInfo, Split
from dsa_review.model.labelers import Labeler, joined

PROPOSALS = "Proposals (model)"
"""The labeler whose boxes a trained model proposed for the expert to correct."""
HANDED_OUT = "handed out"
"""The format of an import that only remembers the proposals which were given to a labeler."""


class Catalog(msgspec.Struct, frozen=True, kw_only=True):
    """Lists a project's images, sorted by path, and the split of each."""

    image_root: str
    images: tuple[ImageInfo, ...]
    splits: tuple[Split, ...]
    split_shares: tuple[float, float, float] = (70, 15, 15)
    split_seed: int = 0
    image_problems: tuple[Problem, ...] = ()
    simulated: bool = False
    home: str = ""
    """The project's folder when these paths were written, so that what moved with it can be found."""
    removed: tuple[tuple[ImageInfo, Split], ...] = ()
    """Missing images that the user removed. Their labels wait for them, and reach no other picture."""
    batches: dict[str, str] = msgspec.field(default_factory=lambda: {FIRST_BATCH: ""})
    """Each batch's name, oldest first, with its folder if that lies outside the image folder."""

    def rooted(self, image_root: str, batches: dict[str, str]) -> Catalog:
        """Point the catalog, and with it each image, at other folders."""
        images = tuple(
            msgspec.structs.replace(one, outside=f"{folder}/{one.path.partition('/')[2]}" if folder else "")
            if (folder := batches.get(one.path.partition("/")[0], "")) or one.outside
            else one
            for one in self.images
        )
        return msgspec.structs.replace(self, image_root=image_root, batches=batches, images=images)


@dataclass(frozen=True, eq=False)
class Contents:
    """Holds all that was brought into a project."""

    catalog: Catalog
    imports: tuple[Labeler, ...]
    """One for each labeler and source, oldest first."""

    @cached_property
    def labelers(self) -> tuple[Labeler, ...]:
        """Join each labeler's imports. They are sorted by name, as the evidence numbers them."""
        by_name = defaultdict(list)
        for one in (one for one in self.imports if one.format != HANDED_OUT):
            by_name[one.name].append(one.on_images(self.index_of) if self.catalog.removed else one)
        return tuple(joined(by_name[name]) for name in sorted(by_name))

    @property
    def label_sources(self) -> list[Path]:
        """The files and folders that labels were imported from, which no output may touch."""
        return [Path(one.source) for one in self.imports if one.source]

    @cached_property
    def index_of(self) -> dict[str, int]:
        """Map each image's path to its number."""
        return {image.path: index for index, image in enumerate(self.catalog.images)}

    @cached_property
    def index_of_key(self) -> dict[str, int]:
        return {image.key: index for index, image in enumerate(self.catalog.images)}

    def parts(self) -> dict[str, bytes]:
        """Encode the catalog and then each import, under names that follow from their bytes."""
        encoded = [msgspec.msgpack.encode(self.catalog), *map(_encode_labeler, self.imports)]
        return {xxhash.xxh3_128_hexdigest(data): data for data in encoded}

    @classmethod
    def from_parts(cls, parts: list[bytes]) -> Contents:
        return cls(
            msgspec.msgpack.decode(parts[0], type=Catalog),
            tuple(map(_decode_labeler, parts[1:])),
        )

    def seen_from(self, folder: Path) -> Contents:
        """Adjust the paths for a project that now lies in `folder`. What moved along with it wins."""
        home = self.catalog.home
        if home == folder.as_posix():
            return self

        def followed(path: str, probe: str = "") -> str:
            try:
                moved = Path(os.path.normpath(folder / os.path.relpath(path, home)))
            except ValueError:  # No path, or one on another drive.
                return path
            return moved.as_posix() if (moved / probe).exists() else path

        partition = next((image.partition for image in self.catalog.images if not image.outside), "")
        batches = {name: followed(root) for name, root in self.catalog.batches.items()}
        catalog = self.catalog.rooted(followed(self.catalog.image_root, partition), batches)
        return replace(
            self,
            catalog=msgspec.structs.replace(catalog, home=folder.as_posix()),
            imports=tuple(replace(one, source=followed(one.source)) for one in self.imports),
        )


_BOX_COLUMNS = {"xyxy": "<f8", "image": "<i4", "label": "<i4", "score": "<f8", "id": "<i8"}
_LABELER_FIELDS = get_type_hints(Labeler)


def _encode_labeler(labeler: Labeler) -> bytes:
    columns = {
        name: getattr(labeler.boxes, name).astype(kind).tobytes() for name, kind in _BOX_COLUMNS.items()
    }
    values = {field.name: getattr(labeler, field.name) for field in fields(labeler)}
    del values["mentions"]
    return msgspec.msgpack.encode(values | {"boxes": columns})


def _decode_labeler(data: bytes) -> Labeler:
    stored = msgspec.msgpack.decode(data)
    columns: dict[str, Any] = {
        name: np.frombuffer(column, _BOX_COLUMNS[name]) for name, column in stored.pop("boxes").items()
    }
    values = {name: msgspec.convert(value, _LABELER_FIELDS[name]) for name, value in stored.items()}
    return Labeler(boxes=Boxes.of(**columns), **values)
