"""What a project holds besides its log, and how that is turned into bytes."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from dsa_review.consensus.settings import Settings
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.errors import Problem
from dsa_review.model.images import ImageInfo, Split
from dsa_review.model.labelers import Labeler, Tally


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """A doubt that an audit raises. It changes nothing until the expert decides it."""

    kind: Literal["false", "misclassified", "missed"]
    image: str
    box: Corners
    priority: float
    """0..1: the likeliest errors come first."""
    box_id: int = 0
    """The final box in doubt. None for a missed defect."""
    label: str = ""
    """The class that the models see there."""
    reason: str = ""


class Catalog(msgspec.Struct, frozen=True, kw_only=True):
    image_root: str
    images: tuple[ImageInfo, ...]
    splits: tuple[Split, ...]
    split_shares: tuple[float, float, float] = (70, 15, 15)
    split_seed: int = 0
    image_problems: tuple[Problem, ...] = ()
    simulated: bool = False
    home: str = ""
    """The project's folder when these paths were written, so that what moved with it can be found."""


@dataclass(frozen=True, eq=False)
class Contents:
    catalog: Catalog
    labelers: tuple[Labeler, ...]
    first_settings: Settings
    findings: tuple[Finding, ...] = ()

    def parts(self, old: "Contents | None" = None) -> dict[str, bytes | None]:
        """The stored form of what differs from `old`. None deletes a part."""
        before = old._pieces() if old else {}
        now = self._pieces()
        changed = {key: _encode(value) for key, value in now.items() if value is not before.get(key)}
        return dict.fromkeys(before.keys() - now.keys()) | changed

    def _pieces(self) -> dict[str, object]:
        fixed = {"catalog": self.catalog, "settings": self.first_settings, "findings": self.findings}
        return fixed | {f"labeler/{labeler.name}": labeler for labeler in self.labelers}

    @classmethod
    def from_parts(cls, parts: dict[str, bytes]) -> "Contents":
        return cls(
            msgspec.msgpack.decode(parts["catalog"], type=Catalog),
            tuple(_decode_labeler(parts[key]) for key in sorted(parts) if key.startswith("labeler/")),
            msgspec.msgpack.decode(parts["settings"], type=Settings),
            msgspec.msgpack.decode(parts["findings"], type=tuple[Finding, ...]),
        )

    def seen_from(self, folder: Path) -> "Contents":
        """With the paths of a project that now lies in `folder`. What moved along with it wins."""
        home = self.catalog.home
        if home == folder.as_posix():
            return self

        def followed(path: str, probe: str = "") -> str:
            try:
                moved = Path(os.path.normpath(folder / os.path.relpath(path, home)))
            except ValueError:  # No path, or one on another drive.
                return path
            return moved.as_posix() if (moved / probe).exists() else path

        partition = self.catalog.images[0].partition if self.catalog.images else ""
        root = followed(self.catalog.image_root, partition)
        return replace(
            self,
            catalog=msgspec.structs.replace(self.catalog, image_root=root, home=folder.as_posix()),
            labelers=tuple(replace(labeler, source=followed(labeler.source)) for labeler in self.labelers),
        )


class _StoredLabeler(msgspec.Struct):
    name: str
    images: tuple[str, ...]
    class_names: tuple[str, ...]
    boxes: dict[str, bytes]
    source: str
    format: str
    files: tuple[str, ...]
    hashes: dict[str, str]
    tally: Tally
    problems: tuple[Problem, ...]
    is_model: bool


_BOX_COLUMNS = {"xyxy": "<f8", "image": "<i4", "label": "<i4", "score": "<f8"}


def _encode(value: object) -> bytes:
    if isinstance(value, Labeler):
        columns = {
            name: getattr(value.boxes, name).astype(kind).tobytes() for name, kind in _BOX_COLUMNS.items()
        }
        value = {field.name: getattr(value, field.name) for field in fields(value)} | {"boxes": columns}
    return msgspec.msgpack.encode(value)


def _decode_labeler(data: bytes) -> Labeler:
    stored = msgspec.msgpack.decode(data, type=_StoredLabeler)
    columns: dict[str, Any] = {
        name: np.frombuffer(stored.boxes[name], kind) for name, kind in _BOX_COLUMNS.items()
    }
    values: dict[str, Any] = msgspec.structs.asdict(stored) | {"boxes": Boxes.of(**columns)}
    return Labeler(**values)
