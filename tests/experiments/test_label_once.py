from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.runs import open_run
from dsa_review.experiments.label_once import StandIn, adopt, make_stand_ins, plan_adoption
from dsa_review.exporting.datasets import build_dataset
from dsa_review.jobs.storage import read_table
from dsa_review.model.errors import Cancelled, UserError
from tests.support.shapes import labeler, shapes_project


def careful_and_careless(paths, truth):
    """Each sees half of the images. The careless one puts the boxes of bars anywhere."""
    astray = truth.xyxy.copy()
    bars = truth.label == 1
    astray[bars] = np.tile(np.random.default_rng(0).uniform(0, 85, (bars.sum(), 2)), 2) + np.array(
        [0, 0, 9, 9]
    )
    return [
        labeler("careful", paths, truth, saw=range(0, len(paths), 2)),
        labeler("careless", paths, truth.with_columns(xyxy=astray), saw=range(1, len(paths), 2)),
    ]


def test_a_good_model_stands_in_on_training_images_and_a_bad_one_is_left_out(trained, tmp_path):
    project = shapes_project(tmp_path / "dealt", 60, careful_and_careless)
    before = build_dataset(project.snapshot())
    stand_ins = make_stand_ins(
        project.snapshot(),
        TrainingSettings(epochs=1, weights=str(open_run(trained.snapshot(), "first").files.best)),
    )
    assert [one.recommended for one in stand_ins] == [True, False]
    assert "inconsistent" in stand_ins[1].describe()
    training = set(before.split("train").images)
    for labels in project.folder.glob("runs/.label-once/*/labels.npz"):
        assert set(read_table(labels, Path()).images) < training

    adopt(project, stand_ins)
    (model,) = (one for one in project.labelers if one.is_model)
    assert model.name == "careful (model)"
    assert set(model.images) == {image.path for image in training} - set(project.labelers[0].images)
    after = build_dataset(project.snapshot(), "final", "suggested")
    added = after.boxes[after.boxes.model_made]
    assert len(added) == len(after.boxes) - len(before.boxes) >= 0.8 * len(model.images)
    assert {after.classes[label] for label in added.label} == {"bar"}
    for split in ("val", "test"):
        assert after.split(split).boxes.xyxy == pytest.approx(before.split(split).boxes.xyxy)

    adopt(project, stand_ins, despite_warning=["Careless"])
    assert sum(one.is_model for one in project.labelers) == 2
    adopt(project, stand_ins)
    assert [one.name for one in project.labelers if one.is_model] == ["careful (model)"]


def test_planning_an_adoption_can_be_cancelled(untrained):
    def cancel(*_):
        raise Cancelled

    stand_in = StandIn("A", replace(untrained.labelers[0], name="A (model)", is_model=True), 0.9, "")
    with pytest.raises(Cancelled):
        plan_adoption(untrained.snapshot(), [stand_in], (), cancel)


def test_labelers_who_saw_everything_need_no_stand_in(untrained):
    with pytest.raises(UserError, match="Saw every training image"):
        make_stand_ins(untrained.snapshot())
