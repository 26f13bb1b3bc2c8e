import csv

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QScrollArea

from dsa_review.editing import edits
from dsa_review.experiments.study import last_study
from dsa_review.model.boxes import Boxes
from tests.support.shapes import labeler, shapes_project


@pytest.mark.slow
def test_the_settings_of_each_tab_do_not_scroll_where_there_is_room(demo, open_project, qtbot):
    page = open_project(demo, "study")
    page.window().resize(1366, 768)
    for number, tab in enumerate((page.comparison, page.audit, page.label_once)):
        page.tabs.setCurrentIndex(number)
        (area,) = (one for one in tab.findChildren(QScrollArea) if one.isAncestorOf(tab.weights_note))
        area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # As it is for a moment.
        qtbot.wait(100)  # A layout settles over several events.
        assert area.verticalScrollBar().maximum() == 0, number


def test_a_cancelled_study_resumes_after_reopening_and_its_cells_open(
    trained, pretrained, open_project, qtbot, wait, press, tmp_path, monkeypatch
):
    tab = open_project(trained, "study").comparison
    tab.epochs.setValue(1)
    tab.start_button.click()
    qtbot.waitUntil(lambda: "3 of 3 models to train: about" in tab.runner.banner.text(), timeout=300_000)
    press("Ctrl+.")
    wait()
    assert not [child for child in psutil.Process().children() if "--worker" in child.cmdline()]

    tab = open_project(trained, "study").comparison
    assert (tab.start_button.text(), tab.epochs.value()) == ("Resume the study", 1)
    tab.start_button.click()
    wait()
    assert tab.start_button.text() == "Run the study"

    tab = open_project(trained, "study").comparison
    table, study = tab.heat_map.table, last_study(trained.snapshot())
    names = table.model().rows
    assert names == ["", "A", "combined", "final", "", "A"]
    assert table.text(5, 2).startswith("1.00")
    tab.heat_map.figure_choice.choose((None, True))
    cell = study.cell("model", study.sources[2], study.sources[0])
    assert table.text(3, 0).startswith(f"{cell.scores.map50_95.value:.2f}")
    table.setFocus()
    table.set_current(3, 0)
    assert tab.heat_map.classes.text(1, 1) == str(cell.scores.classes["ring"].ap50)
    press("Return")
    wait()
    assert tab.browser.isVisible()
    assert len(tab.browser.canvas.layers) > 1 and all(len(layer.xyxy) for layer in tab.browser.canvas.layers)
    press("Esc")
    assert table.hasFocus()

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "study.csv"), ""))
    tab.save_button.click()
    wait()
    rows = list(csv.DictReader((tmp_path / "study.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 3 * len(study.cells)
    tab.session.edit(lambda: edits.draw(trained, 0, (1, 1, 9, 9), "ring"))
    wait()
    assert "have changed" in tab.runner.banner.text()


def test_an_audit_fills_the_queues_and_changes_no_label(
    pretrained, open_project, empty_window, wait, press, tmp_path
):
    def with_a_false_box(paths, truth):
        false = truth[:1].with_columns(xyxy=truth.xyxy[:1] * 0 + (88, 88, 96, 96), image=truth.image[:1] + 5)
        return [labeler("A", paths, Boxes.concat([truth, false]))]

    project = shapes_project(tmp_path / "audited", 30, with_a_false_box)
    page = open_project(project, "study")
    page.audit.epochs.setValue(1)
    empty_window.trigger("audit")
    wait()
    assert not project.history.done
    assert page.audit.counts["false"].text() == str(len(project.queues["false"]))
    page.audit.steps["false"][1].click()
    assert empty_window.page.sheet.place(0).box == (88, 88, 96, 96)
    press("Return")
    assert project.history.done[-1].decisions[0].kind == "reject"


def test_a_stand_in_joins_only_when_ticked_and_adopted(
    pretrained, open_project, empty_window, wait, tmp_path
):
    def labelers(paths, truth):
        return [labeler("A&B", paths, truth, saw=range(0, len(paths), 2)), labeler("all", paths, truth)]

    project = shapes_project(tmp_path / "dealt", 40, labelers)
    tab = open_project(project, "study").label_once
    tab.epochs.setValue(1)
    empty_window.trigger("label_once")
    wait()
    assert [(tick.isChecked(), tick.isEnabled()) for tick in tab.ticks.values()] == [
        (True, True),
        (False, False),
    ]
    assert len(project.labelers) == 2
    for ticked, models in ((True, ["A&B (model)"]), (False, [])):
        tab.ticks["A&B"].setChecked(ticked)
        tab.adopt_button.click()
        wait()
        assert [one.name for one in project.labelers if one.is_model] == models
