import gc
import weakref

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QListWidget,
    QTableView,
)

from dsa_review.gui.jobs import Latest
from dsa_review.gui.page_table import PAGES
from dsa_review.model.errors import UserError


def test_a_job_delivers_its_result_or_its_error(window, settle):
    results = []
    window.session.run("Adding", lambda progress: 1 + 1, results.append)
    settle()
    assert results == [2]

    def refuse(progress):
        raise UserError("<b>No</b>")

    window.session.run("Refusing", refuse, results.append)
    settle()
    assert results == [2]
    assert window.banner.text() == "<b>No</b>"
    assert window.job_bar.isHidden()


def test_cancel_stops_a_job(window, settle):
    def endless(progress):
        while True:
            progress("Counting", 0, 1)

    results = []
    window.session.run("Counting", endless, results.append)
    window.job_bar.cancel_button.click()
    settle()
    assert not results
    assert window.job_bar.isHidden()


def test_a_preview_delivers_only_the_newest_result(empty_window, settle):
    latest, results = Latest(empty_window), []
    latest.succeeded.connect(results.append)
    for number in range(4):
        latest.run(lambda progress, number=number: number)
    settle()
    assert results == [3]


def test_the_start_page_opens_the_demo_and_then_lists_it(empty_window, settle, press):
    empty_window.page.buttons["demo"].click()
    settle()
    folder = empty_window.session.project.folder
    assert empty_window.page_name == "overview"
    press("Return")
    assert empty_window.page.place.item.kind == "tie"
    press("Ctrl+W")
    assert empty_window.page_name == "start"
    press("Return")
    settle()
    assert empty_window.session.project.folder == folder


def test_a_folder_without_a_project_is_refused_in_place(empty_window, settle, tmp_path):
    empty_window.open_project(tmp_path)
    settle()
    assert "no project" in empty_window.banner.text()
    assert empty_window.page_name == "start"


def test_a_page_can_refuse_to_close(window, press, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(window.page, "may_close", lambda: False)
        press("Ctrl+W")
        assert not window.close()
    assert window.session.opened is not None


def test_a_large_project_leaves_memory_when_it_is_closed(empty_window, demo, settle, qtbot, monkeypatch):
    monkeypatch.setattr("dsa_review.gui.session._BOXES_WITHOUT_A_THREAD", 0)
    empty_window.open_project(demo.folder)
    settle()
    project = weakref.ref(empty_window.session.project)
    gc.disable()
    try:
        empty_window.trigger("close")
        qtbot.waitUntil(lambda: project() is None)
    finally:
        gc.enable()


def test_the_review_pages_controls_have_accessible_names(window):
    window.trigger("merge_settings")
    kinds = QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QTableView, QListWidget
    controls = [one for kind in kinds for one in window.page.findChildren(kind) if one.isVisible()]
    assert len(controls) > 20
    reachable = [one for one in controls if one.focusPolicy() != Qt.FocusPolicy.NoFocus]
    assert [one for one in reachable if not (one.accessibleName() or one.property("text"))] == []


@pytest.mark.slow
def test_every_page_fits_a_full_hd_screen_at_200_percent(window, settle):
    needs = {}
    for entry in PAGES:
        window.open_page(entry.name)
        settle()
        needs[entry.name] = window.minimumSizeHint().toTuple()
    assert {name: size for name, size in needs.items() if size[0] > 960 or size[1] > 540} == {}
