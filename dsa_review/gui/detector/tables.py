"""A table of a model's scores by class."""

from dsa_review.detector.metrics import Scores
from dsa_review.gui.widgets.figure_table import FigureCell, FigureTable


def show_scores(table: FigureTable, variants: dict[str, Scores]) -> None:
    """A row per class and one for the mean. `variants` are by what to add to their columns' names."""
    first = next(iter(variants.values()))
    columns = [f"{metric}{variant}" for metric in ("AP@0.5", "AP@0.5:0.95") for variant in variants]
    labels = [own.labels for own in first.classes.values()]
    estimates = [
        [one.classes[name].ap50 for one in variants.values()]
        + [one.classes[name].ap50_95 for one in variants.values()]
        for name in first.classes
    ]
    means = [one.map50 for one in variants.values()] + [one.map50_95 for one in variants.values()]
    cells = [
        [
            FigureCell(f"{count:,}", bold=not row),
            *(FigureCell(str(one), one.value**2, bold=not row) for one in own),
        ]
        for row, (count, own) in enumerate(zip([sum(labels), *labels], [means, *estimates], strict=True))
    ]
    table.fill(
        ["Test labels", *columns], ["Mean (mAP)", *first.classes], lambda row, column: cells[row][column]
    )
    table.fit_rows(6)
