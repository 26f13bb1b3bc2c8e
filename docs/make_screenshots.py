"""Walks through the job in the real window and saves the manual's pictures.

python -m docs.make_screenshots

It trains a small model on the way, which takes a few minutes on a CPU.
"""

import os
import tempfile
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from dsa_review.demo.project import open_demo
from dsa_review.gui.app import configure
from dsa_review.gui.main_window import MainWindow
from dsa_review.gui.requests import ImportPaths
from tests.support.window_driver import SIZE, Driver

PICTURES = Path(__file__).parent / "images"
IMAGES, EPOCHS = 60, 12


def walk(window, folder):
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
    do(lambda: window.session.set_project(demo), "Ctrl+3", "P", "P")
    save("rules")
    do("Ctrl+Z")
    do(lambda: window.session.set_project(open_demo(demo.folder)), "Space", "Space")
    save("review")
    do("B")
    save("side-by-side")
    do("B", "Ctrl+4")
    save("insights")
    do("Ctrl+1")
    while window.session.project.queues["tie"]:
        do("Return")
    do("Ctrl+E")
    save("export")
    do("Ctrl+5", lambda: window.page.epochs.setValue(EPOCHS), lambda: window.page.start_button.click())
    save("train")
    do(lambda: window.page.evaluate_button.click())
    save("evaluate")
    do("Ctrl+7", lambda: window.page.project_button.click())
    save("predict")


def main():
    app = QApplication([])
    configure(app)
    with tempfile.TemporaryDirectory(prefix="wafer-") as scratch:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, scratch)
        os.environ["LOGNAME"] = os.environ["USERNAME"] = "demo"
        window = MainWindow()
        window.resize(*SIZE)
        window.show()
        window.activateWindow()
        walk(window, Path(scratch))
        window.close()


if __name__ == "__main__":
    main()
