import threading

import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.consensus.rules.files import PRESETS
from dsa_review.importing import draft
from dsa_review.project.project import Project


@pytest.fixture
def page(empty_window, press):
    press("Ctrl+N")
    return empty_window.page


@pytest.fixture
def drop(page, settle):
    def send(*paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(
                QPoint(9, 9),
                Qt.DropAction.CopyAction | Qt.DropAction.MoveAction,
                data,
                Qt.MouseButton.LeftButton,
                Qt.ShiftModifier,
            )
            QApplication.sendEvent(page, event)
            assert event.isAccepted() and event.dropAction() == Qt.DropAction.CopyAction
        settle()

    return send


def test_one_drop_and_one_key_make_the_project(empty_window, page, wafer, demo, drop, press, settle, cells):
    assert not page.create_button.isEnabled()
    drop(wafer / "labels", wafer / "images")
    assert [row[:4] for row in cells(page.labelers)] == [
        [one.name, one.format, "24 of 24", str(len(one.boxes))] for one in demo.labelers
    ]
    assert [row[:2] for row in cells(page.classes.table)] == [
        ["CP", "1"],
        ["MH", "2"],
        ["PCH", "3"],
        ["MD", ""],
    ]
    press("Ctrl+Shift+C")
    settle()
    assert empty_window.page_name == "overview"
    made = Project.open(wafer / "wafer review")
    assert made.evidence.boxes.id.tolist() == demo.evidence.boxes.id.tolist()
    assert (made.classes, made.settings.method, made.settings.rules) == (("CP", "MH", "PCH"), "matched", ())


def test_every_choice_reaches_the_project(
    empty_window, page, wafer, drop, press, settle, pick, click_cell, retype, tmp_path
):
    (wafer / "labels/B/CP/sim_001.xml").unlink()
    drop(wafer / "images", wafer / "labels")
    click_cell(page.labelers, 1, 1)
    press("Space")
    retype("<b>Bob & Co")
    click_cell(page.classes.table, 3, 4)
    next(action for action in page.classes.menu.actions() if action.text() == "The same as PCH").trigger()
    page.classes.menu.close()
    click_cell(page.classes.table, 2, 1)
    page.classes.up.click()
    click_cell(page.classes.table, 0, 1)
    QTest.keyClick(page.classes.table, Qt.Key.Key_Space)
    page.options.method.choose("paper")
    pick(PRESETS["paper"])
    QTest.keyClick(page.options.rules, Qt.Key.Key_End)
    page.options.test.setValue(0)
    page.options.clean.click()
    page.folder.field.setText(f'"{tmp_path / "mine"}"')
    page.create_button.click()
    settle()
    made = Project.open(tmp_path / "mine")
    settings = made.settings
    assert (settings.classes, settings.renames) == (("PCH", "MH"), {"md": "PCH", "cp": ""})
    assert settings.checked_everything == ("<b>Bob & Co",) == made.evidence.labelers[:1]
    assert (settings.method, len(settings.rules), settings.unlabelled_are_clean) == ("paper", 3, True)
    assert made.contents.catalog.split_shares == (85, 15, 0)


def test_a_name_that_is_still_being_typed_counts(empty_window, page, wafer, drop, settle):
    drop(wafer / "images", wafer / "labels/A.json")
    page.rename_button.click()
    QTest.keyClicks(QApplication.focusWidget(), "Ann")
    QTest.mouseClick(page.create_button, Qt.MouseButton.LeftButton)
    settle()
    assert empty_window.session.project.evidence.labelers == ("Ann",)


def test_bad_input_is_said_in_place_and_loses_nothing(
    page, wafer, demo, drop, pick, settle, cells, click_cell, retype
):
    (wafer / "empty.csv").write_text("image,x1\n")
    (wafer / "labels/B/CP/sim_001.xml").write_text("<annotation><obj")
    drop(wafer / "labels/A.json", wafer / "labels/B", wafer / "empty.csv")
    assert page.next_step.text() == "Choose the image folder."
    for folder in ("images", "labels"):
        pick(wafer / folder)
        page.image_folder.choose_button.click()
        settle()
    assert "holds no readable" in page.banner.text()
    assert page.image_folder.path == wafer / "images"
    assert "empty could not be read" in page.next_step.text() and not page.create_button.isEnabled()

    click_cell(page.labelers, 2, 1)
    page.remove_button.click()
    retype("a")
    assert "already a labeler called a" in page.banner.text()
    click_cell(page.labelers, 1, 5)
    assert page.problems.isVisible()
    assert [row[:3] for row in cells(page.problems.table)] == [["Rejected", "B", "CP/sim_001.xml"]]

    page.folder.field.setText(str(demo.folder))
    page.create_button.click()
    settle()
    assert "already holds a project" in page.banner.text()
    assert page.create_button.isEnabled() and len(cells(page.labelers)) == 2


def test_labels_can_be_added_while_the_images_are_read(page, wafer, settle, cells):
    page.choose_images(wafer / "images")
    page.add([wafer / "labels/A.json"])
    settle()
    assert [row[:3] for row in cells(page.labelers)] == [["A", "COCO", "24 of 24"]]


def test_cancel_drops_the_reading_and_what_waits_behind_it(page, wafer, settle, monkeypatch):
    clicked, read = threading.Event(), draft.read_image_folder
    monkeypatch.setattr(draft, "read_image_folder", lambda *given: clicked.wait(10) and read(*given))
    page.choose_images(wafer / "images")
    page.add([wafer / "labels/A.json"])
    page.job_bar.cancel_button.click()
    clicked.set()
    settle()
    assert (page.draft.images, page.draft.entries) == (None, ())
    assert page.next_step.isVisible() and not page.banner.text()
