import json
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa_review.formats.export import FORMATS, write_dataset
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.formats.pixels import read_pixels
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from tests.formats.samples import (
    IMAGES,
    brushed,
    coco,
    dataset_in,
    noise,
    read_one,
    roi,
    rows,
    save,
    voc,
    workbook,
    write,
    write_all,
    zipped,
)

CLASSES = ("CP", "MH")
STEMS = "abc"
SURE = ("a", "CP", 10, 20, 30, 40)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@contextmanager
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def on(stem, boxes):
    return [box[1:] for box in boxes if box[0] == stem]


def stems_of(boxes):
    return list(dict.fromkeys(box[0] for box in boxes))


def as_coco(boxes):
    stems = stems_of(boxes)
    annotations = [
        {
            "image_id": stems.index(stem) + 1,
            "category_id": CLASSES.index(name) + 1,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
        }
        for stem, name, x1, y1, x2, y2 in boxes
    ]
    return {"x.json": coco(stems, annotations)}


def as_voc(boxes):
    return {f"{stem}.xml": voc(*on(stem, boxes)) for stem in stems_of(boxes)}


def as_yolo(boxes):
    def line(name, x1, y1, x2, y2):
        return (
            f"{CLASSES.index(name)} {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}\n"
        )

    files = {f"{stem}.txt": "".join(line(*box) for box in on(stem, boxes)) for stem in stems_of(boxes)}
    return files | {"data.yaml": "names: [CP, MH]"}


def as_csv(boxes):
    return {"x.csv": "image,label,x1,y1,x2,y2\n" + "".join(",".join(map(str, box)) + "\n" for box in boxes)}


def as_createml(boxes):
    def item(name, x1, y1, x2, y2):
        return {
            "label": name,
            "coordinates": {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2, "width": x2 - x1, "height": y2 - y1},
        }

    return {
        "x.json": [
            {"image": stem, "annotations": [item(*box) for box in on(stem, boxes)]}
            for stem in stems_of(boxes)
        ]
    }


def as_cvat(boxes):
    box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" rotation="0"/>'
    images = (
        f'<image name="{stem}">{"".join(box.format(*own) for own in on(stem, boxes))}</image>'
        for stem in stems_of(boxes)
    )
    return {"x.xml": f"<annotations>{''.join(images)}</annotations>"}


def as_label_studio(boxes):
    def result(name, x1, y1, x2, y2):
        value = {
            "x": x1 / 2,
            "y": y1,
            "width": (x2 - x1) / 2,
            "height": y2 - y1,
            "rotation": 0,
            "rectanglelabels": [name],
        }
        return {
            "id": "r",
            "type": "rectanglelabels",
            "value": value,
            "original_width": 200,
            "original_height": 100,
        }

    tasks = [
        {
            "data": {"image": stem},
            "annotations": [{"completed_by": 1, "result": [result(*box) for box in on(stem, boxes)]}],
        }
        for stem in stems_of(boxes)
    ]
    return {"x.json": tasks}


def as_via(boxes):
    def region(name, x1, y1, x2, y2):
        shape = {"name": "rect", "x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1}
        return {"shape_attributes": shape, "region_attributes": {"class": name}}

    entries = [
        {"filename": stem, "regions": [region(*box) for box in on(stem, boxes)]} for stem in stems_of(boxes)
    ]
    return {"x.json": {f"{entry['filename']}123": entry for entry in entries}}


def as_supervisely(boxes):
    def item(name, x1, y1, x2, y2):
        return {"geometryType": "rectangle", "classTitle": name, "points": {"exterior": [[x1, y1], [x2, y2]]}}

    return {
        f"{stem}.png.json": {"size": {}, "objects": [item(*box) for box in on(stem, boxes)]}
        for stem in stems_of(boxes)
    }


def as_workbook(boxes):
    return {"x.xlsx": workbook({"boxes": [["image", "label", "x1", "y1", "x2", "y2"], *boxes]})}


def as_rois(boxes):
    return {f"{stem}/{number}.roi": roi(*box) for number, (stem, *box) in enumerate(boxes)}


def as_zip(boxes):
    return {"x.zip": zipped(as_yolo(boxes))}


def as_via_table(boxes):
    shape = '"{{""name"":""ellipse"",""cx"":{1},""cy"":{2},""rx"":{3},""ry"":{4}}}","{{""class"":""{0}""}}"'
    lines = [f"{stem}.png,1,{{}},1,0,{shape.format(*box)}" for stem, *box in boxes]
    return {
        "x.csv": "\n".join(["filename,size,file,count,id,region_shape_attributes,region_attributes", *lines])
    }


def as_imagej_results(boxes):
    lines = [
        f"1,{stem}.png:{name},9,{x1},{y1},{x2 - x1:.0f},{y2 - y1}" for stem, name, x1, y1, x2, y2 in boxes
    ]
    return {"x.csv": "\n".join([" ,Label,Area,BX,BY,Width,Height", *lines])}


def as_crowd(boxes):
    """A key that only the boxes show to be the labeler, a rotation, and a declared size of another scale."""
    annotations = [
        {"bbox": [x1, y1, x2 - x1, y2 - y1], "by": who, "attributes": {"rotation": 10}}
        for _, _, x1, y1, x2, y2 in boxes
        for who in ("ann", "bo")
    ]
    return {"x.json": coco([{"file_name": "a.png", "width": 400, "height": 200}], annotations)}


def as_brush(_boxes):
    value = {"rle": brushed(np.eye(4, 8, dtype=bool)), "brushlabels": ["CP"]}
    result = {"type": "brushlabels", "value": value, "original_width": 8, "original_height": 4}
    return {"x.json": [{"data": {"image": "a.png"}, "annotations": [{"result": [result]}]}]}


def as_labelme(boxes):
    def shape(name, x1, y1, x2, y2):
        return {"label": name, "shape_type": "rectangle", "points": [[x1, y1], [x2, y2]]}

    return {
        f"{stem}.json": {"imagePath": stem, "shapes": [shape(*box) for box in on(stem, boxes)]}
        for stem in stems_of(boxes)
    }


WRITERS = [
    as_coco,
    as_voc,
    as_yolo,
    as_csv,
    as_createml,
    as_cvat,
    as_label_studio,
    as_labelme,
    as_via,
    as_supervisely,
    as_zip,
]
OTHER_WRITERS = [as_workbook, as_rois, as_via_table, as_imagej_results, as_crowd, as_brush]
xs, ys = (st.integers(-80, 4 * side + 80).map(lambda value: value / 4) for side in (200, 100))
drawn = st.lists(
    st.tuples(st.sampled_from(STEMS + "z"), st.sampled_from(CLASSES), xs, ys, xs, ys), max_size=8
)


@pytest.mark.parametrize("writer", WRITERS)
@quick(25)
@given(drawn, st.randoms())
def test_order_changes_nothing_and_every_box_is_kept_or_reported(writer, boxes, random):
    boxes, results = [SURE, *boxes], []
    for images in (IMAGES, IMAGES[::-1]):
        with folder() as root:
            results.append(read_one(write_all(root, writer(boxes)), images))
        random.shuffle(boxes)
    first, second = results
    for part in ("images", "class_names", "tally", "problems"):
        assert getattr(first, part) == getattr(second, part)
    for column in ("xyxy", "image", "label"):
        assert np.array_equal(getattr(first.boxes, column), getattr(second.boxes, column))

    expected = set()
    for stem, name, x1, y1, x2, y2 in boxes:
        (left, right), (top, bottom) = np.clip(sorted((x1, x2)), 0, 200), np.clip(sorted((y1, y2)), 0, 100)
        if stem in STEMS and left < right and top < bottom:
            expected.add((f"{stem}.png", name, left, top, right, bottom))
    assert rows(first) == sorted(expected)
    assert (first.tally.kept + first.tally.repaired, first.tally.rejected) == (
        len(expected),
        len(boxes) - len(expected),
    )
    assert bool(first.tally.rejected) == any(problem.kind == "rejected" for problem in first.problems)


@pytest.fixture(scope="module")
def clashing(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    save(root / "wide.png", noise(shape=(48, 30_000)))
    return dataset_in(root, ["MH/1.png", "MH_1.png", "PCH/1.png", "PCH/1.tif"])


fraction = st.floats(0, 1)
class_names = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1, max_size=6).map(
    str.strip
)


@pytest.mark.parametrize("format", FORMATS)
@quick(20)
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 1), fraction, fraction, fraction, fraction),
        min_size=1,
        max_size=8,
    ),
    st.lists(class_names.filter(bool), min_size=2, max_size=2, unique=True),
)
def test_export_then_import_returns_the_same_boxes(clashing, format, drawn, classes):
    table = np.array(sorted(drawn))
    image, label = table[:, 0].astype(int), table[:, 1].astype(int)
    sizes = np.array([(own.width, own.height) for own in clashing.images])[image]
    low = table[:, 2:4] * (sizes - 2)
    xyxy = np.hstack([low, low + 2 + table[:, 4:] * (sizes - 2 - low)])
    with folder() as root:
        write_dataset(
            replace(clashing, classes=tuple(classes), boxes=Boxes.of(xyxy, image, label)), root, format
        )
        labeler = read_one(root, clashing.images)
    assert labeler.images == tuple(own.path for own in clashing.images)
    assert len(labeler.boxes) + labeler.tally.rejected == len(xyxy)
    assert all("drawn twice" in problem.message for problem in labeler.problems)
    names = np.array(labeler.class_names)[labeler.boxes.label]
    for corners, own_image, own_label in zip(xyxy, image, label, strict=True):
        same = (labeler.boxes.image == own_image) & (names == classes[own_label])
        assert np.abs(labeler.boxes.xyxy[same] - corners).max(axis=1).min() < 0.001


JUNK = [
    b"",
    b"\0",
    b"\xff",
    b'"',
    b",",
    b"\n",
    b"<",
    b"[",
    b"-",
    b"e999",
    b"9" * 400,
    b"nan",
    b"\\ud800",
    b"&x;",
]
edits = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 6), st.sampled_from(JUNK) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def mutated(data, edits):
    for place, length, insert in edits:
        place %= len(data) + 1
        data = data[:place] + insert + data[place + length :]
    return data


def assert_sound(root):
    try:
        labelers = read_labels(root, IMAGES)
    except UserError as error:
        assert "no usable box" in str(error)
        return
    for labeler in labelers:
        low, high = labeler.boxes.xyxy[:, :2], labeler.boxes.xyxy[:, 2:]
        assert ((low >= 0) & (low < high) & (high <= (200, 100))).all()
        assert labeler.tally.kept + labeler.tally.repaired == len(labeler.boxes)
        assert labeler.problems or not labeler.tally.rejected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "writer", [*WRITERS, *(pytest.param(one, marks=pytest.mark.slow) for one in OTHER_WRITERS)]
)
@quick(60)
@given(edits, st.integers(0, 9))
def test_a_mutated_file_gives_boxes_or_a_problem(writer, edits, choice):
    with folder() as root:
        files = sorted(write_all(root, writer([SURE, ("b", "MH", 1.5, 2, 9, 9)])).rglob("*.*"))
        file = files[choice % len(files)]
        write(file, mutated(file.read_bytes(), edits))
        assert_sound(root)


def replacements(value, junk):
    """`value` with each part in turn replaced by `junk`."""
    yield junk
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for part in replacements(value[key], junk):
            copy = value.copy()
            copy[key] = part
            yield copy


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "writer", [as_coco, as_createml, as_label_studio, as_labelme, as_via, as_supervisely, as_crowd, as_brush]
)
@pytest.mark.slow
def test_any_json_value_may_be_of_the_wrong_kind(tmp_path, writer):
    ((name, document),) = writer([SURE]).items()
    for junk in (None, True, "", "/", -1e308, 10**400, float("inf"), [], [[]], {}, {"a": None}):
        for changed in replacements(document, junk):
            write(tmp_path / name, json.dumps(changed))
            assert_sound(tmp_path)


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
@quick(40)
@given(edits)
def test_a_mutated_image_is_listed_or_reported(suffix, edits):
    with folder() as root:
        file = save(root / f"x.{suffix}", noise(shape=(40, 4)))
        write(file, mutated(file.read_bytes(), edits))
        images, problems = scan_images(root)
        assert len(images) + sum(problem.kind == "rejected" for problem in problems) == 1
        try:
            shape = read_pixels(file).shape[:2]
        except UserError:
            return
        assert all(shape == (image.height, image.width) for image in images)
