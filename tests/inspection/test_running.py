import csv
import json
import shutil
import sys

import pytest
from lxml import html

from dsa_review.cli.main import run as command
from dsa_review.consensus.rules import kinds
from dsa_review.detector.runs import open_run
from dsa_review.inspection import running, store
from dsa_review.inspection.defects import corrected_boxes, verdicts
from dsa_review.inspection.records import CorrectionStep
from dsa_review.jobs.dispatch import Watch
from dsa_review.jobs.storage import read_table
from dsa_review.model.errors import Cancelled
from dsa_review.project.project import Project
from tests.support.shapes import write_shapes

pytestmark = pytest.mark.slow


def cli(*arguments):
    return command([str(argument) for argument in arguments], window=None)


@pytest.fixture
def predicted(monkeypatch):
    """The paths that each worker of an inspection was given."""
    shares, dispatch = [], running.dispatch

    def noting(works, machines, watch):
        for work in works:
            shares.append([one.path for one in read_table(work.tasks[0].predict.images, None).images])
        dispatch(works, machines, watch)

    monkeypatch.setattr(running, "dispatch", noting)
    return shares


def test_a_lot_is_kept_resumed_and_followed_through_changes(trained, tmp_path, predicted, capsys):
    lot, out = tmp_path / "lot 7", tmp_path / "out"
    paths, _ = write_shapes(lot, 12)
    later = shutil.move(lot / paths[-1], tmp_path / "later.png")
    trained.change_settings("Rule", rules=(kinds.RemoveBySize(classes=("bar",), size=10_000),))
    snapshot = trained.snapshot()

    def cancel_once_listed(*_):
        if predicted:
            raise Cancelled

    with pytest.raises(Cancelled):
        running.inspect_with_run(snapshot, open_run(snapshot, "first"), lot, watch=Watch(cancel_once_listed))
    assert len(store.open_inspection(snapshot, "lot 7").pending) == 11
    assert cli("predict", trained.folder, "first", lot, out, "--device", "cpu,cpu") == 0
    assert sorted(map(len, predicted[1:])) == [5, 6]

    def total(name, column="defects"):
        rows = csv.DictReader((out / "summary.csv").read_text("utf-8-sig").splitlines())
        return sum(float(row[column]) for row in rows if row["class"] == name)

    rings = total("ring")
    assert rings >= 10 and total("bar") == 0  # The rules are on for a model of the final labels.
    assert total("ring", "capture_rate") > 1.5
    assert html.parse(out / "report.html").xpath("//img[starts-with(@src, 'data:')]")
    assert cli("inspections", trained.folder, "lot 7", out, "--no-rules", "--no-crops") == 0
    assert total("bar") >= 10 and not html.parse(out / "report.html").xpath("//img")

    inspection = store.open_inspection(snapshot, "lot 7").changed(with_rules=True)
    first = corrected_boxes(inspection).boxes
    rejection = verdicts(inspection, [(int(first.image[0]), int(first.id[0]))], None, reject=True)
    inspection.corrected(CorrectionStep("Rejected", tuple(rejection)))
    assert cli("set", trained.folder, "--rename", "ring=bar", "--rename", "bar=ring") == 0
    assert cli("inspections", trained.folder, "lot 7", out) == 0
    assert (total("bar"), total("ring")) == (rings - 1, 0)
    assert "Remove ring" in json.loads((out / "manifest.json").read_bytes())["rules"]

    (lot / "far").rename(lot / "wafer 1")
    shutil.move(later, lot / "new.png")
    moved = lot.rename(tmp_path / "archive")
    predicted.clear()
    capsys.readouterr()
    cluster = () if sys.platform == "win32" else ("--slurm", "executor=local,gpus=0")
    assert cli("predict", trained.folder, "first", moved, out, *cluster) == 0
    assert predicted == [["new.png"]] and (total("bar"), total("ring")) == (rings, 0)
    assert "wafer 1" in capsys.readouterr().out

    shutil.rmtree(moved)  # Next week, the same folder holds another lot.
    moved.mkdir()
    shutil.copy(trained.image_file(30), moved)
    assert cli("predict", trained.folder, "first", moved, out) == 1
    assert cli("inspections", trained.folder, "archive", "--delete") == 0
    assert cli("inspections", trained.folder, "lot 7", "--rename", "L7") == 0
    assert len(store.open_inspection(Project.open(trained.folder).snapshot(), "L7").judged) == 12
