"""The detector's part of the labelers' report: the study's tables, and what the audit led to."""

from dsa_review.experiments.study import Study, is_study_outdated, last_study
from dsa_review.experiments.study_tables import caption, tables
from dsa_review.model.images import SPLITS
from dsa_review.project.advice import model_part, model_part_note
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.pages import ReportTable, Section


def experiment_sections(snapshot: Snapshot) -> list[Section]:
    """Describe the models' part in the labels and the last study, where the project has them."""
    study = last_study(snapshot)
    studied = [_study_section(study, is_study_outdated(snapshot, study))] if study else []
    return [*_model_sections(snapshot), *studied]


def _model_sections(snapshot: Snapshot) -> list[Section]:
    part, examinations = model_part(snapshot), snapshot.opinions.examinations
    if not examinations and not any(map(any, part.values())):
        return []
    paragraphs = [model_part_note(*part["test"]) or "No model made or prompted a label of the test split."]
    paragraphs += [note for one in examinations for note in one.notes]
    rows = [(split, *(f"{count:,}" for count in part[split])) for split in SPLITS]
    table = ReportTable("Labels that a model set, removed or prompted", ("Split", "Made", "Prompted"), rows)
    return [Section("The models' part in the labels", paragraphs, [table])]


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
