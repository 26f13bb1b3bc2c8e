import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog


@pytest.fixture
def wafer(demo_template, tmp_path):
    """The demo's images and three exports, without a project."""
    for name in ("images", "labels"):
        shutil.copytree(demo_template / name, tmp_path / "wafer" / name)
    return tmp_path / "wafer"


@pytest.fixture
def pick(monkeypatch):
    """pick(path) is what the system's next file dialog answers."""

    def answer(*paths):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(paths[0]))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, paths)), ""))
        for single in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, single, lambda *_: (str(paths[0]), ""))

    return answer


@pytest.fixture
def cells():
    """cells(table) is the text that it shows, row by row."""

    def read(table):
        model = table.model()
        columns = range(model.columnCount())
        return [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]

    return read


@pytest.fixture
def click_cell():
    def click(table, row, column):
        table.setFocus()
        place = table.visualRect(table.model().index(row, column)).center()
        QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=place)

    return click


@pytest.fixture
def retype(press):
    """Rename a table's current row from the keyboard."""

    def rename(text):
        press("F2")
        QTest.keyClicks(QApplication.focusWidget(), text)
        press("Return")

    return rename
