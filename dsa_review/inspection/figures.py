"""The figures that an engineer reports: rates by group and class, and comparisons of two groups."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from dsa_review.detector.metrics import Estimate
from dsa_review.inspection import intervals
from dsa_review.inspection.defects import closed_sites_left_out, defects_of
from dsa_review.inspection.groups import NOT_IN_TABLE, group_names
from dsa_review.inspection.store import Inspection
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key

RateBasis = Literal["sites", "image", "area"]
"""What a rate is per: failed sites per million sites, defects per image, or defects per µm²."""
ALL = -1
"""As a class's number: all classes together, which is the last column."""
FEWEST_TO_COMPARE = 5
"""With fewer images in a group, nothing tells how much its images differ."""


@dataclass(frozen=True)
class GroupFigures:
    """Holds one group's totals. The lists have an entry per class, and a last one for all classes."""

    images: int
    not_judged: int
    sites: int
    defects: list[int]
    reviewed: list[int]
    """Of the defects, those that the expert has confirmed, changed or drawn."""
    failed_sites: list[int]
    area_um2: float | None
    lengths: dict[str, float]
    """The means of `cd`, `lcdu` and `pitch` over the images, each with `_px` and `_nm` where known."""


@dataclass(frozen=True)
class GroupComparison:
    """Says how many times the second group's rate the first's is."""

    first: str
    second: str
    ratio: Estimate
    enough_images: bool

    @property
    def tells_apart(self) -> bool:
        return self.enough_images and not self.ratio.low <= 1 <= self.ratio.high


@dataclass(frozen=True)
class Capture:
    """Says how the model did on its test split, at the inspection's threshold and with its rules."""

    labels: int
    found: int
    false_per_image: float


class LotFigures:
    """Counts an inspection as it stands. Where a method takes a group, None means the whole lot."""

    def __init__(self, inspection: Inspection) -> None:
        self.inspection, self.defects = inspection, defects_of(inspection)
        record, found = inspection.record, self.defects.found
        self.classes, boxes = found.classes, found.boxes
        self.closed_sites_left_out = closed_sites_left_out(inspection, self.defects)
        problems = [ImageInfo(one.file, 0, 0) for one in inspection.not_judged]
        named = group_names(record, [*found.images, *problems, *inspection.pending])
        left_out = named[len(found.images) :][: len(problems)]
        names, group = np.unique(named[: len(found.images)], return_inverse=True)
        self._members: dict[str | None, Ints] = {None: np.arange(len(found.images))}
        self._members |= {name: np.flatnonzero(group == number) for number, name in enumerate(names.tolist())}
        self._not_judged = Counter[str | None](left_out) + Counter({None: len(left_out)})
        self.groups: list[str] = sorted({*names.tolist(), *left_out})

        def per_image(weights: Floats | Ints | Flags) -> Floats:
            table = np.zeros((len(found.images), len(self.classes)))
            np.add.at(table, (boxes.image, boxes.label), weights)
            return np.column_stack([table, table.sum(axis=1)])

        self.counts, self.failed = per_image(np.ones(len(boxes))), per_image(self.defects.failed_sites)
        """Both (images, classes + 1)."""
        self._reviewed = per_image(~boxes.model_made)
        results = [inspection.results[image.digest] for image in found.images]
        measured = [
            (one.site_count, one.area, record.pixel_nm or one.pixel_nm, one.cd, one.lcdu, one.pitch)
            for one in results
        ]
        self.sites, area, self._pixel_nm, *lengths = np.array(measured, float).reshape(-1, 6).T
        self._lengths = dict(zip(("cd", "lcdu", "pitch"), lengths, strict=True))
        self._exposures: dict[RateBasis, Floats] = {
            "sites": self.sites / 1e6,
            "image": np.ones(len(results)),
            "area": np.nan_to_num(area * self._pixel_nm**2 / 1e6),
        }
        self.basis: RateBasis = "sites" if 2 * np.count_nonzero(self.sites) > len(results) else "image"
        """What the lot's leading rate is per."""
        self._rates: dict[tuple[str | None, RateBasis], list[Estimate] | None] = {}

    def totals(self, group: str | None = None) -> GroupFigures:
        images = self.images_of(group)
        lengths = {
            f"{name}_{unit}": float(np.nanmean(values))
            for name, pixels in self._lengths.items()
            for unit, values in (("px", pixels[images]), ("nm", (pixels * self._pixel_nm)[images]))
            if np.isfinite(values).any()
        }
        defects, reviewed, failed = (
            table[images].sum(axis=0).astype(int).tolist()
            for table in (self.counts, self._reviewed, self.failed)
        )
        area = float(self._exposures["area"][images].sum()) or None
        sites = int(self.sites[images].sum())
        return GroupFigures(
            len(images), self._not_judged[group], sites, defects, reviewed, failed, area, lengths
        )

    def images_of(self, group: str | None) -> Ints:
        return self._members.get(group, np.empty(0, np.int64))

    def rate(
        self, group: str | None = None, label: int = ALL, basis: RateBasis | None = None
    ) -> Estimate | None:
        """Estimate a rate. None if no image of the group has what it is per: a lattice, or a scale."""
        key = group, basis or self.basis
        if key not in self._rates:
            counts, exposure = self._sample(*key)
            self._rates[key] = intervals.rates(counts, exposure) if len(exposure) else None
        return own[label] if (own := self._rates[key]) else None

    @cached_property
    def comparable(self) -> list[str]:
        """The groups that have a leading rate."""
        return [name for name in self.groups if name != NOT_IN_TABLE and self.rate(name)]

    @property
    def leading_pair(self) -> tuple[str, ...]:
        """The two groups that the user chose, or else the only two that there are, or none."""
        chosen = self.inspection.record.compared
        if len(set(chosen) & set(self.comparable)) == 2:
            return chosen
        return tuple(self.comparable) if len(self.comparable) == 2 else ()

    def compare(self, first: str, second: str, label: int = ALL) -> GroupComparison:
        # Always drawn in one order, so that swapping the two gives exactly the inverse.
        samples = [self._sample(name, self.basis) for name in sorted((first, second))]
        ratio = intervals.ratio(*((counts[:, label], exposure) for counts, exposure in samples))
        if first > second:
            with np.errstate(divide="ignore"):
                ratio = Estimate(*(1 / np.array([ratio.value, ratio.high, ratio.low], float)).tolist())
        enough = min(len(exposure) for _, exposure in samples) >= FEWEST_TO_COMPARE
        return GroupComparison(first, second, ratio, enough)

    def capture(self, label: int = ALL) -> Capture | None:
        """Look up the model's test figures. None if it has no test split, or does not know the class."""
        record = self.inspection.record
        own = [
            one
            for one in record.model.classes
            if one.found and (label == ALL or name_key(one.name) == name_key(self.classes[label]))
        ]
        if not own:
            return None
        step = round(100 * record.confidence)
        found, false = np.sum(
            [(one.found[record.with_rules][step], one.false[record.with_rules][step]) for one in own], axis=0
        ).tolist()
        return Capture(sum(one.labels for one in own), found, false / record.model.test_images)

    def worst_first(self) -> Ints:
        """Order the images by their failed sites, and then by their defects."""
        return np.lexsort((-self.counts[:, ALL], -self.failed[:, ALL]))

    def _sample(self, group: str | None, basis: RateBasis) -> tuple[Floats, Floats]:
        exposure, images = self._exposures[basis], self.images_of(group)
        images = images[exposure[images] > 0]
        return (self.failed if basis == "sites" else self.counts)[images], exposure[images]
