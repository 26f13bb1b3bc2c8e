"""A model's boxes as a labeler, and recognising them when a person's files bring them back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dsa_review.consensus.settings import Settings
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import Problem
from dsa_review.model.geometry import pairs_between
from dsa_review.model.labelers import Labeler, Tally
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted

_UNMOVED_PX = 1.0
"""LabelImg rounds corners, and raises an edge at 0 to 1."""


def as_labeler(name: str, predictions: Dataset, settings: Settings) -> Labeler:
    """Make a model's boxes on a project's images, under today's class names, the work of a labeler."""
    boxes = predictions.boxes
    used, label = np.unique(boxes.label, return_inverse=True)
    return Labeler(
        name,
        tuple(image.path for image in predictions.images),
        tuple(settings.written_name(predictions.classes[own]) for own in used),
        boxes.with_columns(label=label, id=np.zeros_like(boxes.id)),
        format="model",
        tally=Tally(kept=len(label)),
        is_model=True,
    )


def with_echoes_marked(labeler: Labeler, handed_out: Sequence[Labeler]) -> Labeler:
    """Tell what a person made of the proposals that they were given from what they left as it was.

    A file that was never saved again is no record. A box that is unchanged keeps the model's score.
    """
    if not handed_out or labeler.is_model:
        return labeler
    as_written = {digest for given in handed_out for digest in given.hashes.values()}
    saved = {path for path in labeler.images if labeler.hashes.get(labeler.file_of(path)) not in as_written}
    if untouched := len(labeler.images) - len(saved):
        notice = f"No record for {counted(untouched, 'image')} whose proposals were never saved again."
        labeler = replace(labeler.on_images(saved), problems=(*labeler.problems, Problem("", notice)))
    own, number_of = labeler.boxes, {path: number for number, path in enumerate(labeler.images)}
    score = own.score.copy()
    for given in (one.on_images(number_of) for one in handed_out):
        image = np.array([number_of[path] for path in given.images], np.int64)[given.boxes.image]
        i, j = pairs_between(own.xyxy, own.image, given.boxes.xyxy, image)
        names = [np.array(list(map(name_key, one.class_names)), object) for one in (labeler, given)]
        same = (abs(own.xyxy[i] - given.boxes.xyxy[j]) <= _UNMOVED_PX).all(axis=1)
        same &= names[0][own.label[i]] == names[1][given.boxes.label[j]]
        score[i[same]] = given.boxes.score[j[same]]
    return replace(labeler, boxes=own.with_columns(score=score))
