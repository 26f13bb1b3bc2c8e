"""What the study, the audit and label once have in common: settings on the left, results on the right."""

from PySide6.QtWidgets import QWidget

from dsa_review.detector.recipes import SIZES, TrainingSettings
from dsa_review.detector.weights import pretrained_weights
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.fields import EpochsField, MinutesField
from dsa_review.gui.detector.hardware import DeviceField
from dsa_review.gui.detector.runner import Runner
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, button, column, row
from dsa_review.gui.widgets.fields import form

_AFTER_CLOSING = (
    "The models that are trained by now are kept. Start it again later, and it goes on from there."
)


class SeriesTab(QWidget):
    """Holds the settings and the runner of an experiment that trains several models."""

    def __init__(self, session: Session, name: str, start_text: str, time_text: str = "Time in all") -> None:
        super().__init__()
        self.session, self._time_text = session, time_text
        self.runner = Runner(session, name, _AFTER_CLOSING)
        self.minutes, self.epochs = MinutesField(time_text), EpochsField()
        self.device = DeviceField(for_many_models=True)
        self.weights_note = Label(role="muted", wrap=True)
        self.start_button = button(start_text, self.start, primary=True, icon="play")
        self.runner.busy_changed.connect(lambda: self.start_button.setEnabled(not self.runner.is_busy))

    def lay_out(self, title: str, purpose: str, results: QWidget, *own_rows: tuple[str, QWidget]) -> None:
        common = (self._time_text, self.minutes), ("Epochs", self.epochs), ("Run on", self.device)
        self.form = form(*own_rows, *common, self.device.advice, self.weights_note)
        self.buttons = column(self.start_button)
        side = fields.side_panel(
            Label(title, "heading"), Label(purpose, "muted", wrap=True), self.form, start=self.buttons
        )
        right = column(self.runner, results)
        right.setStretch(1, 1)
        self.setLayout(row(side, right, margin=3, gap=4))

    def settings(self) -> TrainingSettings:
        return TrainingSettings(epochs=self.epochs.epochs, minutes=self.minutes.minutes)

    def start(self) -> None:
        """Begin the tab's job."""

    def refresh(self) -> None:
        """Show the project as it is now."""
        sizes = ", ".join(size for size in SIZES if pretrained_weights(size))
        self.weights_note.setText(
            f"Pretrained weights are used for size {sizes}."
            if sizes
            else "Training starts from scratch. The Train page can download pretrained weights."
        )
