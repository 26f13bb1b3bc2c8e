import csv
import json

import pytest
from PySide6.QtWidgets import QFileDialog

from dsa_review.consensus.rules import kinds
from dsa_review.detector.runs import open_run
from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.exporting.datasets import build_dataset
from tests.support.builders import final
from tests.support.shapes import write_shapes


@pytest.mark.parametrize("name", ["evaluate", "predict"])
def test_without_a_model_the_page_says_so(demo, open_project, name):
    page = open_project(demo, name)
    assert page._body.currentWidget().title.text() == "No model yet"


def test_evaluating_shows_scores_with_and_without_rules_and_a_false_box_can_be_taken(
    trained, open_project, empty_window, wait, press
):
    test = build_dataset(trained).split("test")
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


def test_a_folder_is_predicted_browsed_and_saved_at_the_sliders_confidence(
    trained, open_project, wait, press, tmp_path, monkeypatch
):
    paths, _ = write_shapes(tmp_path / "new", 4)
    (tmp_path / "new" / "broken.png").write_bytes(b"not a picture")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "new"))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "out"), ""))
    page = open_project(trained, "predict")
    page.folder_button.click()
    page.runner.bar.cancel_button.click()
    wait()
    assert page.result is None
    press("Ctrl+P")
    wait()
    assert "broken.png" in page.runner.banner.text()
    assert page.browser.slider.confidence == open_run(trained.snapshot(), "run-1").outcome.confidence
    press("D")
    assert page.browser.canvas.path.as_posix().endswith(paths[1])
    assert {tag.split()[0] for tag in page.browser.canvas.layers[0].tags} == {"ring", "bar"}

    scores = page.result.found.boxes.score
    page.browser.slider.slider.setValue(int(100 * sorted(scores)[-3]))
    press("Ctrl+S")
    wait()
    saved = json.loads((tmp_path / "out/predictions.json").read_text())["annotations"]
    assert 3 <= len(saved) == (scores >= page.browser.slider.confidence).sum() < len(scores)
    rows = list(csv.DictReader((tmp_path / "out/defects.csv").read_text("utf-8-sig").splitlines()))
    assert sum(int(row["total"] or 0) for row in rows) == len(saved)
    assert len(list((tmp_path / "out/labels").glob("*/0*.txt"))) == len(paths)


def test_predictions_on_the_project_become_a_layer_of_the_review_page(
    trained, open_project, empty_window, wait
):
    trained.image_file(3).write_bytes(b"damaged")
    page = open_project(trained, "predict")
    page.project_button.click()
    wait()
    assert trained.images[3].path in page.runner.banner.text()
    page.review_button.click()
    assert empty_window.page_name == "review"
    layer = empty_window.session.predictions
    assert set(layer.boxes.image[layer.boxes.score >= layer.confidence]) == set(
        range(len(trained.images))
    ) - {3}
