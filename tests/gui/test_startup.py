"""What only a fresh process shows."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.window_driver import launch


@pytest.fixture(scope="module")
def x_display():
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.mark.parametrize("imports", ["cv2, dsa_review.gui.app", "dsa_review.gui.app, cv2"])
def test_opencv_and_qt_start_together_under_x11(x_display, imports):
    """On Linux, cv2 points Qt at its own plugins."""
    script = (
        f"import {imports}\n"
        "from PySide6.QtCore import QTimer\n"
        "from PySide6.QtWidgets import QApplication\n"
        "from dsa_review.gui.main_window import MainWindow\n"
        "MainWindow.paintEvent = lambda window, _: QTimer.singleShot(0, window.close)\n"
        "dsa_review.gui.app.run_window(None)\n"
        "print(QApplication.platformName())"
    )
    environment = os.environ | {"DISPLAY": x_display, "QT_QPA_PLATFORM": "xcb"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout.strip()) == (0, "xcb"), done.stderr


def test_the_command_opens_a_project_without_importing_torch(demo):
    assert launch(demo.folder, runs=1)["imported_torch"] is False
