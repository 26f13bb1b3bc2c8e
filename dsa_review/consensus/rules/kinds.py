"""The kinds of rule. A rule is data: names and numbers, never code.

Each kind declares its wording and its traits here, and `apply.py` carries it out.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

from dsa_review.lattice.site_boxes import SITE_BOX
from dsa_review.model.names import name_key

Share = Annotated[float, Meta(gt=0, le=1)]
Pixels = Annotated[float, Meta(ge=0, le=1e12)]
Count = Annotated[int, Meta(ge=1, le=10_000)]
Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[tuple[Name, ...], Meta(min_length=1)]
Statistic = Literal["largest", "median", "smallest"]
Edge = Literal["any", "top", "bottom", "left", "right"]
SiteState = Literal["closed", "failed"]
Quantity = Literal["area", "openness", "closed", "failed"]
Effect = Literal["reclassify", "merge", "reshape", "remove"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
"""In the order in which rules are best applied."""


class Form(NamedTuple):
    """Words a rule as a sentence. In the template, `{attribute:type}` is a field of the editor."""

    title: str
    template: str


class BaseRule(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    """Holds the limits that every rule can have, and the traits by which other code treats its kind."""

    effect: ClassVar[Effect] = "remove"
    forms: ClassVar[tuple[Form, ...]]
    by_neighbours: ClassVar[bool] = False
    """The rule leaves a box alone unless another box is near."""
    needs_lattice: ClassVar[bool] = False
    """The rule asks about the sites in a box, and leaves alone a box that holds none."""
    limit: ClassVar[str] = ""
    """The attribute, if any, that the editor lets the expert drag on a distribution."""

    classes: tuple[Name, ...] = ()
    """The classes of the boxes that the rule changes. Empty means all."""
    partitions: tuple[str, ...] = ()
    """If any, only images in these partitions."""
    labelers: tuple[Name, ...] = ()
    """If any, only boxes that nobody else drew."""
    enabled: bool = True
    id: str = ""
    """What an exception names. The project gives it."""

    @property
    def form(self) -> Form:
        return self.forms[0]

    @property
    def needs_labelers(self) -> bool:
        """Tell whether the rule asks who drew a box, which a prediction cannot say."""
        return bool(self.labelers)

    @property
    def range_px(self) -> float:
        """Give the widest gap across which the rule lets one box affect another."""
        return 0.0

    @property
    def growth_pitches(self) -> float:
        """Tell how far the rule can move a box's edge outwards."""
        return 0.0

    @property
    def quantity(self) -> Quantity:
        """Name the quantity that `limit` limits."""
        return "area"

    @property
    def acting_classes(self) -> tuple[str, ...]:
        """List the other classes whose boxes make the rule act."""
        return ()


class RemoveInside(BaseRule, frozen=True, kw_only=True, tag="remove_inside"):
    """Removes boxes that have at least `share` of their area inside a box of the `containers`."""

    forms = (
        Form(
            "Remove inside", "Remove {classes:classes} at least {share:percent} inside {containers:classes}"
        ),
    )
    by_neighbours = True
    containers: Names
    share: Share = 0.5

    @property
    def acting_classes(self) -> tuple[str, ...]:
        return self.containers


class Merge(BaseRule, frozen=True, kw_only=True, tag="merge"):
    """Replaces boxes of one class by the box that covers them, until no two qualify."""

    effect = "merge"
    forms = (
        Form("Merge overlapping", "Merge {classes:classes} that {min_iou:iou}"),
        Form("Merge nearby", "Merge {classes:classes} that lie within {within:pixels} of each other"),
    )
    by_neighbours = True
    min_iou: Share = 0.0001
    within: Pixels | None = None
    """If set, boxes this many pixels apart or closer merge, and `min_iou` is not used."""

    @property
    def form(self) -> Form:
        return self.forms[self.within is not None]

    @property
    def range_px(self) -> float:
        return self.within or 0.0


class SizeStatistic(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Takes a size limit from one labeler's own boxes of some classes."""

    classes: Names
    statistic: Statistic = "largest"
    labeler: Name | None = None
    """None means the labeler who drew the box."""


class ReclassifyBySize(BaseRule, frozen=True, kw_only=True, tag="reclassify_by_size"):
    """Gives boxes one class if their area exceeds `size` (px²), and another if not."""

    effect = "reclassify"
    forms = (
        Form(
            "Reclassify by size",
            "Turn {classes:classes} into {larger:class} if larger than {size:area} "
            "else into {otherwise:class}",
        ),
        Form(
            "Reclassify by a labeler's sizes",
            "Turn {classes:classes} into {larger:class} if larger than the "
            "{size.statistic:largest|median|smallest} {size.classes:classes} of {size.labeler:labeler} "
            "else into {otherwise:class}",
        ),
    )
    limit = "size"
    size: Pixels | SizeStatistic
    larger: Name
    otherwise: Name

    @property
    def form(self) -> Form:
        return self.forms[isinstance(self.size, SizeStatistic)]

    @property
    def needs_labelers(self) -> bool:
        return bool(self.labelers) or isinstance(self.size, SizeStatistic)


class Rename(BaseRule, frozen=True, kw_only=True, tag="rename"):
    """Gives boxes another class."""

    effect = "reclassify"
    forms = (Form("Rename a class", "Rename {classes:classes} to {to:class}"),)
    to: Name


class RemoveBySize(BaseRule, frozen=True, kw_only=True, tag="remove_by_size"):
    """Removes boxes whose area is below or above `size` (px²)."""

    forms = (Form("Remove by size", "Remove {classes:classes} {side:smaller|larger} than {size:area}"),)
    limit = "size"
    size: Pixels
    side: Literal["smaller", "larger"] = "smaller"


class RemoveByShape(BaseRule, frozen=True, kw_only=True, tag="remove_by_shape"):
    """Removes boxes whose long side is more than `ratio` times the short one."""

    forms = (
        Form("Remove by shape", "Remove {classes:classes} more than {ratio:ratio} times as long as wide"),
    )
    ratio: Annotated[float, Meta(ge=1, le=1e6)] = 3.0


class RemoveBySupport(BaseRule, frozen=True, kw_only=True, tag="remove_by_support"):
    """Removes boxes that too few labelers drew."""

    forms = (
        Form("Remove by support", "Remove {classes:classes} drawn by fewer than {fewer_than:count} labelers"),
    )
    fewer_than: Count = 2

    @property
    def needs_labelers(self) -> bool:
        return True


class RemoveByPosition(BaseRule, frozen=True, kw_only=True, tag="remove_by_position"):
    """Removes boxes that reach to within `margin` of an edge. A data bar is a bottom margin."""

    forms = (
        Form(
            "Remove at an edge or data bar",
            "Remove {classes:classes} within {margin:pixels} of {edge:any|top|bottom|left|right} edge",
        ),
    )
    edge: Edge = "any"
    margin: Pixels = 0.0


class OpennessRule(BaseRule, frozen=True, kw_only=True):
    """Compares the openness of the least open site in each box with a limit."""

    needs_lattice = True
    limit = "openness"
    openness: Share

    @property
    def quantity(self) -> Quantity:
        return "openness"


class SiteCountRule(BaseRule, frozen=True, kw_only=True):
    """Compares the number of closed sites in each box with a limit. Failed ones include the partly closed."""

    needs_lattice = True
    limit = "sites"
    sites: Count
    state: SiteState = "closed"

    @property
    def quantity(self) -> Quantity:
        return self.state


class ReclassifyByOpenness(OpennessRule, frozen=True, kw_only=True, tag="reclassify_by_openness"):
    """Gives boxes one class if they are less open than `openness`, and another if not."""

    effect = "reclassify"
    forms = (
        Form(
            "Reclassify by openness",
            "Turn {classes:classes} into {less_open:class} if less than {openness:percent} open "
            "else into {otherwise:class}",
        ),
    )
    less_open: Name
    otherwise: Name


class ReclassifyBySites(SiteCountRule, frozen=True, kw_only=True, tag="reclassify_by_sites"):
    """Gives boxes one class if they hold at least `sites` such sites, and another if not."""

    effect = "reclassify"
    forms = (
        Form(
            "Reclassify by closed sites",
            "Turn {classes:classes} into {larger:class} if they hold {sites:count} or more "
            "{state:closed|failed} sites else into {otherwise:class}",
        ),
    )
    larger: Name
    otherwise: Name


class RemoveByOpenness(OpennessRule, frozen=True, kw_only=True, tag="remove_by_openness"):
    """Removes boxes that are more, or less, open than `openness`."""

    forms = (
        Form("Remove by openness", "Remove {classes:classes} {side:more|less} than {openness:percent} open"),
    )
    side: Literal["more", "less"] = "more"


class RemoveBySites(SiteCountRule, frozen=True, kw_only=True, tag="remove_by_sites"):
    """Removes boxes that hold fewer, or more, than `sites` such sites."""

    forms = (
        Form(
            "Remove by closed sites",
            "Remove {classes:classes} that hold {side:fewer|more} than {sites:count} "
            "{state:closed|failed} sites",
        ),
    )
    side: Literal["fewer", "more"] = "fewer"


class Snap(BaseRule, frozen=True, kw_only=True, tag="snap"):
    """Redraws boxes around the failed sites that they hold, each site `width` pitches wide."""

    effect = "reshape"
    forms = (
        Form(
            "Snap to sites", "Snap {classes:classes} to their sites, each {width:percent} of the pitch wide"
        ),
    )
    needs_lattice = True
    width: Share = SITE_BOX

    @property
    def growth_pitches(self) -> float:
        return self.width / 2


Rule = (
    RemoveInside
    | Merge
    | ReclassifyBySize
    | Rename
    | RemoveBySize
    | RemoveByShape
    | RemoveBySupport
    | RemoveByPosition
    | ReclassifyByOpenness
    | ReclassifyBySites
    | RemoveByOpenness
    | RemoveBySites
    | Snap
)

_CLASS_FIELDS = ("classes", "containers", "to", "larger", "less_open", "otherwise", "size")


def with_renamed_classes(rules: Sequence[Rule], names: Mapping[str, str]) -> tuple[Rule, ...]:
    """Rewrite rules for new class names, which are given for every class by its old name.

    A rule that tells two classes apart does not follow their merge: it would reach boxes that it never meant.
    """
    moves = {name_key(old): new for old, new in names.items()}

    def renamed(rule: Rule) -> Rule:
        staying = {name_key(name) for name in parted_classes(rule, names)}
        own = {old: new for old, new in moves.items() if old not in staying}
        return msgspec.convert(_renamed(msgspec.to_builtins(rule), own), Rule)

    return tuple(map(renamed, rules))


def parted_classes(rule: Rule, names: Mapping[str, str]) -> list[str]:
    """List the classes that a rule picks out, and that `names` merge into one which it does not pick."""
    target = {name_key(old): name_key(new) for old, new in names.items()}
    statistic = getattr(getattr(rule, "size", None), "classes", ())

    def is_parted(key: str, listed: Sequence[str]) -> bool:
        merged = {old for old, new in target.items() if new == target.get(key) != key}
        return not merged <= set(map(name_key, listed))

    lists = rule.classes, rule.acting_classes, statistic
    return [name for listed in lists for name in listed if is_parted(name_key(name), listed)]


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(one, names) if key in _CLASS_FIELDS else one for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(_renamed(one, names) for one in value))
    return names.get(name_key(value), value) if isinstance(value, str) else value
