"""LabelImg's Pascal VOC, YOLO and CreateML files."""

import pytest

from dsa_review.formats.labels import read_labels
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Tally
from tests.formats.samples import IMAGES, infos, read_one, rows, said, voc, write, write_all

BOX = ("CP", 1, 1, 30, 40)
LINE = "0.5 0.5 0.1 0.2\n"
CORNERS = (90, 40, 110, 60)
STOCK = (
    "dog\nperson\ncat\ntv\ncar\nmeatballs\nmarinara sauce\ntomato soup\nchicken noodle soup\n"
    "french onion soup\nchicken breast\nribs\npulled pork\nhamburger\ncavity\n"
)


def createml(image, x=100):
    return {
        "image": image,
        "annotations": [{"label": "CP", "coordinates": {"x": x, "y": 50, "width": 20, "height": 20}}],
    }


def test_voc_edges_are_taken_as_written(tmp_path):
    assert rows(read_one(write(tmp_path / "a.xml", voc(BOX)))) == [("a.png", *BOX)]


def test_a_part_of_an_object_is_not_its_box(tmp_path):
    part = "<part><name>rim</name><bndbox><xmin>7</xmin><ymin>7</ymin></bndbox></part>"
    file = write(tmp_path / "a.xml", voc(BOX).replace("</object>", part + "</object>"))
    assert rows(read_one(file)) == [("a.png", *BOX)]


def test_a_rotated_voc_box_becomes_its_envelope(tmp_path):
    box = "<robndbox><cx>100</cx><cy>50</cy><w>40</w><h>10</h><angle>1.5707963</angle></robndbox>"
    file = write(tmp_path / "a.xml", f"<annotation><object><name>CP</name>{box}</object></annotation>")
    assert rows(read_one(file)) == [("a.png", "CP", 95, 30, 105, 70)]


@pytest.mark.parametrize(
    ("file", "inside", "paths", "expected"),
    [
        ("a.xml", {"filename": "b.png", "path": r"D:\old\b.png"}, ["a.png", "b.png"], "a.png"),
        ("renamed.xml", {"filename": "b"}, ["a.png", "b.png"], "b.png"),
        ("renamed.xml", {"filename": "x\ty.png"}, ["x  y.png", "x y.png"], "x  y.png"),
        ("MH/1.xml", {"path": "/old/CP/1.png"}, ["CP/1.png", "MH/1.png"], "MH/1.png"),
        ("1.xml", {"path": r"D:\old\CP\1.png"}, ["CP/1.png", "MH/1.png"], "CP/1.png"),
        ("1.XML", {"filename": "1.tif"}, ["1.png", "1.tif"], "1.tif"),
        ("w_0.5um.xml", {}, ["w_0.5um.tif", "w_0.tif"], "w_0.5um.tif"),
        ("MH/labels/1.xml", {}, ["CP/images/1.png", "MH/images/1.png"], "MH/images/1.png"),
    ],
)
def test_the_files_own_place_counts_first(tmp_path, file, inside, paths, expected):
    write(tmp_path / file, voc(BOX, **inside))
    assert read_one(tmp_path, infos(*paths)).images == (expected,)


def test_a_stale_copy_loses_to_the_file_named_after_the_image(tmp_path):
    write_all(tmp_path, {"a.xml": voc(BOX), "a copy.xml": voc(("MH", 5, 5, 9, 9), filename="a.png")})
    labeler = read_one(tmp_path)
    assert rows(labeler) == [("a.png", *BOX)]
    assert said(labeler, "taken from a.xml")[0].file == "a copy.xml"


def test_no_file_is_no_record_and_an_empty_one_is_checked(tmp_path):
    assert read_one(write_all(tmp_path, {"a.xml": voc(BOX), "b.xml": voc()})).images == ("a.png", "b.png")


def test_xml_beats_txt_beats_json(tmp_path):
    files = {"classes.txt": "MH", "a.xml": voc(BOX), "a.txt": "0 " + LINE, "b.txt": "0 " + LINE}
    labeler = read_one(write_all(tmp_path, files | {f"{stem}.json": [createml(stem)] for stem in "abc"}))
    assert rows(labeler) == [("a.png", *BOX), ("b.png", "MH", *CORNERS), ("c.png", "CP", *CORNERS)]
    assert [problem.file for problem in said(labeler, "taken from")] == ["a.json", "a.txt", "b.json"]


@pytest.mark.parametrize("places", [("images/CP", "images/MH"), ("labels/CP", "labels/MH"), ("flat", "flat")])
def test_labels_lie_beside_the_images_mirrored_or_flat(tmp_path, places):
    write_all(tmp_path, {"images/CP/1.png": b"", "images/MH/2.png": b"", "images/._1.xml": b"\0"})
    write_all(tmp_path, {f"{place}/{stem}.xml": voc(BOX) for stem, place in enumerate(places, 1)})
    labeler = read_one(tmp_path / places[0].split("/")[0], infos("CP/1.png", "MH/2.png"))
    assert (labeler.images, labeler.problems) == (("CP/1.png", "MH/2.png"), ())


def test_each_folder_has_its_own_class_list(tmp_path):
    files = {"classes.txt": "PCH", "x/classes.txt": "CP\nMH", "y/Classes.TXT": "MH\nCP"}
    write_all(tmp_path, files | dict.fromkeys(("x/a.txt", "y/b.txt", "z/c.txt"), "0 " + LINE))
    assert [row[:2] for row in rows(read_one(tmp_path))] == [
        ("a.png", "CP"),
        ("b.png", "MH"),
        ("c.png", "PCH"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.yaml", "names: [CP, no]"),
        ("data.yaml", "download: exit(1)\nnames:\n  1: no\n  0: CP"),
        ("obj.names", "CP\r\nno\r\n"),
        ("classes.txt", "\ufeff\nCP \n no\n\n"),
    ],
)
def test_class_lists_of_every_kind_are_found_above_the_labels(tmp_path, name, content):
    write_all(tmp_path, {name: content, "labels/train/a.txt": "1 " + LINE})
    assert rows(read_one(tmp_path / "labels" / "train")) == [("a.png", "no", *CORNERS)]


@pytest.mark.parametrize(("used", "expected"), [((1, 2), ("MH", "PCH")), ((2, 3), ("MH", "PCH"))])
def test_the_labels_tell_whether_a_blank_line_in_the_list_counts(tmp_path, used, expected):
    write_all(tmp_path, {"classes.txt": "CP\n\nMH\nPCH", "a.txt": "".join(f"{n} {LINE}" for n in used)})
    assert read_one(tmp_path).class_names == expected


def test_a_blank_line_that_the_labels_cannot_settle_is_named(tmp_path):
    with pytest.raises(UserError, match="Line 2 is blank"):
        read_labels(write_all(tmp_path, {"classes.txt": "CP\n\nMH\nPCH", "a.txt": "2 " + LINE}), IMAGES)


def test_numbers_without_names_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"No classes\.txt"):
        read_labels(write(tmp_path / "x" / "y" / "a.txt", "0 " + LINE), IMAGES)


def test_stock_names_are_not_classes_and_using_one_is_reported(tmp_path):
    write_all(tmp_path, {"classes.txt": STOCK + "CP\nMH\n", "a.txt": "15 " + LINE})
    labeler = read_one(tmp_path)
    assert (labeler.class_names, labeler.problems) == (("CP",), ())
    write(tmp_path / "b.txt", "1 " + LINE)
    assert said(read_one(tmp_path), "'person'", "rewritten")[0].image == "b.png"


@pytest.mark.parametrize("index", ["2", "-1", "0.5"])
def test_an_index_past_the_list_is_reported(tmp_path, index):
    labeler = read_one(write_all(tmp_path, {"classes.txt": "CP\nMH", "a.txt": f"1.0 {LINE}{index} {LINE}"}))
    assert rows(labeler) == [("a.png", "MH", *CORNERS)]
    assert said(labeler, f"line 2: class {index} is not among the 2 names in classes.txt")


def test_an_empty_txt_is_checked_and_a_sixth_column_is_a_score(tmp_path):
    labeler = read_one(write_all(tmp_path, {"classes.txt": "CP", "a.txt": "0 .5 .5 .1 .2 .75", "b.txt": ""}))
    assert (labeler.images, labeler.is_model) == (("a.png", "b.png"), True)
    assert labeler.boxes.score.tolist() == [0.75]


def test_yolo_polygons_pixels_and_rounding(tmp_path):
    text = "0 .1 .1 .3 .2 .2 .6\n0 100 50 20 20\n0 0.049999 0.5 0.1 0.2\n0 0,5 0,5 0,1 0,2\n"
    labeler = read_one(write_all(tmp_path, {"classes.txt": "CP", "a.txt": text}))
    assert [row[2:] for row in rows(labeler)] == [(0, 40, 20, 60), (20, 10, 60, 60), CORNERS]
    assert labeler.tally == Tally(kept=2, repaired=1, rejected=1)
    assert said(labeler, "line 2", "not fractions")


def test_choosing_the_class_list_reads_its_folder(tmp_path):
    write_all(tmp_path / "C", {"classes.txt": "CP", "a.txt": "0 " + LINE})
    assert read_one(tmp_path / "C" / "classes.txt").name == "C"


def test_createml_gives_the_centre_in_one_file_or_many(tmp_path):
    expected = [("a.png", "CP", *CORNERS), ("b.png", "CP", 40, 40, 60, 60)]
    together = write(tmp_path / "all.json", [createml("a.png"), createml("b.png", 50)])
    apart = write_all(tmp_path / "each", {"a.json": [createml("old.png")], "b.json": [createml("b.png", 50)]})
    assert rows(read_one(together)) == rows(read_one(apart)) == expected
