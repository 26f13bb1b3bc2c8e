"""Moving a box key by key. Each step is saved at once, and one undo takes back the whole run of them."""

from dsa_review.model.boxes import Corners
from dsa_review.model.images import ImageInfo
from dsa_review.project.editor import Editor, Spot
from dsa_review.project.history import Entry
from dsa_review.project.review import Review

_FIRST, _FURTHER = "Nudge a box", "Nudge a box further"
_LONGEST_RUN = 30
"""Undoing writes a line per step, and must not keep the expert waiting."""


def nudged(box: Corners, dx: float, dy: float, resize: bool, image: ImageInfo) -> Corners:
    """A moved box stops at the image's edge and keeps its size. Resizing moves the right or lower side."""
    x1, y1, x2, y2 = box
    if resize:
        return x1, y1, max(min(x2 + dx, image.width), x1 + 1), max(min(y2 + dy, image.height), y1 + 1)
    dx, dy = min(max(dx, -x1), image.width - x2), min(max(dy, -y1), image.height - y2)
    return x1 + dx, y1 + dy, x2 + dx, y2 + dy


def nudge(review: Review, spot: Spot, box: Corners, continues: Entry | None) -> None:
    """`continues` is the act of the previous step, if this is one of a run."""
    editor, done = Editor(review, spot.image), review.history.done
    editor.move(editor.rows(spot), box)
    in_run = bool(done) and done[-1] is continues and done[-1].decisions[0].boxes == editor.decisions[0].boxes
    has_room = any(act.title != _FURTHER for act in done[-_LONGEST_RUN:])
    review.record(_FURTHER if in_run and has_room else _FIRST, editor.decisions)


def undo(review: Review) -> Entry | None:
    act = review.undo()
    while act and act.title == _FURTHER:
        act = review.undo()
    return act


def redo(review: Review) -> Entry | None:
    act = review.redo()
    while review.history.undone and review.history.undone[-1].title == _FURTHER:
        review.redo()
    return act
