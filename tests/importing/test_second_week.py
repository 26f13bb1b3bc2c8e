"""Files, names and classes change under a project, and every label stays with its picture and class."""

import shutil

import numpy as np
import pytest

from dsa_review.consensus.rules import kinds
from dsa_review.editing import edits
from dsa_review.exporting.datasets import Unsettled, build_dataset
from dsa_review.importing.class_plan import renaming
from dsa_review.importing.creation import propose_classes
from dsa_review.importing.problems import all_problems
from dsa_review.importing.sources import Source
from dsa_review.model.errors import UserError
from dsa_review.project.items import ACCEPT, REJECT
from dsa_review.project.project import Project
from dsa_review.project.questions import open_questions
from tests.support.builders import PAPER_RULES, final, labeler, review_of
from tests.support.lab import Lab, defects, picture, update

PATHS = [f"{folder}/{n}.png" for folder in ("edge", "middle") for n in range(4)]
TRUTH = {number: defects(number) for number in range(8)}
BOX, OTHER = (100, 100, 120, 120), (300, 300, 320, 320)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, PATHS)


@pytest.mark.parametrize("labels_renamed", ["", "A", "AB"])
def test_renumbered_files_keep_their_boxes_and_split(lab, labels_renamed):
    before = lab.exported(project := lab.create())
    lab.move({number: PATHS[(number + 3) % 8] for number in range(8)})
    for name in labels_renamed:
        lab.write_labels(name, todays_names=True)
    with pytest.raises(UserError, match="has changed"):
        lab.exported(project)
    assert "8 images renamed or moved" in update(project)
    assert (lab.exported(project), update(project)) == (before, "")


def test_a_labeler_who_arrives_after_a_renumbering_is_read_by_the_old_names(lab):
    project = lab.create()
    late = shutil.copy(lab.sources["A"], lab.folder / "C.json")
    lab.move({number: PATHS[(number + 3) % 8] for number in range(8)})
    update(project)
    update(project, add=[Source(late)])
    assert (lab.labels(project), project.queues["lone"]) == (TRUTH, [])


def test_label_files_that_took_the_new_names_follow_a_second_renumbering(lab):
    project = lab.create()
    lab.move({number: PATHS[(number + 3) % 8] for number in range(8)})
    update(project)
    for name in "AB":
        lab.write_labels(name, todays_names=True)
    update(project)
    lab.move({number: PATHS[(number + 5) % 8] for number in range(8)})
    update(project)
    assert (lab.labels(project), open_questions(project.contents)) == (TRUTH, [])


def misname(lab, name):
    lab.named[name] = {number: PATHS[(number + 1) % 8] for number in range(8)}
    lab.write_labels(name)


def test_one_labelers_misnamed_files_are_shown_up_by_the_other(lab):
    project = lab.create()
    misname(lab, "B")
    for _ in range(2):
        update(project)
        assert (lab.labels(project), project.queues["lone"]) == (TRUTH, [])


@pytest.mark.parametrize(("answer", "shift"), [("keep", 0), ("move", 1)])
def test_boxes_that_all_labelers_have_under_other_names_now_are_asked_about(lab, answer, shift):
    project = lab.create()
    for name in "AB":
        misname(lab, name)
    update(project)
    with pytest.raises(UserError, match="question"):
        lab.exported(project, open_ties="suggested")
    update(project, answers=[(open_questions(project.contents)[0].id, answer)])
    update(project)
    assert lab.labels(project) == {(number + shift) % 8: TRUTH[number] for number in range(8)}


def test_a_renamed_partition_asks_nothing_and_keeps_its_rule(lab):
    project = lab.create(rules=(kinds.Rename(classes=("MH",), to="CP", partitions=("edge",)),))
    before = lab.exported(project)
    lab.move({number: PATHS[number].replace("edge", "rim") for number in range(4)})
    update(project)
    assert (lab.exported(project), all_problems(project.snapshot())) == (before, [])
    assert project.settings.rules[0].partitions == ("rim",)


def test_another_picture_under_an_old_name_is_a_new_image(lab):
    project = lab.create()
    lab.add([PATHS[0]], labelled=False)
    assert "1 image replaced by another picture" in update(project)
    with pytest.raises(UserError, match="Cannot find"):
        lab.exported(project)
    update(project, remove_missing=True)
    update(project)
    assert lab.labels(project) == {number: TRUTH[number] for number in range(1, 8)}
    lab.path_of[0] = "found.png"
    lab.save(0)
    assert "1 removed image back" in update(project)
    assert lab.labels(project) == TRUTH


def test_a_week_that_reuses_every_name_and_label_file_loses_nothing(lab):
    project = lab.create()
    lab.move({number: f"old/{path}" for number, path in enumerate(PATHS)})
    lab.named = {"A": {}, "B": {}}
    lab.add(PATHS)
    for _ in range(2):
        update(project)
        assert lab.labels(project) == {number: defects(number) for number in range(16)}


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_picture_saved_in_another_format_is_accepted(lab, suffix):
    project = lab.create()
    lab.move({0: f"edge/0{suffix}"})
    lab.save(0, picture(0) if suffix == ".jpg" else picture(0).astype(np.uint16) * 16)
    assert "1 image saved anew" in update(project)
    assert lab.labels(project) == TRUTH


def test_copies_share_a_split_and_other_fields_do_not(lab):
    for number in range(8):
        lab.path_of[number] = f"flipped/f{number}.jpg"
        lab.save(number, picture(number)[:, ::-1])
    catalog = lab.create().contents.catalog
    split = dict(zip((image.path for image in catalog.images), catalog.splits, strict=True))
    assert [split[f"flipped/f{number}.jpg"] for number in range(8)] == [split[path] for path in PATHS]
    assert len(set(split.values())) == 3


def test_an_update_is_undone_and_redone_across_a_restart(lab):
    project = lab.create()
    lab.add(["new/0.png"])
    update(project)
    Project.open(project.folder).undo()
    assert project.refresh() and lab.labels(project) == TRUTH
    project.redo()
    assert len(lab.labels(Project.open(project.folder))) == 9


def test_the_split_can_be_changed(lab):
    update(project := lab.create(), shares=(50, 25, 25))
    assert sorted(project.contents.catalog.splits) == ["test"] * 2 + ["train"] * 4 + ["val"] * 2


def test_an_update_passes_over_a_labeler_whose_folder_is_gone(lab):
    project = lab.create()
    lab.add(["new/0.png"], labelled=False)
    shutil.rmtree(lab.sources["B"])
    assert "1 new image" in update(project)
    assert len(project.labelers[1].boxes) == sum(map(len, TRUTH.values()))


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        ([[("MH", "missing")], [("PCH", "MH")]], ("missing", "MH")),
        ([[("MH", "missing"), ("PCH", "MH")]], ("missing", "MH")),
        ([[("MH", "PCH"), ("PCH", "MH")]], ("PCH", "MH")),
        ([[("MH", "x")], [("PCH", "MH")], [("x", "PCH")]], ("PCH", "MH")),
        ([[("MH", "pch")]], ("PCH", "PCH")),
    ],
)
def test_each_class_keeps_its_boxes_and_answers(tmp_path, commands, names):
    project = review_of(tmp_path, {"A": [("MH", BOX), ("PCH", OTHER)]})
    drawn = [(500, 500, 520, 520), (600, 600, 620, 620)]
    for box, name in zip(drawn, ("MH", "PCH"), strict=True):
        edits.draw(project, 0, box, name)
    for pairs in commands:
        project.change_settings("Rename", **renaming(project.snapshot(), pairs, project.classes))
    assert final(Project.open(tmp_path)) == sorted(zip(names * 2, [BOX, OTHER, *drawn], strict=True))
    assert project.classes == tuple(dict.fromkeys(("CP", *names)))


def drawn_by(name, label, *boxes, shift=0.0):
    return labeler(name, [(label, tuple(edge + shift for edge in box)) for box in boxes])


@pytest.fixture
def decided(tmp_path):
    """A tie answered with CP, and a lone box rejected."""
    project = review_of(tmp_path, {"A": drawn_by("A", "MH", BOX, OTHER), "B": drawn_by("B", "PCH", BOX)})
    edits.decide(project, [(project.queues["tie"][0], "CP"), (project.queues["lone"][0], REJECT)])
    return project


def rounded(project):
    update(project, ready=[drawn_by("A", "MH", BOX, OTHER, shift=0.4), drawn_by("B", "PCH", BOX, shift=0.4)])


def test_decisions_outlive_a_re_save(decided):
    rounded(decided)
    assert final(decided) == [("CP", (100.4, 100.4, 120.4, 120.4))]
    assert not any(decided.queues.by_kind.values())


@pytest.mark.parametrize(("answer", "boxes"), [(None, 1), ("CP", 1), (REJECT, 0)])
def test_no_answer_resurrects_or_doubles_a_box_that_returns(decided, answer, boxes):
    update(decided, ready=[labeler("A", [])], remove=["B"])
    edits.decide(decided, [(item, answer) for item in decided.queues["stale"] if answer])
    rounded(decided)
    assert len(build_dataset(decided.snapshot()).boxes) == boxes


def test_a_later_labeler_does_not_double_a_drawn_box(decided):
    ref = edits.draw(decided, 0, place := (500, 500, 520, 520), "CP")
    update(decided, ready=[drawn_by("C", "MH", place, shift=2)])
    assert final(decided) == [("CP", BOX), ("CP", place)]
    edits.reject(decided, [ref])
    assert final(decided) == [("CP", BOX)]


def test_a_name_is_stray_only_if_the_others_called_those_places_something_else():
    team = [
        drawn_by("A", "MH", BOX),
        drawn_by("B", "MH", BOX),
        labeler("C", [("MD", BOX), ("Bridge", OTHER)]),
    ]
    assert propose_classes(team) == (("Bridge", "MH"), ("MD",))


def test_a_set_aside_box_that_the_rules_would_remove_is_not_asked_about(tmp_path):
    patch = ("CP", (50, 50, 200, 200))
    drawn = {"A": [patch, ("MH", BOX), ("MH", OTHER)]} | dict.fromkeys("BCD", (patch,))
    project = review_of(tmp_path, drawn, rules=PAPER_RULES)
    assert [item.box for item in project.queues["lone"]] == [OTHER]


@pytest.fixture
def nested(tmp_path):
    """A marks three holes inside each of twelve patches, and the others do not."""
    patches = [("CP", (50, 50, 250, 250), f"{n}.png") for n in range(12)]
    holes = [("MH", (x, 100, x + 20, 120), f"{n}.png") for n in range(12) for x in (70, 120, 170)]
    return review_of(tmp_path, {"A": patches + holes, "B": patches, "C": patches})


@pytest.mark.parametrize(("answer", "boxes"), [(ACCEPT, 12), (REJECT, 48)])
def test_a_proposed_rule_stops_a_final_export_until_it_is_answered(nested, answer, boxes):
    with pytest.raises(Unsettled, match="1 proposed rule on 12 images"):
        build_dataset(nested.snapshot())
    assert len(build_dataset(nested.snapshot(), open_ties="suggested").boxes) == 12
    assert (nested.settings.rules, len(build_dataset(nested.snapshot(), "combined").boxes)) == ((), 48)
    with pytest.raises(UserError, match="accept or reject"):
        edits.decide(nested, [(nested.queues["rule"][0], "CP")])
    edits.decide(nested, [(nested.queues["rule"][0], answer)])
    assert (len(build_dataset(nested.snapshot()).boxes), nested.queues["rule"]) == (boxes, [])
    nested.undo()
    assert len(nested.queues["rule"]) == 1
