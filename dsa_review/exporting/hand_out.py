"""Giving a labeler a folder of images with proposed boxes, to correct in LabelImg."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsa_review.formats.export import labelimg_files
from dsa_review.formats.folder_writer import Output, write_folder
from dsa_review.importing.proposals import as_labeler
from dsa_review.importing.updates import Change
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.wording import counted
from dsa_review.project.contents import HANDED_OUT
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states


def hand_out(
    snapshot: Snapshot, out: Path, batch: str | None = None, progress: Progress = no_progress
) -> Change:
    """Write the images that are not done, with their boxes as they stand.

    Apply the returned change: by it the project knows which boxes come back unchanged.
    """
    contents, final = snapshot.contents, snapshot.whole.final
    wanted = (image_states(snapshot) != ImageState.DONE) & [
        batch in (None, one.batch) for one in snapshot.images
    ]
    if not wanted.any():
        raise UserError("Every image is done, so there is nothing to hand out. Add a batch first.")
    names = tuple(map(snapshot.settings.written_name, snapshot.classes))
    whole = final.with_columns(xyxy=final.xyxy.round())  # LabelImg keeps whole pixels only.
    dataset = Dataset(HANDED_OUT, names, snapshot.image_root, snapshot.images, contents.catalog.splits, whole)
    dataset = dataset.select(wanted.tolist())
    files = labelimg_files(
        replace(dataset, boxes=dataset.boxes.with_columns(score=np.full(len(dataset.boxes), np.nan)))
    )
    lot = [image.digest for image in dataset.images]
    write_folder(out, files, progress, Output("proposals", lot, snapshot.image_root, contents.label_sources))
    hashes = {
        name: hashlib.sha256(data).hexdigest() for name, data in files.items() if isinstance(data, bytes)
    }
    given = replace(as_labeler(HANDED_OUT, dataset, snapshot.settings), format=HANDED_OUT, hashes=hashes)
    after = replace(contents, imports=(*contents.imports, given))
    boxes = counted(len(dataset.boxes), "proposed box")
    lines = (
        f"Handed out {counted(len(dataset.images), 'image')} with {boxes}.",
        f"The labeler opens {out} in LabelImg, and saves each image that they check.",
    )
    return Change(snapshot, Snapshot(after, snapshot.settings, snapshot.decisions, snapshot.basis), lines)
