import re

import pytest

from dsa_review.demo.project import open_demo
from dsa_review.editing import edits
from dsa_review.model.errors import UserError
from dsa_review.reports.feedback import write_feedback
from dsa_review.reports.insights import Insights
from tests.support.builders import PAPER_RULES, review_of, snapshot_of, write_blank_images


def holes(label, side, count=8):
    return [(label, (100 * n + 50 - side, 50 - side, 100 * n + 50 + side, 50 + side)) for n in range(count)]


PATCH = [("CP", (0, 400, 900, 600))]
NESTED = [("MH", (100 * n + 20, 480, 100 * n + 40, 500)) for n in range(8)]
DRAWN = {
    "A": holes("MH", 10) + PATCH + NESTED,
    "B": holes("MH", 12) + PATCH,
    "C": holes("PCH", 10, 4) + PATCH,
    "D": holes("MH", 10) + PATCH,
}


def test_each_labelers_habits_are_found_and_nobody_elses():
    findings = Insights(snapshot_of(DRAWN, rules=PAPER_RULES, keep="any")).findings
    assert sorted(re.sub(r"3\d %", "37 %", habit.finding) for habit in findings) == [
        "A marks MH inside CP",
        "B's boxes are 37 % larger",
        "C misses 50 % of the MH",
        "C takes MH for PCH",
    ]


def test_what_a_rule_removes_changes_no_figure_of_agreement():
    nested, plain = (
        Insights(snapshot_of(drawn, rules=PAPER_RULES, keep="any"))
        for drawn in (DRAWN, DRAWN | {"A": DRAWN["D"]})
    )
    assert (nested.summary, nested.alpha_reading) == (plain.summary, plain.alpha_reading)
    assert nested.habits.values[:, -1] == pytest.approx(plain.habits.values[:, -1])


def test_a_page_names_its_own_labeler_alone_and_stays_text(tmp_path):
    drawn = dict(zip(("<b>Ann", "../Bob", "../bob?", "Dee"), DRAWN.values(), strict=True))
    project = review_of(tmp_path / "p", drawn, rules=PAPER_RULES, keep="any")
    write_blank_images(project.image_root, project.images)
    files = write_feedback(project.snapshot(), tmp_path / "out")
    assert len({file.name.lower() for file in files}) == 5 and {file.parent.name for file in files} == {"out"}
    ann = next(text for file in files if "Feedback for &lt;b&gt;Ann" in (text := file.read_text("utf-8")))
    assert "Draw only the CP, and not the MH in it." in ann and "data:image/png" in ann
    words = re.sub(r"base64,[^\"]*", "", ann)
    assert "Bob" not in words and "<b>" not in words and "http" not in words.replace("http-equiv", "")


@pytest.mark.slow
def test_the_guide_holds_classes_rules_and_noted_decisions(tmp_path):
    project = open_demo(tmp_path / "demo")
    tie = project.queues["tie"][0]
    edits.decide(project, [(tie, "reject")])
    edits.write_note(project, edits.ref_of(tie), "Only <dust>")
    guide = write_feedback(project.snapshot(), tmp_path / "out")[0].read_text("utf-8")
    for text in ("<h2>PCH</h2>", "Merge CP that touch", "Borderline: not a defect", "Only &lt;dust&gt;"):
        assert text in guide
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "guide.html").write_text("mine")
    with pytest.raises(UserError):
        write_feedback(project.snapshot(), tmp_path / "other")
    assert (tmp_path / "other" / "guide.html").read_text() == "mine"
