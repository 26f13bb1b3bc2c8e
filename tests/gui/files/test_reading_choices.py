"""What the user says about how label files are read, in the window."""

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.consensus.settings import Settings
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import Source, read_image_folder, read_sources
from dsa_review.model.errors import no_progress
from dsa_review.project.project import Project
from tests.formats.samples import coco, noise, rows, save, voc, write


@pytest.fixture
def images(tmp_path):
    for seed, stem in enumerate("abc"):
        save(tmp_path / f"images/{stem}.png", noise(seed, (100, 200)))
    return tmp_path / "images"


@pytest.fixture
def page(empty_window, press, images, settle):
    press("Ctrl+N")
    empty_window.page.choose_images(images)
    settle()
    return empty_window.page


def test_the_import_page_shows_and_changes_how_columns_are_read(
    page, tmp_path, settle, cells, click_cell, press
):
    def choose(row, title):
        click_cell(page.columns.table, row, 0)
        next(action for action in page.columns.menu.actions() if action.text() == title).trigger()
        settle()

    page.add([write(tmp_path / "x.csv", "image,seat,Art,x,y,w,h\na,ann,CP,20,10,40,40\na,bo,CP,21,10,40,40")])
    settle()
    assert page.columns.isVisible() and "no column for label" in page.banner.text()
    choose(2, "The class")
    assert [row[0] for row in cells(page.labelers)] == ["ann", "bo"]
    assert cells(page.columns.table)[1:3] == [["seat", "▾ The labeler"], ["Art", "▾ The class"]]
    choose(1, "Not used")
    assert [row[:4] for row in cells(page.labelers)] == [["x", "CSV", "1 of 3", "2"]]

    page.add([write(tmp_path / "y/L/a.txt", "1 .2 .3 .2 .4").parent])
    settle()
    assert page.columns.classes.isVisible() and not page.create_button.isEnabled()
    QTest.keyClicks(QApplication.focusWidget(), "MH, CP")
    press("Return")
    settle()
    folder = page.folder.path
    page.create_button.click()
    settle()
    yolo, table = Project.open(folder).labelers
    assert (rows(yolo), yolo.reading.classes) == ([("a.png", "CP", 20, 10, 60, 50)], ("MH", "CP"))
    assert table.reading.columns == {"Art": "class", "seat": "ignore"}


def test_a_project_can_start_from_images_and_a_typed_class(page, settle, press):
    assert not page.create_button.isEnabled()
    page.classes.add_button.click()
    press("Return")
    folder = page.folder.path
    page.create_button.click()
    settle()
    made = Project.open(folder)
    assert (made.classes, made.labelers, len(made.images)) == (("Class 1",), (), 3)


@pytest.fixture
def open_project(empty_window, images, tmp_path, settle):
    def make(*files):
        folder = read_image_folder(images)
        labelers = read_sources(map(Source, files), folder.images, no_progress)
        empty_window.session.set_project(
            project := create_project(tmp_path / "p", folder, labelers, Settings())
        )
        settle()
        return project

    return make


def test_the_export_page_leads_to_an_import_question(empty_window, open_project, tmp_path, settle):
    project = open_project(write(tmp_path / "A/a.xml", voc(("CP", 10, 5, 30, 25), size=(100, 50))).parent)
    export = empty_window.open_page("export")
    settle()
    assert "1 import question" in export.prompt.question.text()
    assert not export.prompt.buttons["suggested"].isVisible()
    export.prompt.buttons["refuse"].click()
    questions = empty_window.page.questions
    assert "as 100 x 50, but is 200 x 100" in questions.text.text()
    questions.answers.choose("rescale")
    questions.answer_button.click()
    settle()
    empty_window.page.preview.apply_button.click()
    settle()
    assert rows(project.labelers[0]) == [("a.png", "CP", 20, 10, 60, 50)]
    assert (questions.answers.value, questions.answer_button.text()) == ("rescale", "Change the answer")


def test_what_coco_annotator_left_out_can_be_unticked(
    empty_window, open_project, tmp_path, settle, press, cells
):
    def file(name, stems):
        boxes = [{"bbox": [9, 9, 20, 20], "isbbox": True, "image_id": n} for n in range(1, len(stems) + 1)]
        return write(tmp_path / f"{name}.json", coco(stems, boxes))

    project = open_project(file("A", "a"), file("B", "ab"), file("C", "a"))
    page = empty_window.open_page("labelers")
    assert cells(page.labelers)[0][-1] == "Treat 1 as checked and empty"
    for expected in ({"C": 1}, {"A": 1, "C": 1}):
        page.labelers.setFocus()
        press("Space")
        settle()
        page.preview.apply_button.click()
        settle()
        assert project.evidence.silently_checked == expected
