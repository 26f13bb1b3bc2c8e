import numpy as np
import pytest
from msgspec.structs import replace

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.files import load_rules, save_rules
from dsa_review.detector.sources import apply_rules
from dsa_review.exporting.datasets import build_dataset
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from tests.support.arrays import OPEN_HOLE, PATCH, PINCHED, SHUT, array_project, site_box
from tests.support.builders import CLASSES, final, listed, snapshot_of
from tests.support.calibration import set_data_bar

PLACES = {"patch": PATCH, "shut": SHUT, "pinched": PINCHED, "sound": OPEN_HOLE}
DRAWN = {"A": [("PCH", sites, 26) for sites in PLACES.values()]}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return array_project(tmp_path_factory.mktemp("array"), DRAWN).snapshot()


def under(snapshot, *rules):
    return snapshot.with_settings(replace(snapshot.settings, rules=rules))


def by_place(boxes):
    def place(box):
        return min(PLACES, key=lambda name: np.abs(np.subtract(site_box(PLACES[name], 20), box)).sum())

    return {place(box): label for label, box in boxes}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (
            kinds.ReclassifyByOpenness(openness=0.2, less_open="MH", otherwise="PCH"),
            ("MH", "MH", "PCH", "PCH"),
        ),
        (kinds.ReclassifyBySites(sites=7, larger="CP", otherwise="MH"), ("CP", "MH", "MH", "MH")),
        (kinds.ReclassifyBySites(sites=8, larger="CP", otherwise="MH"), ("MH", "MH", "MH", "MH")),
        (kinds.RemoveByOpenness(openness=0.8), ("PCH", "PCH", "PCH", None)),
        (kinds.RemoveByOpenness(openness=0.3, side="less"), (None, None, "PCH", "PCH")),
        (kinds.RemoveBySites(sites=1), ("PCH", "PCH", None, None)),
        (kinds.RemoveBySites(sites=1, state="failed"), ("PCH", "PCH", "PCH", None)),
        (kinds.RemoveBySites(sites=1, side="more"), (None, "PCH", "PCH", "PCH")),
    ],
)
def test_each_kind_on_labels_on_predictions_and_in_a_file(measured, rule, expected, tmp_path):
    ruled, wanted = (
        under(measured, rule),
        {name: own for name, own in zip(PLACES, expected, strict=True) if own},
    )
    assert by_place(final(ruled)) == wanted
    boxes = Boxes.of([site_box(sites, 24) for sites in PLACES.values()], 0, 2, score=0.9)
    predictions = Dataset("", CLASSES, measured.image_root, measured.images[1:], ("test",), boxes)
    kept, skipped = apply_rules(ruled, predictions, 0.25)
    assert (by_place(listed(kept.boxes, kept.classes)), skipped) == (wanted, ())
    save_rules([rule], tmp_path / "rules.toml")
    assert load_rules(tmp_path / "rules.toml") == (rule,)


def test_snapping_gives_the_same_boxes_whatever_size_was_drawn(tmp_path):
    for side in 12, 27:
        drawn = {"A": [("PCH", sites, side) for sites in PLACES.values()]}
        project = array_project(tmp_path / str(side), drawn, rules=(kinds.Snap(width=0.9),))
        snapped = np.array([box for _, box in final(project)])
        assert snapped == pytest.approx(
            np.array(sorted(site_box(sites, 18) for sites in PLACES.values())), abs=0.8
        )


def test_boxes_that_snap_to_one_site_become_one(tmp_path):
    drawn = {"A": [("MH", SHUT, 8)], "B": [("MH", SHUT, 30)]}
    snapshot = array_project(tmp_path, drawn, method="paper").snapshot()
    assert (len(final(snapshot)), len(final(under(snapshot, kinds.Snap())))) == (2, 1)


def test_without_a_lattice_nothing_changes():
    rules = kinds.RemoveBySites(sites=1), kinds.RemoveByOpenness(openness=0.5, side="less"), kinds.Snap()
    assert final(snapshot_of({"A": [("MH", (5, 5, 25, 25))]}, rules=rules)) == [("MH", (5, 5, 25, 25))]


def test_the_rules_follow_a_corrected_data_bar(tmp_path):
    project = array_project(tmp_path, DRAWN, rules=(kinds.RemoveByOpenness(openness=0.8),))
    assert "sound" not in by_place(final(project))
    set_data_bar(project, "", (0, 150))
    assert "sound" in by_place(final(project))


def test_an_image_that_was_out_of_reach_is_ruled_when_it_is_exported(tmp_path):
    project = array_project(tmp_path, DRAWN, rules=(kinds.RemoveByOpenness(openness=0.8),))
    away = project.image_root.rename(tmp_path / "away")
    assert len(final(project)) == 4
    away.rename(project.image_root)
    assert len(build_dataset(project.snapshot()).boxes) == 3
