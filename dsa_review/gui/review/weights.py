"""Each labeler's weight: a field for each of a few, or one field and a list for a crowd."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from dsa_review.gui.review.image_layers import FEW_LABELERS
from dsa_review.gui.widgets import Label, tooltip


class WeightsForm(QWidget):
    """Edits each labeler's weight."""

    weighed = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self._weights: Mapping[str, float] = {}
        self.fields: list[QDoubleSpinBox] = []
        self.crowd: QComboBox | None = None
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)

    def show_weights(self, names: Sequence[str], weights: Mapping[str, float]) -> None:
        """A labeler who is not in `weights` has 1."""
        self._weights = weights
        if names != self._names:
            self._names = names
            self._build()
        if self.crowd:
            for place, name in enumerate(names):
                self.crowd.setItemText(place, f"{name} (× {weights[name]:g})" if name in weights else name)
        self._fill_fields()

    def _build(self) -> None:
        while self._form.rowCount():
            self._form.removeRow(0)
        self.fields, self.crowd = [], None
        if len(self._names) > FEW_LABELERS:
            self.crowd = QComboBox()
            self.crowd.setAccessibleName("Labeler")
            self.crowd.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            self.crowd.setMinimumContentsLength(14)
            self.crowd.addItems(self._names)
            self.crowd.currentIndexChanged.connect(self._fill_fields)
            self._add_row(self.crowd)
            return
        for name in self._names:
            label = Label(self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 160))
            label.setToolTip(tooltip(name))
            self._add_row(label)

    def _add_row(self, title: QWidget) -> None:
        field = QDoubleSpinBox(minimum=0.1, maximum=1000, singleStep=0.5, decimals=1)
        field.valueChanged.connect(partial(self._weigh, len(self.fields)))
        self.fields.append(field)
        self._form.addRow(title, field)

    def _name(self, row: int) -> str:
        return self._names[self.crowd.currentIndex() if self.crowd else row]

    def _weigh(self, row: int, weight: float) -> None:
        self.weighed.emit(self._name(row), weight)

    def _fill_fields(self) -> None:
        for row, field in enumerate(self.fields):
            field.setAccessibleName(f"Weight of {self._name(row)}")
            if field.value() != (weight := self._weights.get(self._name(row), 1)):
                with QSignalBlocker(field):
                    field.setValue(weight)
