import cv2
import numpy as np
import pytest

from dsa_review.detector.recipes import TrainingSettings, fitness, make_plan
from dsa_review.jobs.protocol import Epoch
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.worker.frames import Frames
from dsa_review.worker.patches import Patches
from dsa_review.worker.suppression import demote_rivals, suppress
from dsa_review.worker.tiles import odd_places, whole_frame
from tests.support.shapes import table

SPLITS = ("train",) * 3 + ("val",)


def labels(side, per_image, size=(1000, 1000), root=None):
    start = np.random.default_rng(0).uniform(0, np.array(size) - side, (4 * per_image, 2)).round()
    boxes = Boxes.of(np.hstack([start, start + side]), np.repeat(np.arange(4), per_image))
    return table(boxes, size=size, splits=SPLITS, root=root)


@pytest.mark.parametrize(("size", "batch"), [("n", 32), ("m", 32), ("l", 16), ("x", 16)])
def test_the_paper_recipe_has_the_papers_numbers(size, batch):
    plan = make_plan(labels(20, 3), TrainingSettings("paper", size), pretrained=True)
    assert (plan.width, plan.height, plan.scale) == (992, 992, 0.992)
    assert (plan.batch, plan.epochs, plan.patience) == (batch, 200, 50)
    assert fitness(Epoch(1, 0, 0, 0, 0, map50=1.0, map50_95=0.5)) == pytest.approx(0.55)


def test_patches_follow_from_the_labels():
    small = make_plan(labels(20, 3), TrainingSettings(), pretrained=False)
    assert (small.scale, small.whole_frames) == (1, False)
    assert small.width < 256
    dense = make_plan(labels(60, 200, (640, 480)), TrainingSettings(), pretrained=False)
    assert dense.whole_frames
    assert dense.width >= 640 * dense.scale
    assert dense.max_detections == 400


def test_minutes_alone_leave_the_epochs_open():
    assert make_plan(labels(20, 3), TrainingSettings(minutes=2), pretrained=False).epochs is None


@pytest.mark.parametrize("wrong", [{"epochs": 0}, {"minutes": 0}, {"minutes": float("nan")}, {"size": "xl"}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(UserError):
        TrainingSettings(**wrong)


def test_a_split_without_boxes_is_named():
    with pytest.raises(UserError, match="validation split"):
        make_plan(table(Boxes.of([(0, 0, 9, 9)]), splits=SPLITS), TrainingSettings(), pretrained=False)


@pytest.mark.parametrize(("side", "memory"), [(20, 10**8), (80, 10**8), (20, 4 * 10**6)])
def test_patch_boxes_lie_on_their_objects_and_differ_by_epoch(tmp_path, side, memory):
    dataset = labels(side, 1, (900, 700), tmp_path)
    for image, (x1, y1, x2, y2) in zip(dataset.images, dataset.boxes.xyxy.astype(int), strict=True):
        pixels = np.zeros((700, 900), np.uint8)
        pixels[y1:y2, x1:x2] = 255
        cv2.imwrite(str(tmp_path / image.path), pixels)
    plan = make_plan(dataset, TrainingSettings(), pretrained=False)
    frames = Frames(dataset.split("train"), plan, memory)
    patches = Patches(frames, plan, seed=0)
    samples = [patches.sample(0, number) for number in range(100)]
    assert frames.labelled.cache_info().misses <= min(frames.capacity, 3)
    with_box = [sample for sample in samples if len(sample.label)]
    assert 50 < len(with_box) < 100
    for sample in with_box:
        y, x = np.nonzero(sample.pixels > 170)
        assert sample.xyxy[0] == pytest.approx((x.min(), y.min(), x.max() + 1, y.max() + 1), abs=1.1)
    assert np.array_equal(patches.sample(0, 7).pixels, samples[7].pixels)
    assert not np.array_equal(patches.sample(1, 7).pixels, samples[7].pixels)


@pytest.mark.parametrize("size", [(40, 30), (1000, 1000), (1281, 900), (4096, 3000), (9000, 200)])
def test_every_object_lies_whole_in_a_tile_that_owns_it(size):
    plan = make_plan(labels(25, 3), TrainingSettings(), pretrained=False)
    xyxy = labels(25, 2000, size).boxes.xyxy
    cut = [tile for sheet in whole_frame(*size, plan) for tile, _ in sheet.pieces]
    owned = np.zeros(len(xyxy), bool)
    for tile in cut:
        own = xyxy[tile.owns(xyxy)]
        assert (own[:, :2] >= (tile.columns.start, tile.rows.start)).all()
        assert (own[:, 2:] <= (tile.columns.stop, tile.rows.stop)).all()
        owned |= tile.owns(xyxy)
    assert owned.all()
    assert (len(cut) == 1) == (max(size) <= 1000)


@pytest.mark.parametrize("seed", range(20))
def test_each_odd_site_is_answered_for_by_a_window_that_shows_its_neighbours(seed):
    size = np.array([672, 650])
    sites = np.stack(np.meshgrid(*(np.arange(4.0, side, 16) for side in size)), -1).reshape(-1, 2)
    odd = np.isin(np.arange(len(sites)), np.random.default_rng(seed).choice(len(sites), 6))
    (sheet,) = odd_places(*size, sites, odd)
    taken, shown = np.zeros((sheet.height, sheet.width), int), np.zeros(odd.sum(), bool)
    around = np.clip(np.hstack([sites[odd] - 24, sites[odd] + 24]), 0, np.tile(size, 2))
    for tile, (x, y) in sheet.pieces:
        assert taken[y : y + tile.size[1], x : x + tile.size[0]].shape == tile.size[::-1]
        taken[y : y + tile.size[1], x : x + tile.size[0]] += 1
        whole = (around[:, :2] >= (tile.columns.start, tile.rows.start)) & (
            around[:, 2:] <= (tile.columns.stop, tile.rows.stop)
        )
        shown |= tile.owns(np.tile(sites[odd], 2)) & whole.all(axis=1)
    assert shown.all()
    assert taken.max() == 1
    assert odd_places(*size, sites, np.zeros_like(odd)) == []
    assert odd_places(*size, sites, np.ones_like(odd)) is None
    assert odd_places(*size, sites[sites[:, 0] < 300], np.zeros((sites[:, 0] < 300).sum(), bool)) is None


def test_one_object_gives_one_confident_box():
    corners = [(-2, 0, 20, 20), (-1, 0, 20, 20), (-2, 1, 20, 20), (24, 0, 44, 20)]
    kept = demote_rivals(suppress(Boxes.of(corners, label=[0, 0, 1, 1], score=[0.5, 0.8, 0.6, 0.7])))
    assert kept.xyxy[:, 0].tolist() == [-1, 24, -2]
    assert kept.score == pytest.approx([0.8, 0.7, 0.6 * 0.2])
    assert not len(demote_rivals(suppress(Boxes.of())))
