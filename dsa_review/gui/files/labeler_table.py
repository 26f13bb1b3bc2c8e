"""What was read for each labeler, on the New project and Labelers pages."""

from collections.abc import Callable, Collection, Mapping, Sequence

from PySide6.QtCore import Signal

from dsa_review.gui import theme
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.importing.creation import class_counts
from dsa_review.importing.draft import LabelerRow

_CHECKED_HINT = (
    "Some tools leave out the images on which a labeler found nothing. Tick this if the labeler looked at "
    "every image: those without a record then count as checked and empty, and vote against a box."
)


class LabelerTable(ListTable[LabelerRow]):
    """Lists the labelers with their formats, boxes, classes and problems."""

    checked_everything = Signal(str, bool)
    problems_wanted = Signal(str)

    def __init__(self, empty: str = "", rename: Callable[[LabelerRow, str], object] | None = None) -> None:
        self._images = 0
        self._checked: Collection[str] = ()
        self._assumed: Mapping[str, int] = {}
        columns: list[Column[LabelerRow]] = [
            Column("Labeler", lambda entry: entry.name, 14, hint=_origin, rename=rename),
            Column("Format", _format, 12),
            Column("Images matched", self._matched, 16, number=True),
            Column(
                "Boxes",
                lambda entry: f"{len(entry.labeler.boxes):,}" if entry.labeler else "",
                10,
                True,
                _tally,
            ),
            Column("Class names", _names, colour=lambda entry: theme.ERROR if entry.error else theme.TEXT),
            Column(
                "Problems",
                _problems,
                10,
                True,
                opens=True,
                colour=lambda entry: theme.ERROR if entry.labeler and entry.labeler.problems else theme.MUTED,
            ),
            Column(
                "Images without a record",
                self._rest,
                33,
                hint=lambda _: _CHECKED_HINT,
                ticked=lambda entry: entry.name in self._checked if self._unseen(entry) else None,
                tick=lambda entry, ticked: self.checked_everything.emit(entry.name, ticked),
            ),
        ]
        super().__init__("Labelers", columns, empty)
        self.entered_cell.connect(self._open_problems)

    def show_entries(
        self,
        entries: Sequence[LabelerRow],
        images: int,
        checked: Collection[str],
        assumed: Mapping[str, int] = {},
    ) -> None:
        """`assumed` gives, by labeler, how many images that their tool left out count as checked anyway."""
        self._images, self._checked, self._assumed = images, checked, assumed
        self.set_rows(entries)

    def _open_problems(self) -> None:
        if (entry := self.current) and entry.labeler and entry.labeler.problems:
            self.problems_wanted.emit(entry.name)

    def _unseen(self, entry: LabelerRow) -> int:
        return self._images - len(entry.labeler.images) if entry.labeler else 0

    def _matched(self, entry: LabelerRow) -> str:
        return f"{len(entry.labeler.images):,} of {self._images:,}" if entry.labeler else ""

    def _rest(self, entry: LabelerRow) -> str:
        if unseen := self._assumed.get(entry.name) or self._unseen(entry):
            return f"Treat {unseen:,} as checked and empty"
        return "None" if entry.labeler else ""


def _origin(entry: LabelerRow) -> str:
    return f"{entry.name}\n{entry.source}" if entry.source.name else entry.name


def _format(entry: LabelerRow) -> str:
    if not entry.labeler:
        return "Not read" if entry.error else "Waiting"
    return "Model" if entry.labeler.is_model else entry.labeler.format


def _names(entry: LabelerRow) -> str:
    if not entry.labeler:
        return entry.error or "It is read once the image folder is chosen."
    return ", ".join(f"{name} ({count:,})" for name, count in sorted(class_counts(entry.labeler).items()))


def _problems(entry: LabelerRow) -> str:
    return f"{len(entry.labeler.problems):,}" if entry.labeler else ""


def _tally(entry: LabelerRow) -> str:
    if not entry.labeler:
        return ""
    tally = entry.labeler.tally
    return (
        f"{tally.kept:,} kept as drawn, {tally.repaired:,} repaired, {tally.rejected:,} rejected.\n"
        f"Points, lines and tags ignored: {tally.ignored:,}."
    )
