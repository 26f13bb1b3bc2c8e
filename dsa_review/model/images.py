"""What a project knows of an image without decoding it."""

from pathlib import Path
from typing import Literal, get_args

import msgspec

from dsa_review.model.errors import UserError

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
FIRST_BATCH = "first"
DataBar = tuple[int, int]
"""How many rows at the top and at the bottom of an image do not show the sample."""


class ImageInfo(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Describes one image. It is stored as a list, so a new field goes last."""

    path: str
    """Under the image folder, with forward slashes. It changes when the file is renamed."""
    width: int
    height: int
    digest: str = ""
    """Of the file's bytes: tells a changed file from a moved one."""
    picture: str = ""
    """Equal for copies of one picture, which must share a split."""
    byte_size: int = 0
    modified_ns: int = 0
    plain: bool = True
    """The file's own bytes give a trainer the pixels that the viewer shows, so an export may copy it."""
    orientation: int = 1
    """From EXIF. Width, height and boxes are in the upright frame."""
    fingerprint: bytes = b""
    """A summary of the pixels that outlives a re-save. Empty for an image that has not been decoded."""
    key: str = ""
    """Names the picture for good, whatever becomes of its file. It starts as the path."""
    outside: str = ""
    """The file's whole path, for a batch that lies outside the image folder."""
    pixel_nm: float | None = None
    data_bar: DataBar | None = None
    """What the user set, which overrules the file. A dataset's images carry these two; a catalog's do not."""
    batch: str = FIRST_BATCH
    """Names the images that joined the project together."""

    def __post_init__(self) -> None:
        if not self.key:
            msgspec.structs.force_setattr(self, "key", self.path)

    def file_in(self, root: Path) -> Path:
        """Find the image's file, given the project's image folder."""
        return root / (self.outside or self.path)

    @property
    def partition(self) -> str:
        """Name the image's subfolder, which is empty directly under the image folder."""
        return self.path.rpartition("/")[0]


def checked_pixel_size(pixel_nm: float) -> float:
    if not 0 < pixel_nm <= 1e9:
        raise UserError(
            f"A pixel size is a number of nanometres above 0, such as 1.25, and not {pixel_nm:g}."
        )
    return pixel_nm


def parse_data_bar(text: str) -> DataBar | None:
    """Read "64" or "20:64" as the rows at the bottom or at both ends, and "auto" as None."""
    if text.strip().lower() == "auto":
        return None
    top, _, bottom = (part.strip() for part in text.rpartition(":"))
    if not all(part.isdecimal() and len(part) < 7 for part in (top or "0", bottom)):
        raise UserError(
            f"A data bar is its height in pixels, such as 64, or TOP:BOTTOM, or auto; not {text}."
        )
    return int(top or 0), int(bottom)
