"""Files as Windows, Excel, microscopes and the labeling tools hand them out."""

import json
import zipfile

import pytest
from roifile import ImagejRoi

from dsa_review.formats import limits
from dsa_review.formats.labels import read_labels
from dsa_review.formats.readers.records import text_of
from dsa_review.importing.sources import read_image_folder
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Tally
from dsa_review.model.reading import Reading
from tests.formats.samples import (
    IMAGES,
    coco,
    infos,
    read_one,
    roi,
    rows,
    said,
    voc,
    workbook,
    write,
    write_all,
    zipped,
)

BOX = ("CP", 20, 10, 60, 50)
THE_BOX = [("a.png", *BOX)]
LINE = "0 .2 .3 .2 .4\n"
HEADER = ["image", "label", "x1", "y1", "x2", "y2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Brücke", "270°C", "½", "± µm", "€", "“Défaut”"])
def test_a_short_text_is_decoded_rightly(name, encoding):
    for text in (name, f"CP\r\n{name}\r\n", "a,CP,1,2,3,4\n" * 999 + name):
        assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("page", "name"),
    [("cp932", "欠陥"), ("cp949", "결함"), ("cp936", "缺陷"), ("cp950", "缺陷"), ("cp1250", "Złącze")],
)
def test_text_in_this_computers_code_page_is_decoded_rightly(monkeypatch, page, name):
    monkeypatch.setattr("locale.getencoding", lambda: page)
    for text in (name, f"CP\r\n{name}\r\n", "a,CP,1,2,3,4\n" * 999 + name):
        for encoding in (page, "utf-8", "utf-16"):
            assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize(
    "files",
    [
        {"x.txt": "image\tlabel\tx1\ty1\tx2\ty2\r\na.png\tBrücke\t20\t10\t60\t50\r\n"},
        {"classes.txt": "Brücke\r\n", "a.txt": LINE},
        {"a.xml": '<?xml version="1.0" encoding="UTF-8"?>' + voc(("Brücke", *BOX[1:]))},
        {"x.json": json.dumps(coco(["a"], [{"bbox": [20, 10, 40, 40]}])).replace("CP", "Brücke")},
    ],
)
def test_windows_text_is_read_in_every_format(tmp_path, files, encoding):
    labeler = read_one(write_all(tmp_path, {name: text.encode(encoding) for name, text in files.items()}))
    assert (rows(labeler), labeler.problems) == ([("a.png", "Brücke", *BOX[1:])], ())


def test_xml_may_declare_another_code_page(tmp_path):
    text = '<?xml version="1.0" encoding="Shift_JIS"?>' + voc(("欠陥", *BOX[1:]))
    assert read_one(write(tmp_path / "a.xml", text.encode("shift_jis"))).class_names == ("欠陥",)


@pytest.mark.parametrize(
    "files",
    [
        {"annotations/instances.json": coco(["a.png"], [{"bbox": [20, 10, 40, 40]}]), "images/a.png": b"x"},
        {
            "obj.names": "CP",
            "obj.data": "classes = 1",
            "train.txt": "data/a.png",
            "obj_train_data/a.txt": LINE,
        },
        {"labelmap.txt": "CP:1,2,3::", "ImageSets/Main/default.txt": "a", "Annotations/a.xml": voc(BOX)},
        {"classes.txt": "CP", "notes.json": {"categories": []}, "labels\\0a1b2c3d-a.txt": LINE},
        {"v/data.yaml": "names: [CP]", "v/README.txt": "Exported", "v/train/labels/a.txt": LINE},
        {"../a.xml": voc(BOX), "__MACOSX/._a.xml": b"\0"},
        {"sets/a.zip": zipped({"CP.roi": roi(*BOX)})},
    ],
)
def test_a_zip_is_read_in_place(tmp_path, files):
    archive = write(tmp_path / "in" / "job.zip", zipped(files))
    for source in (archive, archive.parent):
        labeler = read_one(source)
        assert (rows(labeler), labeler.problems) == (THE_BOX, ())
    assert sorted(tmp_path.rglob("*")) == [archive.parent, archive]


def test_a_zip_beside_its_unpacked_files_is_no_second_labeler(tmp_path):
    write_all(tmp_path, {"job/a.xml": voc(BOX), "job.zip": zipped({"a.xml": voc(("MH", 1, 1, 9, 9))})})
    labeler = read_one(tmp_path)
    assert rows(labeler) == THE_BOX and said(labeler, "unpacked beside it")


def test_a_zip_counts_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LABEL_FILE_BYTES", 2**20)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)
    halves = zipped({f"{name}.json": b" " * (2**19 + 1) for name in "xy"})
    for name in ("x.zip", "x.xlsx"):
        with pytest.raises(UserError, match=r"Unpacked, .* over the limit of 1 MB"):
            read_labels(write(tmp_path / name, halves), IMAGES)


def test_a_zip_whose_size_cannot_be_bounded_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.xml", voc(BOX))
    with pytest.raises(UserError, match="unusual compression"):
        read_labels(tmp_path / "x.zip", IMAGES)


def test_a_zip_of_images_is_named_for_what_it_is(tmp_path):
    archive = write(tmp_path / "images.zip", zipped({"a.png": b"x"}))
    with pytest.raises(UserError, match=r"a zip archive\. Unpack it"):
        read_image_folder(archive)
    with pytest.raises(UserError, match=r"images\.zip, unpack it"):
        read_image_folder(tmp_path)
    with pytest.raises(UserError, match="If these are the images, unpack"):
        read_labels(archive, IMAGES)


def test_a_workbook_is_read_like_a_table(tmp_path):
    boxes = [
        ["Wafer 7"],
        [],
        HEADER,
        [7, "CP", 1.125, "10,5", 60, 50],
        ["b.png", None, None, None, None, None],
    ]
    file = write(tmp_path / "x.xlsx", workbook({"Notes": [["Made on Monday"]], "Boxes": boxes}))
    labeler = read_one(file, infos("007.png", "b.png"))
    assert labeler.boxes.xyxy.tolist() == [[1.125, 10.5, 60, 50]]
    assert (labeler.images, labeler.format, labeler.problems) == (("007.png", "b.png"), "Excel", ())


def test_an_old_workbook_gets_advice(tmp_path):
    with pytest.raises(UserError, match="old format"):
        read_labels(write(tmp_path / "x.xls", b"\xd0\xcf\x11\xe0" + bytes(99)), IMAGES)


VIA_SHAPES = [
    {"name": "rect", "x": 20, "y": 10, "width": 40, "height": 40},
    {"name": "circle", "cx": 100, "cy": 50, "r": 5},
    {"name": "ellipse", "cx": 150, "cy": 50, "rx": 30, "ry": 10, "theta": 1.5707963},
    {"name": "polygon", "all_points_x": [1, 9, 5], "all_points_y": [1, 2, 8]},
    {"name": "polyline", "all_points_x": [1, 9], "all_points_y": [1, 2]},
]


@pytest.mark.parametrize("version", ["1", "2", "project", "csv"])
def test_via(tmp_path, version):
    attributes = {"remark": "faint", "Type": {"CP": True}}
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape in VIA_SHAPES]
    entries = {
        "a.png12": {"filename": "a.png", "regions": dict(enumerate(regions)) if version == "1" else regions},
        "b.png34": {"filename": "b.png", "regions": []},
    }
    cells = [[json.dumps(part).replace('"', '""') for part in region.values()] for region in regions]
    lines = [f'a.png,12,"{{}}",5,0,"{shape}","{own}"' for shape, own in cells]
    header = (
        "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes"
    )
    content = {
        "project": {"_via_settings": {}, "_via_img_metadata": entries},
        "csv": "\n".join([header, *lines, 'b.png,34,"{}",0,0,"{}","{}"']),
    }.get(version, entries)
    labeler = read_one(write(tmp_path / ("x.csv" if version == "csv" else "x.json"), content))
    corners = [(1, 1, 9, 8), (20, 10, 60, 50), (95, 45, 105, 55), (140, 20, 160, 80)]
    assert rows(labeler) == [("a.png", "CP", *box) for box in corners]
    assert (labeler.images, labeler.tally) == (("a.png", "b.png"), Tally(kept=1, repaired=3, ignored=1))


@pytest.mark.parametrize("name", ["a.zip", "a_RoiSet.zip", "RoiSet_a.zip", "a.png.zip", "a/RoiSet.zip", "a/"])
def test_an_roi_set_finds_its_image(tmp_path, name):
    outline = ImagejRoi.frompoints([[100, 10], [120, 15], [110, 40]], name="0025-0110").tobytes()
    regions = {"CP-1.roi": roi("CP-1", *BOX[1:]), "0025-0110.roi": outline}
    regions |= {"MH.roi": roi("MH", 70.5, 5, 80, 15, "OVAL"), "x.roi": roi("x", 1, 1, 9, 9, "LINE")}
    files = {name + own: data for own, data in regions.items()} if name == "a/" else {name: zipped(regions)}
    labeler = read_one(write_all(tmp_path, files | {"b.roi": roi("b", *BOX[1:])}))
    assert rows(labeler) == [
        *THE_BOX,
        ("a.png", "MH", 70.5, 5, 80, 15),
        ("a.png", "defect", 100, 10, 120, 40),
        ("b.png", "defect", *BOX[1:]),
    ]
    assert labeler.tally == Tally(kept=2, repaired=2, ignored=1)


def test_an_roi_that_is_cut_short_does_not_change_its_class(tmp_path):
    labeler = read_one(write_all(tmp_path, {"a/CP.roi": roi("", *BOX[1:]), "b.roi": roi(*BOX)[:-2]}))
    assert (rows(labeler), labeler.unread) == (THE_BOX, {"b.png"})


def test_an_roi_set_that_names_no_image_fits_only_a_single_one(tmp_path):
    file = write(tmp_path / "RoiSet.zip", zipped({"CP.roi": roi(*BOX)}))
    assert rows(read_one(file, infos("a.png"))) == THE_BOX
    with pytest.raises(UserError, match="Name it after its image"):
        read_labels(file, IMAGES)


@pytest.mark.parametrize("name", ["labels.txt", "_darknet.labels", "wafer.names", "wafer.yaml"])
def test_other_names_of_a_class_list(tmp_path, name):
    write_all(
        tmp_path, {name: "names: [CP]" if "yaml" in name else "CP\nMH", "a.txt": LINE, "args.yaml": "x: 1"}
    )
    for source in (tmp_path, tmp_path / name):
        labeler = read_one(source)
        assert (rows(labeler), labeler.problems) == (THE_BOX, ())


def test_given_classes_stand_in_only_for_a_missing_list(tmp_path):
    given = Reading(classes=("CP", "MH"))
    write_all(tmp_path, {"labels.txt": ",".join(HEADER), "L/a.txt": LINE})
    (labeler,) = read_labels(tmp_path / "L", IMAGES, reading=given)
    assert (rows(labeler), labeler.reading.classes) == (THE_BOX, ("CP", "MH")) and said(labeler, "0 is CP")
    write(tmp_path / "L/classes.txt", "PCH")
    (labeler,) = read_labels(tmp_path / "L", IMAGES, reading=given)
    assert (labeler.class_names, labeler.reading.classes) == (("PCH",), ())


@pytest.mark.parametrize("labels", [{"a.xml": voc(BOX)}, {"a.txt": LINE, "classes.txt": "CP"}])
def test_a_microscopes_files_beside_the_images_are_passed_over(tmp_path, labels):
    files = {
        "b.txt": "[SemImageFile]\r\nDataSize=200x100\r\n1 2 3 4 5\r\nPixelSize=2.5\r\n".encode("utf-16"),
        "c.txt": "$CM_FORMAT JEOL/EO\r\n$$SM_MICRON_MARKER 1µm\r\n".encode("cp1252"),
        "a.json": {"magnification": 50_000},
    }
    labeler = read_one(write_all(tmp_path, files | labels))
    assert (rows(labeler), labeler.images, labeler.problems) == (THE_BOX, ("a.png",), ())


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"info": {}, "categories": {}, "items": []}, "Datumaro"),
        ({"project": {}, "file": {}, "metadata": {}}, "VIA 3"),
        ({"asset": {}, "regions": []}, "VoTT"),
    ],
)
def test_a_tool_that_is_not_read_is_named(tmp_path, document, words):
    with pytest.raises(UserError, match=words):
        read_labels(write(tmp_path / "x.json", document), IMAGES)
