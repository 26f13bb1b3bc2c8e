"""The report: the insights, settings, rules and decision counts as one HTML file that needs nothing else.

It holds no pixels and no folder's path, so it can be handed on where the images cannot.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.exporting.datasets import blockers
from dsa_review.model.decisions import DecisionKind
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.images import SPLITS
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports import charts as report_charts
from dsa_review.reports import insights as figures
from dsa_review.reports.experiment_sections import experiment_sections
from dsa_review.reports.insights import Insights, busiest, partition_title
from dsa_review.reports.pages import ReportTable, Section, render, write_page

_IN_CHARTS, _IN_PAIRS = 8, 14
"""How many labelers fit. The other tables list them all."""
_DECISIONS: dict[DecisionKind, str] = {
    "answer": "Class chosen",
    "reject": "Rejected",
    "draw": "Drawn",
    "move": "Moved or resized",
    "group": "Cluster split or joined",
    "except": "Excepted from a rule",
    "done": "Image marked done",
    "dismiss": "Dismissed or withdrawn",
    "note": "Note written",
}


def write_report(snapshot: Snapshot, out: Path, progress: Progress = no_progress) -> None:
    """Write the report, whole or not at all."""

    def page() -> bytes:
        content = _page(Insights(snapshot, progress=progress))
        progress("Writing the report", 1, 1)
        return content

    write_page(out, page)


def _page(insights: Insights) -> bytes:
    snapshot, evidence = insights.snapshot, insights.evidence
    charted = busiest(insights.boxes_of, _IN_CHARTS)
    open_items = blockers(snapshot, "final")
    return render(
        "report.html",
        name=snapshot.folder.name,
        simulated=snapshot.contents.catalog.simulated,
        unsettled=str(open_items) if open_items else "",
        totals={
            "Images": len(snapshot.images),
            "Labelers": len(evidence.labelers),
            "Boxes drawn": len(evidence.boxes),
            "Final boxes": len(snapshot.whole.final),
            "Decisions": sum(map(len, snapshot.decisions.values())),
            "Open ties": open_items.ties,
        },
        insights=insights,
        figures=figures,
        charted=charted,
        paired=busiest(insights.boxes_of, _IN_PAIRS),
        count_chart=report_charts.count_chart(insights, charted),
        size_chart=report_charts.size_chart(insights, charted),
        by_partition=_by_partition(snapshot),
        settings=_settings(snapshot),
        rules=[
            sentence(rule) + ("" if rule.enabled else " (switched off)") for rule in snapshot.settings.rules
        ],
        sections=[_decisions(snapshot), *experiment_sections(snapshot)],
    )


def _by_partition(snapshot: Snapshot) -> ReportTable:
    evidence, whole = snapshot.evidence, snapshot.whole
    count = len(evidence.partitions)
    columns = [
        evidence.partition,
        *(evidence.partition[table.image] for table in (evidence.boxes, whole.combined)),
    ]
    final = whole.final
    columns += [
        evidence.partition[final.image[final.label == label]] for label in range(evidence.class_count)
    ]
    counts = [np.bincount(column, minlength=count).tolist() for column in columns]
    return ReportTable(
        "By partition",
        (
            "Partition",
            "Images",
            "Boxes drawn",
            "Combined",
            *(f"Final {name}" for name in snapshot.settings.classes),
        ),
        [
            (partition_title(name), *(f"{column[number]:,}" for column in counts))
            for number, name in enumerate(evidence.partitions)
        ],
    )


def _settings(snapshot: Snapshot) -> dict[str, str]:
    settings, evidence, catalog = snapshot.settings, snapshot.evidence, snapshot.contents.catalog
    sizes = Counter(catalog.splits)
    formats = Counter("model" if one.is_model else one.format for one in snapshot.contents.labelers)
    facts = {
        "Classes": ", ".join(settings.classes),
        "Stray classes": ", ".join(evidence.names[evidence.class_count :]),
        "Names mapped": ", ".join(f"{old} → {new or 'left out'}" for old, new in settings.renames.items()),
        "Method": f"{settings.method}, overlap {settings.overlap:g}",
        "Support needed": settings.keep,
        "Labeler weights": ", ".join(f"{name}: {say:g}" for name, say in settings.weights.items()),
        "Sources": ", ".join(f"{count:,} × {format}" for format, count in formats.items() if format),
        "Models among the labelers": ", ".join(
            one.name for one in snapshot.contents.labelers if one.is_model
        ),
        "Taken to have checked every image": ", ".join(settings.checked_everything),
        "Images without any record": "clean" if settings.unlabelled_are_clean else "left out of exports",
        "Split": ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS) + f" (seed {catalog.split_seed})",
    }
    return {name: value for name, value in facts.items() if value}


def _decisions(snapshot: Snapshot) -> Section:
    made = Counter((one.who, one.kind) for decisions in snapshot.decisions.values() for one in decisions)
    if not made:
        return Section("Decisions", ["The expert has made no decision yet."])
    people = sorted({who for who, _ in made})
    rows = [
        (title, *(f"{made[who, kind]:,}" for who in people))
        for kind, title in _DECISIONS.items()
        if any(made[who, kind] for who in people)
    ]
    states = Counter(placed.state for placed in snapshot.clusters.placed_decisions)
    summary = (
        f"Decisions that stand, without those undone or replaced. Flagged because their boxes have changed: "
        f"{states['flagged']:,}. Stale: {states['stale']:,}."
    )
    return Section(
        "Decisions", [summary], [ReportTable("", ("Decision", *(f"By {who}" for who in people)), rows)]
    )
