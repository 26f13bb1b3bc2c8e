"""Stored opinions in the queues, and the answers that are accepted from them."""

import csv
import json

import pytest
from msgspec.structs import replace

from dsa_review.editing import edits
from dsa_review.exporting.datasets import build_dataset
from dsa_review.exporting.export import export
from dsa_review.importing.class_plan import renaming
from dsa_review.model.errors import UserError
from dsa_review.model.opinions import AgreedBox
from dsa_review.project.advice import look_alikes, model_part
from dsa_review.project.project import Project
from dsa_review.project.queues import Queues
from tests.support.builders import IMAGE, final, listed, review_of, snapshot_of, write_blank_images
from tests.support.opinions import examination, opinion

TIE, LONE, AGREED, UNMARKED, UNSURE = ((x, 100, x + 20, 120) for x in range(100, 600, 100))
DRAWN = {
    "A": [("MH", TIE), ("PCH", LONE), ("MH", AGREED), ("MH", UNSURE)],
    "B": [("PCH", TIE), ("MH", AGREED), ("MH", UNSURE)],
}
BEFORE = [("MH", AGREED), ("MH", UNSURE), ("PCH", LONE)]
ACCEPTED = [("MH", UNMARKED), ("MH", UNSURE), ("PCH", TIE), ("PCH", AGREED)]


@pytest.fixture
def project(tmp_path):
    project = review_of(tmp_path / "project", DRAWN)
    opinions = (
        replace(opinion(project, TIE, PCH=0.95, MH=0.05), openness=0.38, alike=(0,)),
        opinion(project, LONE, none=0.99, PCH=0.01),
        opinion(project, AGREED, PCH=0.9, MH=0.1),
        opinion(project, UNMARKED, none=0.15, MH=0.85),
        opinion(project, UNSURE, none=0.6, MH=0.4),
    )
    examples = (AgreedBox(IMAGE, UNSURE, "mh"),)
    project.store_examination(examination(*opinions, openness={"pch": (0.25, 0.6)}, examples=examples))
    return project


def asked(items):
    return [(item.kind, item.suggestion, item.chance) for item in items]


def test_opinions_change_the_suggestions_and_no_label(project):
    project = Project.open(project.folder)
    assert final(project) == BEFORE
    assert asked(project.queues["all"]) == [
        ("misclassified", "PCH", 0.9),
        ("lone", "reject", 0.99),
        ("missed", "MH", 0.85),
        ("false", "reject", 0.6),
        ("tie", "PCH", 0.95),
    ]
    assert project.queues.errors_left == pytest.approx(1.8 + 0.99 + 0.85 + 0.6 + 0.1 + 0.5)
    assert project.queues["tie"][0].note.startswith("38 % open; the agreed PCH boxes are 25 to 60 %.")
    dataset = build_dataset(project.snapshot(), "final", "suggested")
    assert listed(dataset.boxes, dataset.classes) == sorted([*BEFORE, ("PCH", TIE)])


def test_the_sure_ones_are_accepted_and_undone_at_once(project):
    assert [item.chance for item in edits.accept(project)] == [0.85, 0.9, 0.95, 0.99]
    assert final(project) == ACCEPTED
    assert all(one.by_model for one in project.history.done[-1].decisions)
    assert asked(project.queues["all"]) == [("false", "reject", 0.6)]
    assert project.queues["all"] == Queues(project.snapshot())["all"]
    assert project.queues.errors_left == pytest.approx(0.2 + 0.01 + 0.15 + 0.6 + 0.1 + 0.5)
    assert not edits.accept(project)
    project.undo()
    assert final(project) == BEFORE


def test_the_votes_alone_are_never_sure(tmp_path):
    project = review_of(tmp_path, DRAWN)
    assert (edits.accept(project), project.queues.errors_left) == ([], None)
    with pytest.raises(UserError, match="between 0 and 1"):
        edits.accept(project, 90)


def test_storing_opinions_leaves_undo_and_redo_alone(project):
    edits.decide(project, [(project.queues["tie"][0], "MH")])
    project.undo()
    other = Project.open(project.folder)
    other.store_examination(examination(opinion(other, TIE, CP=1)))
    project.redo()
    assert ("MH", TIE) in final(project)
    project.undo()
    assert asked(project.queues["tie"]) == [("tie", "CP", 1)]


def test_a_person_outranks_the_model_whoever_comes_first(project):
    other, sure = Project.open(project.folder), project.queues.sure()
    edits.decide(other, [(other.queues["tie"][0], "CP"), (other.queues["lone"][0], "PCH")])
    project.record("Accept", edits.accepted(project.snapshot(), sure))
    edits.draw(project, 0, UNMARKED, "CP")
    assert final(project) == [("CP", TIE), ("CP", UNMARKED), ("MH", UNSURE), ("PCH", LONE), ("PCH", AGREED)]
    assert not project.queues["stale"]


def test_new_votes_void_an_opinion_and_what_was_accepted_from_it(project):
    edits.accept(project)
    more = snapshot_of(DRAWN | {"C": [("PCH", LONE), ("CP", UNMARKED), ("MH", AGREED)]})
    more = more.with_decisions(project.snapshot().decisions).with_opinions(project.snapshot().opinions)
    assert final(more) == [("CP", UNMARKED), ("MH", AGREED), ("MH", UNSURE), ("PCH", TIE), ("PCH", LONE)]
    assert [item.box for item in Queues(more)["all"] if item.advised] == [UNSURE]
    assert not Queues(more)["flagged"]


def test_a_later_opinion_reopens_an_accepted_answer_but_not_the_experts(project):
    edits.decide(project, [(project.queues["missed"][0], "reject")])
    edits.accept(project)
    moved = tuple(edge + 2 for edge in UNMARKED)
    project.store_examination(examination(opinion(project, LONE, PCH=1), opinion(project, moved, MH=1)))
    assert [(item.kind, item.box) for item in edits.accept(project)] == [("missed", LONE)]
    assert ("PCH", LONE) in final(project)


def test_the_newer_examiner_speaks_where_both_do(project):
    both = opinion(project, AGREED, CP=0.7, MH=0.3), opinion(project, UNMARKED, none=0.3, CP=0.7)
    project.store_examination(examination(*both, examiner="audit"))
    assert asked(project.queues["misclassified"] + project.queues["missed"] + project.queues["tie"]) == [
        ("misclassified", "CP", 0.7),
        ("missed", "CP", 0.7),
        ("tie", "PCH", 0.95),
    ]


def test_opinions_follow_classes_that_swap_their_names(project):
    swap = [("MH", "PCH"), ("PCH", "MH")]
    project.change_settings("Rename", **renaming(project.snapshot(), swap, project.classes))
    (tie,) = project.queues["tie"]
    assert tie.suggestion == "MH"
    assert "agreed MH boxes are 25 to 60 %" in tie.note
    assert list(look_alikes(project.snapshot(), 0, TIE)) == ["PCH"]


def test_an_opinion_lapses_with_its_class(project):
    project.change_settings("Drop a class", classes=("CP", "MH"))
    assert {item.box for item in project.queues["all"] if item.advised} == {LONE, UNMARKED, UNSURE}


def test_the_models_part_is_counted_and_exported(project, tmp_path):
    edits.decide(project, [(project.queues["false"][1], "reject"), (project.queues["tie"][0], "CP")])
    edits.accept(project)
    assert model_part(project.snapshot())["train"] == (3, 1)
    write_blank_images(project.image_root, project.images)
    export(project.snapshot(), tmp_path / "out")
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_bytes())
    assert (manifest["model_made"]["train"], manifest["model_prompted"]["train"]) == (3, 1)
    log = csv.DictReader((tmp_path / "out" / "decisions.csv").read_text("utf-8-sig").splitlines())
    assert {(row["queue"], row["made_by"]) for row in log if row["queue"] in ("tie", "lone")} == {
        ("tie", "person"),
        ("lone", "model"),
    }
