"""Files that allow several readings: the evidence settles them, or the expert must."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from dsa_review.consensus.settings import Settings
from dsa_review.exporting.datasets import build_dataset
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import Source, cross_checked, read_image_folder, read_sources
from dsa_review.model.errors import UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.project.questions import open_questions
from tests.formats.samples import coco, exif, infos, noise, rows, said, save, write, write_all
from tests.support.lab import CLASSES, SLOTS, Lab, defects, update

STEMS = "abcdef"


def drawn(stems=STEMS, each=4, side=(200, 100), seed=0):
    rng = np.random.default_rng(seed)
    corners = [(stem, *rng.integers(0, np.array(side) // 2 - 6) * 2) for stem in stems for _ in range(each)]
    return sorted({(stem, "CP", int(x), int(y), int(x) + 12, int(y) + 10) for stem, x, y in corners})


def scaled(boxes, factor):
    return [(*box[:2], *(edge * factor for edge in box[2:])) for box in boxes]


def table(file, boxes, size=()):
    lines = [",".join(map(str, (*box, *size))) for box in boxes]
    return write(file, "\n".join(["image,label,x1,y1,x2,y2" + ",width,height" * bool(size), *lines]))


def checked(images, *files):
    return cross_checked(read_sources(map(Source, files), images, no_progress), images)


def on_images(boxes):
    return [(f"{stem}.png", *rest) for stem, *rest in boxes]


IMAGES = infos(*(f"{stem}.png" for stem in STEMS))


@pytest.mark.parametrize("factor", [0.5, 0.25, 2, 0.625])
@pytest.mark.parametrize("declared", [True, False])
def test_boxes_of_another_scale_are_rescaled_by_the_others(tmp_path, factor, declared):
    boxes = drawn(each=8)
    size = (200 * factor, 100 * factor) if declared else ()
    files = table(tmp_path / "A.csv", scaled(boxes, factor), size), table(tmp_path / "B.csv", boxes)
    a, b = checked(IMAGES, *files)
    assert rows(a) == rows(b) == on_images(boxes)
    assert [problem.kind for problem in a.problems] == ["inferred"] and not b.problems


def test_a_labeler_who_marks_far_more_than_the_others_is_rescaled_too(tmp_path):
    boxes = sorted({*drawn(each=2), *drawn(each=10, seed=1)})
    a, _ = checked(
        IMAGES, table(tmp_path / "A.csv", scaled(boxes, 0.5)), table(tmp_path / "B.csv", drawn(each=2))
    )
    assert rows(a) == on_images(boxes)


def test_two_labelers_on_previews_do_not_vouch_for_each_other(tmp_path):
    files = [
        table(tmp_path / f"{name}.csv", scaled(drawn(), factor))
        for name, factor in zip("ABC", (0.5, 0.5, 1), strict=True)
    ]
    assert [rows(one) for one in checked(IMAGES, *files)] == [on_images(drawn())] * 3


@pytest.mark.parametrize(
    ("factor", "size"),
    [(0.5, (100, 50)), (2, (400, 200)), (1, (100, 50)), (1, (400, 200)), (1, (100, 200)), (1, (200, 90))],
)
def test_the_bounds_show_whether_a_declared_size_is_true(tmp_path, factor, size):
    (labeler,) = checked(IMAGES, table(tmp_path / "A.csv", scaled(drawn(), factor), size))
    assert (rows(labeler), labeler.reading.open_questions) == (on_images(drawn()), [])


def test_the_others_show_that_a_declared_size_is_only_a_wrong_number(tmp_path):
    boxes = drawn(side=(100, 50))
    a, _ = checked(IMAGES, table(tmp_path / "A.csv", boxes, (100, 50)), table(tmp_path / "B.csv", boxes))
    assert rows(a) == on_images(boxes) and said(a, "right as they are written")


def test_boxes_in_one_corner_of_images_that_nobody_else_saw_are_asked_about(tmp_path):
    files = table(tmp_path / "A.csv", scaled(drawn("abc", 9), 0.5)), table(tmp_path / "B.csv", drawn("def"))
    a, b = checked(IMAGES, *files)
    assert [one.key for one in (*a.reading.open_questions, *b.reading.questions)] == ["scale:2"]


def unturned(box, orientation, size):
    """Where Pillow finds an upright box on the stored picture."""
    stored = size[::-1] if orientation > 4 else size
    places = Image.fromarray(np.arange(stored[0] * stored[1], dtype=np.int32).reshape(stored[::-1]))
    places.info["exif"] = exif(orientation).tobytes()
    ys, xs = np.divmod(np.array(ImageOps.exif_transpose(places))[box[3] : box[5], box[2] : box[4]], stored[0])
    return (*box[:2], xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("size", [(100, 100), (200, 100)])
def test_boxes_on_the_unturned_picture_are_turned(tmp_path, orientation, size):
    images, boxes = (
        [ImageInfo(f"{stem}.png", *size, orientation=orientation) for stem in STEMS],
        drawn(side=size),
    )
    files = [table(tmp_path / "A.csv", [unturned(box, orientation, size) for box in boxes])]
    labelers = checked(images, *files, *(table(tmp_path / f"{name}.csv", boxes) for name in "BC"))
    assert [(rows(one), one.reading.open_questions) for one in labelers] == [(on_images(boxes), [])] * 3


def test_fractions_and_coco_annotator_are_turned_too(tmp_path):
    images, box = [ImageInfo("a.png", 100, 200, orientation=6)], ("a", "CP", 10, 20, 30, 60)
    x1, y1, x2, y2 = map(int, unturned(box, 6, (100, 200))[2:])
    line = f"0 {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}"
    yolo = write_all(tmp_path / "Y", {"classes.txt": "CP", "a.txt": line})
    annotator = write(
        tmp_path / "x.json", coco(["a.png"], [{"bbox": [x1, y1, x2 - x1, y2 - y1], "isbbox": True}])
    )
    assert [rows(one) for one in checked(images, yolo, annotator)] == [on_images([box])] * 2


def test_two_labelers_half_a_turn_apart_are_both_asked_about(tmp_path):
    images = [ImageInfo(f"{stem}.png", 200, 100, orientation=3) for stem in STEMS]
    files = (
        table(tmp_path / "A.csv", drawn()),
        table(tmp_path / "B.csv", [unturned(box, 3, (200, 100)) for box in drawn()]),
    )
    assert [len(one.reading.open_questions) for one in checked(images, *files)] == [1, 1]


def second_week(tmp_path, names):
    """A project of week one, and a file that names week two's images as if it were the first."""
    lab = Lab(tmp_path, [f"{folder}/{number}.png" for folder in "pq" for number in range(2)])
    project = lab.create()
    lab.add([f"week2/{name}.png" for name in names], labelled=False)
    update(project)
    lab.drawn["C"] = lab.drawn["A"] | {number: defects(number) for number in range(4, lab.count)}
    lab.named["C"] = {number: f"{name}.png" for number, name in enumerate(names, 4)}
    lab.sources["C"] = tmp_path / "C"
    return lab, project


@pytest.mark.parametrize("names", [["p/0", "p/1", "q/7"], ["p/0", "p/1", "q/0", "q/1"]])
def test_each_weeks_records_stay_on_that_weeks_images(tmp_path, names):
    lab, project = second_week(tmp_path, names)
    lab.write_labels("C")
    update(project, add=[Source(lab.sources["C"])])
    lab.write_labels("A", shift=0.4)
    update(project)
    assert lab.labels(project) == {number: defects(number) for number in range(lab.count)}


def test_a_path_that_nothing_settles_is_asked_about(tmp_path):
    for seed, path in enumerate(["p/0.png", "week2/p/0.png"]):
        save(tmp_path / "images" / path, noise(seed, (100, 200)))
    file = write(tmp_path / "A.json", coco(["p/0.png"], [{"bbox": [1, 2, 3, 4]}]))
    folder = read_image_folder(tmp_path / "images")
    project = create_project(
        tmp_path / "p", folder, read_sources([Source(file)], folder.images, no_progress), Settings()
    )
    (asked,) = open_questions(project.contents)
    assert list(asked.question.choices) == [".", "week2", "none"] and said(asked.labeler, "open question")
    update(project, answers=[(asked.id, "week2")])
    update(project)
    assert [image.path for image in build_dataset(project.snapshot()).images] == ["week2/p/0.png"]
    project.undo()
    write(file, coco(["p/0.png"], [{"bbox": [1, 2, 3, 5]}]))
    with pytest.raises(UserError, match="has changed since"):
        update(project, answers=[(asked.id, "week2")])


def test_a_reordered_class_list_is_asked_about_and_swapped_back(tmp_path):
    lab = Lab(tmp_path, [f"{number}.png" for number in range(8)])
    project, truth = lab.create(), {number: defects(number) for number in range(8)}
    for number, own in truth.items():
        lines = (
            f"{CLASSES.index(name)} {(SLOTS[slot][0] + 7) / 128} {(SLOTS[slot][1] + 7) / 128} .11 .11"
            for slot, name in own.items()
        )
        write(tmp_path / f"C/{number}.txt", "\n".join(lines))
    write(tmp_path / "C/classes.txt", "MH\nCP\nPCH")
    assert "CP where the others have MH" in update(project, add=[Source(tmp_path / "C")])
    update(project, answers=[(open_questions(project.contents)[0].id, "swap")])
    assert lab.labels(project, name="C") == truth
    write(tmp_path / "C/4.txt", "\n")
    update(project)
    assert lab.labels(project, name="C") == truth
    write(tmp_path / "C/classes.txt", "CP\nMH\nPCH")
    update(project)
    assert lab.labels(project, name="C") == truth


@pytest.mark.slow
def test_a_pile_costs_only_its_own_record(tmp_path):
    pile = [("a", "CP", 5 + n / 1000, 5, 50, 50) for n in range(3000)]
    files = table(tmp_path / "A.csv", [*pile, *drawn("b")]), table(tmp_path / "B.csv", drawn("ab"))
    a, b = checked(IMAGES, *files)
    assert (rows(a), rows(b), a.unread) == (on_images(drawn("b")), on_images(drawn("ab")), {"a.png"})
    assert (a.tally.kept, a.tally.rejected) == (4, 3000) and said(a, "over the limit of 2,000,000")
