"""The command line changes a project exactly as the window does."""

from dsa_review.editing import edits, nudging
from dsa_review.editing.editor import BoxRef
from dsa_review.project.project import Project
from tests.support.builders import PAPER_RULES, final, review_of

PATCH, HOLE = ("CP", (0, 0, 200, 200)), ("MH", (50, 50, 70, 70))


def test_loading_the_same_rules_again_keeps_an_exception(cli, tmp_path):
    project = review_of(tmp_path, {"A": [PATCH, HOLE]}, rules=PAPER_RULES)
    edits.restore(project, [BoxRef(0, int(project.evidence.boxes.id[1]))])
    cli("set", tmp_path, "--rules", "paper")
    assert final(Project.open(tmp_path)) == [PATCH, HOLE]


def test_undo_takes_back_a_whole_run_of_nudges(cli, tmp_path):
    project, last = review_of(tmp_path, {"A": [HOLE]}), None
    for step in range(1, 4):
        nudging.nudge(
            project, BoxRef(0, int(project.evidence.boxes.id[0])), (50 + step, 50, 70 + step, 70), last
        )
        last = project.history.done[-1]
    cli("undo", tmp_path)
    assert final(Project.open(tmp_path)) == [HOLE]
