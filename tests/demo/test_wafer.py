import csv

import pytest

from dsa_review.demo.labelers import simulate_labelers
from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.wafer import write_wafer
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.model.errors import Cancelled, UserError


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def marks(labeler):
    rows = zip(labeler.boxes.image, labeler.boxes.label, labeler.boxes.xyxy.round(2).tolist(), strict=True)
    return sorted((labeler.images[image], labeler.class_names[label], box) for image, label, box in rows)


def test_the_seed_decides_every_byte(tmp_path):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        write_wafer(tmp_path / name, 4, seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_the_truth_lies_aside_and_names_the_images(tmp_path):
    files = write_wafer(tmp_path / "wäfer 晶圆", 5)
    with (files.images.parent / "truth.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert list(rows[0]) == ["image", "label", "x1", "y1", "x2", "y2"]
    assert len(rows) == len(plan_wafer(5).truth)
    assert {files.images / row["image"] for row in rows} == set(files.images.rglob("*.png"))


def test_cancelling_stops_the_rendering(tmp_path):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        write_wafer(tmp_path, 2000, progress=cancel)
    assert len(list(tmp_path.rglob("*.png"))) < 1000


@pytest.mark.parametrize(("arguments", "cause"), [({"images": 0}, "at least 3"), ({"seed": -1}, "negative")])
def test_impossible_arguments_are_refused(tmp_path, arguments, cause):
    with pytest.raises(UserError, match=cause):
        write_wafer(tmp_path, **arguments)


@pytest.mark.parametrize("deal", [False, True])
def test_the_real_importers_read_what_the_labelers_drew(tmp_path, deal):
    files = write_wafer(tmp_path, 9, deal=deal)
    images, problems = scan_images(files.images)
    assert [image.path for image in images] == [image.path for image in plan_wafer(9).images]
    assert not problems
    for drawn in simulate_labelers(plan_wafer(9), deal=deal):
        (read,) = read_labels(files.labels[drawn.name], images)
        assert (read.name, sorted(read.images), read.problems) == (drawn.name, list(drawn.images), ())
        assert marks(read) == marks(drawn)
