"""What the parts of the Review page share."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QObject, Signal

from dsa_review.editing.comparison import Comparison
from dsa_review.editing.cursor import Cursor
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.overlay import Marks, Overlay
from dsa_review.gui.session import Session
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.geometry import covers


class ReviewState(QObject):
    """Holds where the expert is and what they are doing. A part changes it and then calls `show`."""

    changed = Signal(bool)
    """With whether to zoom to the item or selection."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session, self.project, self.cursor = session, session.project, Cursor(session.project)
        self.overlay: Overlay | None = None
        """The boxes of the image in view. None while the labels are being merged."""
        self.lattice: Measurement | None = None
        """Of the image in view. None until it has been measured."""
        self.clickable: list[Marks] = []
        self.has_handles = False
        """Only a box that the expert chose has them, so that panning over a question cannot move it."""
        self.has_resumed = self.is_drawing = self.has_ruler = False
        self.is_editing = False
        """The change that the page is hearing of is its own."""
        self.is_merging = False
        """The merge settings are open."""
        self.comparison: Comparison | None = None
        """What the merge settings on trial would change."""
        self.last_class = ""
        self.suggested_at = -np.inf
        """When the suggestion in view last changed by itself, by the monotonic clock."""

    @property
    def can_edit(self) -> bool:
        return self.session.is_ready and not self.is_merging

    @property
    def class_to_draw(self) -> str:
        classes = self.project.classes
        return self.last_class if self.last_class in classes else classes[0]

    @property
    def pixel_nm(self) -> float | None:
        return self.lattice.pixel_nm if self.lattice else None

    def show(self, frame: bool = False) -> None:
        if frame:
            self.has_handles = self.is_drawing = False
        self.has_ruler &= not self.is_drawing
        self.changed.emit(frame)

    def select(self, refs: Sequence[BoxRef], show: bool = True) -> None:
        self.cursor.select(refs)
        self.has_handles = True
        if show:
            self.show()

    def selected_boxes(self) -> list[Corners]:
        overlay = self.overlay
        return [overlay.box_of(ref) for ref in self.cursor.selection] if overlay and self.can_edit else []

    def focus_box(self) -> Corners | None:
        """Find the box that covers the selection, or that of an item which has no cluster yet."""
        if boxes := self.selected_boxes():
            return Boxes.of(covers(np.array(boxes), np.zeros(len(boxes), np.int64), 1)).corners(0)
        return self.cursor.item.box if self.cursor.item and self.can_edit else None
