"""Fixtures for tests that drive the real window."""

import os
import shutil
import threading

import platformdirs
import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEvent, QSettings
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.demo.project import open_demo
from dsa_review.gui.app import configure
from dsa_review.gui.jobs import jobs_are_running
from dsa_review.gui.main_window import MainWindow
from dsa_review.project.project import Project

__all__ = ["demo", "demo_template", "empty_window", "own_folders", "press", "settle", "window"]


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """Keeps the user's preferences, data and log out of reach."""
    home = tmp_path_factory.mktemp("home")
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home))
    for kind in ("data", "log", "cache"):
        monkeypatch.setattr(platformdirs, f"user_{kind}_path", lambda *_, kind=kind, **__: home / kind)
    return home


@pytest.fixture(scope="session")
def demo_template(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "demo template"
    project = open_demo(folder)
    project.snapshot().measurements.measure_missing()  # Or every window would, in the background.
    return project.folder


@pytest.fixture
def demo(demo_template, tmp_path):
    """A fresh copy of the default demo, open."""
    return Project.open(shutil.copytree(demo_template, tmp_path / "demo"))


@pytest.fixture
def empty_window(qtbot, qapp, own_folders):
    """The main window on its start page. The test fails if a thread outlives it."""
    if qapp.applicationName() != "DSA Review":
        configure(qapp)
    threads = set(threading.enumerate())
    window = MainWindow()
    window.examiner.is_automatic = False  # Or suggestions would change in the middle of a test.
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    yield window
    assert window.close()
    qtbot.waitUntil(lambda: not jobs_are_running())
    window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    started = set(threading.enumerate()) - threads
    assert not [thread for thread in started if not thread.name.startswith("Dummy")]


@pytest.fixture
def window(empty_window, demo):
    """The main window on the demo's Review page."""
    empty_window.session.set_project(demo)
    empty_window.open_page("review")
    QApplication.processEvents()
    return empty_window


@pytest.fixture
def press(empty_window):
    """press("Ctrl+Z", "1") sends keys to whatever has the focus, as a keyboard does."""

    def send(*keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            target = QApplication.focusWidget() or empty_window
            QTest.keyClick(target, combination.key(), combination.keyboardModifiers())
            QApplication.processEvents()

    return send


@pytest.fixture
def settle(qtbot):
    """settle() waits until every job has ended and delivered."""
    return lambda timeout=60_000: qtbot.waitUntil(lambda: not jobs_are_running(), timeout=timeout)
