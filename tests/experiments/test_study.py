import csv
import io
import sys
from dataclasses import replace as changed
from pathlib import Path

import psutil
import pytest

from dsa_review.cli.main import run as command
from dsa_review.consensus.rules import kinds
from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import list_runs, open_run
from dsa_review.editing import edits
from dsa_review.experiments.study import (
    Design,
    estimate_study,
    is_study_outdated,
    last_study,
    open_cell,
    run_study,
)
from dsa_review.experiments.study_tables import study_csv, study_text
from dsa_review.jobs.dispatch import Machines, Watch
from dsa_review.jobs.launch import Cluster
from dsa_review.jobs.protocol import Log
from dsa_review.jobs.storage import read_table
from dsa_review.model.errors import Cancelled
from dsa_review.project.project import Project
from dsa_review.reports.labelers_report import write_report
from tests.support.shapes import labeler, shapes_project

HAS_SLURM = sys.platform != "win32"
LOCAL_CLUSTER = Machines(cluster=Cluster(gpus=0, cpus=1, executor="local") if HAS_SLURM else None)
A, B, COMBINED, FINAL = (
    DatasetChoice("A"),
    DatasetChoice("<i>B"),
    DatasetChoice("combined"),
    DatasetChoice("final"),
)


def two_labelers(paths, truth):
    """B never marks a ring."""
    bars = labeler("<i>B", paths, truth[truth.label == 1])
    return [
        labeler("A", paths, truth),
        changed(bars, class_names=("bar",), boxes=bars.boxes.with_columns(label=bars.boxes.label * 0)),
    ]


def trainings(events):
    return sorted(
        event.text.partition(":")[0]
        for event in events
        if isinstance(event, Log) and "Training YOLO" in event.text
    )


def test_a_study_from_interruption_to_report(trained, tmp_path):
    project = shapes_project(tmp_path / "study", 20, two_labelers)
    project.change_settings("Rules", rules=(kinds.Merge(classes=("bar",)),))
    design = Design(TrainingSettings(epochs=1, weights=str(open_run(trained.snapshot(), "first").files.best)))
    estimate = estimate_study(project.snapshot(), design)
    assert (estimate.trainings, estimate.remaining) == (4, 4)
    assert estimate.seconds > 0

    def cancel_after_the_first(what, *_):
        if what.startswith("1 of 4 done"):
            raise Cancelled

    with pytest.raises(Cancelled):
        run_study(project.snapshot(), design, watch=Watch(cancel_after_the_first))
    assert last_study(project.snapshot()) is None
    assert "running" not in {run.state for run in list_runs(project.snapshot())}

    events = []
    study = run_study(project.snapshot(), design, Machines(("cpu", "cpu")), Watch(on_event=events.append))
    assert trainings(events) == ["study A n", "study combined n", "study final n"]
    assert study == last_study(project.snapshot())
    assert study.cell("model", FINAL, FINAL).scores.map50.value > 0.8
    taught = {
        run.record.source.dataset: read_table(run.files.labels, Path())
        for run in list_runs(project.snapshot())
    }
    rings = {name: one.classes.index("ring") in one.boxes.label for name, one in taught.items()}
    assert rings == {"A": True, "<i>B": False, "combined": True, "final": True}
    assert study.cell("model", B, A).scores != study.cell("model", A, A).scores
    assert study.cell("labeler", B, FINAL).scores.map50.value == 0.5
    cell = study.cell("model with rules", COMBINED, A)
    assert open_cell(project.snapshot(), cell).scores == cell.scores
    assert len(open_cell(project.snapshot(), study.cell("labeler", B, A)).mistakes().missed) == 3

    rows = list(csv.DictReader(io.StringIO(study_csv(study).decode("utf-8-sig"))))
    assert sum(not row["class"] for row in rows) == len(study.cells) == 4 * (4 + 4 + 2)
    write_report(project.snapshot(), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert str(cell.scores.map50) in page
    assert str(cell.scores.map50) in study_text(study)
    assert "<i>B" not in page

    splits = project.contents.catalog.splits
    assert not is_study_outdated(project.snapshot(), study)
    edits.draw(project, splits.index("test"), (1, 1, 9, 9), "ring")
    assert is_study_outdated(project.snapshot(), study)
    assert estimate_study(project.snapshot(), design).remaining == 0
    edits.draw(project, splits.index("train"), (1, 1, 9, 9), "ring")
    events.clear()
    again = run_study(project.snapshot(), design, LOCAL_CLUSTER, Watch(on_event=events.append))
    assert len(trainings(events)) == 1  # A drawn box is in final alone.
    assert again.cell("model", FINAL, FINAL).runs != study.cell("model", FINAL, FINAL).runs
    assert again.cell("model", A, A) == study.cell("model", A, A)
    assert again.cell("model", FINAL, FINAL).scores.classes["ring"].labels == 4

    (project.image_root / "far").rename(project.image_root / "wafer 2")
    for verb, *options in (("set", "--rename", "ring=bar", "--rename", "bar=ring"), ("update", "--apply")):
        assert command([verb, str(project.folder), *options], window=None) == 0
    snapshot = Project.open(project.folder).snapshot()
    swapped = last_study(snapshot)
    assert swapped.cell("model", FINAL, FINAL).scores.classes["bar"].labels == 4
    assert not is_study_outdated(snapshot, swapped) and estimate_study(snapshot, design).remaining == 0


@pytest.mark.skipif(not HAS_SLURM, reason="Slurm does not run on Windows.")
@pytest.mark.slow
def test_cancel_reaches_the_jobs_of_a_cluster(untrained):
    def cancel_once_started(event):
        if isinstance(event, Log):
            jobs.extend(psutil.Process().children(recursive=True))
            raise Cancelled

    jobs = []
    with pytest.raises(Cancelled):
        run_study(
            untrained.snapshot(),
            Design(TrainingSettings(epochs=10_000)),
            LOCAL_CLUSTER,
            Watch(on_event=cancel_once_started),
        )
    assert len(jobs) >= 3
    _, alive = psutil.wait_procs(jobs, timeout=20)
    assert all(job.status() == psutil.STATUS_ZOMBIE for job in alive)
    assert not list(untrained.folder.glob("runs/*/dsa-review-job-*"))
