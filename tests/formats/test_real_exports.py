"""Files that the tools really wrote."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.model.labelers import Tally
from tests.formats.samples import infos, read_one, rows
from tests.support.shared_data import shared


@pytest.mark.parametrize(
    ("tool", "tally", "box"),
    [
        ("labelimg-voc", Tally(kept=25), ("birds.jpg", "bird", 222, 49, 513, 648)),
        ("labelimg-yolo", Tally(kept=25), ("birds.jpg", "bird", 207, 38, 510, 641)),
        ("createml", Tally(kept=25), ("birds.jpg", "bird", 223.9, 48.03, 513.9, 637.03)),
        ("cvat", Tally(18, 5, 0, 2), ("shapes.jpg", "ellipse", 40.47, 262.7, 258.87, 413.9)),
        ("labelme", Tally(18, 5, 0, 1), ("shapes.jpg", "rectangle", 46.99, 45.75, 230.57, 187.54)),
    ],
)
def test_four_photos_in_each_tool(tool, tally, box):
    folder = shared("exports/four-images")
    labeler = read_one(folder / tool, scan_images(folder / "images")[0])
    assert labeler.tally == tally
    assert box in rows(labeler)


def test_label_studio_exports():
    folder = shared("exports/label-studio")
    one, two = read_labels(folder / "two-labelers.json", infos("image1.png", "image2.png", size=(2800, 2800)))
    assert [(own.name, len(own.images), len(own.boxes)) for own in (one, two)] == [("1", 2, 4), ("2", 1, 2)]
    assert rows(two)[0] == ("image1.png", "parasites", 1040.44, 1978.87, 1157.74, 2111.48)

    mixed = read_one(folder / "mixed-shapes.json", infos("test_image1.jpg", size=(500, 320)))
    assert (mixed.name, mixed.tally) == ("mixed-shapes", Tally(kept=1, repaired=1, ignored=2))

    task = json.loads((folder / "rotated.json").read_text())[0]
    name = next(iter(task["data"].values())).rpartition("/")[2]
    rotated = read_one(folder / "rotated.json", infos(name, size=(597, 768)))
    assert len(rotated.boxes) == len(task["annotations"][0]["result"])
    # 113.70 x 62.46 px at (62.91, 611.00), turned 31.67 degrees anticlockwise about that corner.
    assert np.abs(rotated.boxes.xyxy - (62.91, 551.31, 192.47, 664.16)).max(axis=1).min() < 0.02


def test_blood_cells_keep_their_coordinates():
    folder = shared("blood-cells")
    labeler = read_one(folder / "labels", scan_images(folder / "images")[0])
    expected = [
        (f"{file.stem}.jpg", item.findtext("name"), *(float(edge.text) for edge in item.find("bndbox")))
        for file in (folder / "labels").iterdir()
        for item in ElementTree.parse(file).iter("object")
    ]
    assert rows(labeler) == sorted(row for row in expected if row[2] < row[4] and row[3] < row[5])
    assert labeler.tally == Tally(kept=4886, rejected=2)


def test_the_crowds_tally_is_as_its_source_says():
    file = shared("crowd-pedestrians") / "boxes.csv"
    names = {f"{row['image']}.png" for row in csv.DictReader(file.read_text().splitlines())}
    labelers = read_labels(file, infos(*names, size=(1280, 720)))
    assert len(labelers) == 43
    assert sum(len(own.images) for own in labelers) == 7 * 1448
    totals = [sum(getattr(own.tally, part) for own in labelers) for part in ("kept", "repaired", "rejected")]
    assert totals == [11_765 - 1332 - 31, 1332, 31]
