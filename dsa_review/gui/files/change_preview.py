"""Shows what a change would do, and waits for Apply or Discard."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QLineEdit

from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row, set_role

_MOST_LINES = 6


class ChangePreview(QFrame):
    """Says what a change would do, and lets the user apply or discard it."""

    discarded = Signal()
    named = Signal(str)
    """The user gave the new labeler another name."""

    def __init__(self) -> None:
        super().__init__()
        set_role(self, "notice")
        self._apply: Callable[[], object] = lambda: None
        self.lines, self._undo = Label(wrap=True), Label("Undo can take this back.", "muted")
        self.name = QLineEdit()
        self.name.setAccessibleName("Name of the new labeler")
        self.name.textEdited.connect(self.named)
        self._naming = holder(row(Label("Name"), self.name))
        self.apply_button = button("Apply", lambda: self._apply(), primary=True)
        self.discard_button = button("Discard", self.discarded.emit)
        heading = Label("What would change", "heading")
        choices = row(self._naming, self.apply_button, self.discard_button, self._undo, STRETCH)
        self.setLayout(column(heading, self.lines, choices, margin=3))
        self.hide()

    def offer(self, lines: Sequence[str], apply: Callable[[], object], name: str | None = None) -> None:
        """With `name`, the one labeler who is added can be named."""
        if len(lines) > _MOST_LINES:  # The last lines are about the user's decisions.
            lines = [*lines[: _MOST_LINES - 3], f"… and {len(lines) - _MOST_LINES + 1:,} more.", *lines[-2:]]
        self.lines.setText("\n".join(lines))
        self._apply = apply
        self._naming.setVisible(name is not None)
        if not self.name.hasFocus():
            self.name.setText(name or "")
        self.apply_button.setEnabled(True)
        self.show()
