"""The gallery's row of filters and its order."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QToolButton, QWidget

from dsa_review.editing.arranging import Arrangement, SortKey
from dsa_review.gui import theme
from dsa_review.gui.widgets import STRETCH, Label, holder, row
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.project.snapshot import Snapshot

_ORDERS: dict[SortKey | None, str] = {
    None: "In their own order",
    "class": "By class",
    "labeler": "By labeler",
    "folder": "By folder",
    "size": "By size",
    "confidence": "By confidence",
    "openness": "By openness",
}
_RANGES = {"size": (" px²", 99_999_999), "confidence": (" %", 100), "openness": (" %", 100)}


class FilterBar(QWidget):
    """Edits an `Arrangement`. Sorting by a number also offers limits on that number."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.label, self.labeler, self.folder = Chooser("Class"), Chooser("Labeler"), Chooser("Folder")
        self.order = Chooser("Order", _ORDERS)
        self.reverse = QToolButton()
        self.reverse.setCheckable(True)
        self.reverse.setToolTip("Reverse the order")
        self.reverse.setIcon(theme.icon("down"))
        self.reverse.setAccessibleName("Reverse the order")
        self.lowest, self.highest = QSpinBox(), QSpinBox()
        self._limits = holder(row(Label("from", "muted"), self.lowest, Label("to", "muted"), self.highest))
        self.order.currentIndexChanged.connect(self._offer_limits)
        for chooser in (self.label, self.labeler, self.folder, self.order):
            chooser.currentIndexChanged.connect(self.changed)
        for limit, name in ((self.lowest, "Lowest value"), (self.highest, "Highest value")):
            limit.setAccessibleName(name)
            limit.setKeyboardTracking(False)
            limit.valueChanged.connect(self.changed)
        self.reverse.toggled.connect(self.changed)
        self.setLayout(
            row(self.label, self.labeler, self.folder, self.order, self.reverse, self._limits, STRETCH)
        )
        self._limits.hide()

    @property
    def arrangement(self) -> Arrangement:
        low, high = self.lowest.value(), self.highest.value()
        between = (
            (low, high) if self.order.value in _RANGES and (low or high < self.highest.maximum()) else None
        )
        return Arrangement(
            self.label.value,
            self.labeler.value,
            self.folder.value,
            self.order.value,
            self.reverse.isChecked(),
            between,
        )

    def offer(self, snapshot: Snapshot) -> None:
        evidence = snapshot.evidence
        for chooser, every, names in (
            (self.label, "Any class", evidence.names),
            (self.labeler, "Any labeler", evidence.labelers),
            (self.folder, "Any folder", evidence.partitions),
        ):
            chooser.offer({None: every, **{name: name or "(top folder)" for name in names}})

    def clear(self) -> None:
        """Show everything again, without sending `changed`."""
        self.blockSignals(True)
        for chooser in (self.label, self.labeler, self.folder, self.order):
            chooser.choose(None)
        self.reverse.setChecked(False)
        self.blockSignals(False)

    def _offer_limits(self) -> None:
        self._limits.setVisible(self.order.value in _RANGES)
        unit, most = _RANGES.get(self.order.value, ("", 0))
        for limit, value in ((self.lowest, 0), (self.highest, most)):
            limit.blockSignals(True)
            limit.setSuffix(unit)
            limit.setMaximum(most)
            limit.setValue(value)
            limit.blockSignals(False)
