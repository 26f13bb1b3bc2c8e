"""The window's long jobs on a project's files: `python -m tests.benchmarks.window_jobs PROJECT`.

Each has its time and the window's longest stall meanwhile.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from PySide6.QtWidgets import QFileDialog

from dsa_review.gui.requests import ImportPaths
from dsa_review.project.project import Project
from tests.support.window_driver import MEASURED_UP_TO, driven


def jobs(project, with_model):
    given, seconds, stalls = Project.open(project), {}, {}
    sources = [given.image_root, *dict.fromkeys(Path(labeler.source) for labeler in given.labelers)]
    with driven(project, opened=False) as driver:
        window, folder = driver.window, driver.folder

        def page(name):
            opened = window.open_page(name)
            driver.settle()
            driver.idle(1)
            driver.settle()
            return opened

        def job(name, act):
            began = time.perf_counter()
            stalls[name] = driver.longest_stall(act)
            seconds[name] = round(driver.settled_at - began, 1)

        new = page("new")
        job("read the files", partial(new.receive, ImportPaths(sources)))
        new.folder.field.setText(str(folder / "new"))
        if given.settings.rules:
            new.options.rules.choose("paper")
        job("create the project", new.create_button.click)
        assert len(window.session.project.evidence.boxes) == len(given.evidence.boxes)

        if len(given.images) <= MEASURED_UP_TO:
            job("measure the holes", window.measurer.start)
            job("examine", window.examiner.start)
        job("compare the labelers", partial(window.open_page, "insights"))
        with patch.object(QFileDialog, "getExistingDirectory", return_value=str(folder)):
            job("feedback", window.page.handlers["save_feedback"])
        assert (folder / "feedback" / "guide.html").exists()

        export = page("export")
        export.folder.field.setText(str(folder / "out"))
        job(
            "export",
            (export.prompt.buttons["suggested"] if export.prompt.isVisible() else export.export_button).click,
        )
        assert (folder / "out" / "data.yaml").exists()
        with patch.object(QFileDialog, "getSaveFileName", return_value=(str(folder / "report.html"), "")):
            job("report", export.handlers["save_report"])
        assert (folder / "report.html").exists()
        job("look for new images", page("labelers").handlers["add_images"])

        if with_model:
            train = page("train")
            train.epochs.setValue(1)
            train.start_button.click()
            driver.settle()
            job("train an epoch", train.runner.tie_buttons["suggested"].click)
            job("evaluate", page("evaluate").start)
            predict = page("predict")
            job("predict", predict.project_button.click)
            assert predict.lot
    return seconds, stalls


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--with-model", action="store_true", help="Also train, evaluate and predict.")
    options = parser.parse_args()
    for title, found in zip(("job_s", "job_stalls"), jobs(options.project, options.with_model), strict=True):
        print(title, json.dumps(found))
