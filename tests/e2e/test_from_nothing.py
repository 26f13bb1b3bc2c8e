"""Bare images in, classes typed, boxes drawn and images marked done by keyboard, a YOLO folder out."""

import numpy as np
import pytest
import yaml
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.demo.layout import CLASSES, plan_wafer
from dsa_review.demo.wafer import write_wafer
from dsa_review.gui.requests import ImportPaths
from dsa_review.project.states import ImageState
from tests.support.label_sets import LabelSet, by_image


@pytest.mark.slow
def test_from_bare_images_to_a_yolo_folder(empty_window, press, settle, qtbot, tmp_path):
    window, plan = empty_window, plan_wafer(6, 0)
    window.examiner.is_automatic = True
    truth = LabelSet((), (), None, by_image(plan.truth, plan.images, CLASSES))
    window.open_page("new", ImportPaths([write_wafer(tmp_path / "wafer", images=6).images]))
    settle()
    for name in CLASSES:
        window.page.classes.add_button.click()
        QTest.keyClicks(QApplication.focusWidget(), name)
        press("Return")
    window.page.create_button.click()
    settle()
    project = window.session.project
    qtbot.waitUntil(lambda: bool(project.queues["unreviewed"]), timeout=60_000)
    settle()
    window.examiner.is_automatic = False  # Or a question could change between looking and pressing.
    press("Ctrl+1")

    place, answers, finished = window.page.place, 0, 5
    while (project.queues.states == ImageState.DONE).sum() < finished:
        item = place.item
        if item is None or item.kind == "unreviewed":
            press("G")
        elif name := truth.expert(item.image, item.box):
            press(str(project.classes.index(name) + 1))
            answers += 1
        else:
            press("X")
        settle()

    press("Ctrl+E")
    settle()
    out = window.page.folder.path
    press("Return")
    settle()
    assert list(yaml.safe_load((out / "data.yaml").read_text(encoding="utf-8"))["names"].values()) == list(
        CLASSES
    )
    assert len(list(out.glob("images/*/*.png"))) == finished
    boxes = np.concatenate([np.array(file.read_text().split(), float) for file in out.glob("labels/*/*.txt")])
    assert len(boxes) // 5 == answers > 5
