"""Starts the real window on a copy of a project, sends it input, and waits for what it paints."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEvent, QEventLoop, QObject, QSettings, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.gui.app import configure
from dsa_review.gui.jobs import jobs_are_running
from dsa_review.gui.main_window import MainWindow
from dsa_review.model.places import PROJECT_FILE
from dsa_review.project.project import Project

SIZE = 1366, 768
MEASURED_UP_TO = 500

_LAUNCH = """
import faulthandler, os, sys
faulthandler.dump_traceback_later(120, exit=True)
from PySide6.QtCore import QSettings, QTimer
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv[1])
from dsa_review.gui.canvas.view import Canvas
paint = Canvas.paintEvent
def painted(canvas, event):
    paint(canvas, event)
    if canvas.picture and canvas.window().session.is_ready:
        print("torch" in sys.modules, flush=True)
        os._exit(0)
Canvas.paintEvent = painted
from dsa_review.gui.overview import StepRow
StepRow.paintEvent = lambda row, _: QTimer.singleShot(0, lambda: row.window().open_page("review"))
from dsa_review.__main__ import main
main()
"""


@contextmanager
def copied(project):
    project = Path(project).resolve()
    with tempfile.TemporaryDirectory(dir=project.parent) as folder:
        shutil.copy(project / PROJECT_FILE, folder)
        yield Path(folder)


def launch(project, runs=5):
    """From starting the process through the overview to the first question painted on its image."""
    seconds = []
    with copied(project) as folder:
        for _ in range(runs):
            began = time.perf_counter()
            command = [sys.executable, "-c", _LAUNCH, str(folder)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                imported_torch = {"True": True, "False": False}[process.stdout.readline().strip()]
                seconds.append(time.perf_counter() - began)
    return {"median_s": round(float(np.median(seconds)), 2), "imported_torch": imported_torch}


class Driver(QObject):
    """Sends input to the window, and waits for what it paints."""

    def __init__(self, window):
        super().__init__()
        self.window, self._painted, self._watched = window, False, None

    @property
    def page(self):
        return self.window.pages["review"]

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint and watched.picture:
            self._painted = True
        return False

    def idle(self, seconds):
        loop = QEventLoop()
        QTimer.singleShot(round(seconds * 1000), loop.quit)
        loop.exec()

    def settle(self):
        self.idle(0.05)
        while jobs_are_running():
            self.idle(0.05)
        self.settled_at = time.perf_counter()

    def press(self, key):
        combination = QKeySequence(key)[0]
        target = QApplication.focusWidget() or self.window
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def timed(self, act):
        """Milliseconds until the canvas has been painted with its image."""
        if self._watched is not (canvas := self.page.stage.canvas):
            self._watched = canvas
            canvas.installEventFilter(self)
        self._painted, began = False, time.perf_counter()
        act()
        while not self._painted:
            QApplication.processEvents()
            if time.perf_counter() - began > 30:
                raise RuntimeError(f"Nothing was painted. {self.window.banner.text()}")
        return 1000 * (time.perf_counter() - began)

    def longest_stall(self, act):
        """The longest gap in a 5 ms timer, from the act until its jobs have ended."""
        ticks, timer = [time.perf_counter()], QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start()
        act()
        self.settle()
        self.idle(0.2)
        timer.stop()
        return round(1000 * max(after - before for before, after in pairwise(ticks)))


@contextmanager
def driven(project, opened=True):
    app = QApplication.instance() or QApplication([])
    if app.applicationName() != "DSA Review":
        configure(app)
    with copied(project) as folder:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))
        window = MainWindow()
        # `settle` would wait for these two. The benchmark of jobs times them on their own.
        window.examiner.is_automatic = False
        window.measurer.is_automatic = len(Project.open(folder).images) <= MEASURED_UP_TO
        window.resize(*SIZE)
        window.show()
        window.activateWindow()
        QTest.qWaitForWindowActive(window)
        driver = Driver(window)
        driver.folder = folder
        if opened:
            window.open_project(folder)
            driver.settle()
            window.open_page("review")
            driver.idle(1)
            driver.settle()
        try:
            yield driver
        finally:
            window.close()
            window.deleteLater()
            app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
