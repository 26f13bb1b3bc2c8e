import openpyxl
import pytest

from dsa_review.inspection.groups import NOT_IN_TABLE, group_names
from dsa_review.model.errors import UserError
from tests.support.lots import inspection_of, seen

PATHS = ("L1/01/a.png", "L1/02/b.png", "L2/01/c.png", "top.png")


@pytest.fixture
def lot(tmp_path):
    return inspection_of(tmp_path / "lot", dict.fromkeys(PATHS, seen()))


def names(inspection):
    return group_names(inspection.record, inspection.images)


def test_groups_are_subfolders_at_any_depth(lot):
    assert names(lot) == ["L1/01", "L1/02", "L2/01", ""]
    assert names(lot.changed(group_by=1)) == ["L1", "L1", "L2", ""]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("wafer,anneal\nL1/01,250 °C\nL1/02,270 °C\nl2/01,270 °C\n", "utf-8-sig"),
        (
            "lot;wafer;anneal;dose\r\nL1;1;250 °C;1,5\r\nL1;2;270 °C;1,5\r\nL2;1;270 °C;2\r\nL9;1;9;9\r\n",
            "cp1252",
        ),
        ("anneal\timage\n250 °C\tL1\\01\\a\n270 °C\tL1\\02\\b\n270 °C\tL2\\01\\c\n", "utf-16"),
    ],
)
def test_a_table_names_folders_or_images_as_people_write_them(lot, tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert names(lot.with_table(tmp_path / "t.csv")) == ["250 °C", "270 °C", "270 °C", NOT_IN_TABLE]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "No column"),
        ("wafer,x\nW9,hot\n", "No column"),
        ("lot,x\nL1,p\nL1,q\nL2,r\n", "both 'p' and 'q'"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(lot, tmp_path, text, error):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=error):
        lot.with_table(tmp_path / "t.csv")


def test_numbers_in_a_table_are_matched_at_their_own_level_of_the_path(tmp_path):
    paths = [f"{lot}/{wafer}/{image}.png" for lot in (1, 2) for wafer in (1, 2) for image in (1, 10)]
    lot = inspection_of(tmp_path / "lot", dict.fromkeys(paths, seen()))
    (tmp_path / "t.csv").write_text("lot,wafer,dose\n1,1,10\n1,2,20\n2,1,30\n2,2,1\n")
    assert names(lot.with_table(tmp_path / "t.csv")) == ["10", "10", "20", "20", "30", "30", "1", "1"]


def test_a_workbook_is_a_table_too(lot, tmp_path):
    book = openpyxl.Workbook()
    for line in (("lot", "dose"), ("L1", 1.25), ("L2", 30)):
        book.active.append(line)
    book.save(tmp_path / "t.xlsx")
    assert names(lot.with_table(tmp_path / "t.xlsx"))[:3] == ["1.25", "1.25", "30"]
