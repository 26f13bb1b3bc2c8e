"""The expert's rules applied to a model's predictions."""

from collections.abc import Sequence

import numpy as np

from dsa_review.consensus.basis import SiteFinder
from dsa_review.consensus.rules.apply import RuleContext, RuleResult, Subjects
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model.boxes import Boxes
from dsa_review.model.images import ImageInfo


def skipped_on_predictions(rules: Sequence[Rule]) -> list[Rule]:
    """List the rules that are on but ask about labelers or support."""
    return [rule for rule in rules if rule.enabled and rule.needs_labelers]


def run_on_predictions(
    predictions: Boxes,
    names: Sequence[str],
    images: Sequence[ImageInfo],
    rules: Sequence[Rule],
    floor: float,
    sites: SiteFinder | None = None,
) -> RuleResult:
    """Run rules over a model's boxes, of which only those from a score of `floor` act on others.

    A box without a score is the expert's: it acts on the others, and is never changed.
    """
    partitions, partition = np.unique([image.partition for image in images], return_inverse=True)
    frame = np.array([(image.width, image.height) for image in images], float).reshape(-1, 2)
    everything, nobody = np.ones(len(predictions), bool), np.empty(0, np.int64)
    subjects = Subjects(
        predictions,
        predictions.image,
        everything,
        ~predictions.model_made,
        ~(predictions.score < floor),
        nobody,
        nobody,
        nobody,
    )
    usable = [rule for rule in rules if not rule.needs_labelers]
    return RuleResult(
        subjects, RuleContext(names, frame, partition, partitions.tolist(), sites=sites), usable
    )


def apply_to_predictions(
    predictions: Boxes,
    names: Sequence[str],
    images: Sequence[ImageInfo],
    rules: Sequence[Rule],
    floor: float,
    sites: SiteFinder | None = None,
) -> Boxes:
    result = run_on_predictions(predictions, names, images, rules, floor, sites)
    return result.boxes[result.alive]
