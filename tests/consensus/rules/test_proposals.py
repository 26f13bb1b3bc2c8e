from dataclasses import replace
from itertools import permutations

import msgspec
import pytest

from dsa_review.consensus.rules import kinds
from dsa_review.consensus.rules.proposals import inserted, propose
from dsa_review.consensus.settings import Settings
from dsa_review.demo.labelers import PAPER_HABITS
from dsa_review.formats.image_folder import scan_images
from dsa_review.formats.labels import read_labels
from dsa_review.importing.creation import propose_classes
from tests.support.drawn import drawn
from tests.support.label_sets import PAPER, TIDY, LabelSet, crowd, simulated
from tests.support.shared_data import shared


def proposed(snapshot, rules=()):
    return tuple(offer.rule for offer in propose(snapshot.clusters, rules))


@pytest.mark.parametrize("method", ["matched", "paper"])
@pytest.mark.parametrize("images", [24, 339])
@pytest.mark.parametrize("seed", range(4))
def test_finds_the_papers_rules_and_nothing_in_tidy_labels(seed, images, method):
    assert proposed(simulated(images, seed, method=method)) == PAPER
    assert proposed(simulated(images, seed, TIDY, method=method)) == ()


def test_class_names_play_no_part():
    names = {"CP": "PCH", "MH": "zeta", "PCH": "CP", "MD": "alpha"}
    assert proposed(simulated(24, 0, rename=names)) == (
        kinds.ReclassifyBySize(
            classes=("alpha",), size=kinds.SizeStatistic(classes=("zeta", "CP")), larger="PCH", otherwise="CP"
        ),
        kinds.Merge(classes=("PCH",)),
        kinds.RemoveInside(classes=("zeta", "CP"), containers=("PCH",)),
    )


@pytest.mark.parametrize(
    ("habit", "index"),
    [({"stray_class": False}, 0), ({"splits_patches": 0}, 1), ({"holes_in_patches": 0}, 2)],
)
def test_a_rule_goes_with_its_habit(habit, index):
    habits = {name: replace(own, **habit) for name, own in PAPER_HABITS.items()}
    assert proposed(simulated(100, 0, habits)) == PAPER[:index] + PAPER[index + 1 :]


def test_nesting_that_everybody_does_is_no_error():
    habits = {name: replace(own, holes_in_patches=0.7) for name, own in TIDY.items()}
    assert proposed(simulated(100, 0, habits)) == ()


def test_accepted_in_any_order_they_end_in_the_papers():
    clusters = simulated(24, 0).clusters
    for order in permutations(PAPER):
        rules = ()
        for wanted in order:
            offers = propose(clusters, rules)
            assert len(offers) == 3 - len(rules)
            offer = next(offer for offer in offers if offer.rule == wanted)
            rules = inserted(rules, offer.rule, offer.position)
        assert rules == PAPER
        assert propose(clusters, rules) == []


def test_a_rule_that_was_switched_off_or_tuned_is_not_proposed_again():
    own = (*(msgspec.structs.replace(rule, enabled=False) for rule in PAPER[:2]),)
    own += (msgspec.structs.replace(PAPER[2], share=1.0),)
    assert proposed(simulated(24, 0), own) == ()


def test_a_private_name_is_found_though_it_was_made_a_class():
    assert proposed(simulated(100, 0, classes=("CP", "MH", "PCH", "MD")))[0] == PAPER[0]


def test_with_one_labeler_an_image_there_is_no_second_opinion_on_pieces():
    assert proposed(simulated(339, 0, deal=True)) == (PAPER[0], PAPER[2])


def test_another_word_for_one_class_is_a_rename_with_its_evidence():
    refs = [(40 * n, 10, 40 * n + 20, 30) for n in range(1, 9)]
    snapshot = drawn(
        ("pit", "bump"),
        A=[("pit", box) for box in refs[:4]] + [("bump", box) for box in refs[4:7]],
        B=[("pit", box) for box in refs[:4]] + [("bump", box) for box in refs[4:7]],
        C=[("pit", box) for box in refs[:4]] + [("hill", box) for box in refs[4:]],
    )
    (offer,) = propose(snapshot.clusters, ())
    assert offer.rule == kinds.Rename(classes=("hill",), to="bump")
    assert offer.title == "Only C uses hill"
    assert (
        "C drew 4 boxes as hill. The others marked 3 of the same places, as bump. 1 still" in offer.evidence
    )
    assert (offer.reach.boxes, offer.reach.images) == (1, 1)


def test_pieces_with_a_gap_merge_when_nearby():
    tops = range(10, 900, 100)
    snapshot = drawn(
        ("scratch",),
        A=[("scratch", (10, y, 210, y + 50)) for y in tops],
        B=[("scratch", (x, y, x + 98, y + 50)) for y in tops for x in (10, 112)],
    )
    assert proposed(snapshot) == (kinds.Merge(classes=("scratch",), within=4),)


@pytest.mark.parametrize("labelers", [3, None])
@pytest.mark.parametrize("name", ["crowd-pedestrians", "crowd-objects"])
def test_overlapping_objects_in_real_crowds_are_not_pieces(name, labelers):
    snapshot = crowd(shared(name), labelers).snapshot()
    assert proposed(snapshot) == ()
    assert proposed(snapshot.with_settings(msgspec.structs.replace(snapshot.settings, method="paper"))) == ()


def test_blood_cells_need_no_rule():
    images, _ = scan_images(shared("blood-cells") / "images")
    labelers = tuple(read_labels(shared("blood-cells") / "labels", images))
    snapshot = LabelSet(
        tuple(images), labelers, Settings(classes=propose_classes(labelers)[0]), {}
    ).snapshot()
    assert len(snapshot.evidence.boxes) > 4000
    assert proposed(snapshot) == ()
