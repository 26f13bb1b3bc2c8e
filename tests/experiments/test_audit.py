from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.runs import list_runs, open_run
from dsa_review.editing import edits
from dsa_review.experiments.audit import QUEUES, audit
from dsa_review.experiments.holdout import deal
from dsa_review.experiments.label_errors import label_errors
from dsa_review.exporting.datasets import build_dataset
from dsa_review.jobs.storage import read_table
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.reports.experiment_sections import prompted_changes
from dsa_review.reports.labelers_report import write_report
from tests.support.shapes import labeler, shapes_project, table


def at(*places):
    return [(30 * place, 0, 30 * place + 20, 20) for place in places]


def test_each_kind_of_doubt():
    labels = table(Boxes.of(at(0, 1, 2, 3, 4, 5, 6), label=[0, 0, 0, 1, 1, 0, 0], id=range(1, 8)))
    found = Boxes.of(
        at(0, 1, 2, 3, 4, 5, 7, 7, 8),
        label=[0, 0, 0, 1, 1, 1, 1, 0, 0],
        score=[0.9, 0.9, 0.9, 0.6, 0.6, 0.6, 0.5, 0.4, 0.05],
    )
    raised = label_errors(labels, found, np.array([True, True]))
    assert {(one.kind, one.box, one.box_id, one.label) for one in raised} == {
        ("misclassified", *at(5), 6, "bar"),
        ("false", *at(6), 7, ""),
        ("missed", *at(7), 0, "bar"),
    }
    assert not label_errors(labels, found, np.array([False, False]))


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


def test_an_audit_finds_planted_errors_and_changes_nothing(trained, tmp_path):
    project = shapes_project(tmp_path / "audited", 30, with_three_errors)
    before = build_dataset(project.snapshot()).boxes
    result = audit(
        project.snapshot(),
        TrainingSettings(epochs=2, weights=str(open_run(trained.snapshot(), "first").files.best)),
        folds=2,
    )
    project.set_findings(result.findings)
    firsts = [project.queues[kind][0] for kind in QUEUES]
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
    assert +prompted_changes(project.snapshot()) == {split: splits.count(split) for split in splits}
    write_report(project.snapshot(), tmp_path / "report.html")
    assert f"2, of which {splits.count('test')} in the test split" in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def test_too_few_images_are_refused(untrained):
    with pytest.raises(UserError, match="at least 14 images"):
        audit(untrained.snapshot(), folds=7)
