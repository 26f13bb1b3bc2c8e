"""COCO Annotator, CVAT, Label Studio and LabelMe."""

import pytest

from dsa_review.formats.labels import read_labels
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Tally
from tests.formats.samples import IMAGES, coco, infos, read_one, rows, said, write

BBOX = {"bbox": [10, 20, 30, 40]}


def corners(labeler):
    return [row[2:] for row in rows(labeler)]


def test_coco_classes_join_by_name_and_flags_are_ignored(tmp_path):
    categories = [{"id": 71, "name": "MH"}, {"id": 9, "name": "CP"}, {"id": 40, "name": "MH"}]
    annotations = [
        {"bbox": [int(n), 2, 3, 4], "image_id": 512, "category_id": n, "iscrowd": False}
        for n in (71, 40, "9")
    ]
    file = write(
        tmp_path / "x.json",
        coco([{"id": 512, "file_name": "a.png", "annotated": False}], annotations, categories),
    )
    assert [row[1] for row in rows(read_one(file))] == ["CP", "MH", "MH"]


def test_coco_matches_on_the_path_and_has_no_record_of_images_left_out(tmp_path):
    images = [{"file_name": "1.png", "path": f"/datasets/set/{folder}/1.png"} for folder in ("MH", "CP")]
    labeler = read_one(
        write(tmp_path / "x.json", coco(images, [BBOX])), infos("CP/1.png", "MH/1.png", "MH/2.png")
    )
    assert labeler.images == ("CP/1.png", "MH/1.png")
    assert rows(labeler) == [("MH/1.png", "CP", 10, 20, 40, 60)]


def test_a_coco_polygon_counts_if_it_has_area(tmp_path):
    annotations = [
        {"bbox": [0, 0, 0, 0], "segmentation": [[5, 5, 15, 6, 9, 25], [50, 50, 60, 50, 60, 60]]},
        {"bbox": [70, 5, 11, 21], "isbbox": False, "segmentation": [[70.5, 5, 80, 6, 75, 25.5]]},
        {"bbox": [90, 5, 5, 5], "segmentation": {"counts": "abc", "size": [100, 200]}},
        {"bbox": [0, 0, 0, 0], "segmentation": [[1, 1, 5, 5, 9, 9]]},
        {"bbox": [0, 0, 0, 0], "segmentation": [], "keypoints": [4, 4, 2]},
    ]
    labeler = read_one(write(tmp_path / "x.json", coco(["a.png"], annotations)))
    assert corners(labeler) == [(5, 5, 60, 60), (70.5, 5, 80, 25.5), (90, 5, 95, 10)]
    assert labeler.tally == Tally(kept=1, repaired=2, rejected=1, ignored=1)


def test_a_bad_coco_annotation_costs_only_itself(tmp_path):
    bad = [{"bbox": [float("nan"), 1, 2, 3]}, {"bbox": [1, 2]}, {"bbox": "x"}, {}, {**BBOX, "category_id": 7}]
    document = coco(["a.png"], [{"bbox": ["10", "20", "30", "40"]}, *bad, {**BBOX, "image_id": 99}])
    labeler = read_one(write(tmp_path / "x.json", document))
    assert labeler.tally == Tally(kept=1, rejected=6)
    assert said(labeler, "image id 99")
    assert said(labeler, "category 7")


def test_a_coco_id_given_to_two_images_takes_neither(tmp_path):
    images = ["a.png", {"id": 1, "file_name": "b.png"}, "c.png"]
    labeler = read_one(write(tmp_path / "x.json", coco(images, [BBOX, {**BBOX, "image_id": 3}])))
    assert labeler.images == ("c.png",)
    assert said(labeler, "several images")


def test_only_a_file_in_which_every_box_has_a_score_is_a_models(tmp_path):
    scored = {**BBOX, "score": 0.5}
    assert read_one(write(tmp_path / "x.json", coco(["a.png"], [scored]))).is_model
    mixed = read_one(write(tmp_path / "x.json", coco(["a.png"], [scored, {"bbox": [1, 2, 3, 4]}])))
    assert (mixed.is_model, mixed.boxes.model_made.tolist()) == (False, [False, False])


CVAT_IMAGE = """<image id="0" name="set/a.png" width="200" height="100">
<box label="CP" xtl="1.5" ytl="2" xbr="10" ybr="12"/>
<box label="CP" xtl="80" ytl="45" xbr="120" ybr="55" rotation="90"/>
<ellipse label="CP" cx="150" cy="50" rx="30" ry="10" rotation="45"/>
<polygon label="CP" points="20,20;40,25;30,50"/>
<polyline label="CP" points="1,1;5,9"/><points label="CP" points="1,1"/><tag label="blurred"/>
</image>"""


@pytest.mark.parametrize("padding", [0, 2_000_000], ids=["whole", "streamed"])
def test_cvat_shapes(tmp_path, padding):
    text = (
        f'<annotations><version>1.1</version>{" " * padding}{CVAT_IMAGE}<image name="b.png"/></annotations>'
    )
    labeler = read_one(write(tmp_path / "annotations.xml", text))
    assert corners(labeler) == [
        (1.5, 2, 10, 12),
        (20, 20, 40, 50),
        (95, 30, 105, 70),
        (127.64, 27.64, 172.36, 72.36),
    ]
    assert labeler.tally == Tally(kept=1, repaired=3, ignored=3)
    assert labeler.images == ("a.png", "b.png")


def test_a_cvat_video_says_so(tmp_path):
    text = '<annotations><track id="0" label="CP"><box frame="0"/></track></annotations>'
    with pytest.raises(UserError, match="video"):
        read_labels(write(tmp_path / "annotations.xml", text), IMAGES)


def region(kind="rectanglelabels", id=None, **value):
    value = {"x": 10, "y": 20, "width": 20, "height": 10, kind: ["CP"]} | value
    return {"id": id, "type": kind, "value": value}


def task(*annotations, image="/data/upload/3/0a1b2c3d-a.png", **more):
    return {"data": {"image": image}, "annotations": list(annotations), **more}


def test_label_studio_geometry(tmp_path):
    results = [
        region(),
        region(x=50, y=50, width=-10, height=-20),
        region(x=60, y=10, rotation=90),
        region("ellipselabels", x=80, y=50, radiusX=5, radiusY=20),
        region("polygonlabels", points=[[1, 1], [5, 2], [3, 9]]),
        region("keypointlabels"),
        {"type": "choices", "value": {"choices": ["blurred"]}},
    ]
    labeler = read_one(write(tmp_path / "x.json", [task({"result": results})]))
    assert corners(labeler) == [
        (2, 1, 10, 9),
        (20, 20, 60, 30),
        (80, 30, 100, 50),
        (110, 10, 120, 50),
        (150, 30, 170, 70),
    ]
    assert labeler.tally == Tally(kept=1, repaired=4, ignored=2)


def test_label_studio_class_in_a_result_of_its_own(tmp_path):
    results = [region("rectangle", "r1", rectangle=None), region("labels", "r1", labels=["MH"])]
    labeler = read_one(write(tmp_path / "x.json", [task({"result": results})]))
    assert (rows(labeler), labeler.tally) == ([("a.png", "MH", 20, 20, 60, 30)], Tally(kept=1))


def test_label_studio_has_a_labeler_each_and_a_skip_is_no_record(tmp_path):
    ann, drawn = {"id": 5, "email": "ann@fab"}, [{"completed_by": 9, "result": [region()]}]
    tasks = [
        task({"completed_by": 2, "result": [region()]}, {"completed_by": ann, "result": [region()]}),
        task(
            {"completed_by": 2, "result": [], "was_cancelled": True},
            {"completed_by": ann, "result": []},
            image="b.png",
        ),
        task(image="c.png", predictions=drawn, drafts=drawn),
    ]
    labelers = read_labels(write(tmp_path / "x.json", tasks), IMAGES)
    assert [(own.name, own.images) for own in labelers] == [
        ("2", ("a.png",)),
        ("ann@fab", ("a.png", "b.png")),
    ]


def test_label_studio_takes_a_persons_last_submission(tmp_path):
    early, late = ({"id": n, "completed_by": 1, "result": [region(x=n)]} for n in (9, 10))
    labeler = read_one(write(tmp_path / "x.json", [task(late, early)]))
    assert corners(labeler) == [(20, 20, 60, 30)]
    assert said(labeler, "2 times")


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("/data/local-files/?d=sem%5CMH%5C1.png", "MH/1.png"),
        ("s3://bucket/CP/1.png?signature=a/b.c", "CP/1.png"),
        ("/data/upload/1/deadbeef-die_3_left.png", "die 3 (left).png"),
        ("/data/upload/1/deadbeef-20240101-x.png", "20240101-x.png"),
        ("/data/local-files/?d=20240101-x.png", "20240101-x.png"),
    ],
)
def test_label_studio_links(tmp_path, link, expected):
    images = infos("MH/1.png", "CP/1.png", "die 3 (left).png", "20240101-x.png", "x.png")
    file = write(tmp_path / "x.json", [task({"result": [region()]}, image=link)])
    assert read_one(file, images).images == (expected,)


def test_labelme_shapes(tmp_path):
    shapes = [
        ("rectangle", [[30, 40], [10, 20]]),
        ("rectangle", [[40, 20], [60, 20], [60, 30], [40, 30]]),
        ("circle", [[100, 50], [103, 54]]),
        (None, [[150, 10], [170, 20], [160, 40]]),
        ("line", [[1, 1], [9, 9]]),
        ("point", [[1, 1]]),
    ]
    document = {
        "flags": None,
        "imagePath": "..\\images\\old.png",
        "imageData": "A" * 3_000_000,
        "shapes": [
            {"label": "CP", "shape_type": kind, "points": points, "flags": None, "score": None}
            for kind, points in shapes
        ],
    }
    labeler = read_one(write(tmp_path / "a.json", document))
    assert corners(labeler) == [(10, 20, 30, 40), (40, 20, 60, 30), (95, 45, 105, 55), (150, 10, 170, 40)]
    assert (labeler.tally, labeler.is_model) == (Tally(kept=2, repaired=2, ignored=2), False)
