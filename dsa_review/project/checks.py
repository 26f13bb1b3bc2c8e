"""Settings are checked before they are saved, so that a project always opens again."""

import secrets

import msgspec

from dsa_review.consensus.rules.files import checked_rule
from dsa_review.consensus.settings import Settings, with_keys_for
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key
from dsa_review.project.items import JOIN, REJECT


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
