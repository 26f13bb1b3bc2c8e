from collections import Counter

import numpy as np
import pytest

from dsa_review.demo.labelers import LabelerHabits, simulate_labelers
from dsa_review.demo.layout import CP, MH, PCH, SIZE, plan_wafer
from dsa_review.demo.render import render_image
from dsa_review.model.geometry import (
    area,
    components,
    covers,
    intersection,
    iou,
    pairs_between,
    touching_pairs,
)


@pytest.fixture(scope="module")
def layout():
    return plan_wafer(339)


def drawn(layout, **habits):
    """The boxes of a labeler with only these habits, and their class names."""
    (labeler,) = simulate_labelers(layout, {"X": LabelerHabits(**habits)})
    return labeler.boxes, np.array(labeler.class_names)[labeler.boxes.label]


def test_partitions_are_those_of_table_1(layout):
    assert Counter(image.partition for image in layout.images) == {"PCH": 104, "MH": 42, "CP": 104, "MD": 89}
    paths = [image.path for image in layout.images]
    assert paths == sorted(paths)


def test_a_partition_holds_its_own_class_and_md_holds_several_defects(layout):
    partition = np.array([image.partition for image in layout.images])
    for name, labels in {"CP": {CP}, "MH": {MH}, "PCH": {PCH}, "MD": {CP, MH, PCH}}.items():
        assert set(layout.truth.label[partition[layout.truth.image] == name]) == labels
    per_image = np.bincount(layout.truth.image)
    assert per_image[partition == "MD"].min() > 1
    assert 4 <= per_image.mean() <= 6


def test_defects_are_in_the_frame_and_apart():
    truth = plan_wafer(5000, seed=3).truth
    assert truth.xyxy.min() > 0
    assert truth.xyxy.max() < SIZE
    assert len(touching_pairs(truth.xyxy, truth.image)[0]) == 0


def test_a_labeler_without_habits_copies_the_truth(layout):
    boxes, _ = drawn(layout)
    assert np.array_equal(boxes.label, layout.truth.label)
    assert np.abs(boxes.xyxy - layout.truth.xyxy).max() <= 0.5


def test_pieces_barely_overlap_and_cover_their_patch(layout):
    boxes, names = drawn(layout, splits_patches=1)
    pieces = boxes[names == "CP"]
    i, j = touching_pairs(pieces.xyxy, pieces.image)
    overlap = iou(pieces.xyxy[i], pieces.xyxy[j])
    assert len(overlap) >= layout.irregular.sum() > 0
    assert 0.0001 < overlap.min() <= overlap.max() < 0.1
    roots, group = np.unique(components(len(pieces), i, j), return_inverse=True)
    joined, patches = covers(pieces.xyxy, group, len(roots)), layout.truth.xyxy[layout.truth.label == CP]
    assert np.array_equal(np.unique(joined, axis=0), np.unique(np.rint(patches), axis=0))


def test_the_three_labelers_differ_as_in_the_paper(layout):
    index = {image.path: number for number, image in enumerate(layout.images)}
    patches = layout.truth[layout.truth.label == CP]
    nested, pch, stray = {}, {}, {}
    for labeler in simulate_labelers(layout):
        boxes, names = labeler.boxes, np.array(labeler.class_names)[labeler.boxes.label]
        image = np.array([index[path] for path in labeler.images])[boxes.image]
        partition = np.array([layout.images[number].partition for number in image])
        i, j = pairs_between(boxes.xyxy, image, patches.xyxy, patches.image)
        inside = intersection(boxes.xyxy[i], patches.xyxy[j]) > area(boxes.xyxy[i]) / 2
        nested[labeler.name] = np.isin(names[i[inside]], ["MH", "PCH"]).sum()
        pch[labeler.name] = (partition == "PCH").sum()
        stray[labeler.name] = np.array_equal(names == "MD", partition == "MD")
    assert nested["A"] > 1000
    assert nested["B"] == nested["C"] == 0
    assert pch["A"] < 0.8 * pch["B"]
    assert stray == {"A": False, "B": False, "C": True}


def test_dealing_gives_an_image_to_one_labeler_who_draws_the_same(layout):
    dealt = simulate_labelers(layout, deal=True)
    assert set(Counter(path for labeler in dealt for path in labeler.images).values()) == {1}
    share, whole = dealt[1].boxes, simulate_labelers(layout)[1].boxes
    assert np.array_equal(share.xyxy, whole.xyxy[whole.image % 3 == 1])


def test_classes_can_be_renamed(layout):
    names = {"CP": "scab", "MH": "gap", "PCH": "pit", "MD": "several"}
    assert simulate_labelers(layout, rename=names)[2].class_names == tuple(names.values())


def test_the_picture_shows_the_truth(layout):
    image = next(number for number, info in enumerate(layout.images) if info.partition == "MD")
    pixels = render_image(layout, image)
    assert pixels.shape == (SIZE, SIZE)
    assert np.array_equal(pixels, render_image(plan_wafer(339), image))

    def brightness(sites):
        centres = np.rint(layout.lattice.centres(image, sites)).astype(int)
        return np.array([pixels[y - 2 : y + 2, x - 2 : x + 2].mean() for x, y in centres])

    own = layout.truth.image[layout.holes.defect] == image
    closed = brightness(layout.holes.site[own & (layout.holes.opening == 0)])
    sound = brightness(np.array([(column, 10, 0) for column in range(30)]))
    assert closed.min() > 1.6 * np.median(sound)
