"""Letting a trained model propose the boxes of new images, for the expert to correct."""

from dataclasses import replace

import numpy as np

from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.runs import Run
from dsa_review.detector.sources import project_images, require_images
from dsa_review.detector.tables import with_classes
from dsa_review.editing.editor import Editor
from dsa_review.importing.proposals import as_labeler
from dsa_review.importing.updates import Change, Update
from dsa_review.jobs.dispatch import UNWATCHED, Watch
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.geometry import iou, touching_pairs
from dsa_review.model.groups import marked, maxima
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.contents import PROPOSALS
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

_FAINTEST = 0.1
_RIVALS_IOU = 0.5


def propose_boxes(
    snapshot: Snapshot, run: Run, batch: str | None = None, device: str = "auto", watch: Watch = UNWATCHED
) -> Change:
    """Plan to give the run's boxes to the images that no person has worked on, replacing older ones."""
    untouched = image_states(snapshot) <= ImageState.PROPOSED
    images = project_images(snapshot).select(
        [free and batch in (None, one.batch) for free, one in zip(untouched, snapshot.images, strict=True)]
    )
    if not images.images:
        raise UserError(
            "A person has worked on every image, so there is nothing to propose. Add a batch first."
        )
    require_images(snapshot, images, watch.progress)
    found = _known_classes(predictions_on(run, images, device, watch), snapshot)
    boxes = _without_rivals(found.boxes[found.boxes.score >= _FAINTEST])
    update = Update(snapshot, watch.progress)
    update.put([as_labeler(PROPOSALS, replace(found, boxes=boxes), snapshot.settings)])
    change = update.finish()
    unjudged = len(images.images) - len(found.images)
    notes = (f"The model could not judge {counted(unjudged, 'image')}, which stay unlabelled.",) * bool(
        unjudged
    )
    said = f"{run.name} proposes {boxes_on_images(len(boxes), len(found.images))}."
    return replace(change, lines=(said,) if change.lines else (), notes=notes)


def add_inspected(snapshot: Snapshot, inspected: Dataset, progress: Progress = no_progress) -> Change:
    """Plan to add an inspection's folder as a batch, with its boxes as proposals.

    A box without a score is one that the expert corrected there, and becomes a box that they drew.
    """
    update = Update(snapshot, progress)
    update.rescan([(inspected.image_root, None)])
    states = zip(snapshot.images, image_states(snapshot).tolist(), strict=True)
    worked_on = {image.key for image, state in states if state > ImageState.PROPOSED}
    by_file = {
        image.file_in(snapshot.image_root): image for image in update.images if image.key not in worked_on
    }
    own = [by_file.get(image.file_in(inspected.image_root).resolve()) for image in inspected.images]
    same = [
        one is not None and one.digest == image.digest
        for one, image in zip(own, inspected.images, strict=True)
    ]
    found = _known_classes(inspected.select(same), snapshot)
    found = replace(found, images=tuple(one for one, keep in zip(own, same, strict=True) if one and keep))
    if not found.images:
        raise UserError("The project has these images already, and a person has worked on each.")
    by_model = found.boxes.model_made
    update.put([as_labeler(PROPOSALS, replace(found, boxes=found.boxes[by_model]), snapshot.settings)])
    change, drawn = update.finish(), []
    for row in np.flatnonzero(~by_model).tolist():
        editor = Editor(change.after, change.after.index_of[found.images[found.boxes.image[row]].path])
        editor.draw(found.boxes.corners(row), found.classes[found.boxes.label[row]])
        drawn += editor.decisions
    kept = (f"Your corrections come along: {counted(int((~by_model).sum()), 'box')}.",) * bool(drawn)
    return replace(change, lines=(*change.lines, *kept), decisions=tuple(drawn))


def _known_classes(found: Dataset, snapshot: Snapshot) -> Dataset:
    """Drop the boxes of classes that the project has given up since the model learnt them."""
    found = with_classes(found, snapshot.classes)
    return replace(found, boxes=found.boxes[found.boxes.label < len(snapshot.classes)])


def _without_rivals(boxes: Boxes) -> Boxes:
    """Keep the best of the classes that the model gives one place, scored by its lead over the next."""
    i, j = touching_pairs(boxes.xyxy, boxes.image)
    rivals = (iou(boxes.xyxy[i], boxes.xyxy[j]) >= _RIVALS_IOU) & (boxes.label[i] != boxes.label[j])
    winner, loser = np.where(boxes.score[i] >= boxes.score[j], (i, j), (j, i))[:, rivals]
    lead = np.maximum(boxes.score - maxima(winner, boxes.score[loser], len(boxes), 0), boxes.score / 3)
    return boxes.with_columns(score=lead)[~marked(loser, len(boxes))]
