from dsa_review.model.images import ImageInfo
from dsa_review.project import nudging
from dsa_review.project.editor import Spot
from dsa_review.project.review import Review
from tests.builders import final, review_of

FIRST, SECOND = (0, 0, 20, 20), (100, 100, 120, 120)


def test_a_box_stops_at_the_edge_and_keeps_a_pixel():
    image = ImageInfo("one.png", 100, 50)
    assert nudging.nudged((0.5, 30, 20.5, 50), -1, 1, False, image) == (0, 30, 20, 50)
    assert nudging.nudged((10, 10, 11, 50), -1, 1, True, image) == (10, 10, 11, 50)


def test_a_run_is_one_box_and_outlives_a_restart(tmp_path):
    review = review_of(tmp_path, {"A": [("MH", FIRST), ("MH", SECOND)]})
    for row, (x1, y1, x2, y2) in enumerate((FIRST, SECOND)):
        for step in (1, 2, 3):
            last = review.history.done[-1] if review.history.done else None
            nudging.nudge(
                review, Spot(0, int(review.evidence.boxes.id[row])), (x1 + step, y1, x2 + step, y2), last
            )
    review = Review.open(tmp_path)
    nudging.undo(review)
    assert final(review) == [("MH", (3, 0, 23, 20)), ("MH", SECOND)]
    nudging.undo(review)
    assert final(review) == [("MH", FIRST), ("MH", SECOND)]
    nudging.redo(review)
    assert final(review) == [("MH", (3, 0, 23, 20)), ("MH", SECOND)]
