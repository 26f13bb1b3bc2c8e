"""Running a model over a folder. Results are stored as they come, so nothing is ever done twice."""

import math
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec

from dsa_review.detector.prediction import prediction_task
from dsa_review.detector.records import RunFiles
from dsa_review.detector.runs import Run, check_name, is_folder_name, open_run
from dsa_review.detector.sources import project_images
from dsa_review.formats.files import digest
from dsa_review.formats.pixels import read_pixels
from dsa_review.inspection import store
from dsa_review.inspection.defects import UNSEEN
from dsa_review.inspection.listing import list_images
from dsa_review.inspection.models import summarize
from dsa_review.inspection.records import FAINTEST, InspectionRecord, ModelClass, ModelSummary
from dsa_review.inspection.store import Inspection
from dsa_review.jobs.dispatch import ONE_DEVICE, UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Inspect
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo
from dsa_review.project.snapshot import Snapshot

_IMAGES_PER_CLUSTER_JOB, _MOST_CLUSTER_JOBS = 2000, 16


def inspect_with_run(
    snapshot: Snapshot,
    run: Run,
    images: Path | None,
    name: str | None = None,
    confidence: float | None = None,
    pixel_nm: float | None = None,
    machines: Machines = ONE_DEVICE,
    watch: Watch = UNWATCHED,
) -> Inspection:
    """Inspect a folder, or with None the project's own images, under the project's present rules."""
    own = () if images else project_images(snapshot).images
    images = images or snapshot.image_root
    _check_request(images, name, confidence, pixel_nm)
    model = summarize(snapshot, run, machines.devices[0], watch)
    home = store.inspections_folder(snapshot)
    return inspect_folder(home, model, run.files, images, name, confidence, pixel_nm, machines, watch, own)


def go_on(
    snapshot: Snapshot, inspection: Inspection, images: Path, machines: Machines, watch: Watch
) -> Inspection:
    """Resume an inspection with its own model and rules, and take in the images that are new in `images`."""
    files, model = _run_of(snapshot, inspection).files, inspection.record.model
    home, lowest = inspection.folder.parent, inspection.record.confidence
    return inspect_folder(home, model, files, images, inspection.name, lowest, None, machines, watch)


def has_present_rules(snapshot: Snapshot, inspection: Inspection) -> bool:
    return inspection.record.model.rules == tuple(rule for rule in snapshot.settings.rules if rule.enabled)


def with_present_rules(snapshot: Snapshot, inspection: Inspection, watch: Watch = UNWATCHED) -> Inspection:
    """Count an inspection under the rules that the project has now."""
    model = summarize(snapshot, _run_of(snapshot, inspection), watch=watch)
    return inspection.changed(model=_numbered_as(model, inspection.record.model))


def inspect_folder(
    home: Path,
    model: ModelSummary,
    files: RunFiles,
    images: Path,
    name: str | None = None,
    confidence: float | None = None,
    pixel_nm: float | None = None,
    machines: Machines = ONE_DEVICE,
    watch: Watch = UNWATCHED,
    own: Sequence[ImageInfo] = (),
) -> Inspection:
    """Inspect a folder, and keep the result under `home`. No project is needed.

    An earlier inspection of the same lot with the same weights is continued: only new images are predicted.
    `own` are a project's images, with their batches from other folders and the scale that the user set.
    """
    _check_request(images, name, confidence, pixel_nm)
    root, faintest = images.resolve(), min(FAINTEST, FAINTEST if confidence is None else confidence)
    named = store.folder_named(home, name) if name else None
    records = {
        folder: record
        for folder, record in ((home / one, record) for one, record in store.list_inspections(home).items())
        if record.model.weights == model.weights and record.faintest <= faintest
        if (folder == named if name else _may_be_at(record, root))
    }
    listed = {folder: store.read_listing(folder)[0] for folder in records}
    known = [
        image for folder in records if Path(records[folder].image_root) == root for image in listed[folder]
    ]
    listing = list_images(root, [*known, *own], watch.progress)
    # A folder that is refilled every week holds another lot, which must not replace the last one's result.
    digests = {image.digest for image in listing[0]}
    same_lot = (
        folder for folder, was in listed.items() if 2 * sum(one.digest in digests for one in was) > len(was)
    )
    if folder := next(same_lot, None):
        record = msgspec.structs.replace(
            records[folder], image_root=str(root), model=_numbered_as(model, records[folder].model)
        )
    elif named:
        raise UserError(
            f"The inspection '{name}' holds another lot, model or range of confidence. Start a new one."
        )
    else:
        folder, created = home / (name or _free_name(home, root.name)), datetime.now(UTC).isoformat()
        record = InspectionRecord(str(root), model, model.confidence, model.with_rules, faintest, created)
    if confidence is not None:
        record = msgspec.structs.replace(record, confidence=confidence)
    record = msgspec.structs.replace(record, pixel_nm=pixel_nm or record.pixel_nm)
    with store.in_use(folder):
        store.write_inspection(folder, record, listing)
        _predict(store.read_inspection(folder), files, machines, watch)
        inspection = store.read_inspection(folder)
        if not inspection.judged and not inspection.steps:
            _require_a_picture(inspection)
        return inspection


def _may_be_at(record: InspectionRecord, root: Path) -> bool:
    """Tell whether an inspection is of this folder, or of one that has gone and may have moved here."""
    return Path(record.image_root) == root or not Path(record.image_root).exists()


def _require_a_picture(inspection: Inspection) -> None:
    """Discard an inspection of which no file can even be decoded."""
    why = ""
    for image in inspection.images:
        try:
            read_pixels(image.file_in(inspection.image_root))
            return
        except UserError as error:
            why = why or f"{image.path}: {error}"
    shutil.rmtree(inspection.folder, ignore_errors=True)
    raise UserError(f"{inspection.image_root} holds no readable PNG, JPEG, BMP or TIFF image. {why}")


def _numbered_as(model: ModelSummary, earlier: ModelSummary) -> ModelSummary:
    """Put a newer summary's classes in the earlier one's order, by which the stored boxes are numbered."""
    newer = {one.key or one.name: one for one in model.classes}
    kept = [
        newer.pop(one.key or one.name, ModelClass(one.name, one.key, one.learnt)) for one in earlier.classes
    ]
    return msgspec.structs.replace(model, classes=(*kept, *newer.values()))


def _run_of(snapshot: Snapshot, inspection: Inspection) -> Run:
    model = inspection.record.model
    run = open_run(snapshot, model.name)
    if not run.has_weights or digest(run.files.best.read_bytes()) != model.weights:
        raise UserError(
            f"The run '{model.name}' has changed since '{inspection.name}'. Start a new inspection."
        )
    return run


def _check_request(images: Path, name: str | None, confidence: float | None, pixel_nm: float | None) -> None:
    if not images.is_dir():
        raise UserError(f"The image folder {images} does not exist. Check the path.")
    if name is not None:
        check_name(name, "an inspection")
    store.check_settings(confidence or 0, pixel_nm)


def _free_name(home: Path, wanted: str) -> str:
    stem = " ".join(re.findall(r"\w(?:[\w+-]*\w)?", wanted))[:60].strip(" +-")
    stem = stem if is_folder_name(stem) else "lot"
    names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
    return next(name for name in names if not store.folder_named(home, name))


def _predict(inspection: Inspection, files: RunFiles, machines: Machines, watch: Watch) -> None:
    # An image that was not judged gets another chance once the user has changed the pixel size.
    pixel_nm = inspection.record.pixel_nm
    done = {key for key, own in inspection.results.items() if not own.problem or own.pixel_nm == pixel_nm}
    pending = list({one.digest: one for one in inspection.images if one.digest not in done}.values())
    lanes = min(len(machines.devices), len(pending))
    if machines.cluster:
        lanes = min(math.ceil(len(pending) / _IMAGES_PER_CLUSTER_JOB), _MOST_CLUSTER_JOBS)
    for stale in inspection.folder.glob("predicting-*"):  # Left by a crash.
        shutil.rmtree(stale, ignore_errors=True)
    with ExitStack() as stack:
        works = []
        for lane in range(lanes):
            share = tuple(pending[lane::lanes])
            wanted = Dataset("", (), inspection.image_root, share, (UNSEEN,) * len(share), Boxes.of())
            task = stack.enter_context(
                prediction_task(files, wanted, inspection.folder, inspection.record.faintest)
            )
            tasks = (Inspect(msgspec.structs.replace(task, pixel_nm=pixel_nm), str(inspection.folder)),)
            works.append(Work(f"Part {lane + 1}", tasks, inspection.folder / "log.txt"))
        dispatch(works, machines, watch)
