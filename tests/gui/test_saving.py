"""Trouble with files and faults in the program lose no work, and leave the window usable."""

import sys
import threading

from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog

from dsa_review.editing import edits
from dsa_review.gui.crashes import log_file
from dsa_review.project.project import Project


def test_a_failed_save_is_said_and_can_be_repeated(window, press, demo):
    page, away = window.page, demo.folder.with_name("away")
    item = page.place.item
    demo.folder.rename(away)
    press("1")
    assert window.banner.text().startswith("Not saved")
    assert window.saved_label.text() == "Last change not saved"
    assert page.place.item == item
    assert not demo.history.done
    away.rename(demo.folder)
    press("1")
    assert (window.banner.text(), window.saved_label.text()) == ("", "All saved")
    assert len(Project.open(demo.folder).history.done) == 1


def test_another_programs_decision_shows_and_takes_no_key_meant_for_it(window, press, settle, demo):
    page, other = window.page, Project.open(demo.folder)
    settle()
    ties = len(page.place.queue)
    edits.decide(other, [(page.place.item, "CP")])
    window.watcher.look()
    settle()
    assert page.question.heading.text() == f"{ties - 1} open"
    press("2")
    assert len(demo.history.done) == 1


def test_missing_images_show_their_boxes_and_can_be_located(empty_window, demo, qtbot, monkeypatch, tmp_path):
    moved = demo.image_root.rename(tmp_path / "moved")
    empty_window.session.set_project(demo)
    empty_window.open_page("review")
    stage = empty_window.page.stage
    qtbot.waitUntil(stage.banner.isVisible)
    assert any(len(layer.xyxy) for layer in stage.canvas.layers)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(moved))
    stage.banner.step_button.click()
    qtbot.waitUntil(lambda: stage.canvas.picture is not None)
    assert stage.banner.isHidden()
    assert Project.open(demo.folder).image_root == moved


def test_an_unexpected_error_is_shown_and_logged(window, press, demo, monkeypatch):
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    window.crashes.install()
    with monkeypatch.context() as broken:
        broken.setattr(edits, "decide", lambda *_: 1 / 0)
        press("1")
    assert "ZeroDivisionError" in window.banner.text()
    assert "Traceback" in log_file().read_text(encoding="utf-8")
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toLocalFile()) or True)
    window.trigger("log")
    assert opened == [log_file().as_posix()]
    press("1")
    assert len(demo.history.done) == 1
