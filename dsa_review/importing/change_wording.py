"""The sentences that tell the expert what an update would change."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from dsa_review.model.images import Split
from dsa_review.model.labelers import Labeler
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.contents import Catalog
from dsa_review.project.snapshot import Snapshot


def differences(old: Labeler | None, new: Labeler) -> list[str]:
    """Say how a labeler differs from what the project had under that name."""
    if old is None:
        problems = f", and {counted(len(new.problems), 'problem')}" if new.problems else ""
        return [f"{new.name} is added, with {boxes_on_images(len(new.boxes), len(new.images))}{problems}."]
    _, was, now = np.intersect1d(old.boxes.id, new.boxes.id, return_indices=True)
    names = [
        np.array(one.class_names, object)[one.boxes.label[rows]] for one, rows in ((old, was), (new, now))
    ]
    altered = int(((old.boxes.xyxy[was] != new.boxes.xyxy[now]).any(axis=1) | (names[0] != names[1])).sum())
    if len(was) - altered == len(old.boxes) == len(new.boxes) and set(old.images) == set(new.images):
        return [] if _how_read(old) == _how_read(new) else [f"{new.name} has the same boxes."]
    return [
        f"{new.name}: {counted(len(new.boxes) - len(was), 'box')} new, {len(old.boxes) - len(was):,} gone, "
        f"{altered:,} altered, {len(was) - altered:,} the same; "
        f"{counted(len(new.images), 'image')} (was {len(old.images):,})."
    ]


def _how_read(labeler: Labeler) -> tuple[object, ...]:
    """What makes an import worth storing again although its boxes are the same."""
    reading, problems = labeler.reading, [one for one in labeler.problems if one.kind != "inferred"]
    # An open question can only be answered for the files as they are.
    files = labeler.hashes if reading.open_questions else None
    choices = reading.columns, reading.classes, reading.omits_clean
    return labeler.source, labeler.former_paths, problems, choices, files


def leaks_mended(catalog: Catalog, settled: Mapping[str, Split]) -> list[str]:
    """Say how many images leave their `settled` split."""
    moved = sum(
        settled.get(one.key, split) != split
        for one, split in zip(catalog.images, catalog.splits, strict=True)
    )
    return [f"{counted(moved, 'image')} moved to the split of a copy of the same picture."] if moved else []


def fate_of_decisions(trial: Snapshot) -> list[str]:
    """Say how the expert's decisions would fit the changed project."""
    if not (states := Counter(placed.state for placed in trial.clusters.placed_decisions)):
        return []
    return [
        f"Of your {counted(states.total(), 'decision')}, {states['applied']:,} will fit as before, "
        f"{states['flagged']:,} will be flagged and {states['stale']:,} stale. None is dropped."
    ]
