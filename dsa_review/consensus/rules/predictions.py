"""The expert's rules applied to a model's predictions."""

from collections.abc import Sequence

import numpy as np

from dsa_review.consensus.rules.apply import RuleContext, RuleResult, Subjects
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model.boxes import Boxes
from dsa_review.model.images import ImageInfo


def skipped_on_predictions(rules: Sequence[Rule]) -> list[Rule]:
    """The rules that are on but ask about labelers or support."""
    return [rule for rule in rules if rule.enabled and rule.needs_labelers]


def apply_to_predictions(
    predictions: Boxes, names: Sequence[str], images: Sequence[ImageInfo], rules: Sequence[Rule], floor: float
) -> Boxes:
    """Only a prediction with a score of `floor` or more merges with or removes another."""
    partitions, partition = np.unique([image.partition for image in images], return_inverse=True)
    frame = np.array([(image.width, image.height) for image in images], float).reshape(-1, 2)
    everything, nobody = np.ones(len(predictions), bool), np.empty(0, np.int64)
    subjects = Subjects(
        predictions,
        predictions.image,
        everything,
        ~everything,
        predictions.score >= floor,
        nobody,
        nobody,
        nobody,
    )
    usable = [rule for rule in rules if not rule.needs_labelers]
    after_rules = RuleResult(subjects, RuleContext(names, frame, partition, partitions.tolist()), usable)
    return after_rules.boxes[after_rules.alive]
