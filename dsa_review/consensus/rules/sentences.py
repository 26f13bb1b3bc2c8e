"""A rule as a sentence with fields. The editor shows the fields; everything else shows the text."""

from dataclasses import dataclass
from string import Formatter
from typing import Any, Literal

from msgspec.structs import replace

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.kinds import Rule, SizeStatistic
from dsa_review.lattice.measurement import CLOSED_BELOW, FAILED_BELOW

FieldType = Literal[
    "classes", "class", "labeler", "percent", "area", "pixels", "ratio", "iou", "count", "choice"
]


TOUCHING = kinds.Merge().min_iou
"""The overlap that any two boxes have if they touch at all."""


@dataclass(frozen=True)
class Field:
    """Holds one value of a rule that the expert can change in its sentence."""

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
            case "ratio":
                return f"{self.value:g}"
            case "iou":
                return "touch" if self.value <= TOUCHING else f"overlap by IoU {self.value:g} or more"
        return str(self.value)


def parts(rule: Rule) -> list[str | Field]:
    """Split a rule's sentence into words and fields, without its limits to partitions or labelers."""
    result: list[str | Field] = []
    for words, name, spec, _ in Formatter().parse(rule.form.template):
        result += [words.strip()] if words.strip() else []
        if name and spec:
            value: Any = rule
            for step in name.split("."):
                value = getattr(value, step)
            field_type: Any = "choice" if "|" in spec else spec
            result.append(Field(name, field_type, value, tuple(spec.split("|")) if "|" in spec else ()))
    return result


def names_in(rule: Rule, *types: FieldType) -> tuple[str, ...]:
    """List the names that the rule's sentence holds in fields of these types."""
    values = (part.value for part in parts(rule) if isinstance(part, Field) and part.type in types)
    return tuple(
        name for value in values if value for name in ((value,) if isinstance(value, str) else value)
    )


def class_names(rule: Rule) -> tuple[str, ...]:
    return names_in(rule, "class", "classes")


def with_field(rule: Rule, name: str, value: Any) -> Rule:
    """Change one field of a rule. It may also be `partitions`, `labelers` or `enabled`."""
    outer, _, inner = name.partition(".")
    return replace(rule, **{outer: replace(getattr(rule, outer), **{inner: value}) if inner else value})


def sentence(rule: Rule) -> str:
    text = " ".join(map(str, parts(rule))).replace(" else into", ", else into")
    if rule.partitions:
        text += f", only in {', '.join(name or 'the top folder' for name in rule.partitions)}"
    if rule.labelers:
        text += f", if only {', '.join(rule.labelers)} drew them"
    return text


def starting_rules(small: str, second: str, large: str, size: float, stray: str | None = None) -> list[Rule]:
    """Make a rule of each form to begin with, given two small classes, a large one and a size between."""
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
        kinds.ReclassifyByOpenness(
            classes=tuple(dict.fromkeys((small, second))),
            openness=CLOSED_BELOW,
            less_open=small,
            otherwise=second,
        ),
        kinds.ReclassifyBySites(classes=odd, sites=2, larger=large, otherwise=small),
        kinds.RemoveByOpenness(classes=(small,), openness=FAILED_BELOW),
        kinds.RemoveBySites(classes=(large,), sites=2),
        kinds.Snap(),
    ]
