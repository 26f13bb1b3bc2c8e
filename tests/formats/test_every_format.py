"""What holds whichever tool wrote the labels."""

import hashlib
import unicodedata

import pytest

from dsa_review.formats import limits
from dsa_review.formats.labels import read_labels
from dsa_review.model.errors import Cancelled, UserError
from dsa_review.model.labelers import Tally
from tests.formats.samples import IMAGES, coco, infos, read_one, rows, said, voc, write, write_all

BOX = ("CP", 10, 20, 30, 40)


def test_each_repair_and_rejection_is_counted_and_named(tmp_path):
    boxes = [
        BOX,
        ("CP", 60, 40, 50, 20),
        ("CP", -5, 90, 20, 130),
        ("CP", 5, 5, 5, 9),
        ("CP", "nan", 1, 2, 3),
        ("CP", 1, 1, "inf", 3),
        ("CP", 300, 1, 310, 9),
        ("CP", "ten", 1, 2, 3),
        ("", 1, 1, 9, 9),
    ]
    labeler = read_one(write(tmp_path / "a.xml", voc(*boxes)))
    assert [row[2:] for row in rows(labeler)] == [(0, 90, 20, 100), (10, 20, 30, 40), (50, 20, 60, 40)]
    assert labeler.tally == Tally(kept=1, repaired=2, rejected=6)
    causes = {"wrong order": "repaired", "clipped": "repaired"} | dict.fromkeys(
        ("no area", "not a finite", "outside", "'ten' is not a number", "no class"), "rejected"
    )
    for words, kind in causes.items():
        (problem,) = said(labeler, words)
        assert (problem.file, problem.image, problem.kind) == ("a.xml", "a.png", kind)


def test_class_names_lose_outer_spaces_and_only_used_ones_are_listed(tmp_path):
    labeler = read_one(write(tmp_path / "a.xml", voc((" CP\n", 1, 1, 5, 5), BOX, ("MH", 1, 1, 1, 1))))
    assert labeler.class_names == ("CP",)


@pytest.mark.parametrize(
    ("reference", "paths", "expected"),
    [
        ("/data/run/MH/001.png", ["PCH/001.png", "MH/001.png"], "MH/001.png"),
        (r"C:\Users\x\MH\001.png", ["PCH/001.png", "MH/001.png"], "MH/001.png"),
        ("x/b/MH/001.png", ["a/MH/001.png", "b/MH/001.png"], "b/MH/001.png"),
        ("001.png", ["001.png", "MH/001.png"], "001.png"),
        ("/elsewhere/001.png", ["MH/001.png", "MH/001.tif"], "MH/001.png"),
        ("001.jpg", ["MH/001.png", "MH/002.jpg"], "MH/001.png"),
        ("PCH/001.jpg", ["PCH/001.png", "MH/001.jpg"], "PCH/001.png"),
        ("wafer_0.5um", ["wafer_0.5um.tif", "wafer_0.tif"], "wafer_0.5um.tif"),
        ("wafer_0.5um.png", ["wafer_0.5um.tif", "wafer_0.7um.tif"], "wafer_0.5um.tif"),
        ("mh/IMG.PNG", ["MH/img.png", "CP/img.png"], "MH/img.png"),
        ("A.png", ["a.png", "A.png"], "A.png"),
        (unicodedata.normalize("NFD", "é 晶.png"), ["é 晶.png"], "é 晶.png"),
        ("https://example.invalid/set/001.png", ["001.png"], "001.png"),
        ("../../001.png", ["001.png"], "001.png"),
        ("PCH/001.png", ["MH/001.png", "PCH/002.png"], "MH/001.png"),
    ],
)
def test_a_record_finds_its_image(tmp_path, reference, paths, expected):
    file = write(tmp_path / "x.json", coco([reference], [{"bbox": [1, 2, 3, 4]}]))
    assert read_one(file, infos(*paths)).images == (expected,)


@pytest.mark.parametrize(
    ("reference", "paths", "words"),
    [
        ("001.png", ["PCH/001.png", "MH/001.png"], "fits MH/001.png and PCH/001.png"),
        ("001", ["001.png", "001.tif"], "fits 001.png and 001.tif"),
        ("wafer_0.5um", ["wafer_0.tif"], "No image"),
        ("MH/001.png", ["PCH/001.png", "PCH/002.png", "MH/002.png"], "No image"),
    ],
)
def test_a_doubtful_name_takes_no_image(tmp_path, reference, paths, words):
    annotations = [{"bbox": [1, 2, 3, 4]}, {"bbox": [1, 2, 3, 4], "image_id": 2}]
    file = write(tmp_path / "x.json", coco([reference, "sure.png"], annotations))
    labeler = read_one(file, infos("sure.png", *paths))
    assert labeler.images == ("sure.png",)
    assert labeler.tally == Tally(kept=1, rejected=1)
    assert said(labeler, words)


def test_labels_of_a_missing_namesake_do_not_land_on_the_image_that_is_there(tmp_path):
    annotations = [{"bbox": [1, 2, 3, 4]}, {"bbox": [50, 50, 9, 9], "image_id": 2}]
    file = write(tmp_path / "x.json", coco(["PCH/001.png", "MH/001.png"], annotations))
    labeler = read_one(file, infos("PCH/001.png"))
    assert rows(labeler) == [("PCH/001.png", "CP", 1, 2, 4, 6)]
    assert said(labeler, "1 box left out")


def test_two_peoples_files_in_one_folder_are_not_merged(tmp_path):
    for person, x in (("ann", 1), ("bo", 2)):
        write(tmp_path / f"{person}.json", coco(["a.png"], [{"bbox": [x, 2, 3, 4]}]))
    assert [(one.name, rows(one)[0][2]) for one in read_labels(tmp_path, IMAGES)] == [("ann", 1), ("bo", 2)]


def test_two_files_of_one_image_that_disagree_are_both_left_out(tmp_path):
    write_all(tmp_path, {"x.xml": voc(BOX, filename="a"), "y.xml": voc(("CP", 1, 1, 5, 5), filename="a")})
    with pytest.raises(UserError, match=r"Both x\.xml and y\.xml have labels for a\.png"):
        read_labels(tmp_path, IMAGES)


def test_a_box_that_is_there_twice_counts_once(tmp_path):
    boxes = [BOX, BOX, ("cp\xa0", *BOX[1:]), ("MH", *BOX[1:]), ("CP", 10, 20, 30, 41)]
    labeler = read_one(write(tmp_path / "a.xml", voc(*boxes)))
    assert [row[1:] for row in rows(labeler)] == [BOX, ("CP", 10, 20, 30, 41), ("MH", *BOX[1:])]
    assert labeler.tally == Tally(kept=3, rejected=2)
    assert said(labeler, "2 boxes", "drawn twice")


def test_the_size_comes_from_the_image(tmp_path):
    write_all(tmp_path, {"a.xml": voc(BOX, size=(0, 0)), "b.xml": voc(BOX, size=(400, 200))})
    labeler = read_one(tmp_path)
    assert rows(labeler) == [("a.png", *BOX), ("b.png", *BOX)]
    (question,) = labeler.reading.open_questions
    assert question.images == ("b.png",)
    assert "400 x 200" in question.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.xml", voc(BOX)[:-30]),
        ("b.xml", ""),
        ("b.xml", voc(("CP", "?", "?", "?", "?"))),
        ("b.txt", "not labels"),
        ("b.txt", bytes(40)),
        ("b.txt", "0 a b c d"),
        ("b.json", '{"shapes": [{"label": "CP"'),
        ("b.json", '{"shapes": null}'),
    ],
)
def test_an_unreadable_file_is_a_problem_and_no_record(tmp_path, name, content):
    labeler = read_one(write_all(tmp_path, {"a.xml": voc(BOX), "classes.txt": "CP", name: content}))
    assert labeler.images == ("a.png",)
    assert [(problem.file, problem.image, problem.kind) for problem in labeler.problems] == [
        (name, "b.png", "rejected")
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x.pdf": "", "y.pdf": ""}, r"only these files: 2 \.pdf"),
        ({"a.xml": voc()}, "Pascal VOC labels with 0 boxes"),
        ({"other.xml": voc(BOX)}, "No image in the image folder fits other"),
        ({"x.json": {"settings": 1}}, "not COCO"),
        ({"x.json": '{\n"images": [],\n}'}, "trailing comma in object, line 3"),
        ({"x.json": [[1, 2], [3, 4]]}, "not COCO"),
        ({"x.json": coco([], [])}, "lists no labelled image"),
        ({"x.json": [{"image_id": 1, "bbox": [1, 2, 3, 4]}]}, "results list"),
    ],
)
def test_a_source_without_a_usable_box_says_what_was_found(tmp_path, files, words):
    with pytest.raises(UserError, match=words):
        read_labels(write_all(tmp_path, files), IMAGES)


@pytest.mark.parametrize(
    ("name", "words"),
    [("x.7z", "Unpack"), ("x.ods", "as .xlsx"), ("x.zip", "damaged"), ("x.xlsx", "damaged")],
)
def test_a_packed_file_that_cannot_be_read_gets_advice(tmp_path, name, words):
    with pytest.raises(UserError, match=words):
        read_labels(write(tmp_path / name, b"PK\x03\x04"), IMAGES)


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(UserError, match=r"gone\.json do not exist"):
        read_labels(tmp_path / "gone.json", IMAGES)


@pytest.mark.parametrize(
    ("name", "expected"), [(None, ["Ann", "bo"]), ("BO", ["BO"]), ("lab", ["lab/Ann", "lab/bo"])]
)
def test_people_inside_a_file_are_never_merged(tmp_path, name, expected):
    text = "image,annotator,label,x1,y1,x2,y2\na,Ann,CP,1,1,5,5\nb,ann ,CP,1,1,5,5\na,bo,CP,2,2,6,6\n"
    labelers = read_labels(write(tmp_path / "x.csv", text), IMAGES, name)
    assert [labeler.name for labeler in labelers] == expected
    assert rows(labelers[-1]) == [("a.png", "CP", 2, 2, 6, 6)]


def test_a_single_labeler_takes_the_given_name_or_the_sources(tmp_path):
    file = write(tmp_path / "Dr. Wu" / "a.xml", voc(BOX))
    assert [read_one(file).name, read_one(file.parent).name, read_one(file, name="W").name] == [
        "a",
        "Dr. Wu",
        "W",
    ]


def test_each_image_names_its_file_and_each_file_its_hash(tmp_path):
    labeler = read_one(write_all(tmp_path, {"set/b.txt": "0 .5 .5 .1 .1", "classes.txt": "CP"}))
    assert (labeler.files, labeler.format, labeler.is_model) == (("set/b.txt",), "YOLO", False)
    assert labeler.hashes["classes.txt"] == hashlib.sha256(b"CP").hexdigest()
    assert set(labeler.hashes) == {"classes.txt", "set/b.txt"}


def test_reading_can_be_cancelled(tmp_path):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_labels(write(tmp_path / "a.xml", voc(BOX)), IMAGES, progress=cancel)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_not_expanded(tmp_path, encoding):
    secret = write(tmp_path / "secret.dat", "private")
    for entity in ('"CP"', f'SYSTEM "{secret.as_uri()}"'):
        text = f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>" + voc(("&e;", 1, 1, 5, 5))
        with pytest.raises(UserError, match="entities"):
            read_labels(write(tmp_path / "a.xml", text.encode(encoding)), IMAGES)


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.json", "[" * 2_000_000), ("a.xml", "<annotation>" + "<a>" * 5000 + "</a>" * 5000 + "</annotation>")],
    ids=["json", "xml"],
)
def test_deep_nesting_is_refused(tmp_path, name, content):
    with pytest.raises(UserError, match="nested too deeply"):
        read_labels(write(tmp_path / name, content), IMAGES)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "x.json").open("wb") as file:
        file.truncate(limits.LABEL_FILE_BYTES + 1)
    with pytest.raises(UserError, match="over the limit of 512 MB"):
        read_labels(tmp_path / "x.json", IMAGES)


def test_too_many_records_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORDS_PER_FILE", 2)
    with pytest.raises(UserError, match="limit of 2 image records"):
        read_labels(write(tmp_path / "x.json", coco("abc", [{"bbox": [1, 2, 3, 4]}])), IMAGES)


def test_too_many_boxes_cost_only_their_image(tmp_path):
    text = "image,label,x1,y1,x2,y2\na,CP,1,1,5,5\n" + "b,CP,1,1,5,5\n" * (limits.BOXES_PER_IMAGE + 1)
    labeler = read_one(write(tmp_path / "x.csv", text))
    assert labeler.images == ("a.png",)
    assert labeler.tally == Tally(kept=1, rejected=20_001)
    assert said(labeler, "limit of 20,000")[0].image == "b.png"
