"""Changing a project's labelers and images: first see what would change, then apply it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from dsa_review.consensus.evidence import box_ids
from dsa_review.formats.image_folder import scan_images
from dsa_review.importing.creation import refuse_same_names
from dsa_review.importing.problems import image_troubles
from dsa_review.importing.sources import Source, read_source, read_sources
from dsa_review.importing.splitting import assign_splits
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import Split
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.checks import refuse_piles
from dsa_review.project.contents import Catalog, Contents
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Change:
    before: Contents
    after: Snapshot
    lines: tuple[str, ...]
    """What would change, in plain sentences. Empty if nothing would."""


def plan_change(
    project: Project,
    add: Sequence[Source] = (),
    remove: Collection[str] = (),
    reimport: Collection[str] = (),
    rescan: bool = False,
    ready: Sequence[Labeler] = (),
    progress: Progress = no_progress,
) -> Change:
    """A source in `add`, or a labeler in `ready`, takes the place of the labeler with its name.

    `reimport` reads labelers again from where they came. `rescan` takes in new and changed images.
    """
    snapshot = project.snapshot()
    before = snapshot.contents
    labelers = {name_key(labeler.name): labeler for labeler in before.labelers}
    for name in (*remove, *reimport):
        if name_key(name) not in labelers:
            known = ", ".join(labeler.name for labeler in before.labelers)
            raise UserError(f"There is no labeler called {name}. The project has {known}.")
    catalog, lines = _rescanned(before.catalog, progress) if rescan else (before.catalog, [])

    arrivals = [*ready, *read_sources(add, catalog.images, progress)]
    read: dict[str, list[Labeler]] = {}
    for old in (labelers[name_key(name)] for name in reimport):
        if not old.source:
            raise UserError(f"{old.name} was made by a model here, so there is no file to read again.")
        if old.source not in read:
            read[old.source] = read_source(Source(Path(old.source)), catalog.images, progress)
        arrivals.append(_successor(old, read[old.source]))
    refuse_same_names(arrivals)
    for name in remove:
        old = labelers.pop(name_key(name))
        lines.append(f"{old.name} is removed, with {counted(len(old.boxes), 'box')}.")
    for new in arrivals:
        earlier = labelers.get(name_key(new.name))
        labelers[name_key(new.name)] = new = replace(new, name=earlier.name) if earlier else new
        lines += _differences(earlier, new)
    if not labelers:
        raise UserError("A project needs at least one labeler. Add another before removing this one.")
    refuse_piles(list(labelers.values()))

    if catalog is not before.catalog:
        settled = _settled_splits(before.catalog, catalog)
        labelled = {path for labeler in labelers.values() for path in labeler.images}
        splits = assign_splits(catalog.images, settled, labelled, catalog.split_shares, catalog.split_seed)
        catalog = msgspec.structs.replace(catalog, splits=splits)
    after = replace(before, catalog=catalog, labelers=tuple(labelers.values()))
    index_of = {image.path: index for index, image in enumerate(catalog.images)}
    decisions = {index_of[snapshot.images[image].path]: made for image, made in snapshot.decisions.items()}
    trial = Snapshot(after, snapshot.settings, decisions)
    change = Change(before, trial, (*lines, *_consequences(snapshot, trial)) if lines else ())
    progress("Merging", 1, 1)  # Heeds a Cancel that came during the merge.
    return change


def apply_change(project: Project, change: Change) -> None:
    if project.contents is not change.before:
        raise UserError("The project has changed since this was planned. Look at the change again.")
    project.replace_contents(
        " ".join(change.lines)[:2000] or "Re-import", change.after.contents, change.after
    )


def plan_locate(snapshot: Snapshot, root: Path, progress: Progress = no_progress) -> Change:
    """Point the project at its images' new folder."""
    before, images = snapshot.contents, len(snapshot.images)
    after = replace(
        before, catalog=msgspec.structs.replace(before.catalog, image_root=root.resolve().as_posix())
    )
    trial = Snapshot(after, snapshot.settings, snapshot.decisions, snapshot.basis)
    absent = len(image_troubles(trial, progress))
    if absent == images:
        first = snapshot.images[0].path
        raise UserError(f"{root} holds none of this project's images. Choose the folder with {first}.")
    lines = [
        f"The image folder becomes {root}, which holds {images - absent:,} of {counted(images, 'image')}."
    ]
    if absent:
        lines.append(f"Missing or different there: {absent:,}. Their labels and decisions are kept.")
    return Change(before, trial, tuple(lines))


def _rescanned(catalog: Catalog, progress: Progress) -> tuple[Catalog, list[str]]:
    if not Path(catalog.image_root).is_dir():
        raise UserError(f"The image folder {catalog.image_root} is gone. Locate it first.")
    found, problems = scan_images(Path(catalog.image_root), catalog.images, progress)
    old = {image.path: image for image in catalog.images}
    new = {image.path: image for image in found}
    lines = []
    resized = [
        path
        for path, image in new.items()
        if path in old and (image.width, image.height) != (old[path].width, old[path].height)
    ]
    if resized:
        lines.append(
            f"Not accepted, since their boxes would not fit: "
            f"{counted(len(resized), 'image')} of another size, "
            f"such as {resized[0]}. Put the old one back, and add the new one under another name."
        )
        new = {path: image for path, image in new.items() if path not in resized}
    if added := len(new.keys() - old.keys()):
        lines.append(f"{counted(added, 'new image')} added. No earlier image changes its split.")
    if changed := sum(old[path].digest != image.digest for path, image in new.items() if path in old):
        lines.append(f"{counted(changed, 'changed image')} accepted. Their boxes stay where they are.")
    # A missing image stays listed, so that its labels and decisions are kept.
    images = tuple(image for _, image in sorted((old | new).items()))
    # The scan does not read unchanged files again, so what was found in them still holds.
    unchanged = {path for path, image in new.items() if path in old and old[path].digest == image.digest}
    standing = [problem for problem in catalog.image_problems if problem.image in unchanged]
    lost = old.keys() - new.keys()
    problems = list(dict.fromkeys(standing + [one for one in problems if one.image not in lost]))
    return msgspec.structs.replace(catalog, images=images, image_problems=tuple(problems)), lines


def _settled_splits(old: Catalog, new: Catalog) -> dict[str, Split]:
    """The splits that stay. An image that has become a copy of another must follow it, or it would leak."""
    settled = dict(zip((image.path for image in old.images), old.splits, strict=True))
    digests = {image.path: image.digest for image in old.images}
    copies = Counter(image.picture for image in new.images if image.path in settled)
    for image in new.images:
        if digests.get(image.path, image.digest) != image.digest and copies[image.picture] > 1:
            del settled[image.path]
    return settled


def _successor(old: Labeler, read: Sequence[Labeler]) -> Labeler:
    """Among the labelers in a source, the one that was imported under this name."""
    named = [one for one in read if old.name == one.name or old.name.endswith(f"/{one.name}")]
    candidates = [replace(one, name=old.name) for one in named or read]
    if len(candidates) == 1:
        return candidates[0]
    # The user gave another name than the file does: know the labeler by their boxes.
    shared = [len(np.intersect1d(box_ids(old), box_ids(one))) for one in candidates]
    if 2 * max(shared) <= len(old.boxes):
        raise UserError(f"{old.source} no longer holds the labeler {old.name}.")
    return candidates[shared.index(max(shared))]


def _differences(old: Labeler | None, new: Labeler) -> list[str]:
    if old is None:
        problems = f", and {counted(len(new.problems), 'problem')}" if new.problems else ""
        return [
            f"{new.name} is added, with {counted(len(new.boxes), 'box')} "
            f"on {counted(len(new.images), 'image')}{problems}."
        ]
    same = len(np.intersect1d(box_ids(old), box_ids(new)))
    if same == len(old.boxes) == len(new.boxes) and set(old.images) == set(new.images):
        return (
            []
            if (old.source, old.problems) == (new.source, new.problems)
            else [f"{new.name} has the same boxes."]
        )
    return [
        f"{new.name}: {counted(len(new.boxes) - same, 'box')} new, {len(old.boxes) - same:,} gone, "
        f"{same:,} the same; "
        f"{counted(len(new.images), 'image')} (was {len(old.images):,})."
    ]


def _consequences(snapshot: Snapshot, trial: Snapshot) -> list[str]:
    lines = []
    strays = trial.evidence.names[trial.evidence.class_count :]
    if new_names := [name for name in strays if snapshot.evidence.label_of(name) is None]:
        lines.append(f"New names start as stray classes: {', '.join(new_names)}.")
    if states := Counter(placed.state for placed in trial.clusters.placed_decisions):
        lines.append(
            f"Of your {counted(states.total(), 'decision')}, {states['applied']:,} will fit as before, "
            f"{states['flagged']:,} will be flagged and {states['stale']:,} stale. None is dropped."
        )
    return lines
