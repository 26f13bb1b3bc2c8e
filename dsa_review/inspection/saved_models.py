"""Models that were saved as a folder: opening one, and adding it to a project."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from dsa_review.detector.records import DatasetChoice, RunFiles
from dsa_review.detector.runs import Run, free_name, is_folder_name, locked, new_run_folder, open_run
from dsa_review.formats.files import cause, digest
from dsa_review.formats.whole_file import write_whole
from dsa_review.inspection.records import ModelSummary
from dsa_review.jobs.storage import read_json, write_json
from dsa_review.model.errors import UserError
from dsa_review.project.snapshot import Snapshot

SUMMARY_FILE = "model.json"


@dataclass(frozen=True)
class SavedModel:
    """A saved model. Its folder is laid out as a run's is, without the labels."""

    files: RunFiles
    summary: ModelSummary


def open_saved_model(folder: Path) -> SavedModel:
    """Open a saved model's folder, or the folder of one of its files, and check that it is whole."""
    files = RunFiles((folder.parent if folder.is_file() else folder).resolve())
    if not (files.folder / SUMMARY_FILE).is_file():
        raise UserError(f"{folder} is not a saved model. Choose a folder that holds {SUMMARY_FILE}.")
    try:
        summary = read_json(files.folder / SUMMARY_FILE, ModelSummary)
        files.read_record()
        read_json(files.outcome, dict)
        is_whole = digest(files.best.read_bytes()) == summary.weights
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {cause(error)}. Copy the whole folder.") from error
    if not is_whole:
        raise UserError(f"{files.best} is not the file that was saved there. Copy the whole folder again.")
    return SavedModel(files, summary)


def add_model(snapshot: Snapshot, folder: Path, name: str | None = None) -> Run:
    """Copy a saved model into the project's runs. Its classes meet the project's by name."""
    saved = open_saved_model(folder)
    if name is None:
        name = saved.summary.name if is_folder_name(saved.summary.name) else "model"
        try:
            new_run_folder(snapshot, name)
        except UserError:
            name = free_name(snapshot, name[:70])
    record, own = saved.files.read_record(), RunFiles(new_run_folder(snapshot, name))
    keys = tuple(map(snapshot.settings.class_key, record.classes))
    added = replace(record, source=DatasetChoice(), class_keys=keys, created=datetime.now(UTC).isoformat())
    with locked(own.folder):
        new_run_folder(snapshot, name)  # Another process may have taken the name meanwhile.
        try:
            own.folder.mkdir(exist_ok=True)
            write_whole(own.best, saved.files.best.read_bytes())
            write_json(own.outcome, replace(saved.files.read_outcome(), ending="finished"))
            write_whole(own.log, f"Added from {saved.files.folder}, whose card.html describes it.\n".encode())
            write_json(own.record, replace(added, added=True))  # This makes the folder a run.
        except (OSError, UserError) as error:
            shutil.rmtree(own.folder, ignore_errors=True)
            raise UserError(f"Cannot add the model. {cause(error)}") from error
    return open_run(snapshot, name)
