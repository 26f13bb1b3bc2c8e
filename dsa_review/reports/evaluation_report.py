"""An evaluation as one HTML file: the scores, and what the model confused."""

from pathlib import Path

from dsa_review.detector.evaluation import Evaluation
from dsa_review.reports.pages import ReportTable, Section, render, write_page


def write_evaluation(evaluation: Evaluation, out: Path, confidence: float | None = None) -> None:
    """Write the page. The confusion matrix is at `confidence`, by default the run's own."""
    confidence = evaluation.confidence if confidence is None else confidence
    header, *rows = evaluation.table()
    rules = f"Rules: {'; '.join(evaluation.rules) or 'none'}." if evaluation.with_rules else "Rules: off."
    reading = "AP runs from 0 to 1, where 1 is perfect. In brackets, 95 % intervals over the test images."
    classes, counts = evaluation.truth.classes, evaluation.mistakes(confidence).confusion.tolist()
    names = [*(f"Labelled {name}" for name in classes), "No label"]
    confusion = [(name, *(f"{count:,}" for count in line)) for name, line in zip(names, counts, strict=True)]
    columns = ("", *(f"Found {name}" for name in classes), "Not found")
    sections = [
        Section("Scores", [reading, rules, *evaluation.notes], [ReportTable("", header, rows)]),
        Section(
            "Labels and what the model found",
            [f"At confidence {confidence:g} or more, and an overlap (IoU) of 0.5 or more."],
            [ReportTable("", columns, confusion)],
        ),
    ]
    write_page(out, lambda: render("sections.html", title=evaluation.title, sections=sections))
