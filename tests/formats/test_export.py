import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from dsa_review.formats.export import FORMATS, coco_document, write_dataset, yolo_label_files
from dsa_review.formats.flat_names import flat_stems
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.pixels import read_pixels
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from tests.formats.samples import contents, dataset_in, exif, noise, read_one, rows, save, write, write_all

AWKWARD_CLASSES = ("no", "1.0", "a: b #c", '<"é">&', "晶圆", "null")

ULTRALYTICS_CHECK = """
import json, sys
from ultralytics.data import utils
from ultralytics.data.dataset import YOLODataset
utils.check_font = lambda font: None  # It would ask the network.
found = []
for folder in sys.argv[1:]:
    data = utils.check_det_dataset(folder + "/data.yaml", autodownload=False)
    sets = {
        split: YOLODataset(img_path=data[split], data=data, augment=False)
        for split in ("train", "val", "test") if data.get(split) and any(utils.Path(data[split]).iterdir())
    }
    items = [(own.load_image(i)[1], own.labels[i]) for own in sets.values() for i in range(len(own))]
    sizes_agree = all(tuple(size) == tuple(label["shape"]) for size, label in items)
    boxes = sum(len(label["cls"]) for _, label in items)
    found.append([list(data["names"].values()), len(items), sizes_agree, boxes])
print(json.dumps(found))
"""


@pytest.fixture
def dataset(tmp_path):
    return dataset_in(tmp_path / "sem", ["MH/001.png", "MH/002.jpg", "PCH/001.png"])


@pytest.fixture
def awkward(tmp_path):
    root = tmp_path / "sem"
    save(root / "deep.tif", noise(1, top=4096, dtype=np.uint16))
    save(root / "turned.jpg", noise(2), exif=exif(6))
    save(root / "tiny.png", noise(3, (4, 30)))
    save(root / "cmyk.jpg", Image.fromarray(noise(4)).convert("CMYK"))
    save(root / "pages.tif", noise(5), save_all=True, append_images=[Image.fromarray(noise(6))])
    write(root / "trailer.jpg", save(root / "trailer.jpg", noise(7)).read_bytes() + b"vendor data")
    write(root / "no end.jpg", save(root / "no end.jpg", noise(8)).read_bytes()[:-2])
    save(root / "really png.jpg", noise(9), format="PNG")
    return dataset_in(root, ["a.png", "a.tif", "x/A.bmp", "y/[é] 0.5um.PNG"], AWKWARD_CLASSES)


def test_the_yolo_folder(dataset, tmp_path):
    write_dataset(dataset, tmp_path / "out", "yolo", {"manifest.json": b"{}"})
    files = contents(tmp_path / "out")
    assert sorted(files)[1:] == [
        "data.yaml",
        "images/test/PCH_001.png",
        "images/train/MH_001.png",
        "images/val/002.jpg",
        "labels/test/PCH_001.txt",
        "labels/train/MH_001.txt",
        "labels/val/002.txt",
        "manifest.json",
    ]
    assert [float(value) for value in files["labels/val/002.txt"].split()] == [1, 0.3125, 0.625, 0.375, 0.75]
    assert yaml.safe_load(files["data.yaml"]) == {
        **{split: f"images/{split}" for split in ("train", "val", "test")},
        "nc": 2,
        "names": {0: "CP", 1: "MH"},
    }
    copy, original = tmp_path / "out/images/val/002.jpg", dataset.image_root / "MH/002.jpg"
    assert copy.read_bytes() == original.read_bytes()
    assert not copy.samefile(original)


@pytest.mark.slow
def test_ultralytics_loads_a_moved_export_whole_and_leaves_it_replaceable(awkward, tmp_path):
    boxes = awkward.boxes[np.array([0, 0, *range(2, 12)])]  # A duplicate row, and a clean image.
    awkward = replace(awkward, boxes=boxes)
    write_dataset(awkward, tmp_path / "first", "yolo")
    moved = (tmp_path / "first").rename(tmp_path / "moved [1]")
    write_dataset(awkward.split("train"), tmp_path / "one split", "yolo")
    private = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", ULTRALYTICS_CHECK, moved, tmp_path / "one split"],
        env=os.environ | private,
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    names = list(AWKWARD_CLASSES)
    assert json.loads(run.stdout.splitlines()[-1]) == [[names, 12, True, 11], [names, 4, True, 4]]
    assert (moved / "labels" / "train.cache").exists()
    write_dataset(awkward, moved, "yolo")
    assert not (moved / "labels" / "train.cache").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_exported_images_are_what_the_viewer_shows(awkward, tmp_path, format):
    awkward = awkward.select([image.path != "tiny.png" for image in awkward.images])
    write_dataset(awkward, tmp_path / "out", format)
    copies, problems = scan_images(tmp_path / "out")
    assert (len(copies), problems) == (11, [])
    assert all(copy.plain for copy in copies)
    shown = [read_pixels(tmp_path / "out" / copy.path).astype(int) for copy in copies]
    for image in awkward.images:
        expected = read_pixels(awkward.image_root / image.path)
        error = min(np.abs(copy - expected).max() for copy in shown if copy.shape == expected.shape)
        assert error <= (2 if format == "coco" else 0), image.path
    assert set(read_one(tmp_path / "out", copies).class_names) == set(AWKWARD_CLASSES)


def test_coco_lists_every_image_by_its_path(dataset, tmp_path):
    write_dataset(replace(dataset, boxes=dataset.boxes[:2]), tmp_path / "out", "coco")
    document = COCO(tmp_path / "out" / "annotations.json")
    assert [(image["file_name"], image["split"]) for image in document.imgs.values()] == [
        ("MH/001.png", "train"),
        ("MH/002.jpg", "val"),
        ("PCH/001.png", "test"),
    ]
    assert document.anns[2] == {
        "id": 2,
        "image_id": 2,
        "category_id": 2,
        "bbox": [8, 12, 24, 36],
        "area": 864,
        "iscrowd": 0,
        "segmentation": [],
    }
    assert (tmp_path / "out" / "images" / "PCH" / "001.png").is_file()
    assert json.loads(coco_document(replace(dataset, boxes=Boxes.of())))["annotations"] == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_models_boxes_stay_marked(dataset, tmp_path, format):
    for scores, read_back in (([0.5, 0.25, 1], [0.5, 0.25, 1]), ([np.nan, 0.25, np.nan], [np.nan] * 3)):
        marked = replace(dataset, boxes=dataset.boxes.with_columns(score=np.array(scores)))
        write_dataset(marked, tmp_path / "out", format, {"manifest.json": b"{}", "decisions.csv": b"id\n"})
        labeler = read_one(tmp_path / "out", dataset.images)
        np.testing.assert_array_equal(labeler.boxes.score, read_back)
        assert labeler.problems == ()


def test_prediction_files_mirror_the_images_and_read_back(tmp_path):
    dataset = dataset_in(tmp_path / "sem", ["a.png", "a.tif", "x/a.png", "x/classes.png"])
    dataset = replace(dataset, boxes=dataset.boxes.with_columns(score=np.full(4, 0.5)))
    files = yolo_label_files(dataset, scores=True)
    assert sorted(files) == [
        "a.png.txt",
        "a.tif.txt",
        "classes.txt",
        "x/a.txt",
        "x/classes.png.txt",
        "x/classes.txt",
    ]
    labeler = read_one(write_all(tmp_path / "out", files), dataset.images)
    assert labeler.is_model
    assert [row[:2] for row in rows(labeler)] == [
        ("a.png", "CP"),
        ("a.tif", "MH"),
        ("x/a.png", "CP"),
        ("x/classes.png", "MH"),
    ]
    assert len(yolo_label_files(dataset)["x/a.txt"].split()) == 5


def test_stems_are_unique_in_any_letter_case():
    paths = ["MH/001.png", "MH_001.png", "PCH/001.png", "a.png", "A.tif", "b.png", "x" * 250 + ".png"]
    stems = flat_stems(paths)
    assert len({stem.lower() for stem in stems.values()}) == len(paths)
    assert [stems[path] for path in ("MH_001.png", "PCH/001.png", "b.png")] == ["MH_001", "PCH_001", "b"]
    assert max(map(len, stems.values())) <= 200
    assert flat_stems(paths[::-1]) == stems


def test_a_newcomer_renames_no_image_in_its_folder(dataset, tmp_path):
    write_dataset(dataset, tmp_path / "out", "voc")
    before = contents(tmp_path / "out" / "JPEGImages")
    write_dataset(dataset_in(dataset.image_root, ["CP/002.png", "MH_001.png"]), tmp_path / "out", "voc")
    after = contents(tmp_path / "out" / "JPEGImages")
    assert len(after) == 5
    assert before.items() <= after.items()


@pytest.mark.parametrize("change", ["delete", "replace"])
def test_a_missing_or_changed_image_is_refused_by_name(dataset, tmp_path, change):
    file = dataset.image_root / "PCH" / "001.png"
    file.unlink()
    if change == "replace":
        save(file, noise(99))
    with pytest.raises(UserError, match=r"PCH/001\.png"):
        write_dataset(dataset, tmp_path / "out", "yolo")
    assert [path.name for path in tmp_path.iterdir()] == ["sem"]


@pytest.mark.parametrize("out", ["", "images", "images/MH", "images/not in the dataset"])
def test_the_originals_are_never_written_into(tmp_path, out):
    dataset = dataset_in(tmp_path / "images", ["MH/1.png"])
    save(tmp_path / "images" / "not in the dataset" / "2.png", noise())
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(UserError, match="your images"):
        write_dataset(dataset, tmp_path / out, "yolo")
    assert sorted(tmp_path.rglob("*")) == before
