"""Settings are checked before they are saved, so that a project always opens again."""

import secrets

import msgspec

from dsa_review.consensus.rules.files import checked_rule
from dsa_review.consensus.settings import Settings
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key


def checked_settings(settings: Settings) -> Settings:
    """With tidy class names and an id of its own on each rule."""
    classes = tuple(name.strip() for name in settings.classes)
    if not classes or not all(classes):
        raise UserError("A project needs at least one class, and each class a name.")
    keys = [name_key(name) for name in classes]
    if repeated := next((name for name in classes if keys.count(name_key(name)) > 1), None):
        raise UserError(f"The class {repeated} is named twice. Letter case does not tell classes apart.")
    rules, taken = [], {""}
    for number, given in enumerate(settings.rules, 1):
        rule = checked_rule(msgspec.to_builtins(given), f"Rule {number}")
        rules.append(msgspec.structs.replace(rule, id=secrets.token_hex(4)) if rule.id in taken else rule)
        taken.add(rules[-1].id)
    fields = msgspec.to_builtins(msgspec.structs.replace(settings, classes=classes, rules=tuple(rules)))
    try:
        return msgspec.convert(fields, Settings)
    except msgspec.ValidationError as error:
        raise UserError(f"That setting is out of range: {str(error).replace('$.', '')}.") from None
