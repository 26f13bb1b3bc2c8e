from dataclasses import replace

import cv2
import msgspec
import numpy as np
import pytest

from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.demo.render import render_image
from dsa_review.detector.appearance import survey
from dsa_review.detector.recipes import TrainingSettings, make_plan
from dsa_review.formats.pixels import read_pixels
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.model.images import ImageInfo
from dsa_review.worker.frames import Frames
from dsa_review.worker.patches import Patches
from tests.support.shapes import ground
from tests.support.shared_data import shared

pytestmark = pytest.mark.slow


def written(folder, pictures, boxes=None, **stated):
    images = []
    for number, pixels in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        images.append(ImageInfo(f"{number}.png", *pixels.shape[1::-1], f"{id(pixels)}", **stated))
    splits = ("train",) * (len(images) - 1) + ("val",)
    boxes = Boxes.of([(0, 0, 20, 20)] * len(images), range(len(images))) if boxes is None else boxes
    return Dataset("", CLASSES, folder, tuple(images), splits, boxes)


def plan_for(dataset):
    return make_plan(dataset, TrainingSettings(), False, survey(dataset.split("train")))


def wafer(**options):
    return render_image(plan_wafer(3, 5, **options), 0)


def unseen(plan, folder, pixels, **stated):
    return Frames(written(folder, [pixels], **stated), plan).unseen(0)[0]


@pytest.fixture(scope="module")
def holes(tmp_path_factory):
    layout = plan_wafer(4)
    pictures = [render_image(layout, index) for index in range(4)]
    return written(tmp_path_factory.mktemp("holes"), pictures, layout.truth)


@pytest.fixture(scope="module")
def plan(holes):
    return plan_for(holes)


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_a_frame_gets_the_models_pitch_and_its_boxes_come_back(plan, tmp_path, zoom):
    frame, pitch = unseen(plan, tmp_path, wafer(zoom=zoom)), 24.0 * zoom
    box = np.array([100, 100, 100 + pitch, 100 + pitch])
    assert np.ptp(frame.from_image(box)[::2]) == pytest.approx(16, rel=0.06)
    assert frame.to_image(frame.from_image(box)) == pytest.approx(box)


def test_a_frame_gets_the_models_exposure(plan, tmp_path):
    deep = wafer().astype(np.uint16) * 12 + 300
    deep[500:512, 500:512] = 60000
    usual = unseen(plan, tmp_path, wafer()).pixels.astype(int)
    for pixels in (deep, (0.3 * wafer() + 150).astype(np.uint8)):
        assert np.abs(unseen(plan, tmp_path, pixels).pixels - usual).mean() < 2


def test_the_data_bar_stays_out_and_the_users_word_on_it_counts(plan, tmp_path):
    assert unseen(plan, tmp_path, wafer(rough=True)).rows == (0, plan_wafer(3, rough=True).field_height)
    frame = unseen(plan, tmp_path, wafer(), data_bar=(100, 50))
    assert frame.to_image(np.array([0, 0, *frame.size])) == pytest.approx((0, 100, 1000, 950))


def test_what_is_unlike_the_training_frames_is_not_judged(plan, tmp_path):
    square = np.tile(cv2.circle(np.full((24, 24), 150, np.uint8), (12, 12), 7, 40, -1), (30, 30))
    for pixels, why in (
        (np.full((300, 300), 90, np.uint8), "blank"),
        (ground(np.random.default_rng(0), 500, 500), "no lattice"),
        (255 - wafer(), "hexagonal lattice of bright spots"),
        (square, "square lattice of holes"),
    ):
        with pytest.raises(UserError, match=f"Not judged.*{why}"):
            unseen(plan, tmp_path, pixels)


def test_real_spheres_are_not_judged_by_a_model_of_holes_but_real_holes_are(plan, tmp_path):
    with pytest.raises(UserError, match="Not judged"):
        unseen(plan, tmp_path, read_pixels(shared("sem-hexagonal") / "typical_defects.tiff"))
    assert unseen(plan, tmp_path, read_pixels(shared("sem-hexagonal") / "holes.jpg")).pixels.size


def test_without_a_lattice_the_pixel_size_tells_the_scale(tmp_path):
    random = np.random.default_rng(0)
    plan = plan_for(written(tmp_path, [ground(random) for _ in range(3)], pixel_nm=2.0))
    assert unseen(plan, tmp_path, ground(random), pixel_nm=1.0).size.tolist() == [48, 48]
    for pixels, pixel_nm, why in (
        (ground(random), None, "scale cannot be told"),
        (ground(random), 20.0, "magnification is too low"),
        (wafer(), 2.0, "not a pattern that the model has seen"),
        (cv2.resize(ground(random, 12, 12), (96, 96)), 2.0, "texture"),
    ):
        with pytest.raises(UserError, match=why):
            unseen(plan, tmp_path, pixels, pixel_nm=pixel_nm)


def test_frames_are_not_scaled_by_pixel_size_if_the_operator_zooms_to_fit(tmp_path):
    dataset = written(tmp_path, [ground(np.random.default_rng(seed)) for seed in range(4)])
    images = tuple(msgspec.structs.replace(one, pixel_nm=2.0**n) for n, one in enumerate(dataset.images))
    assert survey(replace(dataset, images=images)).pixel_nm is None


def test_the_boxes_of_turned_patches_stay_on_their_objects(holes, plan, tmp_path):
    marked = wafer() // 4
    cv2.circle(marked, (410, 310), 10, 255, -1)
    dataset = written(tmp_path, [marked], Boxes.of([(400, 300, 421, 321)]))
    as_it_is = msgspec.structs.replace(plan.appearance, level=(0, 255), spread=(0, 255))
    plan = msgspec.structs.replace(plan, appearance=as_it_is)
    patches = Patches(Frames(dataset, plan, 10**7), plan, seed=0)
    errors = []
    for sample in (patches.sample(0, number) for number in range(60)):
        if len(sample.label):
            y, x = np.nonzero(sample.pixels > 0.8 * sample.pixels.max())
            errors.append(np.abs(sample.xyxy[0] - (x.min(), y.min(), x.max() + 1, y.max() + 1)).max())
    assert len(errors) > 40
    assert np.quantile(errors, 0.8) < 2
