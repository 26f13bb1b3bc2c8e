import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest

from dsa_review.cli.main import run as command
from dsa_review.consensus.rules import kinds
from dsa_review.detector.evaluation import evaluate
from dsa_review.detector.metrics import match, ranked
from dsa_review.detector.prediction import predictions_on, with_rules_applied
from dsa_review.detector.runs import open_run
from dsa_review.detector.sources import project_images
from dsa_review.detector.tables import confident
from dsa_review.inspection.defects import corrected_boxes
from dsa_review.inspection.running import inspect_with_run
from dsa_review.jobs.dispatch import Watch
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import iou
from dsa_review.project.snapshot import Snapshot
from tests.support.shapes import ground, paint, table


def cli(*arguments):
    return command([str(argument) for argument in arguments], window=None)


def test_predict_writes_coco_yolo_and_a_csv(trained, tmp_path, capsys):
    new, out = tmp_path / "new", tmp_path / "out"
    (new / "lot 1").mkdir(parents=True)
    pixels = cv2.imread(str(trained.image_file(0)), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite(str(new / "lot 1" / "a.png"), pixels)
    cv2.imwrite(str(new / "deep.tif"), pixels.astype(np.uint16) * 257)
    cv2.imwrite(str(new / "=clean.png"), ground(np.random.default_rng(0)))
    (new / "cut.png").write_bytes(trained.image_file(0).read_bytes()[:900])
    assert cli("predict", trained.folder, "first", new, out) == 0
    assert "Left out cut.png" in capsys.readouterr().err

    document = json.loads((out / "predictions.json").read_bytes())
    assert [image["file_name"] for image in document["images"]] == ["=clean.png", "deep.tif", "lot 1/a.png"]
    deep, plain = (
        [(box["bbox"], box["score"]) for box in document["annotations"] if box["image_id"] == image]
        for image in (2, 3)
    )
    assert deep == plain
    truth = trained.image(0).final.xyxy
    assert all(iou(np.array([x, y, x + w, y + h]), truth).max() > 0.5 for (x, y, w, h), _ in plain)
    assert len((out / "labels" / "lot 1" / "a.txt").read_text().splitlines()) == 2
    with (out / "defects.csv").open(encoding="utf-8-sig") as stream:
        assert [row[:4] for row in csv.reader(stream)] == [
            ["image", "ring", "bar", "total"],
            ["'=clean.png", "0", "0", "0"],
            ["deep.tif", "1", "1", "2"],
            ["lot 1/a.png", "1", "1", "2"],
            ["cut.png", "", "", ""],
        ]


def test_a_destination_with_the_users_files_is_refused_before_predicting(trained, tmp_path, capsys):
    (tmp_path / "defects.csv").write_text("mine")
    assert cli("predict", trained.folder, "first", tmp_path / "absent", tmp_path) == 1
    assert "in the way" in capsys.readouterr().err
    assert cli("predict", trained.folder, "first", tmp_path / "absent", tmp_path / "out") == 1
    assert "does not exist" in capsys.readouterr().err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["copy", "defects.csv"]


def test_a_large_frame_is_tiled_and_not_shrunk(trained, tmp_path):
    random = np.random.default_rng(1)
    pixels = ground(random, 300, 3000)
    truth = Boxes.of([(x, 40 + x % 200, x + 26, 56 + x % 200) for x in range(20, 2960, 47)], label=1)
    for corners in truth.xyxy:
        paint(random, pixels, corners, 1)
    (tmp_path / "wide").mkdir()
    cv2.imwrite(str(tmp_path / "wide" / "strip.png"), pixels)
    found = ranked(
        corrected_boxes(
            inspect_with_run(
                trained.snapshot(), open_run(trained.snapshot(), "first"), tmp_path / "wide", confidence=0.01
            )
        ).boxes
    )
    assert (match(found[: len(truth)], truth) >= 0).mean() > 0.9


def test_predictions_are_kept_and_equal_those_of_stock_ultralytics(trained, tmp_path):
    run, images, events = open_run(trained.snapshot(), "first"), project_images(trained.snapshot()), []
    everything = predictions_on(run, images)
    ours = predictions_on(run, images.select([True] + [False] * 39), watch=Watch(on_event=events.append))
    assert (len(everything.images), len(ours.images), events) == (40, 1, [])

    listed, out = tmp_path / "images.txt", tmp_path / "stock.json"
    listed.write_text(str(trained.image_file(0)))
    stock = [sys.executable, "-m", "tests.support.training_stock", "predict", run.files.best]
    subprocess.run(
        [*stock, trained.image_root, listed, out, '{"imgsz": 96, "conf": 0.01, "device": "cpu"}'],
        check=True,
        cwd=Path(__file__).parents[2],
    )
    theirs = np.array(sorted(row[1:] for row in json.loads(out.read_text())[:2]))
    best = ranked(ours.boxes)[:2]
    best = best[np.argsort(best.label)]
    assert best.label.tolist() == theirs[:, 0].tolist()
    assert best.xyxy == pytest.approx(theirs[:, 1:5], abs=1)
    assert best.score == pytest.approx(theirs[:, 5], abs=0.05)


def test_only_a_confident_prediction_removes_another(trained):
    inside = kinds.RemoveInside(classes=("ring",), containers=("bar",))
    trained.change_settings("Rules", rules=(inside, msgspec.structs.replace(inside, labelers=("A",))))
    corners = [(10, 10, 30, 30), (0, 0, 80, 80)] * 2
    found = table(Boxes.of(corners, [0, 0, 1, 1], [0, 1, 0, 1], score=[0.95, 0.002, 0.95, 0.95]))
    after, skipped = with_rules_applied(trained.snapshot(), open_run(trained.snapshot(), "first"), found)
    kept = confident(after, 0.5).boxes
    assert (kept.image.tolist(), kept.label.tolist()) == ([0, 1], [0, 1])
    assert len(skipped) == 1


def test_evaluate_and_runs_on_the_command_line(trained, capfd):
    assert cli("evaluate", trained.folder, "first", "--dataset", "A", "--with-rules", "--json") == 0
    figures = json.loads(capfd.readouterr().out)
    assert (figures["dataset"], figures["images"], figures["classes"]["ring"]["labels"]) == ("A", 6, 6)
    assert figures["map50_interval"][0] <= figures["map50"] <= figures["map50_interval"][1]
    assert cli("evaluate", trained.folder, "first") == cli("runs", trained.folder) == 0
    text = capfd.readouterr().out
    assert f"{figures['map50']:.3f}" in text
    assert "first: YOLOv8n on final, recipe fast, finished." in text
    assert cli("evaluate", trained.folder, "other") == 1
    assert capfd.readouterr().err == "Error: The project has no run 'other'. Its runs: first.\n"


def test_a_run_is_never_scored_on_images_that_it_has_seen(trained):
    catalog = trained.contents.catalog
    swapped = tuple({"train": "test", "test": "train"}.get(split, split) for split in catalog.splits)
    contents = replace(trained.contents, catalog=msgspec.structs.replace(catalog, splits=swapped))
    trained.replace_contents("Split", Snapshot(contents, trained.settings, {}))
    with pytest.raises(UserError, match="trained or validated on them: 28"):
        evaluate(trained.snapshot(), open_run(trained.snapshot(), "first"))
