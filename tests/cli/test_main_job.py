import csv
import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from dsa_review.demo.project import open_demo
from dsa_review.model.images import ImageInfo
from tests.support.builders import write_blank_images
from tests.support.label_sets import crowd_images, read_rows
from tests.support.shared_data import shared


@pytest.fixture(scope="module")
def first_demo(tmp_path_factory):
    return open_demo(tmp_path_factory.mktemp("first") / "demo").folder


@pytest.fixture
def demo(first_demo, tmp_path):
    return shutil.copytree(first_demo, tmp_path / "demo")


def test_from_three_exports_to_a_dataset(cli, demo, tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    sources = [word for path in sorted((demo / "labels").iterdir()) for word in ("--labels", path)]
    assert (
        "Stray classes: MD"
        in cli("new", project, "--images", demo / "images", *sources, "--rules", "paper").err
    )
    status = cli("status", project, "--json").json
    assert (status["classes"], list(status["labelers"]), status["problems"]) == (
        ["CP", "MH", "PCH"],
        list("ABC"),
        [],
    )
    ties = cli("queue", project, "--json").json
    assert len(ties) == status["open_ties"] >= 10
    assert f"{len(ties)} open ties" in cli("export", project, out, fails=True).err
    assert not out.exists()

    cli("export", project, tmp_path / "suggested", "--open-ties", "suggested", "--format", "coco")
    assert cli("status", project, "--json").json == status
    for tie in ties[:2]:
        cli("decide", project, f"{tie['id']}={tie['suggestion']}")
    cli("decide", project, *(f"{tie['id']}={tie['suggestion']}" for tie in ties[2:]))
    cli("export", project, out, "--format", "coco")
    document, suggested = (
        json.loads((one / "annotations.json").read_text()) for one in (out, tmp_path / "suggested")
    )
    assert document["annotations"] == suggested["annotations"]
    assert len(document["annotations"]) == cli("status", project, "--json").json["final"]
    assert {tie["image"] for tie in ties} <= {image["file_name"] for image in document["images"]}

    manifest = json.loads((out / "manifest.json").read_text())
    assert (len(manifest["rules"]), len(manifest["split"]["images"])) == (3, status["images"])
    assert all(source["sha256"] for source in manifest["sources"].values())
    assert str(tmp_path) not in (out / "manifest.json").read_text()
    with (out / "decisions.csv").open(encoding="utf-8-sig") as log:
        standing = [(row["image"], row["class"]) for row in csv.DictReader(log) if row["stands"] == "yes"]
    assert sorted(standing) == sorted((tie["image"], tie["suggestion"]) for tie in ties)


def test_a_folder_of_several_labelers_is_taken_apart(cli, demo, tmp_path):
    cli("new", tmp_path / "p", "--images", demo / "images", "--labels", demo / "labels")
    assert (
        cli("status", tmp_path / "p", "--json").json["labelers"]
        == cli("status", demo, "--json").json["labelers"]
    )


def test_skipping_leaves_out_just_the_images_with_ties(cli, demo, tmp_path):
    tied = {tie["image"] for tie in cli("queue", demo, "--json").json}
    cli("export", demo, tmp_path / "out", "--open-ties", "skip")
    assert len(list((tmp_path / "out" / "labels").glob("*/*.txt"))) == 24 - len(tied)


def test_settings_labelers_and_undo(cli, demo, tmp_path):
    def status():
        return cli("status", demo, "--json").json

    start = status()
    cli("set", demo, "--method", "paper", "--weight", "A=2", "--save-rules", tmp_path / "rules.toml")
    cli("set", demo, "--rules", "none")
    assert status()["queues"]["stray"] > 0
    cli("set", demo, "--rules", tmp_path / "rules.toml")
    assert status()["rules"] == start["rules"]
    for _ in range(3):
        cli("undo", demo)
    assert "C is removed" in cli("update", demo, "--remove", "C").out
    assert cli("update", demo).out == "Nothing has changed.\n"
    assert status() == start
    cli("update", demo, "--remove", "C", "--apply")
    assert list(status()["labelers"]) == ["A", "B"]
    cli("update", demo, "--labels", f"C={demo / 'labels' / 'C'}", "--apply")
    assert status() == start


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("status nowhere", "no project in nowhere"),
        ("stats", "neither a project nor a command"),
        ("queue demo --kind odd", "no queue called odd"),
        ("decide demo 123=CP", "No item has the id 123"),
        ("decide demo ffffffffffffffffff=CP", "No item has the id"),
        ("decide demo CP", "not ID=ANSWER"),
        ("export demo out --dataset D", "no dataset called D"),
        ("export demo out --format png", "png"),
        ("new demo --images demo/images --labels demo/labels/B", "already holds a project"),
        ("new p --images nowhere --labels demo/labels/B", "nowhere"),
        ("new p --images demo/images --labels nowhere.json", "nowhere.json"),
        ("new p --images demo/images --labels X=demo/labels/B --labels x=demo/labels/C", "Two labelers"),
        ("new p --images demo/images --labels demo/labels/B --rules mine.toml", "mine.toml"),
        ("new p --images demo/images --labels demo/labels/B --classes CP,cp", "named twice"),
        ("new p --images demo/images --labels demo/labels/B --split 1:2", "three shares"),
        ("new p --images demo/images", "--labels"),
        ("set demo --threshold 7", "threshold"),
        ("set demo --weight A=0", "A weight is more than 0"),
        ("set demo --rename ZZ=MH", "no class called ZZ"),
        ("set demo --save-rules demo/project.dsareview", "not a rule file"),
        ("set demo --save-rules demo/labels/A.json", "not a rule file"),
        ("decide demo 11afe8b32b8ff173=CP 11afe8b32b8ff173=MH", "two different answers"),
        ("demo demo/images --no-window", "not empty"),
    ],
)
def test_a_mistake_is_a_line_or_two(cli, demo, monkeypatch, arguments, cause):
    monkeypatch.chdir(demo.parent)
    assert cause in cli(*arguments.split(), fails=True).err
    assert [path.name for path in demo.parent.iterdir()] == ["demo"]


def test_a_renamed_class_takes_its_boxes_and_rules_along(cli, demo):
    before = cli("status", demo, "--json").json
    cli("set", demo, "--rename", "CP=Patch")
    after = cli("status", demo, "--json").json
    assert (after["classes"], after["final"], after["rule_notes"]) == (
        ["Patch", "MH", "PCH"],
        before["final"],
        [],
    )
    assert "Rule 2 names CP" in cli("set", demo, "--rules", "paper").err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux runs without a desktop")
def test_without_a_display_the_window_says_so():
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and "QPA" not in name}
    outcome = subprocess.run([sys.executable, "-m", "dsa_review"], env=bare, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr.count("\n"), "no display" in outcome.stderr) == (1, 1, True)


def test_lost_boxes_do_not_make_an_image_clean_and_copies_are_reported(cli, tmp_path):
    write_blank_images(tmp_path / "images", [ImageInfo(f"{name}.png", 99, 99) for name in "abcd"])
    rows = [
        "a.png,X,1,1,9,9",
        "a.png,X,1,1,9,9",
        "b.png,X,nan,1,9,9",
        "c.png,X,200,1,210,9",
        "d.png,X,5,5,5,5",
    ]
    (tmp_path / "A.csv").write_text("\n".join(["image,label,x1,y1,x2,y2", *rows]))
    cli("new", tmp_path / "p", "--images", tmp_path / "images", "--labels", tmp_path / "A.csv")
    cli("export", tmp_path / "p", tmp_path / "out")
    assert sorted(file.stem for file in (tmp_path / "out").glob("labels/*/*.txt")) == ["a", "d"]
    assert "A.csv (a.png): 1 box drawn twice" in cli("status", tmp_path / "p").out


def test_the_window_opens_for_a_project_the_demo_or_nothing(cli, demo):
    for arguments in ([], [demo], ["demo", demo]):
        cli(*arguments)
    assert cli.windows == [None, demo, demo]


def test_the_command_line_imports_neither_qt_nor_torch(demo):
    command = [sys.executable, "-X", "importtime", "-m", "dsa_review", "status", demo]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "dsa_review.project.project" in imported
    assert not imported & {"PySide6", "torch", "numba"}


@pytest.mark.slow
def test_a_real_crowd_merges_and_exports(cli, tmp_path):
    file = shared("crowd-pedestrians") / "boxes.csv"
    write_blank_images(tmp_path / "images", crowd_images(read_rows(file)))
    cli("new", tmp_path / "p", "--images", tmp_path / "images", "--labels", file)
    status = cli("status", tmp_path / "p", "--json").json
    assert (status["images"], len(status["labelers"])) == (1448, 43)
    exported = cli("export", tmp_path / "p", tmp_path / "out")
    assert f"support: {status['set_aside']} boxes" in exported.err
    rows = sum(len(path.read_text().splitlines()) for path in (tmp_path / "out" / "labels").glob("*/*.txt"))
    assert rows == status["final"] > 1000


@pytest.mark.slow
def test_blood_cells_keep_their_coordinates(cli, tmp_path):
    data = shared("blood-cells")
    cli("new", tmp_path / "p", "--images", data / "images", "--labels", data / "labels")
    cli("export", tmp_path / "p", tmp_path / "out")
    for file in (data / "labels").glob("*.xml"):
        edges = ("xmin", "ymin", "xmax", "ymax")
        boxes = {
            tuple(float(box.findtext(e)) for e in edges) for box in ElementTree.parse(file).iter("bndbox")
        }
        (written,) = (tmp_path / "out" / "labels").glob(f"*/{file.stem}.txt")
        centres, sides = np.hsplit(np.loadtxt(written, ndmin=2)[:, 1:] * (640, 480, 640, 480), 2)
        found = np.hstack([centres - sides / 2, centres + sides / 2])
        assert np.abs(found - found.round()).max() < 0.01
        assert set(map(tuple, found.round().tolist())) == {
            box for box in boxes if box[2] > box[0] and box[3] > box[1]
        }
