"""What a project knows of an image without decoding it."""

from typing import Literal, get_args

import msgspec

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


class ImageInfo(msgspec.Struct, frozen=True, array_like=True, gc=False):
    path: str
    """Under the image folder, with forward slashes."""
    width: int
    height: int
    digest: str = ""
    """Of the file's bytes: tells a changed file from a moved one."""
    picture: str = ""
    """Equal for two files that hold the same picture, which must share a split."""
    byte_size: int = 0
    modified_ns: int = 0
    plain: bool = True
    """The file's own bytes give a trainer the pixels that the viewer shows, so an export may copy it."""
    orientation: int = 1
    """From EXIF. Width, height and boxes are in the upright frame."""
    fingerprint: bytes = b""
    """A summary of the pixels that outlives a re-save. Empty for an image that has not been decoded."""

    @property
    def partition(self) -> str:
        """The image's subfolder; empty directly under the image folder."""
        return self.path.rpartition("/")[0]
