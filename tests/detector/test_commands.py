"""Study, audit and label once through the command line, as small as they go."""

import csv
import json

import pytest

from dsa_review.cli.main import run
from dsa_review.detector.runs import list_runs, open_run
from dsa_review.experiments.study_tables import check_csv_place


@pytest.fixture
def command(trained, capsys):
    def run_briefly(name, *arguments):
        brief = "--epochs", 1, "--weights", open_run(trained.snapshot(), "first").files.best
        code = run([str(word) for word in (name, trained.folder, *arguments, *brief)], print)
        return code, *capsys.readouterr()

    return run_briefly


def test_a_study_saves_a_csv_file_that_the_next_may_replace(command, tmp_path):
    code, out, _ = command("study", "--csv", file := tmp_path / "study.csv", "--json")
    rows = list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
    assert code == 0
    assert sum(not row["class"] for row in rows) == len(json.loads(out)["cells"]) > 0
    check_csv_place(file)


def test_a_study_refuses_a_bad_place_for_its_csv_file_before_training(command, trained, tmp_path):
    (boxes := tmp_path / "boxes.csv").write_text(labels := "image,class,x1,y1,x2,y2\n")
    for file, cause in ((boxes, "is not a study"), (tmp_path / "gone" / "study.csv", "does not exist")):
        code, _, err = command("study", "--csv", file)
        assert code == 1
        assert cause in err
    assert boxes.read_text() == labels
    assert [own.name for own in list_runs(trained.snapshot())] == ["first"]


def test_an_audit_says_where_its_findings_are(command):
    code, out, err = command("audit", "--folds", 2)
    assert code == 0
    assert "false" in out
    assert "dsa-review queue" in err


def test_label_once_names_the_labelers_that_there_are(command):
    code, _, err = command("label-once", "--include", "Z")
    assert code == 1
    assert "no labeler called Z. The project has A." in err
