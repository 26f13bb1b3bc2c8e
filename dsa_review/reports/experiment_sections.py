"""The HTML report with the detector's part: the study's tables, and what the audit led to."""

from collections import Counter, defaultdict
from pathlib import Path

from dsa_review.experiments.audit import QUEUES
from dsa_review.experiments.study import Study, is_study_outdated, last_study
from dsa_review.experiments.study_tables import caption, tables
from dsa_review.model.boxes import Boxes
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.images import Split
from dsa_review.model.wording import counted
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.labelers_report import Section, Table, write_report


def write_full_report(project: Project, out: Path, progress: Progress = no_progress) -> None:
    """Safe in another thread."""
    snapshot = project.snapshot()
    sections = _audit_sections(snapshot)
    if study := last_study(project):
        sections.append(_study_section(study, is_study_outdated(project, study)))
    write_report(snapshot, out, sections, progress)


def prompted_changes(snapshot: Snapshot) -> Counter[Split]:
    """Per split, the audit's findings whose answer changed the final labels."""
    changed: Counter[Split] = Counter()
    for image, decisions in snapshot.decisions.items():
        answers: defaultdict[int, list[Decision]] = defaultdict(list)
        for decision in decisions:
            if decision.queue in QUEUES:
                answers[decision.item].append(decision)
        for answer in answers.values():
            now, otherwise = snapshot.image(image).final, snapshot.without(answer).image(image).final
            changed[snapshot.contents.catalog.splits[image]] += _labels(now) != _labels(otherwise)
    return changed


def _labels(boxes: Boxes) -> list[tuple[int, list[float]]]:
    return sorted(zip(boxes.label.tolist(), boxes.xyxy.round(2).tolist(), strict=True))


def _audit_sections(snapshot: Snapshot) -> list[Section]:
    findings, changed = snapshot.contents.findings, prompted_changes(snapshot)
    if not findings and not changed:
        return []
    paragraphs = [
        f"The last audit raised {counted(len(findings), 'doubt')}. "
        f"Labels changed on a model's prompting: {changed.total():,}, "
        f"of which {changed['test']:,} in the test split."
    ]
    if changed["test"]:
        paragraphs.append("Test labels that were changed to agree with a model flatter later models' scores.")
    return [Section("Audit", paragraphs)]


def _study_section(study: Study, outdated: bool) -> Section:
    paragraphs = [caption(study), *study.notes]
    if outdated:
        paragraphs.append("The labels or rules have changed since this study was run.")
    classes = list(dict.fromkeys(name for cell in study.cells for name in cell.scores.classes))
    summaries, details = [], []
    for table in tables(study):
        means = [
            (name, *(str(cell.scores.map50) if cell else "–" for cell in cells))
            for name, cells in table.rows.items()
        ]
        summaries.append(Table(f"{table.title}: mAP@0.5", ("", *table.columns), means))
        by_class = [
            (
                name,
                cell.test.title,
                *(str(own.ap50) if (own := cell.scores.classes.get(label)) else "–" for label in classes),
            )
            for name, cells in table.rows.items()
            for cell in cells
            if cell
        ]
        details.append(Table(f"{table.title}: AP@0.5 by class", ("", "Tested on", *classes), by_class))
    return Section("Study", paragraphs, [*summaries, *details])
