import cv2
import numpy as np
import pytest

from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.render import render_image, true_sites
from dsa_review.lattice.data_bar import find_field
from dsa_review.lattice.measure import find_pitch, measure_pixels
from tests.support.arrays import drawn_array, lattice_points, nearest_sites, site_errors

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("bright", [False, True])
@pytest.mark.parametrize(("fold", "kind"), [(6, "hexagonal"), (4, "square")])
@pytest.mark.parametrize(("pitch", "size"), [(8, 200), (23, 360), (250, 1300)])
def test_kind_pitch_and_sites(pitch, size, fold, kind, bright):
    xy = lattice_points(pitch, fold, size)
    pixels = drawn_array(xy, 0.55 * pitch, size)
    pixels = 255 - pixels if bright else pixels
    found = measure_pixels(pixels)
    assert (found.kind, found.bright, site_errors(found, xy, pitch)) == (kind, bright, (0, 0))
    assert find_pitch(pixels) == found.pitch == pytest.approx(pitch, rel=0.005)
    assert found.cd == pytest.approx(0.55 * pitch, rel=0.12)
    assert not found.failed.any()


def test_narrow_holes_whose_rims_cancel_the_first_ring():
    xy = lattice_points(24)
    assert measure_pixels(drawn_array(xy, 8, rim=110)).pitch == pytest.approx(24, rel=0.005)


@pytest.mark.parametrize("fold", [6, 4])
@pytest.mark.parametrize("failure", ["a patch of 50", "every third"])
def test_closed_sites_are_found(fold, failure):
    xy = lattice_points(fold=fold)
    rank = np.hypot(*(xy - 170).T).argsort().argsort()
    closed = rank < 50 if failure == "a patch of 50" else np.random.default_rng(1).random(len(xy)) < 1 / 3
    found = measure_pixels(drawn_array(xy, 11 * ~closed))
    assert site_errors(found, xy, 20) == (0, 0)
    inner = (np.abs(xy - 180) < 160).all(axis=1)
    assert np.array_equal(found.closed[nearest_sites(found, xy[inner])], closed[inner])


def test_openness_is_the_share_of_the_neighbours_diameter():
    xy, shares = lattice_points(30), np.array([0.4, 0.55, 0.7])
    chosen = np.hypot(*(xy - 180).T).argsort()[[0, 20, 40]]
    diameter = np.full(len(xy), 17.0)
    diameter[chosen] *= shares
    pixels = drawn_array(xy, diameter, noise=4) * np.linspace(0.5, 1.4, 360)
    found = measure_pixels(pixels.astype(np.uint8))
    assert found.openness[nearest_sites(found, xy[chosen])] == pytest.approx(shares, abs=0.08)
    assert found.failed.sum() == 3


def test_lcdu_and_placement_error_are_three_standard_deviations():
    random, xy = np.random.default_rng(2), lattice_points(24, size=500)
    pixels = drawn_array(xy + random.normal(0, 0.6, xy.shape), random.normal(13, 0.5, len(xy)), 500, noise=3)
    found = measure_pixels(pixels)
    assert (found.lcdu, found.placement_error) == pytest.approx((1.5, 1.8), rel=0.12)


@pytest.mark.parametrize("part", ["island", "half", "street", "two grains"])
def test_no_site_outside_the_array_or_between_grains(part):
    xy = lattice_points()
    x, y = (xy - 180).T
    other = lattice_points(angle=0.7)
    xy = {
        "island": xy[np.hypot(x, y) < 80],
        "half": xy[x < 20],
        "street": xy[np.abs(x) > 35],
        "two grains": np.vstack([xy[x < -9], other[other[:, 0] > 189]]),
    }[part]
    assert site_errors(measure_pixels(drawn_array(xy, 11)), xy, 20) == (0, 0)


def test_dust_is_not_a_closed_hole():
    xy = lattice_points()
    covered = xy[np.hypot(*(xy - 180).T).argmin()]
    found = measure_pixels(cv2.circle(drawn_array(xy, 11), covered.astype(int).tolist(), 9, 240, cv2.FILLED))
    assert np.isnan(found.openness[nearest_sites(found, covered)])
    assert not found.failed.any()


@pytest.mark.parametrize("name", ["blank", "noise", "lines", "scattered", "tiny", "one row", "one hole"])
def test_other_pictures_have_no_lattice(name):
    random = np.random.default_rng(3)
    pixels = {
        "blank": lambda: np.full((300, 300), 90),
        "noise": lambda: random.integers(0, 256, (300, 300, 3)),
        "lines": lambda: 120 + 60 * np.sin(np.arange(300) / 3) + random.normal(0, 9, (300, 300)),
        "scattered": lambda: drawn_array(random.uniform(0, 360, (250, 2)), 11),
        "tiny": lambda: random.integers(0, 256, (3, 2)),
        "one row": lambda: random.integers(0, 256, (1, 500)),
        "one hole": lambda: drawn_array(np.array([[180.0, 180.0]]), 40, noise=0),
    }[name]()
    found = measure_pixels(pixels.astype(np.uint8))
    assert (found.kind, found.pitch, len(found), found.cd) == ("none", None, 0, None)
    assert found.field_rows == (0, len(pixels))


@pytest.mark.parametrize("quality", [None, 75])
@pytest.mark.parametrize("grey", [0, 90, 255])
def test_a_data_bar_is_found_at_either_end(grey, quality):
    pixels = drawn_array(lattice_points(), 11)
    pixels[-44:] = grey
    cv2.putText(pixels, "EHT 1.00 kV   100 nm", (8, 335), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255 - grey)
    for picture, rows in (pixels, (0, 316)), (pixels[::-1], (44, 360)):
        if quality:
            picture = cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
        assert find_field(picture) == pytest.approx(rows, abs=1)
        y = measure_pixels(picture).xy[:, 1]
        assert rows[0] - 1 <= y.min() < y.max() <= rows[1] + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rough", "wrong_sites", "pitch_error"), [(False, 0.0002, 0.005), (True, 0.001, 0.01)]
)
def test_simulated_wafers(rough, wrong_sites, pitch_error):
    plan, errors, sites = plan_wafer(4, 77, rough), 0, 0
    for image, pitch in enumerate(plan.lattice.pitch):
        truth, found = true_sites(plan, image), measure_pixels(render_image(plan, image))
        assert found.field_rows == (0, plan.field_height)
        assert found.pitch == pytest.approx(pitch, rel=pitch_error)
        errors, sites = errors + sum(site_errors(found, truth.xy, pitch)), sites + len(truth.xy)
    assert errors <= wrong_sites * sites
