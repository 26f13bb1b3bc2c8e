"""Times the real window on a project: `python -m tests.benchmarks.window PROJECT`.

It works on a copy of the project's file, on the same disk, and reads the images where they are. Without a
display it paints off screen. The frame rate is taken on the image with the most boxes.
"""

import argparse
import json
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.gui.page_table import PAGES
from tests.support.window_driver import driven, launch

THINKING_SECONDS = 0.15
"""Between two keys: faster than any expert decides."""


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
        driver.press("L")
        driver.press("Z")
        lattice = rate(wheel, (-20, -20, -20, 20, 20, 20))
    return {"boxes_in_view": int(boxes.max()), "zoom_fps": zoom, "pan_fps": pan, "with_lattice_fps": lattice}


def stalls(project):
    """In milliseconds, during each long job of the Review page, and on first opening each other page."""
    with driven(project, opened=False) as driver:
        window, stall = driver.window, driver.longest_stall
        found = {"open": stall(lambda: window.open_project(driver.folder))}
        found["merge settings"] = stall(lambda: window.trigger("merge_settings"))
        merge = driver.page.merge
        other = next(radio for radio in merge.methods.values() if not radio.isChecked())
        found["preview the other method"] = stall(other.click)
        found["apply it"] = stall(merge.apply_button.click)
        found["undo it"] = stall(lambda: window.trigger("undo"))
        found["filter the images"] = stall(lambda: driver.page.images.filter.setText("1"))
        for entry in PAGES:
            if entry.section and entry.name not in window.pages:
                found[f"open {entry.name}"] = stall(lambda entry=entry: window.open_page(entry.name))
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
