"""Times the real window on a project: `python -m tests.benchmarks.window PROJECT`.

It works on a copy of the project's file, on the same disk, and reads the images where they are. Without a
display it paints off screen. The frame rate is taken on the image with the most boxes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEvent, QEventLoop, QObject, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.gui.app import configure
from dsa_review.gui.jobs import jobs_are_running
from dsa_review.gui.main_window import MainWindow
from dsa_review.model.places import PROJECT_FILE

SIZE = 1366, 768
THINKING_SECONDS = 0.15
"""Between two keys: faster than any expert decides."""

_LAUNCH = """
import os, sys
from PySide6.QtCore import QSettings
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv[1])
from dsa_review.gui.canvas.view import Canvas
paint = Canvas.paintEvent
def painted(canvas, event):
    paint(canvas, event)
    if canvas.picture and canvas.window().session.is_ready:
        print("torch" in sys.modules, flush=True)
        os._exit(0)
Canvas.paintEvent = painted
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
    """From starting the process to the first question painted on its image."""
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
        window.resize(*SIZE)
        window.show()
        window.activateWindow()
        QTest.qWaitForWindowActive(window)
        driver = Driver(window)
        driver.folder = folder
        if opened:
            window.open_project(folder)
            driver.settle()
            driver.idle(1)
            driver.settle()
        try:
            yield driver
        finally:
            window.close()
            window.deleteLater()
            app.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _spread(times):
    if not times:
        return {"presses": 0}
    median, slow = np.percentile(times, (50, 95)).round(1).tolist()
    return {"presses": len(times), "median_ms": median, "p95_ms": slow}


def decisions(project, presses=100):
    """From Enter to the next item painted, with the decision on disk. After the ties, the other queues."""
    with driven(project) as driver:
        place, log, times = driver.page.place, driver.page.project.history.log, []
        lines = len(log)
        while len(times) < presses and (place.item or place.next_queue()):
            if place.item:
                times.append(driver.timed(lambda: driver.press("Return")))
            else:
                driver.press("Q")
            driver.idle(THINKING_SECONDS)
        assert len(log) == lines + len(times)
    return _spread(times)


def next_image(project, presses=60):
    with driven(project) as driver:
        driver.window.session.show_image(0)
        times = []
        for _ in range(min(presses, len(driver.page.project.images) - 1)):
            driver.idle(THINKING_SECONDS)
            times.append(driver.timed(lambda: driver.press("D")))
    return _spread(times)


def frames(project, count=90):
    """Frames a second under the wheel and under a drag, with the whole of the densest image in view."""
    with driven(project) as driver:
        boxes = np.bincount(driver.page.project.evidence.boxes.image)
        driver.window.session.show_image(int(boxes.argmax()))
        driver.idle(0.5)
        canvas = driver.page.stage.canvas
        middle, none = canvas.rect().center(), Qt.KeyboardModifier.NoModifier

        def wheel(turn):
            at, idle = QPointF(middle), (Qt.MouseButton.NoButton, none, Qt.ScrollPhase.NoScrollPhase, False)
            QApplication.sendEvent(canvas, QWheelEvent(at, at, QPoint(), QPoint(0, turn), *idle))

        def rate(act, steps):
            times = [driver.timed(lambda step=step: act(step)) for step in islice(cycle(steps), count)]
            return round(1000 / float(np.mean(times)))

        zoom = rate(wheel, (-20, -20, -20, 20, 20, 20))
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, none, middle)
        pan = rate(lambda step: QTest.mouseMove(canvas, middle + QPoint(step, step)), (8, 16, 8, 0))
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, none, middle)
    return {"boxes_in_view": int(boxes.max()), "zoom_fps": zoom, "pan_fps": pan}


def stalls(project):
    """In milliseconds, during each long job of the Review page, and on first opening each other page."""
    with driven(project, opened=False) as driver:
        window, stall = driver.window, driver.longest_stall
        found = {"open": stall(lambda: window.open_project(driver.folder))}
        found["load the other pages"] = stall(lambda: driver.idle(1))
        found["merge settings"] = stall(lambda: window.trigger("merge_settings"))
        merge = driver.page.merge
        other = next(radio for radio in merge.methods.values() if not radio.isChecked())
        found["preview the other method"] = stall(other.click)
        found["apply it"] = stall(merge.apply_button.click)
        found["undo it"] = stall(lambda: window.trigger("undo"))
        found["filter the images"] = stall(lambda: driver.page.images.filter.setText("1"))
        for name, page_button in window.side_bar.buttons.items():
            if name != "review":
                found[f"open {name}"] = stall(page_button.click)
    return found


MEASURES = {measure.__name__: measure for measure in (launch, decisions, next_image, frames, stalls)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--only", choices=MEASURES, nargs="+", default=list(MEASURES))
    options = parser.parse_args()
    for name in options.only:
        print(name, json.dumps(MEASURES[name](options.project)), flush=True)


if __name__ == "__main__":
    main()
