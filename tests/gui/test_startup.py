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
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


pytestmark = pytest.mark.slow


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


_TYPIST = """
import subprocess, sys
from tests.support.window_driver import driven
with driven(sys.argv[1]) as driver:
    window, page = driver.window, driver.page
    subprocess.run(["xdotool", "windowfocus", "--sync", str(window.winId())], check=True)

    def strike(keys):
        subprocess.run(["xdotool", "key", keys], check=True)
        driver.idle(0.5)

    strike("11")
    print(page.project.history.done[-1].title)
    region = page.stage.viewport.region
    strike("15")
    print(page.stage.viewport.region == region)
    strike("alt+10")
    print(*page.layers.hidden_labelers)
    strike("ctrl+11")
    print(window.page_name)
"""


@pytest.mark.parametrize("layout", ["be", "fr"])
def test_the_digit_row_works_by_position(x_display, demo, layout):
    """X numbers the keys 1 to 9 as 10 to 18. On these layouts they type & é " and so on, and 6 is a minus."""
    if not (shutil.which("setxkbmap") and shutil.which("xdotool")):
        pytest.skip("setxkbmap and xdotool are not installed")
    environment = os.environ | {"DISPLAY": x_display, "QT_QPA_PLATFORM": "xcb"}
    # The first simulated key replaces the server's keyboard, and with it the layout.
    subprocess.run(["xdotool", "key", "shift"], env=environment, check=True)
    subprocess.run(["setxkbmap", layout], env=environment, check=True)
    done = subprocess.run(
        [sys.executable, "-c", _TYPIST, demo.folder],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout.splitlines() == [f"Answer {demo.classes[1]}", "True", "A", "gallery"], done.stderr
