import numpy as np
import pytest
from msgspec.structs import replace

from dsa_review.consensus.rules import kinds
from dsa_review.inspection import store
from dsa_review.inspection.defects import corrected_boxes, defects_of, drawn, verdicts
from dsa_review.inspection.figures import ALL, LotFigures
from dsa_review.inspection.records import CorrectionStep, ImageResult
from dsa_review.model.errors import UserError
from dsa_review.reports.defectivity import cautions
from tests.support.lots import inspection_of, seen, single_holes

PATCH = seen(
    ("CP", 0.9, 0, 0, 60, 40),
    ("CP", 0.6, 40, 0, 100, 40),
    ("MH", 0.8, 0, 0, 20, 20),
    ("PCH", 0.7, 200, 200, 220, 220),
    ("PCH", 0.2, 300, 300, 320, 320),
    closed=[(10 + 20 * column, 10) for column in range(5)] + [(10, 30), (500, 500)],
)


@pytest.fixture
def lot(tmp_path):
    return inspection_of(tmp_path / "lot", {"a.png": PATCH})


def counted(inspection):
    defects = defects_of(inspection)
    names = [defects.found.classes[label] for label in defects.found.boxes.label]
    return sorted(zip(names, defects.failed_sites.tolist(), strict=True))


def answered(inspection, box_id, label=None, reject=False):
    return inspection.corrected(CorrectionStep("", tuple(verdicts(inspection, [(0, box_id)], label, reject))))


def test_a_patch_counts_with_its_closed_sites_and_each_site_once(lot):
    assert counted(lot) == [("CP", 6), ("PCH", 1)]
    assert counted(lot.changed(with_rules=False)) == [("CP", 2), ("CP", 4), ("MH", 0), ("PCH", 1)]


def test_rules_on_holes_use_the_stored_sites(lot):
    rule = kinds.ReclassifyBySites(sites=3, larger="CP", otherwise="MH")
    ruled = lot.changed(model=replace(lot.record.model, rules=(rule,)))
    assert counted(ruled) == [("CP", 2), ("CP", 4), ("MH", 0), ("PCH", 1)]
    ruled = lot.changed(model=replace(lot.record.model, rules=(replace(rule, sites=4),)))
    assert counted(ruled) == [("CP", 4), ("MH", 0), ("MH", 2), ("PCH", 1)]


def test_the_threshold_and_the_rules_act_on_the_stored_boxes_and_are_kept(lot):
    lot.changed(confidence=0.1)
    assert counted(store.read_inspection(lot.folder)) == [("CP", 6), ("PCH", 1), ("PCH", 1)]
    assert counted(lot.changed(confidence=0.85)) == [("CP", 6)]
    with pytest.raises(UserError, match=r"only the boxes of confidence 0\.05"):
        lot.changed(confidence=0.01)


def test_rejecting_a_merged_patch_rejects_its_pieces_and_undo_brings_it_back(lot):
    rejected = answered(lot, 1, reject=True)
    assert counted(rejected) == counted(rejected.changed(with_rules=False)) == [("MH", 1), ("PCH", 1)]
    assert counted(answered(rejected, 1)) == counted(lot)
    assert counted(store.read_inspection(lot.folder).corrected(None)) == [("MH", 1), ("PCH", 1)]


def test_the_experts_boxes_outrank_the_threshold_and_the_rules(lot):
    lot = answered(answered(lot, 4, "MH").changed(with_rules=False), 3)
    lot = lot.corrected(CorrectionStep("", (drawn(lot, 0, (301, 301, 321, 321), "PCH"),)))
    assert counted(lot.changed(with_rules=True, confidence=1)) == [("MH", 1), ("MH", 1), ("PCH", 1)]
    lot = lot.changed(with_rules=True, confidence=0.1)  # The model's faint box under the drawn one stays out.
    assert counted(lot) == [("CP", 6), ("MH", 0), ("MH", 1), ("PCH", 1)]
    assert np.isnan(corrected_boxes(lot).boxes.score).sum() == LotFigures(lot).totals().reviewed[ALL] == 3


def test_two_windows_lose_none_of_each_others_corrections(lot):
    answered(lot, 4, reject=True)
    assert counted(answered(lot, 1, "MH")) == [("MH", 0), ("MH", 6)]


def test_what_was_not_judged_or_has_no_lattice_is_in_no_denominator(tmp_path):
    results = {
        "w/a.png": single_holes(3, pixel_nm=2),
        "w/b.png": single_holes(1),
        "w/bare.png": single_holes(4, sites=0),
        "w/blank.png": ImageResult("It is blank."),
        "w/later.png": None,
    }
    lot = LotFigures(inspection_of(tmp_path / "lot", results))
    totals = lot.totals("w")
    assert (totals.images, totals.not_judged, totals.sites, totals.defects[ALL]) == (3, 1, 2000, 8)
    assert [lot.rate("w", ALL, basis).value for basis in ("sites", "image", "area")] == [2000, 8 / 3, 0.75]
    assert (totals.lengths["pitch_nm"], totals.lengths["cd_px"]) == (40, 10)
    assert LotFigures(lot.inspection.changed(pixel_nm=1)).rate(basis="area").value == 8 / 3


def test_closed_sites_in_no_box_are_pointed_out_unless_the_expert_rejected_them(lot):
    assert "7 closed sites in no box" in cautions(LotFigures(lot.changed(confidence=0.95)))[0]
    assert LotFigures(answered(lot, 1, reject=True)).closed_sites_left_out == 1
