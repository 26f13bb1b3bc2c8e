"""The open inspection, which the parts of the Predict page share and change."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, Signal

from dsa_review.gui.keys import key_text
from dsa_review.gui.session import Session
from dsa_review.inspection.records import Correction, CorrectionStep
from dsa_review.inspection.store import Inspection
from dsa_review.model.errors import UserError


class LotState(QObject):
    """Holds the open inspection. Each change is saved before `changed` is sent."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        self.inspection: Inspection | None = None
        self._undone: list[CorrectionStep] = []

    def open(self, inspection: Inspection | None) -> None:
        self.inspection, self._undone = inspection, []
        self.changed.emit()

    def change(self, how: Callable[[Inspection], Inspection]) -> bool:
        """Apply a change. If it fails, the controls go back to what is stored."""
        try:
            self.inspection = self.inspection and how(self.inspection)
        except UserError as error:
            self.failed.emit(str(error))
            return False
        finally:
            self.changed.emit()
        return True

    def correct(self, title: str, corrections: Sequence[Correction]) -> bool:
        step = CorrectionStep(title, tuple(corrections))
        saved = bool(corrections) and self.change(lambda inspection: inspection.corrected(step))
        if saved:
            self._undone.clear()
            self.session.hint(f"{title}. {key_text('undo')} takes it back.")
        return saved

    def undo(self) -> None:
        steps = self.inspection.steps if self.inspection else ()
        if not steps:
            self.session.hint("No correction of this inspection is left to undo.")
        elif self.change(lambda inspection: inspection.corrected(None)):
            self._undone.append(steps[-1])
            self.session.hint(f"Undone: {steps[-1].title}")

    def redo(self) -> None:
        if not self._undone:
            self.session.hint("Nothing to redo.")
        elif self.change(lambda inspection: inspection.corrected(self._undone[-1])):
            self.session.hint(f"Redone: {self._undone.pop().title}")
