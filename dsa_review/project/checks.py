"""Settings and labels are checked before they are saved, so that a project always opens again."""

import secrets
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from dsa_review.consensus.rules.files import checked_rule
from dsa_review.consensus.settings import Settings, with_keys_for
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import touching_pairs
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.items import JOIN, REJECT

MOST_OVERLAPS = 2_000_000
_SAMPLE = 500


def checked_settings(settings: Settings) -> Settings:
    """Refuse what cannot work, tidy the class names, and give each class a key and each rule an id."""
    # In lower case these two words are answers, so a class of that name takes a capital.
    classes = tuple(
        name.capitalize() if name in (REJECT, JOIN) else name for name in map(str.strip, settings.classes)
    )
    if not classes or not all(classes):
        raise UserError("A project needs at least one class, and each class a name.")
    keys = [name_key(name) for name in classes]
    if repeated := next((name for name in classes if keys.count(name_key(name)) > 1), None):
        raise UserError(f"The class {repeated} is named twice. Letter case does not tell classes apart.")
    if settings.threshold is not None and not 0 < settings.threshold <= 1:
        raise UserError("The threshold is an IoU: more than 0, and at most 1.")
    if not all(0 < weight <= 1000 for weight in settings.weights.values()):
        raise UserError("A weight is more than 0 and at most 1,000. To leave a labeler out, remove them.")
    rules, taken = [], {""}
    for number, given in enumerate(settings.rules, 1):
        rule = checked_rule(msgspec.to_builtins(given), f"Rule {number}")
        rules.append(msgspec.structs.replace(rule, id=secrets.token_hex(4)) if rule.id in taken else rule)
        taken.add(rules[-1].id)
    keyed = with_keys_for(settings.class_names, classes)
    tidy = msgspec.structs.replace(settings, classes=classes, class_names=keyed, rules=tuple(rules))
    return msgspec.convert(msgspec.to_builtins(tidy), Settings)


def refuse_piles(labelers: Sequence[Labeler]) -> None:
    """Thousands of boxes on one spot, as from a model without suppression, would exhaust the memory."""
    totals: Counter[str] = Counter()
    for labeler in labelers:
        totals.update(dict(zip(labeler.images, np.bincount(labeler.boxes.image).tolist(), strict=False)))
    for path in (path for path, total in totals.items() if total**2 > 2 * MOST_OVERLAPS):
        own = [
            one.boxes.xyxy[one.boxes.image == one.images.index(path)]
            for one in labelers
            if path in one.images
        ]
        sample = np.random.default_rng(0).permutation(np.concatenate(own))[:_SAMPLE]
        overlaps = len(touching_pairs(sample, np.zeros(_SAMPLE, np.int64))[0]) * (totals[path] / _SAMPLE) ** 2
        if overlaps > MOST_OVERLAPS:
            raise UserError(
                f"The {totals[path]:,} boxes on {path} lie on each other in about {overlaps:,.0f} pairs, "
                f"over the limit of {MOST_OVERLAPS:,}. Remove the repeated boxes from the label files."
            )
