"""The contrast of the canvas. It changes how images look, and never the files or an export."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QMenu, QSlider, QToolButton, QWidgetAction

from dsa_review.gui import theme
from dsa_review.gui.canvas.picture import FULL_RANGE, Levels, Picture
from dsa_review.gui.keys import key_text
from dsa_review.gui.widgets import button, holder


class ContrastButton(QToolButton):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setIcon(theme.icon("contrast"))
        self.setAccessibleName("Contrast")
        self.setToolTip("Contrast")
        self.black, self.white = (QSlider(Qt.Orientation.Horizontal, maximum=255) for _ in range(2))
        self.automatic = QCheckBox(f"Stretch each image by itself ({key_text('auto_contrast')})")
        form = QFormLayout()
        for name, slider, value in zip(("Black", "White"), (self.black, self.white), FULL_RANGE, strict=True):
            slider.setValue(value)
            slider.setAccessibleName(f"{name} level")
            slider.valueChanged.connect(self._set_by_hand)
            form.addRow(name, slider)
        form.addRow(self.automatic)
        form.addRow(button("Reset", self.reset))
        self.automatic.toggled.connect(self._switch)
        menu, panel = QMenu(self), QWidgetAction(self)
        panel.setDefaultWidget(holder(form))
        menu.addAction(panel)
        self.setMenu(menu)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

    def levels(self, picture: Picture | None) -> Levels:
        if self.automatic.isChecked() and picture:
            self._move_sliders(picture.stretched_levels)
        return self.black.value(), self.white.value()

    def stretch_or_reset(self) -> None:
        if self.automatic.isChecked() or self.levels(None) != FULL_RANGE:
            self.reset()
        else:
            self.automatic.setChecked(True)

    def reset(self) -> None:
        self.automatic.setChecked(False)
        self._switch()

    def _switch(self) -> None:
        self._move_sliders(FULL_RANGE)
        self.changed.emit()

    def _set_by_hand(self) -> None:
        with QSignalBlocker(self.automatic):
            self.automatic.setChecked(False)
        self.changed.emit()

    def _move_sliders(self, levels: Levels) -> None:
        for slider, value in zip((self.black, self.white), levels, strict=True):
            with QSignalBlocker(slider):
                slider.setValue(value)
