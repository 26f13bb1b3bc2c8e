"""A project in the making: what has been picked and read so far, in whatever order it came."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import platformdirs

from dsa_review.importing.sources import ImageFolder, images_and_labels, read_image_folder, read_labelers
from dsa_review.model.dataset import MERGED_DATASETS
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key

_BLAND_NAMES = {"annotations", "annotation", "labels", "label", "export", "result", "images", "img", "data"}


class Entry(NamedTuple):
    """A labeler; or, without one, a source that waits for the images or could not be read."""

    source: Path
    name: str
    labeler: Labeler | None = None
    found_as: str = ""
    error: str = ""


@dataclass(frozen=True, eq=False)
class Draft:
    """Each change returns a new draft, so a cancelled or failed one leaves the last as it was."""

    images: ImageFolder | None = None
    entries: tuple[Entry, ...] = ()
    checked_everything: frozenset[str] = field(default_factory=frozenset)

    @cached_property
    def labelers(self) -> list[Labeler]:
        return [replace(entry.labeler, name=entry.name) for entry in self.entries if entry.labeler]

    @cached_property
    def unlabelled(self) -> int:
        """How many images nobody has a record for."""
        if not self.images or self.checked_everything:
            return 0
        return len(self.images.images) - len(set().union(*(labeler.images for labeler in self.labelers)))

    def problems(self) -> dict[str, Sequence[Problem]]:
        """By labeler; the image folder's are under the empty name."""
        of_images = self.images.problems if self.images else ()
        return {"": of_images} | {labeler.name: labeler.problems for labeler in self.labelers}

    def next_step(self) -> str:
        """What is still needed before the project can be made, if anything."""
        if not self.images:
            return "Choose the image folder."
        if failed := next((entry for entry in self.entries if entry.error), None):
            return f"{failed.name} could not be read: remove it, or mend it and add it again."
        return "" if self.labelers else "Add each labeler's file or folder."

    def with_images(self, root: Path, progress: Progress = no_progress) -> Draft:
        """Labels are matched to images as they are read, so all are read again."""
        draft = replace(self, images=read_image_folder(root, progress))
        for source in dict.fromkeys(entry.source for entry in self.entries):
            wanted = {entry.found_as for entry in self.entries if entry.source == source}
            draft = draft._read(source, progress, wanted)
        return draft

    def with_sources(self, paths: Sequence[Path], progress: Progress = no_progress) -> Draft:
        draft = self
        for path in paths:
            draft = draft._read(path.absolute(), progress)
        return draft

    def with_dropped(self, paths: Sequence[Path], progress: Progress = no_progress) -> Draft:
        """Tell the image folder from the labels by what each path holds."""
        root, labels = images_and_labels(paths, self.images is not None, progress)
        return (self.with_images(root, progress) if root else self).with_sources(labels, progress)

    def renamed(self, old: str, new: str) -> Draft:
        new = checked_name(new, [entry.name for entry in self.entries if entry.name != old])
        entries = tuple(entry._replace(name=new) if entry.name == old else entry for entry in self.entries)
        checked = frozenset(new if name == old else name for name in self.checked_everything)
        return replace(self, entries=entries, checked_everything=checked)

    def without(self, names: Collection[str]) -> Draft:
        entries = tuple(entry for entry in self.entries if entry.name not in names)
        return replace(self, entries=entries, checked_everything=self.checked_everything - set(names))

    def _read(self, source: Path, progress: Progress, wanted: Collection[str] = ()) -> Draft:
        """Labelers that were read from there before keep their names. `wanted` may narrow who is taken."""
        names = {entry.found_as: entry.name for entry in self.entries if entry.source == source}
        readings = read_labelers(source, self.images.images, progress) if self.images else {source: []}
        entries = [entry for entry in self.entries if entry.source not in (source, *readings)]
        place = next((n for n, entry in enumerate(self.entries) if entry.source == source), len(entries))
        taken, fresh = [entry.name for entry in entries], []
        for path, reading in readings.items():
            found = reading if isinstance(reading, list) else []
            found = [one for one in found if one.name in wanted] or found
            # Until it is read, a source is taken to hold one labeler, who may have been named already.
            only = next(iter(names.values())) if len(names) == len(readings) == 1 and len(found) < 2 else ""
            for one in found:
                given = names.get(one.name) or (only if only != path.stem else "")
                taken.append(given or free_name(one.name, path, taken))
                fresh.append(Entry(path, taken[-1], one, one.name))
            if not found:
                taken.append(only or free_name(path.stem, path, taken))
                fresh.append(Entry(path, taken[-1], error=str(reading or "")))
        entries[place:place] = fresh
        return replace(self, entries=tuple(entries), checked_everything=self.checked_everything & set(taken))


def checked_name(name: str, others: Collection[str]) -> str:
    name = name.strip()
    if not name:
        raise UserError("A labeler needs a name.")
    if name_key(name) in MERGED_DATASETS:
        raise UserError(f"{name} is the name of a merged dataset. Choose another for the labeler.")
    if name_key(name) in map(name_key, others):
        raise UserError(f"There is already a labeler called {name}. Give each a name of its own.")
    return name


def free_name(name: str, source: Path, taken: Collection[str]) -> str:
    """For a new labeler. Of ann/labels.json and bob/labels.json, the folders say more than the files."""
    keys, folder = {*map(name_key, taken), *MERGED_DATASETS, ""}, source.parent.name
    from_the_path = name in (source.stem, source.name)
    first = [folder] if name_key(name) in _BLAND_NAMES and name_key(folder) not in _BLAND_NAMES else []
    choices = [*first, name, folder] if from_the_path else [name, f"{source.stem}/{name}"]
    numbered = (f"{name} {number}" for number in count(2))
    return next(choice for choice in chain(choices, numbered) if name_key(choice) not in keys)


def default_folder(image_root: Path) -> Path:
    """Beside the images where that can be written, so that the two move together."""
    subject = image_root.parent.name if name_key(image_root.name) in _BLAND_NAMES else image_root.name
    home = image_root.parent if os.access(image_root.parent, os.W_OK) else platformdirs.user_documents_path()
    names = chain([f"{subject} review"], (f"{subject} review {number}" for number in count(2)))
    return next(home / name.strip() for name in names if not (home / name.strip()).exists())
