"""A study as a spreadsheet, as text and as the tables of a heat map."""

from dataclasses import dataclass
from pathlib import Path

from dsa_review.detector.metrics import Estimate
from dsa_review.experiments.study import Cell, Kind, Study
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted, text_table

TITLES: dict[Kind, str] = {
    "model": "Models",
    "model with rules": "Models, with the rules applied to their predictions",
    "labeler": "The labelers themselves",
}
_CSV_HEADER = (
    *("scored", "trained_on", "tested_on", "sizes", "simulated", "test_images", "class", "labels"),
    *(f"{metric}{end}" for metric in ("ap50", "ap50_95") for end in ("", "_low", "_high")),
)


@dataclass(frozen=True)
class StudyTable:
    """Holds a study's cells of one kind, as a grid."""

    title: str
    columns: tuple[str, ...]
    """The test datasets."""
    rows: dict[str, tuple[Cell | None, ...]]
    """By training dataset or labeler. None where the two have no labelled test image in common."""

    def means(self) -> list[list[str]]:
        """Write each row as its name and its mAP@0.5 values."""
        rows = self.rows.items()
        return [[name, *(str(one.scores.map50) if one else "–" for one in cells)] for name, cells in rows]


def tables(study: Study) -> list[StudyTable]:
    columns = tuple(source.title for source in study.sources)
    result = []
    for kind, title in TITLES.items():
        rows = {
            train.title: tuple(study.cell(kind, train, test) for test in study.sources)
            for train in study.sources
        }
        if rows := {name: cells for name, cells in rows.items() if any(cells)}:
            result.append(StudyTable(title, columns, rows))
    return result


def caption(study: Study) -> str:
    settings = study.design.settings
    length = [counted(settings.epochs, "epoch")] if settings.epochs else []
    length += [f"{settings.minutes:g} min"] if settings.minutes else []
    design = ", ".join([f"Recipe {settings.recipe}", f"size {' '.join(study.design.sizes)}", *length])
    simulated = " The images and labels are simulated." if study.simulated else ""
    return f"{design}. Trained on the row, tested on the column, with 95 % intervals.{simulated}"


def study_text(study: Study) -> str:
    """Write the study's mAP@0.5 as Markdown tables."""
    lines = [caption(study)]
    for table in tables(study):
        lines += ["", table.title, "", text_table([["mAP@0.5", *table.columns], *table.means()])]
    return "\n".join(lines)


def study_csv(study: Study) -> bytes:
    """Write a row for each cell and class, and one with an empty class for the mean."""
    rows = []
    for cell in study.cells:
        sizes = " ".join(study.design.sizes) if cell.runs else ""
        scores = cell.scores
        start = (
            cell.kind,
            cell.train.title,
            cell.test.title,
            sizes,
            "yes" if study.simulated else "no",
            scores.images,
        )
        labels = sum(own.labels for own in scores.classes.values())
        rows.append((*start, "", labels, *_numbers(scores.map50, scores.map50_95)))
        rows += [
            (*start, name, own.labels, *_numbers(own.ap50, own.ap50_95))
            for name, own in scores.classes.items()
        ]
    return csv_bytes(_CSV_HEADER, rows)


def check_csv_place(file: Path) -> None:
    """Refuse to replace any file but an earlier study's: a labeler's boxes may be in a CSV too."""
    if not file.parent.is_dir():
        raise UserError(f"The folder {file.parent} does not exist. Choose another place for the CSV file.")
    if file.exists():
        header = csv_bytes(_CSV_HEADER, ())
        with file.open("rb") as earlier:
            if earlier.read(len(header)) != header:
                raise UserError(
                    f"{file} exists and is not a study as this app saves it. Choose another name."
                )


def _numbers(*estimates: Estimate) -> list[float]:
    return [round(number, 4) for one in estimates for number in (one.value, one.low, one.high)]
