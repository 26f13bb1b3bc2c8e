"""A project in the making: what has been picked and read so far, in whatever order it came."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import platformdirs

from dsa_review.formats.labels import NoUsableBox
from dsa_review.importing.sources import (
    ImageFolder,
    Source,
    cross_checked,
    images_and_labels,
    read_image_folder,
    read_parts,
)
from dsa_review.model.dataset import MERGED_DATASETS
from dsa_review.model.errors import Problem, Progress, UserError, no_progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.reading import NO_CHOICES, Reading

_BLAND_NAMES = {"annotations", "annotation", "labels", "label", "export", "result", "images", "img", "data"}


class LabelerRow(NamedTuple):
    """Stands for a labeler, or for a source that waits for the images or cannot be read."""

    source: Path
    name: str
    labeler: Labeler | None = None
    found_as: str = ""
    """The labeler's name in the files."""
    error: str = ""
    reading: Reading = NO_CHOICES
    unchecked: Labeler | None = None
    """The labeler as read, before the others' boxes settled any doubt."""


@dataclass(frozen=True, eq=False)
class Draft:
    """Holds the import page's state. Each change returns a new draft, so a failed one loses nothing."""

    images: ImageFolder | None = None
    entries: tuple[LabelerRow, ...] = ()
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
        return ""

    def with_images(self, root: Path, progress: Progress = no_progress) -> Draft:
        """Labels are matched to images as they are read, so all are read again."""
        draft = replace(self, images=read_image_folder(root, progress))
        for source, reading in {entry.source: entry.reading for entry in self.entries}.items():
            wanted = {entry.found_as for entry in self.entries if entry.source == source}
            draft = draft._read(source, reading, progress, wanted)
        return draft._checked(progress)

    def with_sources(
        self, paths: Sequence[Path], progress: Progress = no_progress, reading: Reading | None = None
    ) -> Draft:
        """Add sources, or read them again. Without `reading`, the choices that were made for them stay."""
        draft, chosen = self, {entry.source: entry.reading for entry in self.entries}
        for path in map(Path.absolute, paths):
            draft = draft._read(path, reading or chosen.get(path, NO_CHOICES), progress)
        return draft._checked(progress)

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

    def _checked(self, progress: Progress) -> Draft:
        read = [replace(entry.unchecked, name=entry.name) for entry in self.entries if entry.unchecked]
        checked = {
            one.name: one for one in cross_checked(read, self.images.images if self.images else (), progress)
        }
        return replace(
            self, entries=tuple(one._replace(labeler=checked.get(one.name)) for one in self.entries)
        )

    def _read(
        self, source: Path, reading: Reading, progress: Progress, wanted: Collection[str] = ()
    ) -> Draft:
        """Labelers that were read from there before keep their names. `wanted` may narrow who is taken."""
        names = {entry.found_as: entry.name for entry in self.entries if entry.source == source}
        parts = (
            read_parts(Source(source, None, reading), self.images.images, progress)
            if self.images
            else {source: []}
        )
        entries = [entry for entry in self.entries if entry.source not in (source, *parts)]
        place = next((n for n, entry in enumerate(self.entries) if entry.source == source), len(entries))
        taken, fresh = [entry.name for entry in entries], []
        for path, result in parts.items():
            found = result if isinstance(result, list) else []
            found = [one for one in found if one.name in wanted] or found
            # Until it is read, a source is taken to hold one labeler, who may have been named already.
            only = next(iter(names.values())) if len(names) == len(parts) == 1 and len(found) < 2 else ""
            for one in found:
                given = names.get(one.name) or (only if only != path.stem else "")
                taken.append(given or free_name(one.name, path, taken))
                fresh.append(LabelerRow(path, taken[-1], one, one.name, reading=one.reading, unchecked=one))
            if not found:
                taken.append(only or free_name(path.stem, path, taken))
                tried = result.reading if isinstance(result, NoUsableBox) else reading
                fresh.append(LabelerRow(path, taken[-1], error=str(result or ""), reading=tried))
        entries[place:place] = fresh
        return replace(self, entries=tuple(entries), checked_everything=self.checked_everything & set(taken))


def checked_name(name: str, others: Collection[str]) -> str:
    name = name.strip()
    if not name_key(name):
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
