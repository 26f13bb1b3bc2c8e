import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dsa_review.cli.main import run as command
from dsa_review.detector.evaluation import unseen_by
from dsa_review.detector.metrics import ranked
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.runs import list_runs, open_run, outdated_runs
from dsa_review.detector.sources import project_images
from dsa_review.inspection.saved_models import add_model
from dsa_review.model.errors import UserError
from dsa_review.project.project import Project
from tests.support.shapes import shapes_project

pytestmark = pytest.mark.slow


def cli(*arguments):
    return command([str(argument) for argument in arguments], window=None)


@pytest.fixture(scope="module")
def saved(first_training, tmp_path_factory):
    """A project with its run `first`, and that run saved under a name that Ultralytics would mangle."""
    home = tmp_path_factory.mktemp("saved")
    project = Project.open(shutil.copytree(first_training[0], home / "secret project"))
    assert cli("save-model", project.folder, "first", home / "Données d'entraînement") == 0
    return project, home / "Données d'entraînement"


def test_the_card_describes_the_model_and_nothing_tells_of_the_training_files(saved):
    project, folder = saved
    card = (folder / "card.html").read_text(encoding="utf-8")
    confidence = open_run(project.snapshot(), "first").outcome.confidence
    for fact in (
        "ring, bar",
        f"confidence of {confidence:g}",
        "28 images",
        "95 % intervals",
        "imgsz=96",
        "AGPL",
    ):
        assert fact in card
    for file in folder.iterdir():
        assert not [
            word for word in (b"secret", b"near/", str(folder.parent).encode()) if word in file.read_bytes()
        ]


def test_the_onnx_file_gives_the_same_boxes(saved, tmp_path):
    project, folder = saved
    first = project_images(project.snapshot()).select([True] + [False] * 39)
    ours = ranked(predictions_on(open_run(project.snapshot(), "first"), first).boxes)[:2]
    listed, out = tmp_path / "images.txt", tmp_path / "stock.json"
    listed.write_text(str(project.image_file(0)))
    stock = [
        sys.executable,
        "-m",
        "tests.support.training_stock",
        "predict",
        shutil.copy(folder / "model.onnx", tmp_path),
    ]
    subprocess.run(
        [*stock, project.image_root, listed, out, '{"imgsz": 96, "conf": 0.01, "device": "cpu"}'],
        check=True,
        cwd=Path(__file__).parents[2],
    )
    theirs, ours = (
        np.array(sorted(row[1:] for row in json.loads(out.read_text())[:2])),
        ours[np.argsort(ours.label)],
    )
    assert ours.label.tolist() == theirs[:, 0].tolist()
    assert ours.xyxy == pytest.approx(theirs[:, 1:5], abs=1)
    assert ours.score == pytest.approx(theirs[:, 5], abs=0.05)


def test_it_predicts_alike_without_a_project_and_in_another_and_trains_on(saved, tmp_path):
    (project, folder), other = saved, shapes_project(tmp_path / "other", 12)
    lot = project.image_root / "far"
    assert cli("predict-with", folder, lot, tmp_path / "alone") == 0
    assert cli("add-model", other.folder, folder) == 0
    assert cli("predict", other.folder, "first", lot, tmp_path / "added") == 0
    alone, added = (
        json.loads((tmp_path / name / "predictions.json").read_bytes()) for name in ("alone", "added")
    )
    assert alone["annotations"] == added["annotations"]
    assert len(alone["annotations"]) == pytest.approx(2 * len(alone["images"]), abs=3)

    assert cli("train", other.folder, "next", "--start-from", "first", "--size", "s", "--minutes", 0.01) == 0
    further = open_run(other.snapshot(), "next")
    assert (further.record.settings.size, further.outcome.best.map50 > 0.8) == ("n", True)
    assert "from first" in further.read_log()
    assert not outdated_runs(other.snapshot(), list_runs(other.snapshot()))
    # What the saved model was trained on stays out of the test images of whatever descends from it.
    everything = project_images(project.snapshot())
    assert set(unseen_by(project.snapshot(), further, everything).splits) <= {"test"}


def test_a_taken_name_gives_way_and_a_broken_folder_is_refused(saved, trained, tmp_path, capsys):
    snapshot, folder = trained.snapshot(), shutil.copytree(saved[1], tmp_path / "model")
    assert add_model(snapshot, folder / "card.html").name == "first-1"
    assert cli("export", trained.folder, folder) == 1
    assert "holds a saved model" in capsys.readouterr().err
    (folder / "best.pt").write_bytes(b"cut short")
    with pytest.raises(UserError, match="Copy the whole folder"):
        add_model(snapshot, folder)
    with pytest.raises(UserError, match="not a saved model"):
        add_model(snapshot, tmp_path)
    assert len(list_runs(snapshot)) == 2
