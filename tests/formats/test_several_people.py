"""Several people's work in one source is told apart, and one person's is not."""

import numpy as np
import pytest

from dsa_review.formats.labels import NoUsableBox, read_labels
from dsa_review.model.reading import Reading
from tests.formats.samples import (
    IMAGES,
    coco,
    infos,
    read_one,
    rows,
    said,
    workbook,
    write,
    write_all,
    zipped,
)

PEOPLE = ("ann", "bo", "cy")
LINE = "0 .2 .3 .2 .4\n"


def crowd(people=PEOPLE, defects=3):
    """(image, person, x): each person marks each defect, a pixel from the next person."""
    return [
        (image, who, 10 + 45 * defect + shift)
        for image in "abc"
        for shift, who in enumerate(people)
        for defect in range(defects)
    ]


def table(header, lines):
    return "\n".join([header, *(",".join(map(str, line)) for line in lines)])


def counts(path, images=IMAGES, **choices):
    return {one.name: len(one.boxes) for one in read_labels(path, images, reading=Reading(**choices))}


@pytest.mark.parametrize(
    "header",
    ["person", "Reviewer", "author", "User name", "created by", "operator", "Prüfer", "col7", "team_id"],
)
def test_a_column_that_parts_the_piles_is_the_labeler(tmp_path, header):
    lines = [(row, image, "CP", x, 10, 30, 30, 900 + row, who) for row, (image, who, x) in enumerate(crowd())]
    file = write(tmp_path / "x.csv", table(f"id,image,label,x,y,w,h,area,{header}", lines))
    first, *_ = labelers = read_labels(file, IMAGES)
    assert [(one.name, len(one.boxes)) for one in labelers] == [(who, 9) for who in PEOPLE]
    assert (first.reading.columns, first.reading.roles["id"]) == ({header: "labeler"}, "ignore")
    assert said(first, header, "read as the labeler")[0].kind == "inferred"


@pytest.mark.parametrize("header", ["observer", "grader no 2", "Kürzel"])
def test_one_pile_is_enough(tmp_path, header):
    lines = [("a", who, "CP", 20, 10, 40, 40) for who in (1, 2, 3)]
    assert counts(write(tmp_path / "x.csv", table(f"image,{header},label,x,y,w,h", lines))) == dict.fromkeys(
        "123", 1
    )


def test_an_id_that_recurs_on_other_images_is_no_row_number(tmp_path):
    lines = [(image, who, "CP", x, 10, 30, 30) for image, who, x in crowd("12", defects=1)]
    assert counts(write(tmp_path / "x.csv", table("image,rid,label,x,y,w,h", lines))) == {"1": 3, "2": 3}


def test_the_column_that_parts_the_piles_beats_a_known_header_that_does_not(tmp_path):
    lines = [(image, "admin", who, "CP", x, 10, 30, 30) for image, who, x in crowd()]
    assert list(counts(write(tmp_path / "x.csv", table("image,user,seat,label,x,y,w,h", lines)))) == list(
        PEOPLE
    )


def test_submissions_without_names_are_numbered(tmp_path):
    lines = [(image, f"{image}-{who}", "CP", x, 10, 30, 30) for image, who, x in crowd()]
    file = write(tmp_path / "x.csv", table("image,assignment,label,x,y,w,h", lines))
    assert counts(file) == counts(file, columns={"assignment": "labeler"}) == dict.fromkeys("123", 9)


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("id", lambda row, image: row),
        ("box", lambda row, image: row % 6),
        ("saved", lambda row, image: f"12:00:{row:02}"),
        ("occluded", lambda row, image: row // 3 % 2),
        ("operator", lambda row, image: f"on {image}"),
    ],
)
def test_other_columns_do_not_split_a_person_whose_boxes_overlap(tmp_path, header, value):
    lines = [(image, value(row, image), "CP", x, 10, 30, 30) for row, (image, _, x) in enumerate(crowd("12"))]
    assert counts(write(tmp_path / "x.csv", table(f"image,{header},label,x,y,w,h", lines))) == {"x": 18}


def test_a_column_of_one_persons_remarks_is_no_labeler(tmp_path):
    rng = np.random.default_rng(0)
    images = infos(*(f"{number}.png" for number in range(40)))
    lines = [
        (number, rng.choice(["faint", "clear", "odd"]), "CP", *rng.integers(0, 70, 2), 30, 30)
        for number in range(40)
        for _ in range(6)
    ]
    assert list(counts(write(tmp_path / "x.csv", table("image,look,label,x,y,w,h", lines)), images)) == ["x"]


def test_a_crowd_of_whom_few_mark_any_one_defect(tmp_path):
    rng = np.random.default_rng(0)
    spots = [(x, y) for x in range(0, 190, 20) for y in range(0, 90, 20)]
    lines = [
        (image, who, "CP", *(spots[spot] + rng.random(2)), 10, 10)
        for image in "abc"
        for who in range(30)
        for spot in rng.choice(len(spots), 6, replace=False)
    ]
    file = write(tmp_path / "x.csv", table("image,seat,label,x,y,w,h", lines))
    assert len(counts(file)) == 30
    (as_one,) = read_labels(file, IMAGES, reading=Reading(columns={"seat": "ignore"}))
    assert said(as_one, "If several people drew them")


def test_the_user_overrules_what_a_column_is(tmp_path):
    lines = [(image, who, "CP", "MH", x, 10, 30, 30) for image, who, x in crowd(defects=1)]
    file = write(tmp_path / "x.csv", table("image,person,label,second look,x,y,w,h", lines))
    columns = {"person": "ignore", "second look": "class", "x": "cx", "y": "cy", "of another file": "w"}
    (labeler,) = read_labels(file, IMAGES, reading=Reading(columns=columns))
    assert rows(labeler)[2] == ("a.png", "MH", 0, 0, 27, 25)
    assert labeler.reading.columns.keys() == {"person", "second look", "x", "y"}


def test_a_table_with_no_known_header_is_read_by_the_users_choices(tmp_path):
    file = write(tmp_path / "x.csv", "Wafer 7\nBild;Art;links;oben;rechts;unten\na;CP;1;2;3;4")
    with pytest.raises(NoUsableBox, match="--column") as refusal:
        read_labels(file, IMAGES)
    roles = zip(refusal.value.reading.roles, ("image", "class", "x1", "y1", "x2", "y2"), strict=True)
    (labeler,) = read_labels(file, IMAGES, reading=Reading(columns=dict(roles)))
    assert rows(labeler) == [("a.png", "CP", 1, 2, 3, 4)]


@pytest.mark.parametrize("key", [lambda who: {"creator": who}, lambda who: {"attributes": {"seat": who}}])
def test_a_coco_key_that_parts_the_piles_is_the_labeler(tmp_path, key):
    annotations = [
        {"id": row, "image_id": "abc".index(image) + 1, "bbox": [x, 10, 30, 30], "iscrowd": 0, **key(who)}
        for row, (image, who, x) in enumerate(crowd())
    ]
    file = write(tmp_path / "x.json", coco(["a", "b", "c", "clean"], annotations))
    labelers = read_labels(file, [*IMAGES, *infos("clean.png")])
    assert [(one.name, len(one.boxes), len(one.images)) for one in labelers] == [
        (who, 9, 4) for who in PEOPLE
    ]


def test_one_image_under_two_coco_ids_is_two_submissions_if_the_boxes_pile_up(tmp_path):
    def file(x, **more):
        annotations = [{"bbox": [20, 10, 40, 40]}, {"bbox": [x, 10, 40, 40], "image_id": 2}]
        return write(tmp_path / "x.json", coco(["a.png", "a.png"], annotations) | more)

    assert counts(file(21)) == counts(file(120, info={"contributor": "Label Studio"})) == {"1": 1, "2": 1}
    assert counts(file(120)) == {"x": 2}


def test_sheets_are_people_if_their_boxes_pile_up(tmp_path):
    def sheet(x):
        return [["image", "label", "x", "y", "w", "h"], ["a", "CP", x, 10, 40, 40]]

    assert counts(write(tmp_path / "x.xlsx", workbook({"ann": sheet(20), "bo": sheet(21)}))) == {
        "ann": 1,
        "bo": 1,
    }
    assert counts(write(tmp_path / "x.xlsx", workbook({"left": sheet(20), "right": sheet(120)}))) == {"x": 2}


@pytest.mark.parametrize("layout", ["{}/a.txt", "labels/{}/a.txt", "train/{}/labels/a.txt"])
def test_a_subfolder_for_each_person(tmp_path, layout):
    files = {"classes.txt": "CP", layout.format("ann"): LINE, layout.format("bo"): LINE + "0 .7 .7 .1 .1"}
    folder, archive = write_all(tmp_path / "L", files), write(tmp_path / "L.zip", zipped(files))
    assert counts(folder) == counts(archive) == {"ann": 1, "bo": 2}


def test_partitions_and_splits_are_not_people(tmp_path):
    write_all(tmp_path / "L", {"classes.txt": "CP", "CP/1.txt": LINE, "MH/1.txt": "0 .7 .7 .1 .1"})
    assert rows(read_one(tmp_path / "L", infos("CP/1.png"))) == [("CP/1.png", "CP", 20, 10, 60, 50)]
    write_all(tmp_path / "M", {"classes.txt": "CP", "train/a.txt": LINE, "val/a.txt": LINE})
    assert counts(tmp_path / "M") == {"M": 1}
