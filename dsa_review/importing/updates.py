"""Changing a project's labelers and images: first see what would change, then apply it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from dsa_review.consensus.rules.kinds import Rule, SizeStatistic
from dsa_review.consensus.settings import Settings
from dsa_review.importing.change_wording import differences, fate_of_decisions, leaks_mended
from dsa_review.importing.creation import propose_classes, refuse_same_names
from dsa_review.importing.cross_checks import with_answer, with_doubts_settled, without_piles
from dsa_review.importing.draft import checked_name
from dsa_review.importing.problems import image_troubles
from dsa_review.importing.proposals import with_echoes_marked
from dsa_review.importing.rereading import (
    Rereader,
    boxes_in_common,
    in_place_of,
    read_by_picture,
    successor,
)
from dsa_review.importing.rescan import rescan as rescan_images
from dsa_review.importing.rescan import with_folder
from dsa_review.importing.sources import (
    Source,
    read_sources,
    reading_notes,
    refuse_unknown_columns,
)
from dsa_review.importing.splitting import with_splits
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.reading import Reading
from dsa_review.model.wording import counted
from dsa_review.project.box_ids import with_box_ids
from dsa_review.project.checks import checked_settings
from dsa_review.project.contents import HANDED_OUT, PROPOSALS, Contents
from dsa_review.project.project import Project
from dsa_review.project.questions import import_questions
from dsa_review.project.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Change:
    """Holds a project as an update would leave it."""

    before: Snapshot
    after: Snapshot
    lines: tuple[str, ...]
    """What would change, in plain sentences. Empty if nothing would."""
    notes: tuple[str, ...] = ()
    """What was passed over."""
    decisions: tuple[Decision, ...] = ()
    """What the expert has already said about the boxes that arrive."""


class Update:
    """Plans a change step by step. The project is untouched until `apply_change` gets the result."""

    def __init__(self, snapshot: Snapshot, progress: Progress = no_progress) -> None:
        self._before, self._progress = snapshot, progress
        self._catalog, self._settings = snapshot.contents.catalog, snapshot.settings
        self._imports = list(snapshot.contents.imports)
        self._earlier = list(self._imports)
        """The imports as they were, under today's paths and names."""
        self._splits = dict(zip((one.key for one in snapshot.images), self._catalog.splits, strict=True))
        self._splits |= {image.key: split for image, split in self._catalog.removed}
        self._lines: list[str] = []
        self._notes: list[str] = []
        self._reread = Rereader(self._contents, progress)

    @property
    def images(self) -> tuple[ImageInfo, ...]:
        return self._catalog.images

    def rescan(self, folders: Sequence[tuple[Path, str | None]] = ()) -> None:
        """Take in new, renamed and re-saved images. `folders` are further ones, with their batch names."""
        catalog = self._catalog
        for folder, name in folders:
            catalog = with_folder(catalog, folder, name)
        found = rescan_images(catalog, self._progress)
        for name in found.catalog.batches.keys() - {
            one.path.partition("/")[0] for one in found.catalog.images
        }:
            if catalog.batches.get(name) != self._catalog.batches.get(name):
                raise UserError(f"{catalog.batches[name]} holds no readable PNG, JPEG, BMP or TIFF image.")
        self._lines += [
            f"The batch {name} is now in {folder}."
            for name, folder in catalog.batches.items()
            if self._catalog.batches.get(name, folder) != folder
        ]
        self._catalog = found.catalog
        self._lines += found.lines
        if found.moves:
            self._imports = [one.with_paths(found.moves) for one in self._imports]
            self._earlier = [one.with_paths(found.moves) for one in self._earlier]
            self._follow_partitions(found.partitions)

    def remove_missing(self) -> None:
        """Remove the images that are missing, changed or damaged. One that comes back is taken in again."""
        catalog = self._catalog
        gone = {problem.image for problem in image_troubles(catalog, self._progress)}
        if len(gone) == len(catalog.images):
            raise UserError(f"None of the images is in {catalog.image_root}. Locate their folder.")
        if gone:
            removed = tuple((one, self._splits[one.key]) for one in catalog.images if one.path in gone)
            images = tuple(one for one in catalog.images if one.path not in gone)
            self._catalog = msgspec.structs.replace(catalog, images=images, removed=catalog.removed + removed)
            self._lines.append(
                f"{counted(len(gone), 'missing image')} removed, such as {min(map(str, gone))}."
            )

    def deal_anew(self, shares: tuple[float, float, float]) -> None:
        """Split all images again, by other shares."""
        if shares != self._catalog.split_shares:
            self._catalog, self._splits = msgspec.structs.replace(self._catalog, split_shares=shares), {}
            self._lines.append(
                "All images are split anew. A run is never tested on an image that it has seen."
            )

    def remove(self, name: str) -> None:
        self._drop(self._imports_of(name))

    def _drop(self, own: Sequence[Labeler]) -> None:
        self._imports = [one for one in self._imports if one not in own]
        self._lines.append(
            f"{own[0].name} is removed, with {counted(sum(len(one.boxes) for one in own), 'box')}."
        )

    def read(self, source: Source) -> list[Labeler]:
        """Read a source's labelers, for `put`. Earlier choices for it, or for that name, still hold."""
        earlier = [one for one in self._earlier if one.source == source.path.resolve().as_posix()]
        named = [one for one in self._earlier if name_key(one.name) == name_key(source.name or "")]
        reading = next((one.reading for one in (*earlier, *named)), Reading()).overruled_by(source.reading)
        read = partial(read_sources, [replace(source, reading=reading)], progress=self._progress)
        found = read_by_picture(read, self._contents(), earlier)
        if source.reading.columns:  # They may part the file into other labelers.
            for old in [one for one in self._imports if one.source == found[0].source]:
                if name_key(old.name) not in (name_key(one.name) for one in found):
                    self._drop([old])
        return found

    def answer(self, question_id: str, answer: str) -> None:
        """Answer an import question or overrule its answer, which reads that labeler's files again."""
        asked = next((one for one in import_questions(self._before.contents) if one.id == question_id), None)
        if asked is None:
            raise UserError(f"There is no import question {question_id}. Answer other items separately.")
        if answer not in asked.question.choices:
            raise UserError(
                f"{answer} does not answer {question_id}. Choose {', '.join(asked.question.choices)}."
            )
        place = self._before.contents.imports.index(asked.labeler)
        self._imports[place] = with_answer(self._imports[place], asked.question.key, answer, self._reread)
        self._lines.append(f"A question about {asked.labeler.name}'s files is answered.")

    def put(self, labelers: Sequence[Labeler]) -> None:
        """Add imports. One under a known name joins that labeler's files.

        It replaces each of them that came from the same place, or most of whose images it covers.
        """
        refuse_same_names(labelers)
        for new in self._reread.settled(labelers, self._imports):
            own = [one for one in self._imports if name_key(one.name) == name_key(new.name)]
            new, covered = replace(new, name=own[0].name) if own else new, new.certain_images
            for old in own:
                if old.name == PROPOSALS:
                    self._imports[self._imports.index(old)] = old.on_images(set(old.images) - covered)
                elif old.source == new.source:
                    new = in_place_of(old, new, self._contents())
                    self._imports.remove(old)
                elif 2 * len(covered.intersection(old.images)) > len(old.images):
                    self._imports.remove(old)
            self._imports.append(new)

    def rename(self, name: str, new: str) -> None:
        """Give a labeler another name. If that is another labeler's, the two become one."""
        own = self._imports_of(name)
        name, others = own[0].name, [one for one in self._imports if one not in own]
        partner = [one for one in others if name_key(one.name) == name_key(new)]
        new = partner[0].name if partner else checked_name(new, [PROPOSALS, HANDED_OUT])
        if name == PROPOSALS or (partner and partner[0].is_model != own[0].is_model):
            raise UserError(f"{name} cannot become {new}: a model's boxes must stay known as a model's.")
        self._imports, self._earlier = (
            [replace(one, name=new) if one.name == name else one for one in imports]
            for imports in (self._imports, self._earlier)
        )
        self._settings = _with_labeler_renamed(self._settings, name, new)
        both = {path for one in own for path in one.images} & {path for one in partner for path in one.images}
        overlap = f" On {counted(len(both), 'image')} that both saw, the later import counts." if both else ""
        self._lines.append(
            f"{name} and {new} become one labeler.{overlap}" if partner else f"{name} becomes {new}."
        )

    def reimport(self, names: Collection[str] | None = None) -> None:
        """Read labelers again from where they came. Without names: all whose files are still there."""
        chosen = (
            list(self._imports)
            if names is None
            else [one for name in names for one in self._imports_of(name)]
        )
        for old in dict.fromkeys(chosen):
            if names is None and not (old.source and Path(old.source).exists()):
                self._notes += [f"{old.source} is gone, so {old.name}'s boxes stay as they are."] * bool(
                    old.source
                )
                continue
            if not old.source:
                raise UserError(f"{old.name} was made by a model here, so there is no file to read again.")
            read = self._reread.labelers_in_source(old)
            # An earlier version took several people in one file for one.
            people = [one for one in read if 2 * boxes_in_common(one, old, 0.999) > len(one.boxes)]
            if (
                len(people) > 1
                and not old.reading.digest
                and sum(len(one.boxes) for one in people) <= len(old.boxes)
            ):
                self._drop([old])
                self.put([replace(one, name=f"{old.name}/{one.name}") for one in read])
                continue
            self._imports[self._imports.index(old)] = in_place_of(old, successor(old, read), self._contents())

    def finish(self) -> Change:
        before, catalog = self._before, self._catalog
        self._imports = without_piles(with_doubts_settled(self._imports, self._reread, self._earlier))
        self._set_proposals_apart()
        if catalog is not before.contents.catalog:
            catalog = with_splits(
                catalog, self._splits, {path for one in self._imports for path in one.images}
            )
            self._lines += leaks_mended(catalog, self._splits)
        made = [decision for own in before.decisions.values() for decision in own]
        after = Contents(catalog, with_box_ids(self._imports, self._earlier, catalog, made))
        was = {one.name: one for one in Contents(catalog, tuple(self._earlier)).labelers}
        lines = [
            *self._lines,
            *(line for new in after.labelers for line in differences(was.get(new.name), new)),
        ]
        if not lines:
            return Change(before, before, (), tuple(self._notes))
        said = set(reading_notes(self._earlier))
        lines += [note for note in reading_notes(after.imports) if note not in said]
        lines += self._adopt_classes(after)
        keys = ((before.images[image].key, own) for image, own in before.decisions.items())
        decisions = {after.index_of_key[key]: own for key, own in keys if key in after.index_of_key}
        trial = Snapshot(after, checked_settings(self._settings), decisions)
        lines += fate_of_decisions(trial)
        self._progress("Merging", 1, 1)  # Heeds a Cancel that came during the merge.
        return Change(before, trial, tuple(lines), tuple(self._notes))

    def _set_proposals_apart(self) -> None:
        """Keep a model's proposals from passing for a person's work, or from voting beside it."""
        given = [one for one in self._imports if one.format == HANDED_OUT]
        imports = [one if one.boxes.id.any() else with_echoes_marked(one, given) for one in self._imports]
        decided = {self._before.images[image].key for image, own in self._before.decisions.items() if own}
        labelled = {path for one in imports if not one.is_model for path in one.images}
        labelled -= {image.path for image in self._catalog.images if image.key in decided}
        imports = [
            one.on_images(set(one.images) - labelled) if one.name == PROPOSALS else one for one in imports
        ]
        self._imports = [one for one in imports if one.images or one.name != PROPOSALS]

    def _contents(self) -> Contents:
        return Contents(self._catalog, tuple(self._earlier))

    def _imports_of(self, name: str) -> list[Labeler]:
        if not (own := [one for one in self._imports if name_key(one.name) == name_key(name)]):
            known = ", ".join(sorted({one.name for one in self._imports}))
            raise UserError(f"There is no labeler called {name}. The project has {known}.")
        return own

    def _follow_partitions(self, renamed: Mapping[str, str]) -> None:
        """Keep what was set for a folder on its images, and on any new ones under the old name."""
        by_key = {name_key(old): new for old, new in renamed.items()}
        refilled = {name_key(one.partition) for one in self._catalog.images} - set(
            map(name_key, renamed.values())
        )

        def followed(names: Sequence[str]) -> tuple[str, ...]:
            moved = [by_key.get(name_key(name), name) for name in names]
            return tuple(dict.fromkeys([*moved, *(name for name in names if name_key(name) in refilled)]))

        rules = (
            msgspec.structs.replace(one, partitions=followed(one.partitions)) for one in self._settings.rules
        )
        by_folder = {
            name: {
                new: value for old, value in getattr(self._settings, name).items() for new in followed([old])
            }
            for name in ("pixel_sizes", "data_bars")
        }
        self._settings = msgspec.structs.replace(self._settings, rules=tuple(rules), **by_folder)

    def _adopt_classes(self, after: Contents) -> list[str]:
        """Treat the names that no labeler had used before as a new project would."""
        settings, known = self._settings, self._before.evidence
        classes, strays = (
            [name for name in names if known.label_of(name) is None]
            for names in propose_classes(after.labelers, settings.renames)
        )
        self._settings = msgspec.structs.replace(settings, classes=(*settings.classes, *classes))
        said = {"New classes": classes, "New stray classes, which the others call something else": strays}
        return [f"{what}: {', '.join(names)}." for what, names in said.items() if names]


def plan_change(
    snapshot: Snapshot,
    add: Sequence[Source] = (),
    remove: Collection[str] = (),
    reimport: Collection[str] | None = (),
    rescan: bool = False,
    ready: Sequence[Labeler] = (),
    remove_missing: bool = False,
    shares: tuple[float, float, float] | None = None,
    folders: Sequence[tuple[Path, str | None]] = (),
    rename: Sequence[tuple[str, str]] = (),
    answers: Sequence[tuple[str, str]] = (),
    progress: Progress = no_progress,
) -> Change:
    """Plan several steps of an `Update` in the order that they need. `ready` labelers are read already."""
    update = Update(snapshot, progress)
    for question_id, answer in answers:
        update.answer(question_id, answer)
    if rescan or remove_missing or folders:  # A renamed image is not missing.
        update.rescan(folders)
    if remove_missing:
        update.remove_missing()
    if shares:
        update.deal_anew(shares)
    for name in remove:
        update.remove(name)
    update.reimport(reimport)
    for old, new in rename:
        update.rename(old, new)
    arrivals = [one for source in add for one in update.read(source)]
    refuse_unknown_columns([header for source in add for header in source.reading.columns], arrivals)
    update.put([*ready, *arrivals])
    return update.finish()


def apply_change(project: Project, change: Change) -> None:
    if project.contents is not change.before.contents or project.settings != change.before.settings:
        raise UserError("The project has changed since this was planned. Look at the change again.")
    if change.lines:
        project.replace_contents(
            change.lines[0].partition(". ")[0].removesuffix(".")[:200], change.after, change.decisions
        )


def plan_locate(snapshot: Snapshot, root: Path, progress: Progress = no_progress) -> Change:
    """Point the project at its images' new folder."""
    catalog = msgspec.structs.replace(snapshot.contents.catalog, image_root=root.resolve().as_posix())
    absent, images = len(image_troubles(catalog, progress)), len(catalog.images)
    if absent == images:
        first = snapshot.images[0].path
        raise UserError(f"{root} holds none of this project's images. Choose the folder with {first}.")
    lines = [
        f"The image folder becomes {root}, which holds {images - absent:,} of {counted(images, 'image')}."
    ]
    if absent:
        lines.append(f"Missing or different there: {absent:,}. Their labels and decisions are kept.")
    after = replace(snapshot.contents, catalog=catalog)
    return Change(
        snapshot, Snapshot(after, snapshot.settings, snapshot.decisions, snapshot.basis), tuple(lines)
    )


def _with_labeler_renamed(settings: Settings, old: str, new: str) -> Settings:
    def renamed(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(new if name_key(name) == name_key(old) else name for name in names))

    def follow(rule: Rule) -> Rule:
        if isinstance(size := getattr(rule, "size", None), SizeStatistic) and size.labeler:
            rule = msgspec.structs.replace(
                rule, size=msgspec.structs.replace(size, labeler=renamed([size.labeler])[0])
            )
        return msgspec.structs.replace(rule, labelers=renamed(rule.labelers))

    weights = {new: settings.weights[old]} if old in settings.weights else {}
    return msgspec.structs.replace(
        settings,
        rules=tuple(map(follow, settings.rules)),
        weights=weights | {name: weight for name, weight in settings.weights.items() if name != old},
        checked_everything=renamed(settings.checked_everything),
        only_recorded=renamed(settings.only_recorded),
    )
