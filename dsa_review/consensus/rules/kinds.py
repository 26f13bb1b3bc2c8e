"""The kinds of rule. A rule is data: names and numbers, never code."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Share = Annotated[float, Meta(gt=0, le=1)]
Pixels = Annotated[float, Meta(ge=0, le=1e12)]
Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[tuple[Name, ...], Meta(min_length=1)]
Statistic = Literal["largest", "median", "smallest"]
Edge = Literal["any", "top", "bottom", "left", "right"]


class BaseRule(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    classes: tuple[Name, ...] = ()
    """The classes of the boxes that the rule changes. None means all."""
    partitions: tuple[str, ...] = ()
    """If any, only images in these partitions."""
    labelers: tuple[Name, ...] = ()
    """If any, only boxes that nobody else drew."""
    enabled: bool = True
    id: str = ""
    """What an exception names. The project gives it."""


class RemoveInside(BaseRule, frozen=True, kw_only=True, tag="remove_inside"):
    containers: Names
    share: Share = 0.5


class Merge(BaseRule, frozen=True, kw_only=True, tag="merge"):
    """Boxes of one class become the box that covers them, until no two qualify."""

    min_iou: Share = 0.0001
    within: Pixels | None = None
    """If set, boxes this many pixels apart or closer merge, and `min_iou` is not used."""


class SizeStatistic(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    classes: Names
    statistic: Statistic = "largest"
    labeler: Name | None = None
    """None means the labeler who drew the box."""


class ReclassifyBySize(BaseRule, frozen=True, kw_only=True, tag="reclassify_by_size"):
    size: Pixels | SizeStatistic
    larger: Name
    otherwise: Name


class Rename(BaseRule, frozen=True, kw_only=True, tag="rename"):
    to: Name


class RemoveBySize(BaseRule, frozen=True, kw_only=True, tag="remove_by_size"):
    size: Pixels
    side: Literal["smaller", "larger"] = "smaller"


class RemoveByShape(BaseRule, frozen=True, kw_only=True, tag="remove_by_shape"):
    ratio: Annotated[float, Meta(ge=1, le=1e6)] = 3.0
    """Removed where the long side is more than this many times the short one."""


class RemoveBySupport(BaseRule, frozen=True, kw_only=True, tag="remove_by_support"):
    fewer_than: Annotated[int, Meta(ge=1, le=10_000)] = 2


class RemoveByPosition(BaseRule, frozen=True, kw_only=True, tag="remove_by_position"):
    """Removes boxes that reach to within `margin` of an edge. A data bar is a bottom margin."""

    edge: Edge = "any"
    margin: Pixels = 0.0


Rule = (
    RemoveInside
    | Merge
    | ReclassifyBySize
    | Rename
    | RemoveBySize
    | RemoveByShape
    | RemoveBySupport
    | RemoveByPosition
)


def needs_labelers(rule: Rule) -> bool:
    """Whether the rule asks who drew a box, which a prediction cannot say."""
    by_statistic = isinstance(rule, ReclassifyBySize) and isinstance(rule.size, SizeStatistic)
    return bool(rule.labelers) or by_statistic or isinstance(rule, RemoveBySupport)


def class_names(rule: Rule) -> tuple[str, ...]:
    """Every class that the rule names."""
    match rule:
        case RemoveInside():
            return (*rule.classes, *rule.containers)
        case Rename():
            return (*rule.classes, rule.to)
        case ReclassifyBySize():
            measured = rule.size.classes if isinstance(rule.size, SizeStatistic) else ()
            return (*rule.classes, rule.larger, rule.otherwise, *measured)
    return rule.classes
