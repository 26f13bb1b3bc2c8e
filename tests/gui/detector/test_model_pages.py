import csv
import json

import pytest
from PySide6.QtWidgets import QFileDialog

from dsa_review.consensus.rules import kinds
from dsa_review.detector.runs import open_run
from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.exporting.datasets import build_dataset
from dsa_review.project.project import Project
from dsa_review.reports.overview import work_steps
from tests.support.builders import final
from tests.support.shapes import write_shapes


@pytest.mark.parametrize("name", ["evaluate", "predict"])
def test_without_a_model_the_page_says_so(demo, open_project, name):
    page = open_project(demo, name)
    assert page._body.currentWidget().title.text() == "No model yet"


def test_evaluating_shows_scores_with_and_without_rules_and_a_false_box_can_be_taken(
    trained, open_project, empty_window, wait, press
):
    test = build_dataset(trained.snapshot()).split("test")
    ring = int(test.boxes.label.argmin())
    image, labels = trained.index_of[test.images[test.boxes.image[ring]].path], len(final(trained))
    edits.reject(trained, [BoxRef(image, int(test.boxes.id[ring]))])
    open_project(trained, "train").evaluate_button.click()
    wait()
    page = empty_window.page
    plain = page.results[False].scores
    assert plain.map50.value > 0.7
    assert [page.scores.text(row, 1) for row in range(3)] == [
        str(one) for one in (plain.map50, plain.classes["ring"].ap50, plain.classes["bar"].ap50)
    ]
    assert "labels have changed" in page.notes.text()
    assert set(page.curves.lines) == {"ring", "bar"}
    assert int(page.confusion.text(2, 0)) >= 1

    page.confusion.entered_cell.emit(2, 0)
    gallery = empty_window.page
    assert len(gallery.sheet) == int(page.confusion.text(2, 0))
    gallery.grid.select(
        next(row for row in range(len(gallery.sheet)) if gallery.sheet.place(row).image == image)
    )
    press("Return")
    assert len(final(trained)) == labels
    assert trained.history.done[-1].decisions[0].queue == "missed"

    empty_window.open_page("evaluate")
    assert "has changed" in page.runner.banner.text()
    page.slider.slider.setValue(100)
    wait()
    page.missed_button.click()
    assert len(gallery.sheet) == len(test.boxes) - 1

    no_bars = kinds.RemoveBySize(classes=("bar",), size=10_000)
    empty_window.session.edit(lambda: trained.change_settings("Rule", rules=(no_bars,)))
    page.dataset.choose("A")
    empty_window.trigger("evaluate")
    wait()
    assert float(page.scores.text(2, 1)[:5]) > 0.7
    assert float(page.scores.text(2, 2)[:5]) == 0
    assert page.scores.model().columns[2] == "AP@0.5 + rules"


def test_a_lot_is_inspected_corrected_saved_and_kept(
    trained, open_project, empty_window, wait, press, tmp_path, monkeypatch
):
    write_shapes(tmp_path / "new", 6)
    (tmp_path / "new" / "broken.png").write_bytes(b"not a picture")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "new"))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "out"), ""))
    trained.change_settings("Rule", rules=(kinds.RemoveBySize(classes=("bar",), size=10_000),))
    page = open_project(trained, "predict")
    press("Ctrl+P")
    wait()
    assert [one.file for one in page.not_judged.rows] == ["broken.png"]
    assert page.slider.confidence == open_run(trained.snapshot(), "run-1").outcome.confidence
    assert "cannot tell far and near apart" in page.finding.text()

    def counts():
        wait()
        return [int(page.result.classes.text(row, 0)) for row in range(2)]

    rings, bars = counts()
    assert rings >= 5 and bars == 0 and page.with_rules.isChecked()
    page.with_rules.click()
    bars = counts()[1]
    assert bars >= 5

    page.result.classes.entered_cell.emit(0, 0)
    assert page.tabs.currentWidget() is page.gallery and len(page.gallery.grid.crops) == rings
    press("X")
    press("2")
    press("Return")
    assert counts() == [rings - 2, bars + 1]
    assert f"reviewed 2 of the {rings + bars - 1} defects" in page.result.findings.text()
    press("O")
    page.images.canvas.reshaped.emit((1.0, 1.0, 30.0, 30.0))
    press("W")
    page.images.canvas.drawn.emit((70.0, 1.0, 80.0, 9.0))
    assert counts() == [rings - 1, bars + 1]
    press("Ctrl+Z")
    assert counts() == [rings - 2, bars + 1] and trained.history.done[-1].title == "Rule"

    press("Ctrl+S")
    wait()
    saved = json.loads((tmp_path / "out/predictions.json").read_text())["annotations"]
    assert len(saved) == rings + bars - 1 and [1, 1, 29, 29] in [box["bbox"] for box in saved]
    rows = list(csv.DictReader((tmp_path / "out/defects.csv").read_text("utf-8-sig").splitlines()))
    assert sum(int(row["total"] or 0) for row in rows) == len(saved)

    page = open_project(Project.open(trained.folder), "predict")
    assert counts() == [rings - 2, bars + 1] and not page.with_rules.isChecked()
    page.slider.slider.setValue(100)
    assert sum(counts()) == 3
    empty_window.session.edit(lambda: page.project.change_settings("No rule", rules=()))
    wait()
    page.runner.banner.step_button.click()
    wait()
    assert not page.state.inspection.record.model.rules and not page.runner.banner.text()


def test_predictions_on_the_project_become_a_layer_of_the_review_page(
    trained, open_project, empty_window, wait
):
    trained.image_file(3).write_bytes(b"damaged")
    page = open_project(trained, "predict")
    page.project_button.click()
    wait()
    assert [one.file for one in page.not_judged.rows] == [trained.images[3].path]
    page.show_on_review_page()
    assert empty_window.page_name == "review"
    assert set(empty_window.session.predictions.boxes.image) == set(range(len(trained.images))) - {3}
    steps = {step.title: step for step in work_steps(trained)}
    assert steps["Inspect"].state == "done" and steps["Next batch"].page == "batches"


def test_batches_offers_a_model_that_was_trained_after_its_first_visit(
    trained, open_project, empty_window, wait
):
    aside = (trained.folder / "runs").rename(trained.folder / "aside")
    page = open_project(trained, "batches")
    assert not page.propose_button.isVisible()
    empty_window.open_page("overview")
    aside.rename(trained.folder / "runs")
    empty_window.open_page("batches")
    wait()
    assert page.propose_button.isVisible()


def test_an_evaluation_comes_back_after_a_restart_and_can_be_saved(
    trained, open_project, wait, press, tmp_path, monkeypatch
):
    page = open_project(trained, "evaluate")
    assert not page.results
    page.start_button.click()
    wait()
    scores = page.shown.scores
    assert open_project(Project.open(trained.folder), "evaluate").shown.scores == scores
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "scores.html"), ""))
    press("Ctrl+S")
    wait()
    assert str(scores.map50) in (tmp_path / "scores.html").read_text("utf-8")
