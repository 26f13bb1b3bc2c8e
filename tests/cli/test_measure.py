import csv

import numpy as np
import pytest
from PIL import Image

from tests.support.arrays import drawn_array, lattice_points


def table(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def lot(tmp_path):
    (folder := tmp_path / "lot" / "wafer 1").mkdir(parents=True)
    xy = lattice_points()
    Image.fromarray(drawn_array(xy, 11 * (np.hypot(*(xy - 180).T) > 22))).save(folder / "banana, 5%.png")
    Image.new("L", (80, 80)).save(folder.parent / "=blank.png")
    (folder / "broken.png").write_bytes(b"not an image")
    return folder.parent


def test_measure_writes_a_row_for_each_image_and_each_site(cli, lot, tmp_path):
    outcome = cli("measure", lot, tmp_path / "out", "--pixel-size", 1.5)
    blank, holes, broken = table(tmp_path / "out" / "images.csv")
    assert [blank[name] for name in ("image", "lattice", "pitch_px", "sites")] == [
        "'=blank.png",
        "none",
        "",
        "0",
    ]
    assert (holes["lattice"], holes["problem"]) == ("hexagonal", "")
    assert float(holes["pitch_nm"]) == pytest.approx(30, rel=0.005)
    assert broken["lattice"] == ""
    assert broken["problem"] in outcome.err
    sites = table(tmp_path / "out" / "holes.csv")
    assert [site["image"] for site in sites] == ["wafer 1/banana, 5%.png"] * int(holes["sites"])
    assert sum(site["diameter_px"] == "0.00" for site in sites) == int(holes["closed_sites"]) > 2

    cli("measure", lot, tmp_path / "out", "--data-bar", 60)
    holes = table(tmp_path / "out" / "images.csv")[1]
    assert (holes["pixel_nm"], holes["pitch_nm"], holes["field_bottom"]) == ("", "", "300")
    assert max(float(site["y"]) for site in table(tmp_path / "out" / "holes.csv")) <= 300


@pytest.mark.parametrize("option", [("--pixel-size", 0), ("--pixel-size", "nan"), ("--data-bar", "low")])
def test_impossible_options_are_refused(cli, lot, tmp_path, option):
    assert str(option[1]) in cli("measure", lot, tmp_path / "out", *option, fails=True).err
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_among_the_images_or_for_no_images(cli, lot, tmp_path):
    assert "among your images" in cli("measure", lot, lot, fails=True).err
    assert "does not exist" in cli("measure", tmp_path / "none", tmp_path / "out", fails=True).err
    assert "can be read" in cli("measure", lot / "wafer 1" / "broken.png", tmp_path / "out", fails=True).err
