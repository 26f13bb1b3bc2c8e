"""Keeping inspections: a folder each, which holds everything that its figures come from."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from dsa_review.consensus.rules.kinds import with_renamed_classes
from dsa_review.consensus.settings import Settings
from dsa_review.detector.runs import check_name, locked, runs_folder
from dsa_review.formats.whole_file import write_whole
from dsa_review.inspection.groups import group_names, likeliest_column, read_group_table
from dsa_review.inspection.listing import Listing
from dsa_review.inspection.records import (
    RESULT_SUFFIX,
    Correction,
    CorrectionStep,
    ImageResult,
    InspectionRecord,
    ModelClass,
    ModelSummary,
)
from dsa_review.jobs.storage import read_json, write_json
from dsa_review.model.errors import Problem, UserError
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key
from dsa_review.model.places import INSPECTIONS_FOLDER
from dsa_review.project.snapshot import Snapshot

_RECORD, _LISTING, _CORRECTIONS = "inspection.json", "images.msgpack", "corrections.json"


@dataclass(frozen=True, eq=False)
class Inspection:
    """An inspection at one moment. A change is saved at once, and gives a new object."""

    folder: Path
    record: InspectionRecord
    images: tuple[ImageInfo, ...]
    """The image files at the last look into the folder, sorted by path and without their sizes."""
    unreadable: tuple[Problem, ...]
    results: Mapping[str, ImageResult]
    """By the digest of the file. An image without one is still to be inspected."""
    steps: tuple[CorrectionStep, ...]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def image_root(self) -> Path:
        return Path(self.record.image_root)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(one.name for one in self.record.model.classes)

    @cached_property
    def judged(self) -> tuple[ImageInfo, ...]:
        """The images that count. An inspection's boxes are numbered by these."""
        return tuple(
            msgspec.structs.replace(one, width=own.size[0], height=own.size[1])
            for one in self.images
            if (own := self.results.get(one.digest)) and not own.problem
        )

    @cached_property
    def not_judged(self) -> tuple[Problem, ...]:
        """The files that cannot be read, or that the model could not judge."""
        declined = [
            Problem(one.path, own.problem, one.path, "rejected")
            for one in self.images
            if (own := self.results.get(one.digest)) and own.problem
        ]
        return tuple(sorted((*self.unreadable, *declined), key=lambda problem: problem.file))

    @cached_property
    def pending(self) -> tuple[ImageInfo, ...]:
        return tuple(one for one in self.images if one.digest not in self.results)

    @cached_property
    def corrections(self) -> dict[str, dict[int, Correction]]:
        """The corrections that stand, by the image's digest and the box's id."""
        standing: dict[str, dict[int, Correction]] = {}
        for step in self.steps:
            for one in step.corrections:
                standing.setdefault(one.image, {})[one.id] = one
        return standing

    def changed(self, **settings: Any) -> Inspection:
        """Change and save fields of the record, such as `confidence`."""
        record = msgspec.structs.replace(self.record, **settings)
        check_settings(record.confidence, record.pixel_nm)
        if record.confidence < record.faintest:
            raise UserError(f"'{self.name}' holds only the boxes of confidence {record.faintest:g} or more.")
        if settings.keys() & {"group_by", "table", "compared"}:
            groups = set(group_names(record, self.images))
            if unknown := [name for name in settings.get("compared", ()) if name not in groups]:
                raise UserError(
                    f"There is no group '{unknown[0]}'. Choose from {', '.join(sorted(groups)[:20])}."
                )
        write_json(self.folder / _RECORD, record)
        return self._with(record=record)

    def with_table(self, file: Path) -> Inspection:
        """Group the images by the user's table."""
        table = read_group_table(file, self.images)
        return self.changed(table=table, group_by=likeliest_column(table, self.images))

    def corrected(self, step: CorrectionStep | None) -> Inspection:
        """Save a step of corrections, or with None take the last one back."""
        # Another window may have corrected the same inspection meanwhile.
        with _told(self.folder), FileLock(self.folder / ".lock", timeout=5):
            if len(read_json(self.folder / _RECORD, InspectionRecord).model.classes) < len(self.classes):
                write_json(self.folder / _RECORD, self.record)  # The step may use a class that is new.
            steps = _read_steps(self.folder)
            steps = (*steps, step) if step else tuple(one for one in steps if (one,) != self.steps[-1:])
            write_whole(self.folder / _CORRECTIONS, msgspec.json.encode(steps))
        return self._with(steps=steps)

    def _with(self, **changes: Any) -> Inspection:
        other = replace(self, **changes)
        vars(other)["judged"] = self.judged  # It takes a while for a large lot, and has not changed.
        return other


def check_settings(confidence: float, pixel_nm: float | None) -> None:
    if pixel_nm is not None and not 0 < pixel_nm < float("inf"):
        raise UserError("The pixel size must be more than 0 nm.")
    if not 0 <= confidence <= 1:
        raise UserError(f"The confidence must be between 0 and 1, not {confidence}.")


def inspections_folder(snapshot: Snapshot) -> Path:
    return runs_folder(snapshot) / INSPECTIONS_FOLDER


def list_inspections(home: Path) -> dict[str, InspectionRecord]:
    """Read the records by name, newest first. A damaged one is left out; `open_inspection` says why."""
    records = {}
    for file in home.glob(f"*/{_RECORD}"):
        with suppress(UserError, OSError):
            records[file.parent.name] = read_json(file, InspectionRecord)
    return dict(sorted(records.items(), key=lambda entry: entry[1].created, reverse=True))


def folder_named(home: Path, name: str) -> Path | None:
    folders = (file.parent for file in home.glob(f"*/{_RECORD}"))
    return next((folder for folder in folders if name_key(folder.name) == name_key(name)), None)


def open_inspection(snapshot: Snapshot, name: str) -> Inspection:
    """Read one of the project's inspections, with its classes under today's names."""
    inspection = read_inspection(_existing_folder(snapshot, name))
    return replace(
        inspection,
        record=msgspec.structs.replace(
            inspection.record, model=_renamed(inspection.record.model, snapshot.settings)
        ),
    )


def _renamed(model: ModelSummary, settings: Settings) -> ModelSummary:
    classes = tuple(
        msgspec.structs.replace(one, name=settings.class_names.get(one.key, one.name))
        for one in model.classes
    )
    names = {old.name: new.name for old, new in zip(model.classes, classes, strict=True)}
    known = {one.name for one in classes}
    classes += tuple(
        ModelClass(name, settings.class_key(name)) for name in settings.classes if name not in known
    )
    return msgspec.structs.replace(model, classes=classes, rules=with_renamed_classes(model.rules, names))


def read_inspection(folder: Path) -> Inspection:
    with _told(folder):
        results: dict[str, ImageResult] = {}
        for file in sorted(folder.glob(f"*{RESULT_SUFFIX}")):
            results |= msgspec.msgpack.decode(file.read_bytes(), type=dict[str, ImageResult])
        record = read_json(folder / _RECORD, InspectionRecord)
        return Inspection(folder, record, *read_listing(folder), results, _read_steps(folder))


def read_listing(folder: Path) -> Listing:
    with _told(folder):
        return msgspec.msgpack.decode((folder / _LISTING).read_bytes(), type=Listing)


def write_inspection(folder: Path, record: InspectionRecord, listing: Listing) -> None:
    """Create or update an inspection. The record comes last, and makes the folder one."""
    with _told(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / _LISTING, msgspec.msgpack.encode(listing))
    write_json(folder / _RECORD, record)


def delete_inspection(snapshot: Snapshot, name: str) -> None:
    folder = _existing_folder(snapshot, name)
    with in_use(folder), _told(folder):
        shutil.rmtree(folder)


def rename_inspection(snapshot: Snapshot, name: str, new_name: str) -> None:
    folder = _existing_folder(snapshot, name)
    check_name(new_name, "an inspection")
    if folder_named(folder.parent, new_name) not in (None, folder):
        raise UserError(f"The inspection '{new_name}' exists already. Choose another name.")
    with in_use(folder), _told(folder):
        folder.rename(folder.with_name(new_name))


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    with locked(folder, f"The inspection '{folder.name}' is running. Wait for it, or cancel it."):
        yield


def _existing_folder(snapshot: Snapshot, name: str) -> Path:
    home = inspections_folder(snapshot)
    if folder := folder_named(home, name):
        return folder
    raise UserError(
        f"There is no inspection '{name}'. The project has: {', '.join(list_inspections(home)) or 'none'}."
    )


def _read_steps(folder: Path) -> tuple[CorrectionStep, ...]:
    file = folder / _CORRECTIONS
    return read_json(file, tuple[CorrectionStep, ...]) if file.exists() else ()


@contextmanager
def _told(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"Cannot use the inspection in {folder}: {error}.") from error
