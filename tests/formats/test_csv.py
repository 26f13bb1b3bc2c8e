import csv
import io

import pytest

from dsa_review.formats.labels import read_labels
from dsa_review.formats.spreadsheet import csv_bytes
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Tally
from tests.formats.samples import IMAGES, infos, read_one, rows, said, write

HEADER = "image,label,x1,y1,x2,y2\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.png,Défaut,10.5,20,30,40\n",
        "\ufeffimage,label,x1,y1,x2,y2\r\n\r\na.png,Défaut,10.5,20,30,40\r\n,,,,,\r\n",
        "image,label,x1,y1,x2,y2\ra.png,Défaut,10.5,20,30,40\r",
        "sep=;\nimage;label;x1;y1;x2;y2\na.png;Défaut;10,5;20;30;40",
        "image;label;x1;y1;x2;y2\na.png;Défaut;10,500;20,000;30,000;40,000",
        HEADER + 'a.png,Défaut,"10,5",20,30,40',
        "Image\tClass\tX Min (px)\tY Min (px)\tX Max (px)\tY Max (px)\na.png\tDéfaut\t10.5\t20\t30\t40",
        "Wafer 7, second pass;;;;;\n\nymax;xmax;ymin;xmin;class;filename\n40;30;20;10.5;Défaut;a.png",
        "image_id,class_name,class_id,x_min,y_min,x_max,y_max\na,Défaut,3,1.05e1,20,30,40",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,200,100,Défaut,10.5,20,30,40",
        "image,label,x,y,w,h,width,height\na.png,Défaut,10.5,20,19.5,20,200,100",
        "image,label,x,y,width,height\na.png,Défaut,10.5,20,19.5,20",
        "image,label,x_center,y_center,w,h\na.png,Défaut,20.25,30,19.5,20",
        ', image , label , x1, y1, x2, y2,,\n0, "a.png", Défaut , 10.5 , 20, 30, 40,,,',
        HEADER + HEADER + "a.png,Défaut,10.5,20,30,40\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    labeler = read_one(write(tmp_path / "x.csv", text))
    assert (rows(labeler), labeler.problems) == ([("a.png", "Défaut", 10.5, 20, 30, 40)], ())


def test_a_tab_separated_txt_is_a_table(tmp_path):
    file = write(tmp_path / "x.txt", (HEADER + "a,CP,1,2,3,4").replace(",", "\t"))
    assert rows(read_one(file)) == [("a.png", "CP", 1, 2, 3, 4)]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + 'a,CP,10.5,20,"1,250","1,300.5"',
        HEADER.replace(",", ";") + "a;CP;10,5;20;1.250;1.300,5",
        HEADER.replace(",", ";") + "a;CP;10,5;20;1 250;1\xa0300,5",
    ],
)
def test_thousands_are_read_as_the_rest_of_the_table_says(tmp_path, text):
    labeler = read_one(write(tmp_path / "x.csv", text), infos("a.png", size=(2000, 2000)))
    assert rows(labeler) == [("a.png", "CP", 10.5, 20, 1250, 1300.5)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER.replace(",", ";") + "a;CP;1;2;1,250;40", "Line 2: 1,250 could be a decimal or thousands"),
        (HEADER + 'a,CP,1,2,"1,250",40', "Line 2: 1,250 could be a decimal or thousands"),
        ("image,x1,y1,x2\na,1,2,3", "no column for label, y2"),
        ("image,label,x1,x1,y1,x2,y2\na,CP,1,1,2,3,4", "two columns named x1"),
        (HEADER + "a,CP,0.1,0.2,0.3,0.4", "fractions"),
        (HEADER.encode() + b"a,\x81\x8d,1,2,3,4", "not text in UTF-8, UTF-16 or the code page cp1252"),
        ("", "empty"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, content, words):
    with pytest.raises(UserError, match=words):
        read_labels(write(tmp_path / "x.csv", content), infos("a.png", size=(2000, 2000)))


@pytest.mark.parametrize(
    "empty", ["b,,,,,", "b", "b,No finding,,,,", "b,NA,NA,NA,NA,NA", "b,nan,nan,nan,nan,nan"]
)
def test_a_row_without_coordinates_is_checked_and_empty(tmp_path, empty):
    labeler = read_one(write(tmp_path / "x.csv", f"{HEADER}a,CP,1,2,3,4\n{empty}"))
    assert (labeler.images, labeler.tally) == (("a.png", "b.png"), Tally(kept=1))


def test_a_broken_row_is_named_by_its_line(tmp_path):
    labeler = read_one(write(tmp_path / "x.csv", f"{HEADER}a,CP,1,2,3,4\na,CP,1,2,3,\na,CP,1,5,2,3,4"))
    assert labeler.tally == Tally(kept=1, rejected=2)
    assert said(labeler, "line 3: a coordinate is missing")
    assert said(labeler, "line 4: it has 7 cells")


def test_an_open_quote_does_not_swallow_the_rows_below_unnoticed(tmp_path):
    with pytest.raises(UserError, match="quot"):
        read_labels(write(tmp_path / "x.csv", f'{HEADER}a,CP,1,2,3,4\nb,"CP,1,2,3,4\nc,CP,1,2,3,4\n'), IMAGES)


def test_a_cell_may_span_lines_and_a_size_may_have_thousands(tmp_path):
    text = 'image;label;x1;y1;x2;y2;width;height\na;"missing\nhole";1,5;2;3;4;2.000;500,000'
    labeler = read_one(write(tmp_path / "x.csv", text), infos("a.png", size=(2000, 500)))
    assert (labeler.class_names, labeler.problems) == (("missing\nhole",), ())


def test_spellings_of_one_image_join_and_lost_zeros_are_found(tmp_path):
    file = write(tmp_path / "x.csv", f"{HEADER}a.png,CP,1,2,3,4\nA,CP,5,6,7,8\n7,CP,1,2,3,4")
    assert [row[0] for row in rows(read_one(file, infos("a.png", "007.png")))] == [
        "007.png",
        "a.png",
        "a.png",
    ]


def test_rad_id_names_the_labeler_and_a_score_a_model(tmp_path):
    text = "image,rad_id,label,x1,y1,x2,y2,score\na,R1,CP,1,2,3,4,\na,net,CP,1,2,3,4,0.9\nz,R2,CP,1,2,3,4,"
    first, second = read_labels(write(tmp_path / "x.csv", text), IMAGES)
    assert [(own.name, own.is_model) for own in (first, second)] == [("R1", False), ("net", True)]
    assert said(first, "fits z")


def test_written_cells_cannot_become_formulas():
    texts = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1"]
    data = csv_bytes(["=h", "é"], [texts, ["a;=1", 'say "x"\nnow', -1.5, None]])
    assert data.startswith(b"\xef\xbb\xbf")
    assert b'"a;=1"' in data
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))) == [
        ["'=h", "é"],
        [f"'{text}" for text in texts],
        ["a;=1", 'say "x"\nnow', "-1.5", ""],
    ]
