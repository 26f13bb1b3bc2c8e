"""Letting a trained model propose the boxes of new images, for the expert to correct."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dsa_review.consensus.derivation import SURE_SCORE
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.runs import Run
from dsa_review.detector.sources import project_images, require_images
from dsa_review.detector.tables import with_classes
from dsa_review.editing.editor import Editor
from dsa_review.importing.proposals import as_labeler
from dsa_review.importing.updates import Change, Update
from dsa_review.jobs.dispatch import UNWATCHED, Watch
from dsa_review.lattice.measurement import Measurement
from dsa_review.lattice.site_boxes import box_at, held_sites
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.geometry import area, grown, intersection, iou, touching_pairs
from dsa_review.model.groups import marked, maxima
from dsa_review.model.opinions import Span
from dsa_review.model.wording import boxes_on_images, counted
from dsa_review.project.contents import PROPOSALS
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

_FAINTEST = 0.1
_RIVALS_IOU = 0.5
_ODD_SITE_SCORE = 0.3
_OPENNESS_SLACK = 0.05
_SAMPLED_BOXES, _FEWEST_HOLES = 500, 10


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
    numbers = [snapshot.index_of[image.path] for image in found.images]
    snapshot.measurements.measure_missing(watch.progress, numbers)
    usual = _usual_openness(snapshot, watch.progress)
    boxes = Boxes.concat(
        [
            proposals_on(
                found.boxes[found.boxes.rows_of_image(own)], snapshot.measurements.of(image), own, usual
            )
            for own, image in enumerate(numbers)
        ]
    )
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


def proposals_on(predictions: Boxes, lattice: Measurement, image: int, usual: Mapping[int, Span]) -> Boxes:
    """Turn one image's predictions, down to the faintest, into one proposal for each likely defect.

    The lattice settles doubts: a faint box on sound holes goes, and failed sites without a box get one.
    It also raises them: a hole whose openness is `usual` for another class only is proposed as that.
    """
    boxes = _without_rivals(predictions[predictions.score >= _FAINTEST])
    if not lattice.pitch:
        return boxes
    holds_failed = held_sites(lattice, boxes.xyxy).failed > 0
    boxes = boxes[(boxes.score >= SURE_SCORE) | holds_failed]
    passed_over = lattice.failed & lattice.inside(lattice.pitch / 2)
    passed_over[lattice.sites_in(grown(boxes.xyxy, lattice.pitch / 4))[1]] = False
    for site in np.flatnonzero(passed_over).tolist():
        if passed_over[site] and (box := box_at(lattice, *lattice.xy[site])) is not None:
            passed_over[lattice.sites_in(box)[1]] = False
            likeness = iou(predictions.xyxy, box) * predictions.score
            label = predictions.label[likeness.argmax()] if len(likeness) else 0
            boxes = Boxes.concat([boxes, Boxes.of(box, image, label, score=_ODD_SITE_SCORE)])
    held, label, score = held_sites(lattice, boxes.xyxy), boxes.label.copy(), boxes.score.copy()
    for row in np.flatnonzero((held.failed == 1) & np.isin(label, list(usual))).tolist():
        distance = {
            own: max(low - held.openness[row], held.openness[row] - high)
            for own, (low, high) in usual.items()
        }
        best = min(distance, key=distance.__getitem__)
        if distance[label[row]] > max(distance[best], 0) + _OPENNESS_SLACK:
            label[row], score[row] = best, min(score[row], _ODD_SITE_SCORE)
    return boxes.with_columns(label=label, score=score)


def _usual_openness(snapshot: Snapshot, progress: Progress) -> dict[int, Span]:
    """Find the middle 80 % of the openness of each class whose boxes hold one failed site as a rule."""
    final = snapshot.whole.final
    final = final[(image_states(snapshot) == ImageState.DONE)[final.image]]
    final = final[np.isin(final.image, np.unique(final.image)[:: len(final) // _SAMPLED_BOXES + 1])]
    snapshot.measurements.measure_missing(progress, np.unique(final.image).tolist())
    held, usual = snapshot.measurements.held_by(final), {}
    for label in range(len(snapshot.classes)):
        single = held.openness[(final.label == label) & (held.failed == 1)]
        if len(single) >= max(_FEWEST_HOLES, (final.label == label).sum() / 2):
            low, high = np.quantile(single, (0.1, 0.9)).tolist()
            usual[label] = low, high
    return usual


def _without_rivals(boxes: Boxes) -> Boxes:
    """Drop each box that is only the model's second thought about a better one.

    Where that second thought is another class, the better box is scored by its lead.
    """
    i, j = touching_pairs(boxes.xyxy, boxes.image)
    better, worse = np.where(boxes.score[i] >= boxes.score[j], (i, j), (j, i))
    a, b = boxes.xyxy[better], boxes.xyxy[worse]
    same_class = boxes.label[better] == boxes.label[worse]
    rivals = ~same_class & (iou(a, b) >= _RIVALS_IOU)
    nested = intersection(a, b) >= _RIVALS_IOU * np.minimum(area(a), area(b))
    repeats = same_class & nested & (boxes.score[worse] < SURE_SCORE)
    runner_up = maxima(better[rivals], boxes.score[worse[rivals]], len(boxes), 0.0)
    lead = np.maximum(boxes.score - runner_up, boxes.score / 3)
    return boxes.with_columns(score=lead)[~marked(worse[rivals | repeats], len(boxes))]
