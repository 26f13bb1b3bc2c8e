from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.exemplars import exemplars
from tests.support.builders import review_of


def square(x, side=20):
    return x, 0, x + side, side


def test_examples_are_unanimous_typical_and_not_rejected(tmp_path):
    agreed = [("MH", square(0, 10)), ("MH", square(100)), ("MH", square(200, 60))]
    project = review_of(
        tmp_path,
        {
            "A": [*agreed, ("PCH", square(300)), ("CP", square(400))],
            "B": [*agreed, ("PCH", square(300)), ("CP", square(400))],
            "C": [*agreed, ("MH", square(300))],
        },
    )
    found = exemplars(project.snapshot(), 1)
    assert {name: boxes.xyxy.round(6).tolist() for name, boxes in found.items()} == {
        "CP": [],
        "MH": [list(square(100))],
        "PCH": [],
    }
    edits.reject(project, [BoxRef(0, int(found["MH"].id[0]))])
    assert sorted(exemplars(project.snapshot(), 3)["MH"].xyxy[:, 0].round()) == [0, 200]
