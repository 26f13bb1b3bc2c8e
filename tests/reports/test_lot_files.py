import csv
import json
import sys

import pytest
from lxml import html

from dsa_review.inspection.figures import LotFigures
from dsa_review.inspection.records import ImageResult
from dsa_review.model.errors import UserError
from dsa_review.reports import defectivity
from dsa_review.reports.lot_files import save_lot
from tests.support.lots import inspection_of, single_holes


def wafers(tmp_path, counts, more={}, **settings):  # noqa: B006
    results = {
        f"{name}/{n}.png": single_holes(one) for name, own in counts.items() for n, one in enumerate(own)
    }
    return LotFigures(inspection_of(tmp_path / "lot", results | more, **settings))


def rows_of(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (
            [9, 11] * 5,
            [1, 3] * 5,
            "250 fails more often than 270: 10,000 against 2,000 failed sites per million, a ratio of 5.00",
        ),
        (
            [0] * 10,
            [4] * 10,
            "250 fails less often than 270: 0 against 4,000 failed sites per million, a ratio of at most",
        ),
        ([2, 4] * 5, [1, 4] * 5, "cannot tell 250 and 270 apart: 3,000 against 2,500"),
        ([30] + [1] * 9, [1] * 10, "cannot tell"),
        ([20, 20], [1, 1], "each needs at least 5 images"),
        ([0] * 5, [0] * 5, "no failure was found in either"),
    ],
)
def test_the_finding_says_whether_the_data_tell_two_groups_apart(tmp_path, first, second, said):
    assert said in defectivity.headline(wafers(tmp_path, {"250": first, "270": second}))


def test_of_many_groups_only_a_chosen_pair_leads(tmp_path):
    lot = wafers(tmp_path, {"a": [8] * 6, "b": [2] * 6, "c": [2] * 6})
    assert defectivity.headline(lot).startswith("The lot has 4,000 failed sites per million")
    assert [row[-1] for row in defectivity.pair_table(lot).rows] == ["yes", "yes", "no"]
    assert defectivity.headline(LotFigures(lot.inspection.changed(compared=("c", "a")))).startswith(
        "c fails less"
    )
    assert lot.compare("c", "a").ratio.low == pytest.approx(1 / lot.compare("a", "c").ratio.high)


def test_every_bar_selects_the_defects_that_it_counts(tmp_path):
    lot = wafers(tmp_path, {"a": [1, 5], "b": [2]})
    charts = [
        [(bar.name, len(bar.selection.rows(lot))) for bar in one.bars] for one in defectivity.charts(lot)
    ]
    assert charts == [[("a", 6), ("b", 2)], [("MH", 8)], [("a/1.png", 5), ("b/0.png", 2), ("a/0.png", 1)]]


def test_the_summary_has_a_row_per_group_and_class_and_every_output_names_the_settings(tmp_path):
    blank = {"lost/x.png": ImageResult("It is blank.")}
    save_lot(wafers(tmp_path, {"a": [1, 5], "b": [0]}, blank, confidence=0.6), out := tmp_path / "out")
    rows = {(row["group"], row["class"]): row for row in rows_of(out / "summary.csv")}
    assert list(rows) == [
        (group, name) for group in ("a", "b", "lost") for name in ("PCH", "MH", "CP", "all")
    ]
    columns = ("images", "defects", "sites", "failed_sites", "failed_per_million", "not_judged")
    assert [rows["a", "all"][name] for name in columns] == ["2", "6", "2000", "6", "3000.0", "0"]
    assert [rows["lost", "all"][name] for name in columns] == ["0", "0", "", "", "", "1"]
    assert float(rows["a", "MH"]["low"]) < 3000 < float(rows["a", "MH"]["high"])
    assert float(rows["b", "all"]["high"]) == 3000
    assert [row["problem"] for row in rows_of(out / "defects.csv")] == ["", "", "", "It is blank."]
    for name in ("summary.csv", "defects.csv", "predictions.json", "manifest.json", "report.html"):
        text = (out / name).read_text("utf-8")
        assert all(word in text for word in ("first", "0.6", "inside CP")) and "secret images" not in text
    assert len(json.loads((out / "predictions.json").read_bytes())["annotations"]) == 6


def test_without_a_lattice_the_rates_are_per_image(tmp_path):
    lot = wafers(tmp_path, {}, {f"{n}.png": single_holes(n, sites=0) for n in range(4)})
    assert defectivity.headline(lot).startswith("The lot has 1.50 defects per image")
    save_lot(lot, tmp_path / "out")
    row = rows_of(tmp_path / "out/summary.csv")[-1]
    assert (row["per_image"], row["sites"], row["failed_per_million"], row["high"]) == ("1.5", "", "", "")


def test_names_stay_text_and_the_page_needs_nothing_else(tmp_path):
    # The group is a folder, whose name cannot hold a bracket on Windows.
    group, label = "=&amp;x" if sys.platform == "win32" else "=<img src=x>", "<script>{{7*7}}"
    save_lot(wafers(tmp_path, {group: [1], "b": [1]}, classes=("all", label, "CP")), out := tmp_path / "out")
    page = html.parse(out / "report.html")
    assert {group, label} <= set(page.xpath("//text()")) and not page.xpath(
        "//script|//link|//*[@src or @href]"
    )
    assert tuple(rows_of(out / "summary.csv")[0].values())[:2] == (
        f"'{group}",
        "all (class)",
    )


def test_another_lots_results_are_not_replaced(tmp_path):
    save_lot(wafers(tmp_path / "one", {"a": [1]}), tmp_path / "out")
    with pytest.raises(UserError, match=r"other images|another lot"):
        save_lot(wafers(tmp_path / "two", {"b": [1]}), tmp_path / "out")
