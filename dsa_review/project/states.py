"""How far the labelling of each image has come. Only done images are exported and trained on."""

from enum import IntEnum

import numpy as np

from dsa_review.model.boxes import Ints
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot


class ImageState(IntEnum):
    """Says who has looked at an image: nobody, a model, the expert in part, or a person in full."""

    UNLABELLED = 0
    PROPOSED = 1
    IN_PROGRESS = 2
    DONE = 3

    @property
    def title(self) -> str:
        return self.name.lower().replace("_", " ")


def image_states(snapshot: Snapshot, images: range | None = None) -> Ints:
    """Find the state of each of these images, or of all. A labeler's record makes an image done."""
    evidence, images = snapshot.evidence, images or range(len(snapshot.images))
    numbers = np.arange(images.start, images.stop)
    states = np.where(evidence.voters(numbers) > 0, ImageState.PROPOSED, ImageState.UNLABELLED)
    if snapshot.settings.unlabelled_are_clean:
        states[evidence.passed_over[numbers]] = ImageState.DONE
    states[evidence.people[numbers] > 0] = ImageState.DONE
    for image in numbers[states != ImageState.DONE].tolist():
        if made := snapshot.decisions.get(image):
            begun = ImageState.PROPOSED if all(one.by_model for one in made) else ImageState.IN_PROGRESS
            states[image - images.start] = (
                ImageState.DONE if any(one.kind == "done" for one in made) else begun
            )
    return states


def unfinished(states: Ints) -> str:
    """Count the images that are not done, as in "12 images (9 unlabelled, 3 proposed)". Empty if none."""
    counts = np.bincount(states[states != ImageState.DONE])
    parts = ", ".join(f"{count:,} {ImageState(state).title}" for state, count in enumerate(counts) if count)
    return parts and f"{counted(int(counts.sum()), 'image')} ({parts})"
