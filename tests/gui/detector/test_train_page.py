import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from dsa_review.detector.recipes import SCRATCH
from dsa_review.detector.runs import list_runs, open_run
from dsa_review.editing import edits
from dsa_review.gui.detector import fields
from dsa_review.gui.detector.hardware import DeviceField
from dsa_review.gui.detector.run_lists import OUTDATED
from dsa_review.jobs.protocol import Device, Found
from tests.support.processes import workers
from tests.support.shapes import ENOUGH

PATIENCE = 300_000


def answer_the_dialog(text):
    def click():
        next(one for one in QApplication.activeModalWidget().buttons() if text in one.text()).click()

    QTimer.singleShot(0, click)


def test_one_button_trains_a_model_that_learns_while_the_curves_grow(trained, first_training):
    run = open_run(trained.snapshot(), "run-1")
    assert run.outcome.best.map50 > 0.8
    shown = {len(lines["Box"][0]) for lines in first_training["curves"] if lines}
    assert shown >= set(range(1, ENOUGH.epochs))
    assert first_training["log"] == run.read_log().rstrip()
    assert "from scratch" in first_training["log"]
    assert "finished" in first_training["said"]


def test_a_run_is_marked_once_its_labels_change_and_can_be_deleted(trained, open_project, wait):
    page = open_project(trained, "train")
    assert page.score.lines["mAP@0.5"][1][-1] > 0.8
    assert page.runs.topLevelItem(0).text(1) == "Finished"
    page.session.edit(lambda: edits.draw(trained, 0, (1, 1, 9, 9), "ring"))
    wait()
    assert page.runs.topLevelItem(0).text(1) == f"Finished, {OUTDATED}"
    for answer, left in (("No", 1), ("Yes", 0)):
        answer_the_dialog(answer)
        page.delete_button.click()
        wait()
        assert len(list_runs(trained.snapshot())) == len(page.runs.runs) == left


@pytest.mark.parametrize("choice", ["suggested", "skip"])
def test_open_ties_offer_choices_and_cancel_leaves_nothing(demo, open_project, qtbot, wait, choice):
    page = open_project(demo, "train")
    tied = len({item.image for item in demo.queues["tie"]})
    page.start_button.click()
    wait()
    assert page.runner.ties.isVisible()
    page.runner.tie_buttons[choice].click()
    qtbot.waitUntil(lambda: bool(workers()), timeout=PATIENCE)
    (run,) = list_runs(demo.snapshot())
    assert sum(run.record.split.values()) == len(demo.images) - (tied if choice == "skip" else 0)
    page.runner.bar.cancel_button.click()
    wait()
    assert (workers(), list_runs(demo.snapshot()), demo.history.done) == ([], [], [])
    assert "cancelled" in page.runner.banner.text()
    assert page.start_button.isEnabled()


def test_resolving_open_ties_leads_to_their_queue(demo, open_project, empty_window, wait, press):
    page = open_project(demo, "train")
    page.start_button.click()
    wait()
    page.runner.tie_buttons["refuse"].click()
    press("1")
    assert (empty_window.page_name, demo.history.done[0].decisions[0].queue) == ("review", "tie")


def test_stop_keeps_the_best_resume_goes_on_and_closing_asks_and_ends_the_worker(
    trained, open_project, empty_window, qtbot, wait, monkeypatch
):
    page, weights = open_project(trained, "train"), trained.folder / "runs/run-1/best.pt"
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(weights), ""))
    page.weights.file_button.click()
    page.partitions.tick(("near",))
    page.start_button.click()
    qtbot.waitUntil(lambda: bool(page.epochs_seen), timeout=PATIENCE)
    assert empty_window.minimumSizeHint().width() <= 960  # A full HD screen at 200 %.
    page.runner.stop_button.click()
    empty_window.open_page("review")
    wait()
    assert "run-2" in empty_window.banner.text()
    empty_window.open_page("train")
    wait()
    run = page.runs.run
    assert (run.name, run.state, run.has_weights) == ("run-2", "stopped", True)
    assert (run.record.source.without, run.record.settings.weights) == (("far",), str(weights.resolve()))

    page.resume_button.click()
    reached = run.outcome.history[-1].number
    qtbot.waitUntil(lambda: reached + 1 in page.epochs_seen, timeout=PATIENCE)
    assert page.session.edit(lambda: edits.draw(trained, 0, (1, 1, 9, 9), "ring"))
    answer_the_dialog("Keep it running")
    assert not empty_window.close()
    assert workers()
    answer_the_dialog("End it")
    assert empty_window.close()
    assert not workers()
    assert open_run(trained.snapshot(), "run-2").can_resume


def test_a_mistake_is_said_in_place(trained, open_project, wait):
    page = open_project(trained, "train")
    page.name.setText("RUN-1")
    page.start_button.click()
    wait()
    assert "exists already" in page.runner.banner.text()


def test_downloaded_weights_become_the_choice(demo, open_project, wait, tmp_path, monkeypatch):
    monkeypatch.setenv("DSA_REVIEW_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "yolov8n.pt", "w") as archive:
        archive.writestr("data", b"weights")
    page = open_project(demo, "train")
    assert (page.weights.weights, page.weights.note.isVisible()) == (SCRATCH, True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        download = partial(fields.download_weights, source=f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(fields, "download_weights", download)
        for size, weights, said in (("s", SCRATCH, "another computer"), ("n", None, "Saved")):
            (serving := threading.Thread(target=server.handle_request, daemon=True)).start()
            page.size_choice.choose(size)
            page.weights.download_button.click()
            wait()
            serving.join()
            assert page.weights.weights == weights
            assert said in page.runner.banner.text()


def test_the_first_gpu_is_the_default_and_a_study_takes_them_all(qtbot, monkeypatch):
    devices = (Device("cuda:0", "First"), Device("cuda:1", "Second"), Device("cpu", "CPU"))
    monkeypatch.setattr(DeviceField, "_found", Found(devices, "Some advice"))
    one, many = DeviceField(), DeviceField(for_many_models=True)
    for field in (one, many):
        qtbot.addWidget(field)
        field.show()
    assert (one.device, one.advice.text()) == ("cuda:0", "Some advice")
    assert many.chooser.currentText() == "All 2 GPUs at once"
    many.chooser.choose("slurm")
    many.slurm.setText("partition=gpu, hours=2")
    assert many.machines()().cluster.hours == 2


def test_the_pages_do_not_import_torch():
    pages = ", ".join(f"dsa_review.gui.detector.{name}" for name in ("train", "evaluate", "predict", "study"))
    code = f"import sys, {pages}; print(sorted({{'torch', 'ultralytics'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.slow
def test_a_run_is_saved_added_again_and_offered_as_a_start(
    trained, open_project, wait, tmp_path, monkeypatch
):
    page, folders = open_project(trained, "train"), iter([tmp_path, tmp_path / "run-1"])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(next(folders)))
    for pressed in (page.save_button, page.add_button):
        pressed.click()
        wait()
    assert (page.runs.run.name, page.runs.run.record.added) == ("run-1-1", True)
    page.size_choice.choose("m")
    page.weights.chooser.setCurrentText("The run run-1-1")
    assert (page.size_choice.value, page.size_choice.isEnabled()) == ("n", False)
    page.epochs.setValue(1)
    page.start_button.click()
    wait()
    assert (page.runs.run.record.start_run, page.runs.run.outcome.best.map50 > 0.8) == ("run-1-1", True)
