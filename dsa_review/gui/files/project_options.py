"""A new project's method, rules and split."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFileDialog, QFormLayout, QSpinBox, QWidget

from dsa_review.gui import theme
from dsa_review.gui.widgets import STRETCH, Label, row, tooltip
from dsa_review.gui.widgets.fields import Chooser

_METHODS = {"matched": "Matched (recommended: fewer ties)", "paper": "As in the paper"}
_ASK = "\0"
_RULES = {
    "": "None yet: add them later",
    "paper": "The paper's three (CP, MH, PCH, MD)",
    _ASK: "From a file…",
}


class ProjectOptions(QWidget):
    """Edits a new project's method, rules and split."""

    def __init__(self) -> None:
        super().__init__()
        self.method, self.rules = Chooser("Method", _METHODS), Chooser("Rules", _RULES)
        self.rules.activated.connect(self._ask_for_rules)
        self.validate, self.test = (QSpinBox(maximum=45, value=15, suffix=" %") for _ in range(2))
        self._train = Label()
        for box, name in ((self.validate, "Share to validate on"), (self.test, "Share to test on")):
            box.setAccessibleName(name)
            box.valueChanged.connect(self._show_train_share)
        self._show_train_share()
        self.clean = CleanSwitch()
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSpacing(2 * theme.GRID)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow("Method", self.method)
        form.addRow("Rules", self.rules)
        form.addRow(
            "Split", row(self._train, self.validate, Label("val,"), self.test, Label("test"), STRETCH)
        )
        form.addRow(self.clean)
        form.addRow(Label("All of this can be changed later.", "muted", wrap=True))

    @property
    def shares(self) -> tuple[float, float, float]:
        validate, test = self.validate.value(), self.test.value()
        return 100 - validate - test, validate, test

    @property
    def rule_source(self) -> str:
        """A preset's name or a file; empty for none."""
        return self.rules.value.strip(_ASK)

    def _show_train_share(self) -> None:
        self._train.setText(f"{self.shares[0]} % train,")

    def _ask_for_rules(self) -> None:
        if self.rules.value == _ASK:
            file, _ = QFileDialog.getOpenFileName(self, "Choose a rule file", "", "Rules (*.toml)")
            self.rules.offer(_RULES | ({file: Path(file).name} if file else {}))
            self.rules.choose(file)


class CleanSwitch(QCheckBox):
    """Says whether images that nobody labelled are exported as clean."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(
            tooltip(
                "Ticked, they are exported without boxes, and teach a model what no defect looks like.\n"
                "Otherwise they stay out of every export, since nobody may have looked at them."
            )
        )
        self.show_count(0)

    def show_count(self, images: int) -> None:
        self.setText("Export unlabelled images as free of defects" + (f" ({images:,})" if images else ""))
