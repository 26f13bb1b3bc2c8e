"""Files that could be read as something that they do not say."""

import numpy as np
import pytest

from dsa_review.formats.labels import read_labels
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Tally
from dsa_review.model.names import name_key
from tests.formats.samples import IMAGES, brushed, coco, infos, read_one, rows, said, voc, write, write_all

THE_BOX = [("a.png", "CP", 20, 10, 60, 50)]
LINE = "0 .2 .3 .2 .4"
HEADER = "image,label,x1,y1,x2,y2"


def test_cvats_rotation_counts_in_every_export(tmp_path):
    attributes = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    files = {
        "x.json": coco(
            ["a.png"], [{"bbox": [70, 40, 60, 20], "segmentation": [], "attributes": {"rotation": 90}}]
        ),
        "a.xml": voc(("CP", 70, 40, 130, 60)).replace("</object>", f"{attributes}</object>"),
        "x.csv": f"{HEADER},rotation\na,CP,70,40,130,60,-90",
    }
    for name, content in files.items():
        assert rows(read_one(write(tmp_path / name, content))) == [("a.png", "CP", 90, 20, 110, 80)]


def test_the_envelope_of_a_turned_mask_is_not_turned_again(tmp_path):
    mask = {"bbox": [20, 10, 40, 40], "segmentation": {"counts": "x"}, "attributes": {"rotation": 30}}
    assert rows(read_one(write(tmp_path / "x.json", coco(["a.png"], [mask])))) == THE_BOX


@pytest.mark.parametrize(
    ("files", "rest", "is_model"),
    [
        ({"data.yaml": "kpt_shape: [2, 3]\nnames: [CP]"}, ".15 .2 2 .25 .4 2", False),
        ({"pose.yaml": "kpt_shape: [3, 2]", "classes.txt": "CP"}, ".15 .2 .25 .4 .2 .2", False),
        ({"data.yaml": "kpt_shape: [1, 3]\nnames: [CP]"}, ".15 .2 .93 .8", True),
        ({"classes.txt": "CP"}, ".15 .2 2 0 0 0", False),
        ({"classes.txt": "CP"}, ".15 .2 1", False),
        ({"classes.txt": "CP"}, "7", False),
        ({"classes.txt": "CP"}, "0", False),
        ({"classes.txt": "CP"}, "1.0", False),
        ({"classes.txt": "CP"}, ".83 1", True),
        ({"classes.txt": "CP"}, ".83 12", True),
    ],
)
def test_keypoints_and_track_ids_are_neither_outline_nor_score(tmp_path, files, rest, is_model):
    labeler = read_one(write_all(tmp_path, files | {"a.txt": f"{LINE} {rest}"}))
    assert (rows(labeler), labeler.is_model) == (THE_BOX, is_model)


@pytest.mark.parametrize(("scores", "is_model"), [([1.0], False), ([100] * 4, False), ([1, 1, 1, 0.9], True)])
def test_a_constant_score_does_not_make_a_model(tmp_path, scores, is_model):
    annotations = [{"bbox": [9 * x, 2, 3, 4], "score": score} for x, score in enumerate(scores)]
    labeler = read_one(write(tmp_path / "x.json", coco(["a.png"], annotations)))
    assert (labeler.is_model, labeler.boxes.model_made.any()) == (is_model, is_model)


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("x.csv", " ,Label,Class,Area,X,Y,BX,BY,Width,Height\n1,a.tif,CP,1600,43.1,30,20,10,40,40", "CP"),
        ("x.xls", " \tLabel\tX\tY\tBX\tBY\tWidth\tHeight\n1\ta.tif:CP-2\t40\t30\t20\t10\t40\t40", "CP"),
        ("x.csv", "Label,BX,BY,Width,Height,Angle\na:0030-0040,20,10,40,40,33", "defect"),
        ("x.csv", " ,Label,Area,X,Y,Width,Height\n1,a.tif,1600,40,30,40,40", "defect"),
        ("a.csv", " ,Area,X,Y,BX,BY,Width,Height\n1,1600,40,30,20,10,40,40", "defect"),
        ("x.csv", "image,label,x,y,left,top,width,height\na,CP,40,30,20,10,40,40", "CP"),
    ],
)
def test_a_centroid_is_not_a_corner(tmp_path, name, text, label):
    assert rows(read_one(write(tmp_path / name, text))) == [("a.png", label, 20, 10, 60, 50)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" ,Label,BX,BY,Width,Height\n1,a.tif,0.05,0.025,2.1,2.1", "not in pixels"),
        (" ,Label,Area,Mean,X,Y\n1,a.tif,1600,80,40,30", "Bounding rectangle"),
    ],
)
def test_imagej_results_without_a_box_in_pixels_are_refused(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        read_labels(write(tmp_path / "x.csv", text), IMAGES)


@pytest.mark.parametrize(
    "files",
    [
        *(
            {"x.csv": f"{HEADER}\na,CP,20,10,60,50\nb,{row}"}
            for row in (
                "No finding,0.0,0.0,1.0,1.0",
                "No finding,0,0,200,100",
                "no_defect,5,5,9,9",
                "Kein Befund,0,0,1,1",
                "OK,0,0,0,0",
                "clean,-1,-1,-1,-1",
                ",0,0,0,0",
            )
        ),
        {"classes.txt": "CP\nNo finding", "a.txt": LINE, "b.txt": "1 .5 .5 1 1"},
        {"a.xml": voc(THE_BOX[0][1:]), "b.xml": voc(("background", 0, 0, 1, 1))},
    ],
)
def test_a_placeholder_is_checked_and_empty(tmp_path, files):
    labeler = read_one(write_all(tmp_path, files))
    assert (rows(labeler), labeler.images, labeler.tally) == (THE_BOX, ("a.png", "b.png"), Tally(kept=1))


def test_a_class_called_normal_keeps_its_real_boxes(tmp_path):
    labeler = read_one(write(tmp_path / "x.csv", f"{HEADER}\na,normal,20,10,60,50\nb,normal,20,10,60,50"))
    assert len(labeler.boxes) == 2


def studio(*results):
    return {"data": {"image": "b.png"}, "annotations": [{"result": list(results)}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", coco(["b.png"], [{"bbox": [0, 0, 0, 0], "keypoints": [30, 30, 2]}])),
        ("x.xml", '<annotations><image name="b.png"><polyline points="1,1;5,5"/></image></annotations>'),
        ("b.json", {"shapes": [{"shape_type": "point", "points": [[5, 5]]}]}),
        ("x.json", [studio({"type": "keypointlabels", "value": {"x": 1, "y": 1}})]),
        ("x.json", {"b": {"filename": "b.png", "regions": [{"shape_attributes": {"name": "point"}}]}}),
        ("x.csv", f"{HEADER}\nb,CP,30,30,30,30"),
    ],
)
def test_an_image_with_only_points_or_lines_is_not_clean(tmp_path, name, content):
    files = {"a.xml": voc(THE_BOX[0][1:]), name: content}
    if name == "x.csv":
        files = {name: f"{content}\nc,CP,9,9,9,9\na,CP,20,10,60,50"}
    labeler = read_one(write_all(tmp_path, files))
    assert labeler.images == ("a.png",)
    assert "b.png" in labeler.unread


@pytest.mark.parametrize(
    "spelling", ["Missing\xa0hole-2", "missing  hole\u20132", "\ufeffMissing\u202fhole\u200b-2 "]
)
def test_names_that_look_the_same_are_the_same(spelling):
    assert name_key(spelling) == name_key("Missing hole-2") != name_key("Missinghole-2")


def test_a_task_that_is_listed_twice_counts_once(tmp_path):
    def task(x, when):
        value = {"x": x, "y": 10, "width": 20, "height": 40, "rectanglelabels": ["CP"]}
        own = {"id": 1, "updated_at": when, "result": [{"type": "rectanglelabels", "value": value}]}
        return {"data": {"image": "a.png"}, "annotations": [own]}

    assert read_one(write(tmp_path / "x.json", [task(10, "1")] * 2)).problems == ()
    assert rows(read_one(write(tmp_path / "x.json", [task(10, "2"), task(11, "1")]))) == THE_BOX


@pytest.mark.parametrize("scale", [1, 2])
def test_a_brush_mask_becomes_its_envelope(tmp_path, scale):
    mask = np.zeros((100 // scale, 200 // scale), bool)
    mask[10 // scale : 30 // scale, 30 // scale : 60 // scale] = mask[50 // scale - 1, 20 // scale] = True
    result = {"type": "brushlabels", "value": {"format": "rle", "rle": brushed(mask), "brushlabels": ["CP"]}}
    result |= {"original_width": 200 // scale, "original_height": 100 // scale}
    labeler = read_one(write(tmp_path / "x.json", [studio(result)]))
    assert (rows(labeler), labeler.tally) == ([("b.png", *THE_BOX[0][1:])], Tally(repaired=1))


@pytest.mark.parametrize(
    ("name", "paths", "expected"),
    [
        ("0a1b2c3d-a", ["a.png", "b.png"], "a.png"),
        ("9f8e7d6c-b_1", ["b (1).png", "b.png"], "b (1).png"),
        ("9f8e7d6c__die%203", ["die 3.png"], "die 3.png"),
        ("a", ["0a1b2c3d-a.png", "0a1b2c3d-b.png"], "0a1b2c3d-a.png"),
        ("a_png.rf." + "1a" * 16, ["a.png", "a.tif"], "a.png"),
        ("w_0-5um_tif.rf." + "2b" * 16, ["w_0.5um.tif", "w_0.7um.tif"], "w_0.5um.tif"),
        ("die-3-_JPG_jpg.rf." + "3c" * 16, ["die (3).JPG", "die 4.JPG"], "die (3).JPG"),
    ],
)
def test_a_name_that_a_tool_changed_finds_its_image(tmp_path, name, paths, expected):
    yolo = write_all(tmp_path / "L", {"classes.txt": "CP", f"labels/{name}.txt": LINE})
    file = write(tmp_path / "x.json", coco([f"images/{name}.jpg"], [{"bbox": [20, 10, 40, 40]}]))
    for source in (yolo, file):
        assert rows(read_one(source, infos(*paths))) == [(expected, *THE_BOX[0][1:])]


@pytest.mark.parametrize(
    ("name", "image"),
    [("20240101-a", "a"), ("0a1b2c3d-a", "ffffffff-a"), ("a_png.rf." + "1" * 32, "a_png.rf." + "2" * 32)],
)
def test_a_changed_name_does_not_find_another_picture(tmp_path, name, image):
    with pytest.raises(UserError, match="No image"):
        read_labels(write_all(tmp_path, {"classes.txt": "CP", f"{name}.txt": LINE}), infos(f"{image}.png"))


def test_augmented_copies_are_not_merged_onto_their_source(tmp_path):
    copies = {f"train/labels/b_png.rf.{digit * 32}.txt": f"0 .{digit} .5 .1 .1" for digit in "123"}
    labeler = read_one(
        write_all(tmp_path, {"data.yaml": "names: [CP]", f"valid/a_png.rf.{'4' * 32}.txt": LINE} | copies)
    )
    assert (rows(labeler), labeler.unread) == (THE_BOX, {"b.png"})
    assert len(said(labeler, "augmented copies")) == 3
