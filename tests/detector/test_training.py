import os
import pickle
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from dsa_review.detector.evaluation import evaluate
from dsa_review.detector.recipes import SCRATCH, TrainingSettings, fitness
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import delete_run, list_runs, open_run, outdated_runs
from dsa_review.detector.training import resume, train
from dsa_review.editing import edits
from dsa_review.experiments.audit import audit
from dsa_review.experiments.study import Design, run_study
from dsa_review.jobs.dispatch import Watch
from dsa_review.jobs.protocol import Batch, Epoch, Log, TaskProgress
from dsa_review.jobs.storage import read_table, write_json
from dsa_review.model.errors import Cancelled, UserError
from tests.support.processes import workers
from tests.support.shapes import BRIEF, ENOUGH

pytestmark = pytest.mark.slow

ENDLESS = TrainingSettings(epochs=10_000, weights=SCRATCH)


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_a_training_learns_and_reports_as_it_goes(first_training, trained):
    run, events = open_run(trained.snapshot(), "first"), first_training[1]
    assert evaluate(trained.snapshot(), run).scores.map50.value > 0.8
    epochs = only(Epoch, events)
    assert tuple(epochs) == run.outcome.history
    assert [epoch.number for epoch in epochs] == [1, 2, 3]
    assert epochs[-1].loss < epochs[0].loss
    assert run.outcome.best == max(epochs, key=fitness)
    assert 0 < only(TaskProgress, events)[-1].fraction <= 1
    assert "from scratch" in only(Log, events)[0].text
    assert "Epoch 3" in run.read_log()


def test_a_run_records_what_it_was_made_from(trained):
    (run,) = list_runs(trained.snapshot())
    assert (run.state, run.record.settings, run.record.split) == (
        "finished",
        ENOUGH,
        {"train": 28, "val": 6, "test": 6},
    )
    assert run.outcome.versions.keys() == {"dsa-review", "torch", "ultralytics"}
    assert set(read_table(run.files.labels, Path()).splits) == {"train", "val"}
    assert not outdated_runs(trained.snapshot(), [run])
    edits.draw(trained, 0, (1, 1, 20, 20), "bar")
    assert outdated_runs(trained.snapshot(), [run]) == {"first"}
    trained.undo()
    assert not outdated_runs(trained.snapshot(), [run])
    delete_run(trained.snapshot(), "first")
    assert not list_runs(trained.snapshot())


@pytest.mark.parametrize("name", ["first", "FIRST", "../out", "a/b", "", ".hidden", "nul", "dot."])
def test_a_name_that_is_taken_or_unusable_is_refused(trained, name):
    with pytest.raises(UserError, match=r"exists already|cannot name a run"):
        train(trained.snapshot(), name, DatasetChoice(), BRIEF)
    assert [run.name for run in list_runs(trained.snapshot())] == ["first"]


def test_stopping_keeps_the_best_and_resuming_ends_where_an_unbroken_run_does(trained):
    stop, states = threading.Event(), []

    def on_event(event):
        if isinstance(event, Epoch) and not stop.is_set():
            states.append(open_run(trained.snapshot(), "second").state)
            stop.set()

    run = train(
        trained.snapshot(), "second", DatasetChoice(), ENOUGH, "cpu", Watch(on_event=on_event, stop=stop)
    )
    assert (*states, run.state, run.has_weights, run.can_resume) == ("running", "stopped", True, True)
    run = resume(trained.snapshot(), "second", "cpu")
    assert (run.state, run.files.last.exists()) == ("finished", False)
    assert [epoch.number for epoch in run.outcome.history] == [1, 2, 3]
    unbroken = open_run(trained.snapshot(), "first").outcome.history[-1]
    assert run.outcome.history[-1].loss == pytest.approx(unbroken.loss, rel=0.15)


def test_cancel_ends_a_worker_that_is_silent(untrained):
    frozen = []

    def progress(*_):
        if frozen:
            raise Cancelled
        frozen.extend(workers())
        for worker in frozen:
            worker.suspend()

    with pytest.raises(Cancelled):
        train(untrained.snapshot(), "run", DatasetChoice(), ENDLESS, "cpu", Watch(progress))
    assert not frozen[0].is_running()
    assert not list_runs(untrained.snapshot())


def test_a_worker_that_dies_is_a_plain_message(untrained):
    with pytest.raises(UserError, match="ended unexpectedly"):
        train(
            untrained.snapshot(),
            "run",
            DatasetChoice(),
            ENDLESS,
            "cpu",
            Watch(lambda *_: [one.terminate() for one in workers()]),
        )
    assert not list_runs(untrained.snapshot())


@pytest.mark.parametrize("how", ["crash", "interrupt"])
def test_a_parent_that_ends_leaves_no_worker_and_a_run_to_resume(untrained, how):
    if how == "interrupt" and os.name == "nt":
        pytest.skip("Windows cannot send Ctrl+C to one process")
    command = [sys.executable, "-m", "dsa_review", "train", untrained.folder, "run", "--epochs", "10000"]
    with psutil.Popen(command, stderr=subprocess.PIPE, cwd=Path(__file__).parents[2]) as parent:
        next(line for line in parent.stderr if line.startswith(b"Epoch 1"))
        (worker,) = workers(parent)
        with pytest.raises(UserError, match="being trained"):
            resume(untrained.snapshot(), "run")
        parent.kill() if how == "crash" else parent.send_signal(signal.SIGINT)
        parent.communicate()
    psutil.wait_procs([worker], timeout=3)
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert open_run(untrained.snapshot(), "run").outcome.history[-1].number < 30
    run = open_run(untrained.snapshot(), "run")
    assert (run.state, run.has_weights) == ("interrupted" if how == "crash" else "stopped", True)


def test_out_of_memory_is_retried_with_a_smaller_batch(untrained, in_workers):
    in_workers("""
        import torch

        def small_memory(module, inputs):
            if isinstance(module, torch.nn.Conv2d) and len(inputs[0]) > 4:
                torch.empty(2**60, dtype=torch.uint8)

        torch.nn.modules.module.register_module_forward_pre_hook(small_memory)
        torch.cpu._is_avx512_bf16_supported = lambda: False  # So that float32 is tested on every machine.
    """)
    events = []
    run = train(untrained.snapshot(), "run", DatasetChoice(), BRIEF, "cpu", Watch(on_event=events.append))
    assert [batch.size for batch in only(Batch, events)] == [8, 4]
    assert run.state == "finished"
    assert run.outcome.best.map50 > 0
    assert "Trying again with 4" in run.read_log()


def test_a_budget_in_minutes_ends_a_training_from_given_weights(trained):
    weights = str(open_run(trained.snapshot(), "first").files.best)
    run = train(
        trained.snapshot(), "again", DatasetChoice(), TrainingSettings(minutes=0.01, weights=weights), "cpu"
    )
    assert run.state == "finished"
    assert run.outcome.best.map50 > 0.8
    with pytest.raises(UserError, match="of size s"):
        train(
            trained.snapshot(),
            "larger",
            DatasetChoice(),
            TrainingSettings(size="s", epochs=1, weights=weights),
            "cpu",
        )


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return os.mkdir, (str(self.file),)


def test_weights_from_elsewhere_run_no_code(untrained, tmp_path):
    with zipfile.ZipFile(tmp_path / "gift.pt", "w") as archive:
        archive.writestr("gift/data.pkl", pickle.dumps({"model": Trap(tmp_path / "sprung")}, protocol=2))
        archive.writestr("gift/version", "3")
    with pytest.raises(UserError, match="something other than YOLOv8 weights"):
        train(
            untrained.snapshot(),
            "run",
            DatasetChoice(),
            replace(BRIEF, weights=str(tmp_path / "gift.pt")),
            "cpu",
        )
    assert not (tmp_path / "sprung").exists()


def test_mistakes_are_named(untrained):
    with pytest.raises(UserError, match=r"no device 'cuda:99'.*cpu"):
        train(untrained.snapshot(), "run", DatasetChoice(), BRIEF, "cuda:99")
    with pytest.raises(UserError, match="no partition called MD"):
        train(untrained.snapshot(), "run", DatasetChoice(without=("MD",)), BRIEF)
    with pytest.raises(UserError, match="not a weights file"):
        train(untrained.snapshot(), "run", DatasetChoice(), replace(BRIEF, weights="yolov8n.pt"))
    untrained.image_file(untrained.contents.catalog.splits.index("train")).unlink()
    with pytest.raises(UserError, match="Cannot use 1 image"):
        train(untrained.snapshot(), "run", DatasetChoice(), BRIEF)
    assert not list_runs(untrained.snapshot())


def test_both_recipes_and_prediction_work_with_sockets_blocked(untrained, in_workers, tmp_path):
    in_workers(f"""
        import sys

        log = open({str(tmp_path / "network.txt")!r}, "a", buffering=1)
        log.write("started\\n")

        def refuse(event, arguments):
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
                log.write(f"{{event}} {{arguments}}\\n")
                raise OSError("blocked")

        sys.addaudithook(refuse)
    """)
    fast = train(untrained.snapshot(), "fast", DatasetChoice(without=("far",)), BRIEF, "cpu")
    assert all(image.partition == "near" for image in read_table(fast.files.labels, Path()).images)
    settings = TrainingSettings("paper", epochs=1, weights=str(fast.files.best))
    paper = train(untrained.snapshot(), "paper", DatasetChoice(without=("near",)), settings, "cpu")
    assert "992 × 992 px" in paper.read_log()
    assert evaluate(untrained.snapshot(), paper, DatasetChoice()).scores.images == 2
    assert (tmp_path / "network.txt").read_text() == "started\n" * 3


def test_weights_shaped_as_the_pretrained_ones_are_the_default_and_can_resume(
    untrained, tmp_path, monkeypatch
):
    """With COCO's 80 classes the head is wider than a new one would be."""
    monkeypatch.setenv("DSA_REVIEW_WEIGHTS", str(tmp_path))
    make = "from ultralytics import YOLO; YOLO('yolov8n.yaml').save('yolov8n.pt')"
    offline = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", make], cwd=tmp_path, env=offline, check=True)
    (stop := threading.Event()).set()
    run = train(
        untrained.snapshot(), "run", DatasetChoice(), TrainingSettings(epochs=1), "cpu", Watch(stop=stop)
    )
    assert run.state == "stopped"
    assert "from yolov8n.pt" in run.read_log()
    (tmp_path / "yolov8n.pt").unlink()
    assert resume(untrained.snapshot(), "run", "cpu").state == "finished"


@pytest.mark.parametrize("harm", ["overwritten", "missing", "damaged"])
def test_nothing_trains_or_scores_on_an_image_that_is_not_the_labelled_one(trained, harm):
    snapshot = trained.snapshot()
    run, splits = open_run(snapshot, "first"), snapshot.contents.catalog.splits
    write_json(run.files.outcome, replace(run.outcome, ending="stopped"))
    for file in (snapshot.image_file(splits.index(split)) for split in ("train", "test")):
        other = snapshot.image_file(splits.index("val")).read_bytes()
        file.unlink() if harm == "missing" else file.write_bytes(
            other if harm == "overwritten" else other[:900]
        )
    for work in (
        lambda: train(snapshot, "second", DatasetChoice(), BRIEF),
        lambda: resume(snapshot, "first"),
        lambda: evaluate(snapshot, run),
        lambda: run_study(snapshot, Design(BRIEF)),
        lambda: audit(snapshot, BRIEF),
    ):
        with pytest.raises(UserError, match=r"Cannot use [12] images? in .*, such as (far|near)/"):
            work()
    assert [one.name for one in list_runs(snapshot)] == ["first"]
