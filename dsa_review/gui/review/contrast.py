"""The contrast of the canvas. It changes how images look, and never the files or an export."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QMenu, QToolButton, QWidgetAction

from dsa_review.gui import theme
from dsa_review.gui.canvas.picture import FULL_RANGE, Levels, Picture
from dsa_review.gui.keys import key_text
from dsa_review.gui.widgets import button, holder, slider


class ContrastButton(QToolButton):
    """Opens sliders for the black and white levels."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setIcon(theme.icon("contrast"))
        self.setAccessibleName("Contrast")
        self.setToolTip("Contrast")
        self.black, self.white = slider("Black level", 0, 255), slider("White level", 0, 255)
        self.automatic = QCheckBox(f"Stretch each image by itself ({key_text('auto_contrast')})")
        form = QFormLayout()
        for name, level, value in zip(("Black", "White"), (self.black, self.white), FULL_RANGE, strict=True):
            level.setValue(value)
            level.valueChanged.connect(self._set_by_hand)
            form.addRow(name, level)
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
        for level, value in zip((self.black, self.white), levels, strict=True):
            with QSignalBlocker(level):
                level.setValue(value)
