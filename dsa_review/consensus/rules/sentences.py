"""A rule as a sentence with fields. The editor shows the fields; everything else shows the text."""

from dataclasses import dataclass
from string import Formatter
from typing import Any, Literal

from msgspec.structs import replace

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule, SizeStatistic

FieldType = Literal[
    "classes", "class", "labeler", "percent", "area", "pixels", "ratio", "iou", "count", "choice"
]


@dataclass(frozen=True)
class Field:
    name: str
    """The rule's attribute; `size.classes` reaches into a statistic."""
    type: FieldType
    value: Any
    choices: tuple[str, ...] = ()

    def __str__(self) -> str:
        match self.type:
            case "classes":
                return ", ".join(self.value) or "any class"
            case "labeler":
                return self.value or "the labeler who drew it"
            case "percent":
                return f"{self.value * 100:g} %"
            case "area":
                return f"{self.value:,.0f} px²"
            case "pixels":
                return f"{self.value:g} px"
            case "ratio" | "iou":
                return f"{self.value:g}"
        return str(self.value)


@dataclass(frozen=True)
class Form:
    """One way to word a rule, as the editor offers it."""

    title: str
    template: str


REMOVE_INSIDE = Form(
    "Remove inside", "Remove {classes:classes} at least {share:percent} inside {containers:classes}"
)
MERGE_OVERLAPPING = Form(
    "Merge overlapping", "Merge {classes:classes} that overlap by IoU {min_iou:iou} or more"
)
MERGE_NEARBY = Form("Merge nearby", "Merge {classes:classes} that lie within {within:pixels} of each other")
BY_NUMBER = Form(
    "Reclassify by size",
    "Turn {classes:classes} into {larger:class} if larger than {size:area} else into {otherwise:class}",
)
BY_STATISTIC = Form(
    "Reclassify by a labeler's sizes",
    "Turn {classes:classes} into {larger:class} if larger than the {size.statistic:largest|median|smallest} "
    "{size.classes:classes} of {size.labeler:labeler} else into {otherwise:class}",
)
RENAME = Form("Rename a class", "Rename {classes:classes} to {to:class}")
BY_SIZE = Form("Remove by size", "Remove {classes:classes} {side:smaller|larger} than {size:area}")
BY_SHAPE = Form("Remove by shape", "Remove {classes:classes} more than {ratio:ratio} times as long as wide")
BY_SUPPORT = Form(
    "Remove by support", "Remove {classes:classes} drawn by fewer than {fewer_than:count} labelers"
)
BY_POSITION = Form(
    "Remove at an edge or data bar",
    "Remove {classes:classes} within {margin:pixels} of {edge:any|top|bottom|left|right} edge",
)
_ONLY_FORM: dict[type, Form] = {
    kinds.RemoveInside: REMOVE_INSIDE,
    kinds.Rename: RENAME,
    kinds.RemoveBySize: BY_SIZE,
    kinds.RemoveByShape: BY_SHAPE,
    kinds.RemoveBySupport: BY_SUPPORT,
    kinds.RemoveByPosition: BY_POSITION,
}


def form_of(rule: Rule) -> Form:
    if isinstance(rule, kinds.Merge):
        return MERGE_OVERLAPPING if rule.within is None else MERGE_NEARBY
    if isinstance(rule, kinds.ReclassifyBySize):
        return BY_STATISTIC if isinstance(rule.size, SizeStatistic) else BY_NUMBER
    return _ONLY_FORM[type(rule)]


def parts(rule: Rule) -> list[str | Field]:
    """The words and fields of the rule's sentence, without its limits to partitions or labelers."""
    result: list[str | Field] = []
    for words, name, spec, _ in Formatter().parse(form_of(rule).template):
        result += [words.strip()] if words.strip() else []
        if name and spec:
            value: Any = rule
            for step in name.split("."):
                value = getattr(value, step)
            field_type: Any = "choice" if "|" in spec else spec
            result.append(Field(name, field_type, value, tuple(spec.split("|")) if "|" in spec else ()))
    return result


def with_field(rule: Rule, name: str, value: Any) -> Rule:
    """The rule with one field changed. Also takes `partitions`, `labelers` and `enabled`."""
    outer, _, inner = name.partition(".")
    return replace(rule, **{outer: replace(getattr(rule, outer), **{inner: value}) if inner else value})


def sentence(rule: Rule) -> str:
    text = " ".join(map(str, parts(rule))).replace(" else into", ", else into")
    if rule.partitions:
        text += f", only in {', '.join(name or 'the top folder' for name in rule.partitions)}"
    if rule.labelers:
        text += f", if only {', '.join(rule.labelers)} drew them"
    return text


def starting_rules(small: str, large: str, size: float, stray: str | None = None) -> list[Rule]:
    """A rule of each form to begin with, given a small class, a large one and a size between them."""
    odd = (stray or small,)
    return [
        kinds.RemoveInside(classes=(small,), containers=(large,)),
        kinds.Merge(classes=(large,)),
        kinds.Merge(classes=(large,), within=5.0),
        kinds.ReclassifyBySize(classes=odd, size=size, larger=large, otherwise=small),
        kinds.ReclassifyBySize(
            classes=odd, size=SizeStatistic(classes=(small,)), larger=large, otherwise=small
        ),
        kinds.Rename(classes=odd, to=large),
        kinds.RemoveBySize(classes=(small,), size=float(round(size / 10))),
        kinds.RemoveByShape(classes=(small,)),
        kinds.RemoveBySupport(classes=(small,)),
        kinds.RemoveByPosition(),
    ]
