"""A project grows by batches, and only the images that a person has finished are exported."""

import shutil

import numpy as np
import pytest

from dsa_review.consensus.settings import Settings
from dsa_review.editing import edits
from dsa_review.editing.cursor import Cursor
from dsa_review.experiments.proposing import add_inspected
from dsa_review.exporting.datasets import build_dataset
from dsa_review.exporting.export import export
from dsa_review.importing.creation import create_project
from dsa_review.importing.previews import read_newcomers
from dsa_review.importing.sources import read_image_folder
from dsa_review.importing.updates import apply_change
from dsa_review.model.boxes import Boxes
from dsa_review.model.dataset import Dataset
from dsa_review.model.errors import UserError
from dsa_review.project.items import ACCEPT
from dsa_review.project.project import Project
from dsa_review.project.states import ImageState
from tests.support.builders import final, labeler, review_of
from tests.support.lab import CLASSES, SLOTS, Lab, defects, update, with_second_week

SURE, FAINT = (100, 100, 120, 120), (300, 300, 320, 320)


@pytest.fixture
def proposed(tmp_path):
    """A project made from a model's predictions alone. It is less sure on the second image."""
    rows = [("MH", SURE, "a.png"), ("MH", SURE, "b.png"), ("PCH", FAINT, "b.png")]
    return review_of(tmp_path, {"model": labeler("model", rows, ("c.png",), [0.95, 0.9, 0.3])})


def test_boxes_that_nobody_has_seen_are_not_exported(proposed, tmp_path):
    assert [item.image for item in proposed.queues["unreviewed"]] == ["b.png", "a.png", "c.png"]
    with pytest.raises(UserError, match=r"not done: 3 images \(3 proposed\)"):
        export(proposed.snapshot(), tmp_path / "out")


def test_done_takes_the_sure_boxes_and_leaves_an_unanswered_doubt_out(proposed):
    edits.decide(proposed, [(item, ACCEPT) for item in proposed.queues["unreviewed"]])
    dataset = build_dataset(proposed.snapshot())
    assert (len(dataset.images), dataset.boxes.xyxy.tolist()) == (3, [list(SURE)] * 2)
    assert not any(proposed.queues.by_kind.values())


def test_the_doubts_on_an_image_are_asked_before_it_is_marked_done(proposed):
    cursor, asked = Cursor(proposed), []
    cursor.resume()
    while item := cursor.item:
        asked.append((item.image, item.kind))
        edits.decide(proposed, [(item, item.suggestion)])
        cursor.advance(0 if cursor.mend() else 1)
    assert asked == [("b.png", "doubtful"), *((f"{name}.png", "unreviewed") for name in "bac")]
    assert ("PCH", FAINT) in final(proposed)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "week 1", [f"p/{number}.png" for number in range(4)])


def test_a_half_drawn_image_stays_out_until_it_is_done(lab):
    project = create_project(lab.folder / "bare", read_image_folder(lab.root), [], Settings(classes=CLASSES))
    edits.draw(project, 0, SLOTS[0], "CP")
    edits.mark_done(project, [1])
    assert project.queues.states.tolist() == [ImageState.IN_PROGRESS, ImageState.DONE, 0, 0]
    assert lab.labels(project) == {1: {}}
    edits.mark_done(project, [0, 1])
    assert lab.labels(Project.open(project.folder)) == {0: {0: "CP"}, 1: {}}


def test_a_folder_from_anywhere_and_second_files_join_the_first(lab, tmp_path):
    project, week = lab.create(), with_second_week(lab, tmp_path / "week 2")
    assert "4 new images added, as the batch week 2" in update(project, folders=[(week.root, None)])
    update(project, ready=read_newcomers(project.contents, list(week.sources.values())))
    everything = {number: defects(number) for number in range(8)}
    assert (project.evidence.labelers, week.labels(project)) == (("A", "B"), everything)
    assert (update(project), week.labels(project)) == ("", everything)
    project.limit_to("Week 2")
    assert project.queues.final.sum() == sum(len(defects(number)) for number in range(4, 8))


def test_a_batch_is_followed_when_its_folder_moves(lab, tmp_path):
    project, week = lab.create(), with_second_week(lab, tmp_path / "week 2")
    update(project, folders=[(week.root, "new")])
    edits.mark_done(project, [project.index_of["new/p/1.png"]])
    update(project, folders=[(shutil.move(week.root, tmp_path / "archive"), "new")])
    assert sorted(week.labels(project)) == [0, 1, 2, 3, 5]


@pytest.mark.parametrize("setting", [{"unlabelled_are_clean": True}, {"checked_everything": ("A",)}])
def test_a_batch_that_nobody_has_opened_is_not_taken_for_clean(lab, setting):
    lab.add(["p/left out.png"], labelled=False)
    project = lab.create(**setting)
    lab.add(["p/next week.png"], labelled=False)
    update(project)
    assert sorted(lab.labels(project)) == [0, 1, 2, 3, 4]


def test_a_renamed_or_joined_labeler_keeps_decisions_and_weight(tmp_path):
    drawn = {"A": [("MH", SURE)], "B": [("PCH", SURE)], "b2": labeler("b2", [("CP", FAINT, "two.png")], ())}
    project = review_of(tmp_path, drawn, weights={"B": 1.0, "b2": 3.0})
    edits.decide(project, [(project.queues["tie"][0], "CP")])
    update(project, rename=[("b", "Bob"), ("b2", "bob")])
    assert (project.evidence.labelers, project.settings.weights) == (("A", "Bob"), {"Bob": 1.0})
    assert (final(project), project.queues["flagged"]) == ([("CP", SURE), ("CP", FAINT)], [])


def test_an_inspection_joins_with_the_experts_corrections(lab, tmp_path):
    project, week = lab.create(), with_second_week(lab, tmp_path / "lot 7")
    images = read_image_folder(week.root).images
    boxes = Boxes.of(SLOTS[:2], 0, [1, 0], score=[0.9, np.nan])
    inspected = Dataset("lot", ("MH", "PCH"), week.root, images, ("test",) * 4, boxes)
    apply_change(project, add_inspected(project.snapshot(), inspected))
    image = project.index_of["lot 7/p/0.png"]
    assert len(project.queues["unreviewed"]) == 4
    edits.mark_done(project, [image])
    assert week.labels(project)[4] == {0: "PCH", 1: "MH"}
    with pytest.raises(UserError, match="a person has worked"):
        add_inspected(project.snapshot(), inspected.select([True, False, False, False]))
