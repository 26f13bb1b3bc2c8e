"""Everything but boxes and decisions that shapes a project's labels."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.model.images import DataBar
from dsa_review.model.names import name_key

Method = Literal["matched", "paper"]
Keep = Literal["automatic", "any", "majority", "all"]
DEFAULT_THRESHOLDS: dict[Method, float] = {"matched": 0.27, "paper": 0.5}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Says how imported boxes become labels. The log stores each version, so changes can be undone."""

    classes: tuple[str, ...] = ()
    """In the order of the digit keys and of an export's class numbers. Any other name is stray."""
    renames: dict[str, str] = {}
    """A labeler's class name, as its `name_key`, to the name it stands for; to "" to leave its boxes out."""
    class_names: dict[str, str] = {}
    """Today's name for the key of every class there has been. Decisions and runs refer to classes by key.

    A key starts as the class's `name_key`, and is never given to another. Merged classes share a name.
    """
    method: Method = "matched"
    threshold: float | None = None
    """The overlap that makes a cluster. None is the method's own."""
    weights: dict[str, float] = {}
    """A labeler's say in votes and fused boxes, where it is not 1."""
    keep: Keep = "automatic"
    rules: tuple[Rule, ...] = ()
    checked_everything: tuple[str, ...] = ()
    """Labelers whose images without a record count as checked and empty."""
    only_recorded: tuple[str, ...] = ()
    """Labelers who vote only on images with a record, even if their tool leaves out the clean ones."""
    unlabelled_are_clean: bool = False
    """Images that nobody has a record for are exported, without boxes."""
    pixel_sizes: dict[str, float] = {}
    data_bars: dict[str, DataBar] = {}
    """These two overrule the files, by image key or subfolder. The folder "" holds all images."""

    @property
    def overlap(self) -> float:
        return self.threshold or DEFAULT_THRESHOLDS[self.method]

    def class_key(self, name: str) -> str:
        return key_of_class(self.class_names, name) or name_key(name)

    def written_name(self, name: str) -> str:
        """Find the name that means this class in a label file. It differs once its own means another."""
        candidates = (name, *self.renames)
        return next(
            (own for own in candidates if name_key(self.renames.get(name_key(own), own)) == name_key(name)),
            name,
        )

    def class_name(self, key: str) -> str:
        """Find today's name of a class by its key, or by the name under which format 1 stored it."""
        return self.class_names.get(name_key(key), key)


def key_of_class(class_names: dict[str, str], name: str) -> str | None:
    """Find the key of the class that has this name today. Of merged classes, prefer the one it came from."""
    keys = [key for key, own in class_names.items() if name_key(own) == name_key(name)]
    return name_key(name) if name_key(name) in keys else next(iter(keys), None)


def with_keys_for(class_names: dict[str, str], classes: Sequence[str]) -> dict[str, str]:
    """Give a key to each class that has none, and spell the others' names as `classes` does."""
    spelled = {name_key(name): name for name in classes}
    result = {key: spelled.get(name_key(name), name) for key, name in class_names.items()}
    for key, name in spelled.items():
        if name not in result.values():
            # A class that was merged into another takes its key back. A renamed one keeps it.
            while key in result and key_of_class(result, result[key]) == key:
                key += "+"
            result[key] = name
    return result
