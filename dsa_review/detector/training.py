"""Starting and resuming a training."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from dsa_review.detector.prediction import require_weights
from dsa_review.detector.recipes import FURTHER_EPOCHS, TrainingSettings
from dsa_review.detector.records import DatasetChoice, RunFiles, RunRecord
from dsa_review.detector.runs import (
    Run,
    create_run,
    follow_images,
    locked,
    make_record,
    new_run_folder,
    open_run,
    read_run,
    seen_digests,
    without_test,
)
from dsa_review.detector.sources import dataset_of, require_images
from dsa_review.jobs.dispatch import UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Log, Train
from dsa_review.model.dataset import MERGED_DATASETS, Dataset
from dsa_review.model.errors import UserError
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import image_states, unfinished


def train(
    snapshot: Snapshot,
    name: str,
    source: DatasetChoice,
    settings: TrainingSettings,
    device: str = "auto",
    watch: Watch = UNWATCHED,
    start_from: str | None = None,
) -> Run:
    """Train a new run. If it ends before its first checkpoint, it is removed and its name is free again.

    `start_from` names an earlier run, whose weights and size then take the place of those in `settings`.
    """
    folder = new_run_folder(snapshot, name)
    dataset = dataset_of(snapshot, source)
    require_images(snapshot, dataset, watch.progress)
    if start_from is None:
        record = make_record(dataset, source, settings)
    else:
        record = _record_after(open_run(snapshot, start_from), dataset, source, settings)
    with locked(folder):
        new_run_folder(snapshot, name)  # Another process may have taken the name meanwhile.
        try:
            create_run(folder, dataset, record)
            if source.dataset in MERGED_DATASETS and (left := unfinished(image_states(snapshot))):
                note = f"Left out, since they are not done: {left}."
                RunFiles(folder).log.write_text(f"{note}\n", encoding="utf-8")
                if watch.on_event:
                    watch.on_event(Log(note))
            _work_on(folder, dataset.image_root, device, watch)
        finally:
            _remove_if_empty(RunFiles(folder))
    return read_run(snapshot, folder)


def resume(snapshot: Snapshot, name: str, device: str = "auto", watch: Watch = UNWATCHED) -> Run:
    """Go on from the last checkpoint, with the labels and settings that the run began with."""
    run = open_run(snapshot, name)
    if run.state == "finished":
        raise UserError(f"The run '{run.name}' has finished. To train further, start a new run from it.")
    with locked(run.files.folder):
        require_images(snapshot, follow_images(snapshot, run.files), watch.progress)
        _work_on(run.files.folder, snapshot.image_root, device, watch)
    return read_run(snapshot, run.files.folder)


def _record_after(
    earlier: Run, dataset: Dataset, source: DatasetChoice, settings: TrainingSettings
) -> RunRecord:
    require_weights(earlier)
    settings = replace(settings, size=earlier.record.settings.size, weights=str(earlier.files.best))
    if settings.recipe == "fast" and not (settings.epochs or settings.minutes):
        settings = replace(settings, epochs=FURTHER_EPOCHS)
    own = {image.digest for image in without_test(dataset).images}
    return replace(
        make_record(dataset, source, settings),
        start_run=earlier.name,
        start_classes=earlier.record.classes,
        also_seen=tuple(sorted(seen_digests(earlier) - own)),
    )


def _work_on(folder: Path, images: Path, device: str, watch: Watch) -> None:
    task = Train(str(folder), str(images.resolve()))
    dispatch([Work(folder.name, (task,), RunFiles(folder).log)], Machines((device,)), watch)


def _remove_if_empty(files: RunFiles) -> None:
    if not files.best.exists():
        if files.log.exists():
            files.log.replace(files.folder.with_name("last-failed-run.txt"))
        shutil.rmtree(files.folder, ignore_errors=True)
