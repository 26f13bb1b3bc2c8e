from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.runs import list_runs, open_run
from dsa_review.editing import edits
from dsa_review.experiments.audit import audit
from dsa_review.experiments.holdout import deal
from dsa_review.experiments.label_errors import label_errors
from dsa_review.exporting.datasets import build_dataset
from dsa_review.jobs.storage import read_table
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.project.advice import DOUBTS, model_part
from dsa_review.reports.labelers_report import write_report
from tests.support.builders import CLASSES, review_of
from tests.support.shapes import labeler, shapes_project, table


def at(*places):
    return [(30 * place, 0, 30 * place + 20, 20) for place in places]


def test_each_kind_of_doubt(tmp_path):
    labels = [0, 1] * 10 + [0, 0]
    project = review_of(
        tmp_path, {"A": [(CLASSES[label], box) for label, box in zip(labels, at(*range(22)), strict=True)]}
    )
    found = Boxes.of(
        at(*range(21), 23, 23, 24),
        0,
        [*labels[:20], 1, 1, 0, 0],
        score=[0.9, 0.6] * 10 + [0.6, 0.6, 0.3, 0.02],
    )

    def firsts(trusted):
        seen = np.ones(len(project.images), bool)
        project.store_examination(label_errors(project.snapshot(), found, seen, np.full(3, trusted)))
        return [item.box for kind in DOUBTS for item in project.queues[kind][:1]]

    assert firsts(trusted=True) == at(21, 20, 23)
    assert firsts(trusted=False) == []


def test_folds_are_even_and_keep_copies_of_a_picture_together():
    dataset = table(Boxes.of(at(0, 0, 0), [0, 5, 9]), 30)
    twins = tuple(
        msgspec.structs.replace(image, picture=str(number // 2))
        for number, image in enumerate(dataset.images)
    )
    folds = deal(replace(dataset, images=twins), 3)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds).tolist() == [10, 10, 10]
    assert sorted(folds[[0, 5, 9]]) == [0, 1, 2]


def with_three_errors(paths, truth):
    label = truth.label.copy()
    label[2] = 1
    false = Boxes.of([(0, 0, 22, 22)], 2)
    false.xyxy[:] = next(
        box
        for box in ([x, y, x + 22, y + 22] for x in (12, 60) for y in (12, 60))
        if (np.abs(truth.xyxy[truth.image == 2] - box).max(axis=1) > 25).all()
    )
    return [labeler("A", paths, Boxes.concat([truth.with_columns(label=label)[1:], false]))]


@pytest.mark.slow
def test_an_audit_finds_planted_errors_and_changes_nothing(trained, tmp_path):
    project = shapes_project(tmp_path / "audited", 30, with_three_errors)
    before = build_dataset(project.snapshot()).boxes
    result = audit(
        project.snapshot(),
        TrainingSettings(epochs=2, weights=str(open_run(trained.snapshot(), "first").files.best)),
        folds=2,
    )
    project.store_examination(result.examination)
    firsts = [project.queues[kind][0] for kind in DOUBTS]
    assert [(item.image_index, item.suggestion) for item in firsts] == [
        (2, "reject"),
        (1, "ring"),
        (0, "ring"),
    ]
    assert np.array_equal(build_dataset(project.snapshot()).boxes.xyxy, before.xyxy)
    assert not list_runs(project.snapshot())

    judged = []
    for labels in project.folder.glob("runs/.audit/*/labels.npz"):
        own = read_table(labels.with_name("predictions.npz"), Path()).images
        assert not set(own) & set(read_table(labels, Path()).images)
        judged += own
    assert sorted(image.path for image in judged) == [image.path for image in project.images]

    # The doubted label is kept, and the other two are changed.
    edits.decide(project, [(item, "ring") for item in firsts])
    splits = project.contents.catalog.splits[:2]
    assert model_part(project.snapshot()) == {
        split: (0, splits.count(split)) for split in ("train", "val", "test")
    }
    write_report(project.snapshot(), tmp_path / "report.html")
    assert "Labels that a model set, removed or prompted" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def test_too_few_images_are_refused(untrained):
    with pytest.raises(UserError, match="at least 14 images"):
        audit(untrained.snapshot(), folds=7)
