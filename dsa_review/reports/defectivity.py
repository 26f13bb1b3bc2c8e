"""A lot's result in words, tables and bars, for the window, the command line and the HTML page alike."""

import math
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from dsa_review.consensus.rules.predictions import skipped_on_predictions
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.detector.metrics import Estimate
from dsa_review.inspection.figures import ALL, FEWEST_TO_COMPARE, GroupComparison, LotFigures, RateBasis
from dsa_review.inspection.records import InspectionRecord
from dsa_review.model.boxes import Ints
from dsa_review.model.wording import counted
from dsa_review.reports.pages import ReportTable

UNITS: dict[RateBasis, str] = {
    "sites": "failed sites per million",
    "image": "defects per image",
    "area": "defects per µm²",
}
_NOTABLE_SHARE = 0.05
_SIZE_EDGES = (1, 2, 5, 10, 20, 50, 100, math.inf)
_MOST_BARS, _WORST_IMAGES, _MOST_GROUPS_IN_PAIRS = 30, 8, 5


@dataclass(frozen=True)
class DefectFilter:
    """Picks out the defects behind a figure."""

    title: str
    group: str | None = None
    label: int = ALL
    image: int | None = None
    sizes: tuple[float, float] = (0, math.inf)
    """From so many failed sites, to fewer than so many."""

    def rows(self, lot: LotFigures) -> Ints:
        """Find their rows among the lot's boxes, the largest defects first."""
        boxes, sites = lot.defects.found.boxes, lot.defects.failed_sites
        images = lot.images_of(self.group) if self.image is None else [self.image]
        wanted = np.isin(boxes.image, images) & (sites >= self.sizes[0]) & (sites < self.sizes[1])
        rows = np.flatnonzero(wanted & ((boxes.label == self.label) | (self.label == ALL)))
        return rows[np.argsort(-sites[rows], kind="stable")]


WHOLE_LOT = DefectFilter("Whole lot")


@dataclass(frozen=True)
class Bar:
    """One bar of a chart, with the interval of its estimate as a whisker."""

    name: str
    estimate: Estimate
    text: str
    selection: DefectFilter


@dataclass(frozen=True)
class BarChart:
    """A titled list of horizontal bars."""

    title: str
    bars: list[Bar] = field(default_factory=list)

    def share(self, value: float) -> float:
        """Scale a value to the chart's width, from 0 to 1."""
        return value / (max(bar.estimate.high for bar in self.bars) or 1)


def number(value: float) -> str:
    """Write three significant digits, or all those before the point."""
    if not value or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


def rate_text(rate: Estimate | None) -> str:
    if rate is None:
        return "–"
    if not rate.value:
        return f"0 (below {number(rate.high)})"
    return f"{number(rate.value)} ({number(rate.low)}–{number(rate.high)})"


def group_title(group: str | None) -> str:
    return WHOLE_LOT.title if group is None else group or "(top folder)"


def headline(lot: LotFigures) -> str:
    """State the finding: how two groups compare, or else the rate of the whole lot."""
    return (
        comparison_text(lot, lot.compare(pair[0], pair[1]))
        if (pair := lot.leading_pair)
        else overall_text(lot)
    )


def findings(lot: LotFigures) -> list[str]:
    """Give the sentences that follow the headline."""
    totals, lines = lot.totals(), [overall_text(lot)] if lot.leading_pair else []
    rates = sorted((rate.value, name) for name in lot.comparable if (rate := lot.rate(name)))
    if len(rates) > 2 and rates[-1][0]:
        low, high = (f"{number(value)} in {group_title(name)}" for value, name in (rates[0], rates[-1]))
        lines.append(f"The groups range from {low} to {high}.")
    rejected, reviewed = len(lot.defects.rejected), totals.reviewed[ALL]
    if reviewed or rejected:
        defects, more = totals.defects[ALL], f", and has rejected {rejected:,} more" if rejected else ""
        share = f"{reviewed:,} of the {counted(defects, 'defect')} ({_percent(reviewed, defects)})"
        lines.append(f"An expert has reviewed {share}{more}.")
    elif totals.defects[ALL]:
        lines.append("No expert has reviewed these defects.")
    if (capture := lot.capture()) and capture.labels:
        lines.append(
            f"On its test images the model finds {_percent(capture.found, capture.labels)} of the labelled "
            f"defects, with {capture.false_per_image:.2f} false alarms per image."
        )
    return lines


def cautions(lot: LotFigures) -> list[str]:
    """Say what the figures leave out."""
    inspection, lines = lot.inspection, []
    if inspection.pending:
        lines.append(f"The inspection is not finished: {counted(len(inspection.pending), 'image')} to go.")
    if inspection.not_judged:
        lines.append(
            f"Not judged, and left out of every figure: {counted(len(inspection.not_judged), 'image')}."
        )
    if lot.basis == "sites" and (bare := int((lot.sites == 0).sum())):
        lines.append(f"No lattice was found on {counted(bare, 'image')}, left out of the rates per million.")
    if lot.closed_sites_left_out > _NOTABLE_SHARE * lot.failed[:, ALL].sum():
        lines.append(
            f"The rate may be too low: the lattice shows {counted(lot.closed_sites_left_out, 'closed site')} "
            "in no box. Lower the confidence, or train the model for longer."
        )
    if lot.defects.found.images and lot.capture() is None:
        lines.append("The model has no test images, so its capture rate is unknown.")
    return lines


def overall_text(lot: LotFigures) -> str:
    totals, rate, unit = lot.totals(), lot.rate(), UNITS[lot.basis]
    if rate is None:
        return "No image has been judged."
    where = counted(totals.images, "image")
    where = f"among {totals.sites:,} sites on {where}" if lot.basis == "sites" else f"on {where}"
    if not rate.value:
        return f"No failure was found {where}: fewer than {number(rate.high)} {unit}, with 95 % confidence."
    return (
        f"The lot has {number(rate.value)} {unit} (95 % interval {number(rate.low)} to {number(rate.high)}): "
        f"{counted(totals.defects[ALL], 'defect')} {where}."
    )


def comparison_text(lot: LotFigures, compared: GroupComparison) -> str:
    first, second, ratio = group_title(compared.first), group_title(compared.second), compared.ratio
    one, other = (
        number(rate.value) if (rate := lot.rate(name)) else "" for name in (compared.first, compared.second)
    )
    figures = f"{one} against {other} {UNITS[lot.basis]}"
    if not compared.enough_images:
        fewest = f"at least {FEWEST_TO_COMPARE} images"
        return f"The data cannot tell {first} and {second} apart: {figures}, but each needs {fewest}."
    if math.isnan(ratio.value):
        return f"The data cannot tell {first} and {second} apart: no failure was found in either."
    if not compared.tells_apart:
        return f"The data cannot tell {first} and {second} apart: {figures}, a ratio of {_ratio_text(ratio)}."
    way = "less" if ratio.value < 1 else "more"
    return (
        f"{first} fails {way} often than {second}: {figures}, a ratio of {_ratio_text(ratio)}. "
        "The data tell them apart."
    )


def settings(record: InspectionRecord) -> dict[str, str]:
    """Name the model, the threshold and the rules, which go into every output."""
    skipped = skipped_on_predictions(record.model.rules)
    rules = "; ".join(sentence(rule) for rule in record.model.rules if rule not in skipped) or "none"
    return {
        "model": record.model.name,
        "confidence": f"{record.confidence:g}",
        "rules": rules if record.with_rules else "off",
    }


def charts(lot: LotFigures) -> list[BarChart]:
    """Chart the groups, the classes as a Pareto chart, the sizes of the defects, and the worst images."""
    result = (_by_group(lot), _pareto(lot), _sizes(lot), _worst_images(lot))
    return [chart for chart in result if chart.bars]


def group_table(lot: LotFigures) -> tuple[ReportTable, list[DefectFilter]]:
    """Tabulate each group's totals and hole sizes, and select the defects behind each row."""
    groups = [None, *lot.groups] if len(lot.groups) > 1 else [None]
    totals = [lot.totals(group) for group in groups]
    columns = {"Images": [f"{one.images:,}" for one in totals]}
    if totals[0].not_judged:
        columns["Not judged"] = [f"{one.not_judged:,}" for one in totals]
    if totals[0].sites:
        columns["Sites"] = [f"{one.sites:,}" for one in totals]
    columns |= _count_columns(lot, [(group, ALL) for group in groups])
    for name, title in (("cd", "CD"), ("lcdu", "LCDU"), ("pitch", "Pitch")):
        unit = "nm" if f"{name}_nm" in totals[0].lengths else "px"
        if (key := f"{name}_{unit}") in totals[0].lengths:
            columns[f"{title}, {unit}"] = [
                number(one.lengths[key]) if key in one.lengths else "–" for one in totals
            ]
    names = list(map(group_title, groups))
    return _table("By group", "Group", names, columns), list(map(DefectFilter, names, groups, strict=True))


def class_table(lot: LotFigures, group: str | None = None) -> tuple[ReportTable, list[DefectFilter]]:
    """Tabulate one group by class, with the model's test figures, and select each row's defects."""
    labels = [*range(len(lot.classes)), ALL]
    columns, totals = _count_columns(lot, [(group, label) for label in labels]), lot.totals(group)
    columns["Reviewed"] = [_percent(totals.reviewed[label], totals.defects[label]) for label in labels]
    if any(captures := [lot.capture(label) for label in labels]):
        columns["Capture rate"] = [
            f"{_percent(one.found, one.labels)} of {one.labels:,}" if one and one.labels else "–"
            for one in captures
        ]
        columns["False alarms per image"] = [f"{one.false_per_image:.2f}" if one else "–" for one in captures]
    names, title = [*lot.classes, "All classes"], group_title(group)
    selections = [
        DefectFilter(f"{name}, {title}", group, label) for name, label in zip(names, labels, strict=True)
    ]
    return _table(f"By class: {title}", "Class", names, columns), selections


def pair_table(lot: LotFigures) -> ReportTable | None:
    """Compare every two groups, where there are more than two and few enough to list."""
    if not 2 < len(lot.comparable) <= _MOST_GROUPS_IN_PAIRS:
        return None
    pairs = [lot.compare(*pair) for pair in combinations(lot.comparable, 2)]
    columns = {
        "Ratio": [_ratio_text(one.ratio) if one.enough_images else "too few images" for one in pairs],
        "The data tell them apart": ["yes" if one.tells_apart else "no" for one in pairs],
    }
    names = [f"{group_title(one.first)} against {group_title(one.second)}" for one in pairs]
    return _table("Every two groups", "Groups", names, columns)


def _count_columns(lot: LotFigures, rows: list[tuple[str | None, int]]) -> dict[str, list[str]]:
    totals = {group: lot.totals(group) for group in {group for group, _ in rows}}
    columns = {"Defects": [f"{totals[group].defects[label]:,}" for group, label in rows]}
    if lot.basis == "sites":
        columns["Failed sites"] = [f"{totals[group].failed_sites[label]:,}" for group, label in rows]
    titles: dict[RateBasis, str] = {
        "sites": "Failed per million",
        "image": "Per image",
        "area": "Defects per µm²",
    }
    for basis in (lot.basis, "area"):
        if lot.rate(basis=basis):
            columns[titles[basis]] = [rate_text(lot.rate(group, label, basis)) for group, label in rows]
    return columns


def _table(title: str, corner: str, names: list[str], columns: dict[str, list[str]]) -> ReportTable:
    return ReportTable(title, (corner, *columns), list(zip(names, *columns.values(), strict=True)))


def _by_group(lot: LotFigures) -> BarChart:
    bars = [
        Bar(group_title(group), rate, rate_text(rate), DefectFilter(group_title(group), group))
        for group in lot.groups
        if len(lot.groups) > 1 and (rate := lot.rate(group))
    ]
    title = f"{UNITS[lot.basis].capitalize()}, by group"
    if len(bars) > _MOST_BARS:
        worst = sorted(bars, key=lambda bar: -bar.estimate.value)[:_MOST_BARS]
        return BarChart(f"{title}: the worst {_MOST_BARS} of {len(bars):,}", worst)
    return BarChart(title, bars)


def _pareto(lot: LotFigures) -> BarChart:
    rates = {
        label: rate for label in range(len(lot.classes)) if (rate := lot.rate(label=label)) and rate.value
    }
    bars, so_far, total = [], 0.0, sum(rate.value for rate in rates.values())
    for label in sorted(rates, key=lambda label: -rates[label].value)[:_MOST_BARS]:
        so_far += rates[label].value
        text = f"{number(rates[label].value)}, cumulative {so_far / total * 100:.0f} %"
        bars.append(
            Bar(lot.classes[label], rates[label], text, DefectFilter(lot.classes[label], label=label))
        )
    return BarChart(f"{UNITS[lot.basis].capitalize()}, by class (Pareto)", bars)


def _sizes(lot: LotFigures) -> BarChart:
    sites, bars = lot.defects.failed_sites, []
    for low, high in pairwise(_SIZE_EDGES):
        if 1 < sites.max(initial=0) >= low:
            name = (
                "1 site" if low == 1 else f"{low} or more" if high == math.inf else f"{low}–{high - 1} sites"
            )
            count = int(((sites >= low) & (sites < high)).sum())
            bars.append(
                _plain_bar(name, count, f"{count:,}", DefectFilter(f"Defects of {name}", sizes=(low, high)))
            )
    return BarChart("Patch sizes: defects by their failed sites", bars)


def _worst_images(lot: LotFigures) -> BarChart:
    bars, by_sites = [], lot.basis == "sites"
    for image in lot.worst_first()[:_WORST_IMAGES].tolist():
        path, defects, failed = (
            lot.defects.found.images[image].path,
            int(lot.counts[image, ALL]),
            int(lot.failed[image, ALL]),
        )
        if defects:
            text = f"{failed:,} in {counted(defects, 'defect')}" if by_sites else f"{defects:,}"
            bars.append(
                _plain_bar(path, failed if by_sites else defects, text, DefectFilter(path, image=image))
            )
    return BarChart(f"The worst images, by {'failed sites' if by_sites else 'defects'}", bars)


def _plain_bar(name: str, value: int, text: str, selection: DefectFilter) -> Bar:
    return Bar(name, Estimate(value, value, value), text, selection)


def _ratio_text(ratio: Estimate) -> str:
    if math.isnan(ratio.value):
        return "no failure in either"
    if math.isinf(ratio.value):
        return f"at least {number(ratio.low)} (95 % bound)"
    if not ratio.value:
        return f"at most {number(ratio.high)} (95 % bound)"
    return f"{number(ratio.value)} (95 % interval {number(ratio.low)} to {number(ratio.high)})"


def _percent(part: int, whole: int) -> str:
    """Write a share, with 0 % and 100 % only for none and all."""
    if not whole:
        return "–"
    return f"{min(max(100 * part / whole, part > 0), 100 - (part < whole)):.0f} %"
