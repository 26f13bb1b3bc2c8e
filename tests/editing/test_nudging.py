from dsa_review.editing import nudging
from dsa_review.editing.editor import BoxRef
from dsa_review.model.images import ImageInfo
from dsa_review.project.project import Project
from tests.support.builders import final, review_of

FIRST, SECOND = (0, 0, 20, 20), (100, 100, 120, 120)


def test_a_box_stops_at_the_edge_and_keeps_a_pixel():
    image = ImageInfo("one.png", 100, 50)
    assert nudging.nudged((0.5, 30, 20.5, 50), -1, 1, False, image) == (0, 30, 20, 50)
    assert nudging.nudged((10, 10, 11, 50), -1, 1, True, image) == (10, 10, 11, 50)


def test_a_run_is_one_box_and_outlives_a_restart(tmp_path):
    project = review_of(tmp_path, {"A": [("MH", FIRST), ("MH", SECOND)]})
    for row, (x1, y1, x2, y2) in enumerate((FIRST, SECOND)):
        for step in (1, 2, 3):
            last = project.history.done[-1] if project.history.done else None
            nudging.nudge(
                project, BoxRef(0, int(project.evidence.boxes.id[row])), (x1 + step, y1, x2 + step, y2), last
            )
    project = Project.open(tmp_path)
    project.undo()
    assert final(project) == [("MH", (3, 0, 23, 20)), ("MH", SECOND)]
    project.undo()
    assert final(project) == [("MH", FIRST), ("MH", SECOND)]
    project.redo()
    assert final(project) == [("MH", (3, 0, 23, 20)), ("MH", SECOND)]
