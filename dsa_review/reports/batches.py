"""How far each batch of images has come."""

from typing import NamedTuple

import numpy as np

from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states


class BatchProgress(NamedTuple):
    """Counts one batch's images, by `ImageState`."""

    name: str
    folder: str
    states: tuple[int, ...]


def batch_progress(snapshot: Snapshot) -> list[BatchProgress]:
    """List the batches that have images, oldest first."""
    catalog, states = snapshot.contents.catalog, image_states(snapshot)
    batch = np.array([image.batch for image in snapshot.images])
    return [
        BatchProgress(
            name, folder or catalog.image_root, tuple(np.bincount(own, minlength=len(ImageState)).tolist())
        )
        for name, folder in catalog.batches.items()
        if len(own := states[batch == name])
    ]
