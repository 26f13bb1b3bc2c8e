"""Labels that are ready to export, train on or score against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dsa_review.model.boxes import Boxes
from dsa_review.model.images import ImageInfo, Split

MERGED_DATASETS = ("final", "combined")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Holds images, their splits and their boxes."""

    name: str
    classes: tuple[str, ...]
    image_root: Path
    images: tuple[ImageInfo, ...]
    """Sorted by path. An image without boxes is known to be clean."""
    splits: tuple[Split, ...]
    """For each of `images`."""
    boxes: Boxes
    """Sorted by image. `image` points into `images` and `label` into `classes`."""
    class_keys: tuple[str, ...] = ()
    """For each of `classes`, the key that outlives a rename. Empty where no project made the dataset."""

    def select(self, keep: Sequence[bool]) -> Dataset:
        """Keep the images for which `keep` is true, with their boxes."""
        flags = np.array(keep, dtype=bool)
        boxes = self.boxes[flags[self.boxes.image]]
        kept = np.flatnonzero(flags).tolist()
        return replace(
            self,
            images=tuple(self.images[index] for index in kept),
            splits=tuple(self.splits[index] for index in kept),
            boxes=boxes.with_columns(image=(np.cumsum(flags) - 1)[boxes.image]),
        )

    def split(self, split: Split) -> Dataset:
        return self.select([own == split for own in self.splits])
