"""Everything but boxes and decisions that shapes a project's labels."""

from typing import Literal

import msgspec

from dsa_review.consensus.rules.kinds import Rule

Method = Literal["matched", "paper"]
Keep = Literal["automatic", "any", "majority", "all"]
DEFAULT_THRESHOLDS: dict[Method, float] = {"matched": 0.27, "paper": 0.5}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    classes: tuple[str, ...] = ()
    """In the order of the digit keys and of an export's class numbers. Any other name is stray."""
    renames: dict[str, str] = {}
    """A labeler's class name, as its `name_key`, to the name it stands for; to "" to leave its boxes out."""
    method: Method = "matched"
    threshold: float | None = None
    """The overlap that makes a cluster. None is the method's own."""
    weights: dict[str, float] = {}
    """A labeler's say in votes and fused boxes, where it is not 1."""
    keep: Keep = "automatic"
    rules: tuple[Rule, ...] = ()
    checked_everything: tuple[str, ...] = ()
    """Labelers whose images without a record count as checked and empty."""
    unlabelled_are_clean: bool = False
    """Images that nobody has a record for are exported, without boxes."""

    @property
    def overlap(self) -> float:
        return self.threshold or DEFAULT_THRESHOLDS[self.method]
