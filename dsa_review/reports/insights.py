"""How the labelers differ, as figures that the window and the report both show."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dsa_review.consensus.agreement import Votes, ratio
from dsa_review.consensus.agreement_with_final import AgreementWithFinal
from dsa_review.consensus.fusion import OPEN
from dsa_review.consensus.reliability import estimate_reliability
from dsa_review.model.boxes import Boxes, Flags, Floats, Ints
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.geometry import area
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.habits import Contrast, Habit, contrasts, find_habits

COUNT, SHARE, CHANGE = "{:,.0f}", "{:.0%}", "{:+.0%}"
SIZES_TITLE = "Box sizes"
SIZES_READING = (
    "Each shape is widest at the sizes that the labeler drew most. The bar spans the middle half and the dot "
    "is the median. Classes whose shapes do not overlap can be told apart by a size rule."
)


@dataclass(frozen=True, eq=False)
class Selection:
    """Holds the boxes behind a bar or cell, numbered as the project's evidence is."""

    title: str
    boxes: Boxes


@dataclass(frozen=True, eq=False)
class Figure:
    """Holds a table of numbers, (rows, columns). NaN is a cell with nothing to say."""

    title: str
    reading: str
    """How to read it, in plain words."""
    corner: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Floats
    formats: Sequence[str]
    """For each column."""
    shades: Floats
    """0..1: how strongly each cell is tinted."""
    behind: Callable[[int, int], Selection | None]

    def text(self, row: int, column: int) -> str:
        value = self.values[row, column]
        return "–" if np.isnan(value) else self.formats[column].format(value).replace("%", " %")


def partition_title(name: str) -> str:
    return name or "(top folder)"


class Insights:
    """Works out all figures on the images outside the `hidden` partitions, in one batch or in all."""

    def __init__(
        self,
        snapshot: Snapshot,
        hidden: Collection[str] = (),
        progress: Progress = no_progress,
        batch: str | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.evidence = evidence = snapshot.evidence
        self.images: Flags = np.array([name not in hidden for name in evidence.partitions], bool)[
            evidence.partition
        ]
        if batch is not None:
            self.images &= [image.batch == batch for image in snapshot.images]
        self._boxes = boxes = evidence.boxes
        self._shown: Flags = self.images[boxes.image]
        self._sizes = area(boxes.xyxy)
        self.boxes_of = self._per_labeler(self._shown)
        self._violins: dict[int, dict[int, Violin]] = {}

        progress("Merging the labels", 0, 4)
        self._whole = snapshot.whole
        self.counts = self._counts()
        progress("Comparing the labelers", 1, 4)
        self._against = AgreementWithFinal(self._whole, self.images)
        progress("Comparing the labelers", 2, 4)
        self._votes = Votes(snapshot.clusters, self.images, ~self._against.removed)
        self.pairs = self._votes.pairs
        self.alpha_overall, self.alpha_class = self._votes.alpha(True), self._votes.alpha(False)
        progress("Estimating their habits", 3, 4)
        self._bias, self._compared = self._votes.size_bias(self._sizes)
        self.habits = self._habits()
        self.findings = find_habits(self._whole, self._against, self.images, self._bias)

    @cached_property
    def summary(self) -> str:
        """Say in one sentence how far the labelers agree."""
        others = ~np.eye(len(self.boxes_of), dtype=bool)
        if not (marks := self.pairs.marks[others].sum()):
            return "No two labelers have marked the same image, so there is nothing to compare."
        place, same = (table[others].sum() for table in (self.pairs.same_place, self.pairs.same_class))
        classes = f", and {100 * same / place:.0f} % of those get the same class" if place else ""
        return f"Another labeler also draws {200 * place / marks:.0f} % of a labeler's boxes{classes}."

    def examples(self, habit: Habit, count: int) -> list[Contrast]:
        return contrasts(self._whole, habit.boxes, self._boxes[self._boxes.labeler == habit.labeler], count)

    def _counts(self) -> Figure:
        evidence, merged = self.evidence, (self._whole.combined, self._whole.final)
        labelers, labels = len(evidence.labelers), len(evidence.names)
        own = _tabulate(self._boxes.labeler[self._shown], self._boxes.label[self._shown], labelers, labels)
        fused = [np.bincount(table.label[self.images[table.image]], minlength=labels) for table in merged]
        values = np.vstack([own, *fused]).astype(float)
        rows = (*evidence.labelers, "Combined", "Final")

        def behind(row: int, label: int) -> Selection:
            table = self._boxes if row < labelers else merged[row - labelers]
            wanted = self.images[table.image] & (table.label == label)
            if row < labelers:
                wanted &= table.labeler == row
            return Selection(f"{rows[row]}: {evidence.names[label]}", table[wanted])

        reading = (
            "How many boxes each labeler drew, and how many are left after merging (Combined) and after the "
            "rules and your edits (Final). If labelers saw the same images, uneven bars mean that they "
            "read a class differently."
        )
        waiting = int((self._whole.ties & self.images[self._whole.clusters.fused.image]).sum())
        reading += f" Open ties ({waiting:,}) are not counted until they are decided." if waiting else ""
        formats = [COUNT] * labels
        return Figure(
            "Label counts", reading, "Dataset", rows, evidence.names, values, formats, values * 0, behind
        )

    def violins(self, labeler: int) -> dict[int, Violin]:
        """By label, for those that the labeler used."""
        if labeler not in self._violins:
            rows = np.flatnonzero(self._shown & (self._boxes.labeler == labeler))
            sizes, labels = self._sizes[rows], self._boxes.label[rows]
            used = np.flatnonzero(np.bincount(labels)).tolist()
            self._violins[labeler] = {label: violin(sizes[labels == label]) for label in used}
        return self._violins[labeler]

    def by_size(self, labeler: int, label: int) -> Selection:
        rows = np.flatnonzero(self._shown & (self._boxes.labeler == labeler) & (self._boxes.label == label))
        title = f"{self.evidence.labelers[labeler]}: {self.evidence.names[label]}, largest first"
        return Selection(title, self._boxes[rows[np.argsort(-self._sizes[rows], kind="stable")]])

    def agreement(self, with_class: bool = True) -> Figure:
        names, values = self.evidence.labelers, self.pairs.agreement(with_class)

        def behind(first: int, second: int) -> Selection | None:
            if first == second:
                return None
            rows = self._votes.disagreements(first, second, with_class)
            return Selection(f"Where {names[first]} and {names[second]} disagree", self._boxes[rows])

        title = "Agreement on place and class" if with_class else "Agreement on place alone"
        reading = (
            f"Of the boxes that two labelers drew, the share that the other drew too, "
            f"{'with the same class' if with_class else 'whatever its class'}. Only images that both have a "
            "record for count, and no box that a rule removes."
        )
        formats = [SHARE] * len(names)
        return Figure(title, reading, "Labeler", names, names, values, formats, np.nan_to_num(values), behind)

    def confusion(self, labeler: int | None = None) -> Figure:
        """Of one labeler, or of all together."""
        evidence, against, boxes = self.evidence, self._against, self._boxes
        own = self._shown if labeler is None else self._shown & (boxes.labeler == labeler)
        missed = against.missed if labeler is None else against.missed[against.missed_by == labeler]
        rows = (*evidence.names[: evidence.class_count], "Undecided", "Not in final")
        columns = (*evidence.names, "Missed")
        values = _tabulate(against.box_outcome[own], boxes.label[own], len(rows), len(columns)).astype(float)
        values[:, -1] = np.bincount(against.outcome[missed], minlength=len(rows))
        values[against.dropped, -1] = np.nan
        who = "All labelers" if labeler is None else evidence.labelers[labeler]

        def behind(row: int, column: int) -> Selection:
            if column == len(evidence.names):
                defects = np.unique(missed[against.outcome[missed] == row])
                return Selection(f"{who} missed: {rows[row]}", self._defects(defects))
            wanted = own & (against.box_outcome == row) & (boxes.label == column)
            return Selection(f"{who} wrote {columns[column]}; consensus: {rows[row]}", boxes[wanted])

        reading = (
            "A row is the class in the final labels, and a column is what the labeler wrote there. Where the "
            "two names differ, the labeler was outvoted, or corrected by a rule or by you."
        )
        shades = np.nan_to_num(ratio(values, np.nansum(values, axis=1, keepdims=True)))
        formats = [COUNT] * len(columns)
        title = f"Class confusion: {who}"
        return Figure(title, reading, "Final ↓  Wrote →", rows, columns, values, formats, shades, behind)

    def _habits(self) -> Figure:
        evidence, against, boxes = self.evidence, self._against, self._boxes
        labelers = len(evidence.labelers)
        bias, compared, kept = self._bias, self._compared, ~against.removed
        defects, defect = np.unique(against.defect_of[kept], return_inverse=True)
        reliability = estimate_reliability(replace(evidence, boxes=boxes[kept]), defect, len(defects))
        # With nobody to compare with, the estimates would be the method's starting guesses.
        image, witness = evidence.witnesses(np.arange(len(self.images)))
        known = np.bincount(witness[evidence.voters(image) > 1], minlength=labelers) > 0
        removed = against.removed & self._shown
        table: dict[str, tuple[Floats | Ints, str]] = {
            "Images": (self.pairs.images.diagonal(), COUNT),
            "Boxes": (self.boxes_of, COUNT),
            "Misses": (np.bincount(against.missed_by, minlength=labelers), COUNT),
            "Extras, alone": (self._per_labeler(against.alone), COUNT),
            "Extras, rejected": (self._per_labeler(against.rejected), COUNT),
            "Removed by a rule": (self._per_labeler(removed), COUNT),
            "Box size": (bias, CHANGE),
            "Miss rate": (np.where(known, reliability.miss, np.nan), SHARE),
            "False marks": (np.where(known, reliability.false, np.nan), SHARE),
        }
        columns = tuple(table)
        flagged = {
            "Boxes": self._shown,
            "Extras, alone": against.alone,
            "Extras, rejected": against.rejected,
            "Removed by a rule": removed,
        }

        def behind(labeler: int, column: int) -> Selection | None:
            name, heading = evidence.labelers[labeler], columns[column]
            if heading in flagged:
                return Selection(
                    f"{name}: {heading.lower()}", boxes[flagged[heading] & (boxes.labeler == labeler)]
                )
            if heading == "Misses":
                return Selection(
                    f"{name}: misses", self._defects(against.missed[against.missed_by == labeler])
                )
            if heading == "Box size":
                rows = compared[boxes.labeler[compared] == labeler]
                return Selection(f"{name}: the sizes least like the others' first", boxes[rows])
            return None

        values = np.stack([column for column, _ in table.values()], axis=1).astype(float)
        shades = np.abs(values)
        shades[:, 2:5] = ratio(values[:, 2:5], values[:, 1:2])
        shades[:, [0, 1, 5]] = 0
        reading = (
            "A miss is a defect that most of the others drew, or you confirmed, and this labeler did not. "
            "An extra is a box that nobody else drew (alone) or that was rejected or set aside. "
            "Box size compares areas with the others' on the same defects. The last two columns are "
            "estimates per real defect, over the whole project. "
            "What a rule removes counts against nobody."
        )
        formats = [format for _, format in table.values()]
        shades = np.nan_to_num(shades).clip(0, 1)
        return Figure(
            "Habits", reading, "Labeler", evidence.labelers, columns, values, formats, shades, behind
        )

    @cached_property
    def alpha_reading(self) -> str:
        """Put Krippendorff's alpha, in its two senses, into words."""
        if np.isnan(self.alpha_overall):
            return ""
        strict = f"{self.alpha_overall:.2f} when a box that a labeler left out counts as a disagreement"
        if np.isnan(alpha := self.alpha_class):
            return f"Krippendorff's alpha is {strict}."
        verdict = (
            "agree well" if alpha >= 0.8 else "agree fairly well" if alpha >= 0.667 else "often disagree"
        )
        return (
            f"Those who drew the same defect {verdict} on its class. Krippendorff's alpha, which is 1 for "
            f"full agreement and 0 for chance, is {alpha:.2f} for the class alone, and {strict}."
        )

    def _per_labeler(self, flags: Flags) -> Ints:
        return np.bincount(self._boxes.labeler[flags], minlength=len(self.evidence.labelers))

    def _defects(self, rows: Ints) -> Boxes:
        boxes = self._whole.after_rules.boxes[rows]
        return boxes.with_columns(label=np.where(self._whole.after_rules.alive[rows], boxes.label, OPEN))


def _tabulate(row: Ints, column: Ints, rows: int, columns: int) -> Ints:
    return np.bincount(row * columns + column, minlength=rows * columns).reshape(rows, columns)


_STEPS = 48
_BINS = 256


@dataclass(frozen=True, eq=False)
class Violin:
    """Describes how the areas of some boxes are spread."""

    count: int
    quartiles: Floats
    """Smallest, first quartile, median, third quartile and largest, in px²."""
    sizes: Floats
    widths: Floats
    """At each of `sizes`, which run from the smallest box to the largest. The widest is 1."""


def violin(sizes: Floats) -> Violin:
    """A Gaussian density of the logarithm, with Silverman's bandwidth. There is at least one size."""
    logs = np.log10(sizes)
    quartiles = np.percentile(sizes, (0, 25, 50, 75, 100))
    low, first, _, third, high = np.log10(quartiles)
    spread = min(float(logs.std()), (third - first) / 1.34)
    bandwidth = max(0.9 * spread * len(logs) ** -0.2, (high - low) / _STEPS, 0.01)
    counts, edges = np.histogram(logs, _BINS, (low - 1e-6, high + 1e-6))
    steps = np.linspace(low, high, _STEPS)
    density = np.exp(-0.5 * ((steps[:, None] - (edges[1:] + edges[:-1]) / 2) / bandwidth) ** 2) @ counts
    return Violin(len(sizes), quartiles, 10**steps, density / density.max())


def size_ticks(smallest: float, largest: float) -> list[float]:
    """Round sizes for a logarithmic axis, from one at or below the smallest to one above the largest."""
    low, high = np.log10(smallest), np.log10(largest)
    steps = (1, 2, 5) if high - low < 3 else (1,)
    ticks = [step * 10.0**power for power in range(int(np.floor(low)), int(high) + 2) for step in steps]
    first, last = np.searchsorted(ticks, (smallest, largest), "right").tolist()
    return ticks[max(first - 1, 0) : last + 1]


def size_text(size: float) -> str:
    return f"{size:,.0f}" if size >= 1 else f"{size:.2g}"


def busiest(boxes: Ints, most: int) -> list[int]:
    """The `most` labelers with the most boxes, in their own order."""
    return sorted(np.argsort(-boxes, kind="stable")[:most].tolist())
