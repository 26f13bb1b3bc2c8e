import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.support.builders import review_of, write_blank_images


@pytest.fixture
def page(window):
    return window.pages["review"]


@pytest.fixture
def page_of(empty_window, tmp_path, qtbot):
    """The Review page on a project written out by hand."""

    def make(drawn, **settings):
        project = review_of(tmp_path / "project", drawn, **settings)
        write_blank_images(project.image_root, project.images)
        empty_window.session.set_project(project)
        page = empty_window.open_page("review")
        qtbot.waitUntil(lambda: page.stage.canvas.picture is not None)
        return page

    return make


class Mouse:
    """Its points are in the image's pixels."""

    def __init__(self, window):
        self._window = window

    def click(self, x, y, keys=Qt.KeyboardModifier.NoModifier):
        QTest.mouseClick(self._canvas, Qt.MouseButton.LeftButton, keys, self.at(x, y))
        QApplication.processEvents()

    def drag(self, start, end):
        QTest.mousePress(self._canvas, Qt.MouseButton.LeftButton, pos=self.at(*start))
        QTest.mouseMove(self._canvas, self.at(*end))
        QTest.mouseRelease(self._canvas, Qt.MouseButton.LeftButton, pos=self.at(*end))
        QApplication.processEvents()

    def at(self, x, y):
        return self._canvas.viewport.transform(self._canvas.size()).map(QPointF(x, y)).toPoint()

    @property
    def _canvas(self):
        return self._window.pages["review"].stage.canvas


@pytest.fixture
def mouse(empty_window):
    return Mouse(empty_window)
