"""Starting and resuming a training."""

import shutil
from pathlib import Path

from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice, RunFiles
from dsa_review.detector.runs import (
    Run,
    create_run,
    follow_images,
    locked,
    make_record,
    new_run_folder,
    open_run,
    read_run,
)
from dsa_review.detector.sources import dataset_of, require_images
from dsa_review.jobs.dispatch import UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Train
from dsa_review.model.errors import UserError
from dsa_review.project.snapshot import Snapshot


def train(
    snapshot: Snapshot,
    name: str,
    source: DatasetChoice,
    settings: TrainingSettings,
    device: str = "auto",
    watch: Watch = UNWATCHED,
) -> Run:
    """Train a new run. If it ends before its first checkpoint, it is removed and its name is free again."""
    folder = new_run_folder(snapshot, name)
    dataset = dataset_of(snapshot, source)
    record = make_record(dataset, source, settings)
    require_images(snapshot, dataset, watch.progress)
    with locked(folder):
        new_run_folder(snapshot, name)  # Another process may have taken the name meanwhile.
        try:
            create_run(folder, dataset, record)
            _work_on(folder, dataset.image_root, device, watch)
        finally:
            _remove_if_empty(RunFiles(folder))
    return read_run(snapshot, folder)


def resume(snapshot: Snapshot, name: str, device: str = "auto", watch: Watch = UNWATCHED) -> Run:
    """Go on from the last checkpoint, with the labels and settings that the run began with."""
    run = open_run(snapshot, name)
    if run.state == "finished":
        raise UserError(f"The run '{run.name}' has finished. To train further, start a run from its weights.")
    with locked(run.files.folder):
        require_images(snapshot, follow_images(snapshot, run.files), watch.progress)
        _work_on(run.files.folder, snapshot.image_root, device, watch)
    return read_run(snapshot, run.files.folder)


def _work_on(folder: Path, images: Path, device: str, watch: Watch) -> None:
    task = Train(str(folder), str(images.resolve()))
    dispatch([Work(folder.name, (task,), RunFiles(folder).log)], Machines((device,)), watch)


def _remove_if_empty(files: RunFiles) -> None:
    if not files.best.exists():
        if files.log.exists():
            files.log.replace(files.folder.with_name("last-failed-run.txt"))
        shutil.rmtree(files.folder, ignore_errors=True)
