import threading

import pytest

from dsa_review.cli.main import run as command
from dsa_review.consensus.rules import kinds
from dsa_review.detector.evaluation import evaluate
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import open_run, outdated_runs
from dsa_review.detector.sources import dataset_of
from dsa_review.detector.training import resume, train
from dsa_review.jobs.dispatch import Watch
from dsa_review.project.project import Project
from tests.support.shapes import BRIEF

pytestmark = pytest.mark.slow


def after(project, verb, *options):
    assert command([verb, str(project.folder), *options], window=None) == 0
    return Project.open(project.folder).snapshot()


def test_a_run_its_predictions_and_the_rules_follow_swapped_classes_and_moved_images(trained):
    trained.change_settings("Rule", rules=(kinds.RemoveBySize(classes=("bar",), size=10_000),))
    snapshot, events = trained.snapshot(), []
    before = evaluate(snapshot, open_run(snapshot, "first"), DatasetChoice("A"), True).scores.classes
    assert before["ring"].ap50.value > 0.8 and before["bar"].ap50.value == 0

    after(trained, "set", "--rename", "ring=bar", "--rename", "bar=ring")
    (trained.image_root / "far").rename(trained.image_root / "wafer 2")
    snapshot = after(trained, "update", "--apply")
    run = open_run(snapshot, "first")
    now = evaluate(
        snapshot, run, DatasetChoice("A"), True, watch=Watch(on_event=events.append)
    ).scores.classes
    assert (now["bar"].ap50.value, now["ring"].ap50.value) == (before["ring"].ap50.value, 0)
    assert not events
    assert {one.partition for one in dataset_of(snapshot, DatasetChoice(without=("far",))).images} == {"near"}

    project = Project.open(trained.folder)
    project.change_settings("No rule", rules=())
    assert not outdated_runs(project.snapshot(), [run])

    snapshot = after(trained, "set", "--rename", "ring=bar")
    merged = evaluate(snapshot, open_run(snapshot, "first")).scores
    assert list(merged.classes) == ["bar"] and merged.map50.value > 0.8


def test_a_stopped_run_resumes_on_images_that_were_moved(untrained):
    stop = threading.Event()
    stop.set()
    train(untrained.snapshot(), "run", DatasetChoice(), BRIEF, "cpu", Watch(stop=stop))
    (untrained.image_root / "far").rename(untrained.image_root / "wafer 2")
    assert resume(after(untrained, "update", "--apply"), "run", "cpu").state == "finished"
