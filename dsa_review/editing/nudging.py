"""Moving a box key by key. Each step is saved at once, and one undo takes back the whole run of them."""

from dsa_review.editing.editor import BoxRef, Editor
from dsa_review.model.boxes import Corners
from dsa_review.model.images import ImageInfo
from dsa_review.project.history import LogEntry
from dsa_review.project.project import Project


def nudged(box: Corners, dx: float, dy: float, resize: bool, image: ImageInfo) -> Corners:
    """Move a box as far as the image's edge allows, or resize it by its right or lower side."""
    x1, y1, x2, y2 = box
    if resize:
        return x1, y1, max(min(x2 + dx, image.width), x1 + 1), max(min(y2 + dy, image.height), y1 + 1)
    dx, dy = min(max(dx, -x1), image.width - x2), min(max(dy, -y1), image.height - y2)
    return x1 + dx, y1 + dy, x2 + dx, y2 + dy


def nudge(project: Project, ref: BoxRef, box: Corners, continues: LogEntry | None) -> None:
    """Save one step. If it `continues` the last act on the same box, the two become one act."""
    editor, done = Editor(project, ref.image), project.history.done
    editor.move(editor.rows(ref), box)
    in_run = bool(done) and done[-1] is continues and done[-1].decisions[0].boxes == editor.decisions[0].boxes
    project.record("Nudge a box", editor.decisions, continues=in_run)
