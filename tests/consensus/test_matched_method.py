from dataclasses import replace

import numpy as np
import pytest

from dsa_review.consensus.contradictions import contradictions
from dsa_review.demo.labelers import LabelerHabits, simulate_labelers
from dsa_review.demo.layout import plan_wafer
from dsa_review.project.queues import Queues
from tests.support import plain_script
from tests.support.builders import PAPER_RULES, final, labeler, snapshot_of
from tests.support.label_sets import crowd, final_errors, wafer
from tests.support.shared_data import shared

HOLE = (100, 100, 120, 120)


def hole(x, y, side=20, name="MH"):
    return name, (x - side / 2, y - side / 2, x + side / 2, y + side / 2)


def simulated(habits, images=200):
    return snapshot_of({one.name: one for one in simulate_labelers(plan_wafer(images, 1), habits)})


def test_small_boxes_a_few_pixels_apart_are_one_defect():
    drawn = {"A": [hole(100, 100)], "B": [hole(106, 106)]}
    assert final(snapshot_of(drawn)) == [hole(103, 103)]
    assert len(final(snapshot_of(drawn, method="paper"))) == 2


def test_neighbouring_holes_stay_apart_even_in_loose_boxes():
    assert len(final(snapshot_of({"A": [hole(100, 100, 26)], "B": [hole(120, 100, 26)]}))) == 2


def test_a_hole_does_not_tie_with_the_piece_of_patch_around_it():
    assert not snapshot_of({"A": [("MH", HOLE)], "B": [("CP", (101, 99, 148, 121))]}).clusters.ties.any()
    assert snapshot_of({"A": [("MH", HOLE)], "B": [hole(110, 110, 30, "CP")]}).clusters.ties.all()


def test_a_labeler_has_one_box_in_a_cluster_and_it_is_their_best():
    drawn = {"A": [hole(100, 100), hole(106, 100)], "B": [hole(104, 100)]}
    assert final(snapshot_of(drawn)) == [hole(100, 100), hole(105, 100)]


def test_a_habit_of_large_boxes_is_learned():
    places = [(60 + 80 * (n % 10), 60 + 80 * (n // 10)) for n in range(40)]
    drawn = {name: [hole(x, y, side) for x, y in places] for name, side in (("A", 18), ("B", 18), ("C", 45))}
    assert final(snapshot_of(drawn)) == sorted(hole(x, y, 27) for x, y in places)
    assert len(final(snapshot_of({name: rows[:1] for name, rows in drawn.items()}))) == 2


def test_a_stray_class_marks_the_place_and_does_not_vote():
    drawn = {"A": [hole(100, 100)], "B": [hole(103, 100, name="MD")], "C": [hole(103, 100, name="MD")]}
    assert final(snapshot_of(drawn)) == [hole(102, 100)]


def test_weights_count_in_the_vote_and_in_the_box():
    drawn = {"A": [hole(100, 100)], "B": [hole(104, 100, name="PCH")]}
    assert final(snapshot_of(drawn, weights={"B": 3})) == [hole(103, 100, name="PCH")]


def test_a_person_outweighs_a_model_and_scores_weigh_the_box():
    model = labeler("M", [hole(106, 100, name="PCH"), hole(500, 500)], scores=[0.5, 0.8])
    project = snapshot_of({"A": [hole(100, 100)], "M": model})
    assert final(project) == [hole(102, 100), hole(500, 500)]
    assert project.whole.final.model_made.tolist() == [False, True]


@pytest.mark.parametrize(
    ("people", "keep", "kept"),
    [(3, "automatic", 3), (5, "automatic", 2), (5, "any", 3), (3, "majority", 2), (3, "all", 1)],
)
def test_what_is_kept(people, keep, kept):
    drawn = {
        f"L{n}": [hole(100, 100)] + [hole(200, 100)] * (n > 0) + [hole(300, 100)] * (n == 0)
        for n in range(people)
    }
    project = snapshot_of(drawn, keep=keep)
    assert len(final(project)) == kept
    assert sum(item.set_aside for item in Queues(project)["lone"]) == 3 - kept


def test_models_and_labelers_without_a_record_do_not_make_a_crowd():
    drawn = {"A": [hole(100, 100)], "B": [], "C": []}
    drawn |= {name: labeler(name, [hole(9, 9, 4)], scores=[0.9]) for name in "MN"}
    drawn |= {name: labeler(name, [("MH", HOLE, "other.png")], seen=()) for name in "XY"}
    assert not snapshot_of(drawn).clusters.set_aside.any()


def test_more_labelers_on_an_image_than_bits_in_a_word():
    project = snapshot_of({f"L{n:03}": [hole(100, 100), hole(104, 100)] for n in range(130)})
    assert project.clusters.support.tolist() == [130, 130]


def test_rates_of_misses_and_false_marks_are_recovered():
    habits = {
        "A": LabelerHabits(jitter=1),
        "B": LabelerHabits(jitter=1, false_marks=1.0),
        "C": LabelerHabits(jitter=1, misses=0.4),
    }
    trust = simulated(habits).basis.reliability
    assert trust.miss[2] > 0.2 > 0.03 > trust.miss[:2].max()
    assert trust.false[1] > 0.12 > 0.03 > trust.false[[0, 2]].max()


def test_an_image_without_a_record_is_not_a_miss():
    rows = [("MH", HOLE, f"{n}.png") for n in range(60)]
    drawn = {name: labeler(name, rows[:count], seen=()) for name, count in (("A", 60), ("B", 60), ("C", 30))}
    assert snapshot_of(drawn).basis.reliability.miss[2] < 0.05


def test_a_tie_is_suggested_for_the_labeler_who_is_usually_right():
    project = simulated(
        {"A": LabelerHabits(misses=0.3), "B": LabelerHabits(slips=0.35), "C": LabelerHabits(misses=0.3)}
    )
    ties = [item for item in Queues(project)["tie"] if "B" in item.votes]
    assert len(ties) > 20
    assert np.mean([item.suggestion != item.votes["B"] for item in ties]) > 0.9


def test_a_reordered_class_list_is_noticed_and_borderline_habits_are_not():
    labels = wafer(120, 3)
    assert contradictions(labels.snapshot().basis) == []
    a, b, c = labels.labelers
    swapped = np.where((b.boxes.image % 2 == 0) & (b.boxes.label < 2), 1 - b.boxes.label, b.boxes.label)
    labels.labelers = a, replace(b, boxes=b.boxes.with_columns(label=swapped)), c
    assert {found[:3] for found in contradictions(labels.snapshot().basis)} == {(1, 0, 1), (1, 1, 0)}


def test_five_thousand_boxes_on_one_image():
    places = [(12 + 24 * (n % 41), 12 + 24 * (n // 41)) for n in range(1667)]
    drawn = {
        name: [hole(x + shift, y, 18) for x, y in places] for name, shift in (("A", -3), ("B", 0), ("C", 3))
    }
    assert final(snapshot_of(drawn, rules=PAPER_RULES)) == sorted(hole(x, y, 18) for x, y in places)


@pytest.mark.parametrize(
    ("name", "labelers", "most_errors"),
    [
        ("crowd-pedestrians", 3, 165),
        ("crowd-pedestrians", None, 147),
        ("crowd-objects", 3, 595),
        ("crowd-objects", None, 480),
    ],
)
def test_errors_on_real_crowds_do_not_creep_up(name, labelers, most_errors):
    labels = crowd(shared(name), labelers)
    assert final_errors(labels, labels.snapshot()) <= most_errors


def test_a_quarter_of_the_scripts_ties_on_a_simulated_wafer():
    labels = wafer(339, 7)
    assert labels.snapshot().whole.ties.sum() * 4 <= plain_script.merge(*labels.for_script())[1]
