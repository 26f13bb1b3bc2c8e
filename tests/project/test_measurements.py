import numpy as np
import pytest

from dsa_review.editing.holes import SOUND, box_at_click, hole_samples
from dsa_review.exporting.datasets import build_dataset
from dsa_review.formats import measuring
from dsa_review.model.errors import Cancelled, UserError
from dsa_review.model.places import MEASUREMENTS_FILE
from dsa_review.project import measurements
from dsa_review.project.project import Project
from tests.support.arrays import PATCH, PINCHED, SHUT, array_project, site_box
from tests.support.calibration import set_data_bar, set_pixel_size


@pytest.fixture
def project(tmp_path):
    return array_project(tmp_path)


def reopened(project):
    measurements._file_in.cache_clear()
    return Project.open(project.folder).snapshot().measurements


def test_measurements_are_kept_exactly_and_outlive_the_images(project):
    own = project.snapshot().measurements
    assert (own.stored(0), own.missing()) == (None, [0, 1])
    fresh = own.of(0)
    assert own.measure_missing() == 1
    project.image_file(0).unlink()
    again = reopened(project)
    assert again.missing() == []
    for name in "xy", "diameter", "openness", "pitch", "field_rows":
        assert np.array_equal(getattr(again.of(0), name), getattr(fresh, name), equal_nan=True)


def test_a_new_method_or_a_damaged_file_measures_again(project, monkeypatch):
    project.snapshot().measurements.measure_missing()
    (project.folder / MEASUREMENTS_FILE).write_bytes(b"damaged" * 999)
    assert [reopened(project).measure_missing() for _ in range(2)] == [2, 0]
    monkeypatch.setattr(measurements, "METHOD_VERSION", measurements.METHOD_VERSION + 1)
    assert reopened(project).missing() == [0, 1]


def test_an_overwritten_image_is_not_stored_as_the_old_one(project):
    original = project.image_file(0).read_bytes()
    project.image_file(0).write_bytes(project.image_file(1).read_bytes())
    own = project.snapshot().measurements
    assert (own.of(0).kind, own.missing([0])) == ("none", [0])
    project.image_file(0).write_bytes(original)
    assert own.of(0).kind == "hexagonal"


@pytest.mark.slow
def test_other_processes_measure_alike_and_a_cancel_keeps_what_is_done(project, tmp_path, monkeypatch):
    def cancel(_what, done, _total):
        if done:
            raise Cancelled

    monkeypatch.setattr(measuring, "_WORTH_A_PROCESS", 1)
    with pytest.raises(Cancelled):
        project.snapshot().measurements.measure_missing(cancel)
    assert reopened(project).missing() == [1]
    here = measuring.measure_image(project.image_root, project.images[0])
    assert np.array_equal(reopened(project).stored(0).xy, here.xy)


def test_the_pixel_size_comes_from_the_nearest_setting_or_else_the_files(project):
    def sizes():
        return [project.snapshot().measurements.of(image).pixel_nm for image in range(2)]

    assert sizes() == [None, None]
    project.image_file(0).with_suffix(".txt").write_text("PixelSize=2.5")
    assert sizes() == [2.5, None]
    set_pixel_size(project, "lot", 4)
    set_pixel_size(project, "lot\\b\\", 5)
    assert sizes() == [4, 5]
    set_pixel_size(project, "lot/a/1.png", 6)
    assert sizes() == [6, 5]
    set_pixel_size(project, "", None)
    assert sizes() == [2.5, None]
    project.undo()
    assert [image.pixel_nm for image in build_dataset(project.snapshot()).images] == [6, 5]
    with pytest.raises(UserError, match="no image or subfolder called lo"):
        set_pixel_size(project, "lo", 1)


def test_a_corrected_data_bar_is_left_out(project):
    assert project.snapshot().measurements.of(0).field_rows == (0, 360)
    set_data_bar(project, "lot/a", (0, 60))
    assert project.snapshot().measurements.of(0).xy[:, 1].max() <= 300
    assert [image.data_bar for image in build_dataset(project.snapshot()).images] == [(0, 60), None]
    with pytest.raises(UserError, match="360 px high"):
        set_data_bar(project, "", (200, 200))
    project.undo()
    assert project.snapshot().measurements.of(0).field_rows == (0, 360)


def test_a_click_gives_the_box_of_a_hole_or_of_its_whole_patch(project):
    snapshot = project.snapshot()
    assert box_at_click(snapshot, 0, *PINCHED[0] + 4) == pytest.approx(site_box(PINCHED, 22), abs=1)
    for site in PATCH:
        assert box_at_click(snapshot, 0, *site) == pytest.approx(site_box(PATCH, 22), abs=1)
    assert box_at_click(snapshot, 0, *SHUT[0]) == pytest.approx(site_box(SHUT, 22), abs=1)
    assert box_at_click(snapshot, 0, -50, -50) is None


def test_each_class_has_its_own_distribution(project):
    medians = {name: np.median(own.openness) for name, own in hole_samples(project.snapshot()).items()}
    assert medians == pytest.approx({SOUND: 1, "CP": 0, "MH": 0, "PCH": 0.5}, abs=0.1)
