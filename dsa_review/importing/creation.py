"""Making a new project from images and labelers that have been read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.consensus.evidence import gather, spellings
from dsa_review.consensus.settings import DEFAULT_THRESHOLDS, Settings
from dsa_review.importing.sources import ImageFolder, cross_checked
from dsa_review.importing.splitting import with_splits
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import best_overlap
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.box_ids import with_box_ids
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.project import Project

_OFTEN = 0.25


def class_counts(labeler: Labeler) -> dict[str, int]:
    counts = np.bincount(labeler.boxes.label, minlength=len(labeler.class_names))
    return dict(zip(labeler.class_names, counts.tolist(), strict=True))


def propose_classes(
    labelers: Sequence[Labeler], renames: Mapping[str, str] | None = None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Sort the names in use into classes and strays.

    Among three or more labelers, a name is stray if only one uses it and the others call those places
    something else.
    """
    renames = dict(renames or {})
    names = spellings(labelers, renames)
    users = Counter(key for labeler in labelers for key in spellings([labeler], renames))
    private = [key for key in names if users[key] == 1]
    strays = (
        _contradicted(labelers, renames, private) if len(labelers) >= 3 and len(private) < len(names) else []
    )
    return tuple(names[key] for key in names if key not in strays), tuple(names[key] for key in strays)


def _contradicted(labelers: Sequence[Labeler], renames: dict[str, str], keys: Sequence[str]) -> list[str]:
    """Of these names, those whose boxes often lie on another labeler's box."""
    if not keys:
        return []
    images = [ImageInfo(path, 1, 1) for path in sorted({path for one in labelers for path in one.images})]
    evidence = gather(images, labelers, Settings(renames=renames))
    boxes, found = evidence.boxes, []
    for key in keys:
        own = boxes[(boxes.label == evidence.label_of(key)) & (evidence.voters(boxes.image) > 1)]
        others = boxes[np.isin(boxes.image, own.image) & ~np.isin(boxes.labeler, own.labeler)]
        named = best_overlap(own.xyxy, own.image, others.xyxy, others.image) >= DEFAULT_THRESHOLDS["matched"]
        if named.any() and named.mean() >= _OFTEN:
            found.append(key)
    return found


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
    if not (labelers or settings.classes):
        raise UserError("A project needs a labeler's boxes, or else the names of its classes (--classes).")
    refuse_same_names(labelers)
    labelers = cross_checked(labelers, images.images)
    if not settings.classes:
        settings = msgspec.structs.replace(settings, classes=propose_classes(labelers, settings.renames)[0])
    labelled = {path for labeler in labelers for path in labeler.images}
    catalog = Catalog(
        image_root=images.root.as_posix(),
        images=images.images,
        splits=(),
        split_shares=split_shares,
        split_seed=split_seed,
        image_problems=images.problems,
        simulated=simulated,
        home=folder.resolve().as_posix(),
    )
    imports = with_box_ids(labelers, (), catalog, ())
    return Project.create(folder, Contents(with_splits(catalog, {}, labelled), imports), settings)
