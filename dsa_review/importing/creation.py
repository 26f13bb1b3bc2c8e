"""Making a new project from images and labelers that have been read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.consensus.evidence import spellings
from dsa_review.consensus.settings import Settings
from dsa_review.importing.sources import ImageFolder
from dsa_review.importing.splitting import assign_splits
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.checks import checked_settings, refuse_piles
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.history import Entry, signature
from dsa_review.project.project import Project
from dsa_review.project.store import Store


def class_counts(labeler: Labeler) -> dict[str, int]:
    counts = np.bincount(labeler.boxes.label, minlength=len(labeler.class_names))
    return dict(zip(labeler.class_names, counts.tolist(), strict=True))


def propose_classes(
    labelers: Sequence[Labeler], renames: Mapping[str, str] | None = None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names that start as classes, and as strays: among three or more labelers, those only one uses."""
    names = spellings(labelers, dict(renames or {}))
    users = Counter(key for labeler in labelers for key in spellings([labeler], dict(renames or {})))
    shared = [key for key in names if users[key] > 1]
    classes = shared if shared and len(labelers) >= 3 else list(names)
    return tuple(names[key] for key in classes), tuple(names[key] for key in names if key not in classes)


def refuse_same_names(labelers: Sequence[Labeler]) -> None:
    first: dict[str, Labeler] = {}
    for labeler in labelers:
        if (other := first.setdefault(name_key(labeler.name), labeler)) is not labeler:
            raise UserError(
                f"Two labelers are called {labeler.name}: {other.source} and {labeler.source}. "
                "Give each a name of its own (NAME=PATH)."
            )


def create_project(
    folder: Path,
    images: ImageFolder,
    labelers: Sequence[Labeler],
    settings: Settings,
    split_shares: tuple[float, float, float] = (70, 15, 15),
    split_seed: int = 0,
    simulated: bool = False,
) -> Project:
    """Where `settings` names no classes, the proposed ones are taken."""
    if not labelers:
        raise UserError("A project needs at least one labeler's boxes.")
    if not (min(split_shares) >= 0 and split_shares[0] > 0 and np.isfinite(split_shares).all()):
        raise UserError("A split is three shares for train, val and test, such as 70:15:15.")
    refuse_same_names(labelers)
    refuse_piles(labelers)
    if not settings.classes:
        settings = msgspec.structs.replace(settings, classes=propose_classes(labelers, settings.renames)[0])
    labelled = {path for labeler in labelers for path in labeler.images}
    catalog = Catalog(
        image_root=images.root.as_posix(),
        images=images.images,
        splits=assign_splits(images.images, {}, labelled, split_shares, split_seed),
        split_shares=split_shares,
        split_seed=split_seed,
        image_problems=images.problems,
        simulated=simulated,
        home=folder.resolve().as_posix(),
    )
    contents = Contents(catalog, tuple(labelers), checked_settings(settings))
    who, when = signature()
    return Project(
        Store.create(folder, contents.parts(), Entry(action="import", title="Create", who=who, when=when))
    )
