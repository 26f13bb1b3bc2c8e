"""What a model makes of the pixels at one place. An opinion feeds suggestions, and never changes a label."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec

from dsa_review.model.boxes import Corners

NO_DEFECT = ""
"""Stands for "not a defect" among the keys of classes."""
Examiner = Literal["examine", "audit"]
Span = tuple[float, float]


class Opinion(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Gives the chance of each answer at one place, from the pixels and the votes together."""

    image: str
    """The image's key."""
    box: Corners
    chances: dict[str, float]
    """By the key of the class, and NO_DEFECT. What is left of 1 goes to the place as it is."""
    box_id: int = 0
    """The box that it is about, or 0 for a place that nobody marked."""
    members: int | None = None
    """How many of the labelers' boxes stood behind that box. With others, the opinion lapses."""
    seen: tuple[str, float] | None = None
    """The likeliest answer by the pixels alone, and its chance."""
    openness: float | None = None
    """Of the hole, if the box holds just one."""
    failed_sites: int | None = None
    """In a box that holds several."""
    alike: tuple[int, ...] = ()
    """The `Examination.examples` that look most like it, the closest first."""


class AgreedBox(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Points at a box that the labelers agree on, by the keys of its image and its class."""

    image: str
    box: Corners
    label: str


class Examination(msgspec.Struct, frozen=True, kw_only=True):
    """Holds the opinions from one run of `examine` or `audit`. Places beyond all doubt are left out."""

    examiner: Examiner
    opinions: tuple[Opinion, ...]
    other_errors: float | None = None
    """The errors to be expected in those places, and from boxes that fit their defect badly."""
    examples: tuple[AgreedBox, ...] = ()
    openness: dict[str, Span] = {}
    failed_sites: dict[str, Span] = {}
    """By answer, the range that holds nine in ten of the agreed boxes."""
    inputs: str = ""
    """A digest of the images, boxes and settings that it saw."""
    answers: int = 0
    """How many of the expert's decisions it learned from."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Opinions:
    """Holds the last examination by each examiner, the newest last."""

    examinations: tuple[Examination, ...] = ()

    def adding(self, new: Examination) -> Opinions:
        return Opinions((*(one for one in self.examinations if one.examiner != new.examiner), new))

    @cached_property
    def by_image(self) -> dict[str, list[tuple[Opinion, Examination]]]:
        """Map an image's key to the opinions on it, the newest first."""
        found = defaultdict(list)
        for examination in reversed(self.examinations):
            for opinion in examination.opinions:
                found[opinion.image].append((opinion, examination))
        return dict(found)
