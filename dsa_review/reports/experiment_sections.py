"""The detector's part of the labelers' report: the study's tables, and what the audit led to."""

from collections import Counter, defaultdict

from dsa_review.experiments.audit import QUEUES
from dsa_review.experiments.study import Study, is_study_outdated, last_study
from dsa_review.experiments.study_tables import caption, tables
from dsa_review.model.boxes import Boxes
from dsa_review.model.decisions import Decision
from dsa_review.model.images import Split
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.pages import ReportTable, Section


def experiment_sections(snapshot: Snapshot) -> list[Section]:
    """Describe the last audit and the last study, where the project has them."""
    study = last_study(snapshot)
    studied = [_study_section(study, is_study_outdated(snapshot, study))] if study else []
    return [*_audit_sections(snapshot), *studied]


def prompted_changes(snapshot: Snapshot) -> Counter[Split]:
    """Count, per split, the audit's findings whose answer changed the final labels."""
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
        summaries.append(ReportTable(f"{table.title}: mAP@0.5", ("", *table.columns), table.means()))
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
        details.append(ReportTable(f"{table.title}: AP@0.5 by class", ("", "Tested on", *classes), by_class))
    return Section("Study", paragraphs, [*summaries, *details])
