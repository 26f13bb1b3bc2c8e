"""Walks through the job in the real window and saves the manual's pictures.

python -m docs.make_screenshots [--no-model]

It trains a small model on the way, which takes a few minutes on a CPU.
"""

import os
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from dsa_review.demo.project import open_demo
from dsa_review.gui.app import configure
from dsa_review.gui.main_window import MainWindow
from dsa_review.gui.requests import ImportPaths, ShowQueue
from tests.support.window_driver import SIZE, Driver

PICTURES = Path(__file__).parent / "images"
IMAGES, MINUTES = 80, 4


def walk(window, folder, with_model):
    driver = Driver(window)

    def do(*steps):
        for step in steps:
            driver.press(step) if isinstance(step, str) else step()
            driver.settle()

    def save(name):
        driver.idle(1)
        driver.settle()
        window.grab().save(str(PICTURES / f"{name}.png"))

    demo = open_demo(folder / "simulated", IMAGES)
    do(
        lambda: window.open_page(
            "new", ImportPaths([demo.image_root, *sorted((demo.folder / "labels").iterdir())])
        )
    )
    save("import")

    demo.change_settings("Start without rules", rules=())
    do(lambda: window.session.set_project(demo), window.measurer.start)
    save("overview")
    do("Return", "Return", "P", "Return", "P")
    save("rules")
    do("Return", window.measurer.start, window.examiner.start, "Ctrl+Shift+A", window.banner.clear)
    save("gallery")
    do("Ctrl+1", lambda: window.session.send(ShowQueue("tie")), *["Space"] * 5)
    save("review")
    do("Ctrl+Shift+A", "Return", "Ctrl+4")
    save("insights")
    while window.session.project.queues["tie"]:
        do(lambda: window.session.send(ShowQueue("tie")), "Return")
    if with_model:
        do("Ctrl+5", lambda: window.page.minutes.setValue(MINUTES), lambda: window.page.start_button.click())
        do("Ctrl+7", lambda: window.page.project_button.click())
        save("inspect")


def main():
    app = QApplication([])
    configure(app)
    with tempfile.TemporaryDirectory(prefix="wafer-") as scratch:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, scratch)
        os.environ["LOGNAME"] = os.environ["USERNAME"] = "demo"
        window = MainWindow()
        window.examiner.is_automatic = False
        window.resize(*SIZE)
        window.show()
        window.activateWindow()
        walk(window, Path(scratch), "--no-model" not in sys.argv)
        window.close()


if __name__ == "__main__":
    main()
