import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.formats.pixels import read_pixels
from dsa_review.gui import theme
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.session import Predictions
from dsa_review.model.boxes import Boxes
from tests.support.builders import labeler
from tests.support.shared_data import shared

DRAWN = {"A": [("MH", (100, 100, 300, 300))], "B": [("MH", (130, 130, 330, 330))]}
A, B = theme.labeler_colour(0), theme.labeler_colour(1)
CP, MH = theme.class_colour(0), theme.class_colour(1)


def painted(canvas):
    image = canvas.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1, 4)[..., :3].copy()


def colours(canvas, among=(A, B, MH, theme.MODEL)):
    pixels = painted(canvas)
    return {name for name in among if (pixels == QColor(name).getRgb()[2::-1]).all(axis=-1).any()}


def test_layers_switch_by_key_and_by_mouse(page_of, press):
    page = page_of(DRAWN)
    canvas, switches = page.stage.canvas, page.layers.list
    assert colours(canvas) == {A, B}
    press("Alt+1")
    assert colours(canvas) == {B}
    press("V", "V")
    assert colours(canvas) == {MH}
    (row,) = switches.findItems("A: 1 box", Qt.MatchFlag.MatchExactly)
    QTest.mouseClick(
        switches.viewport(), Qt.MouseButton.LeftButton, pos=switches.visualItemRect(row).center()
    )
    assert colours(canvas) == {A, MH}


def test_h_bares_the_image_while_held(page_of):
    canvas = page_of(DRAWN).stage.canvas
    QTest.keyPress(canvas, Qt.Key.Key_H)
    assert colours(canvas) == set()
    QTest.keyRelease(canvas, Qt.Key.Key_H)
    assert colours(canvas) == {A, B}


def test_side_by_side_zooms_together_about_the_pointer(page_of, press):
    stage = page_of(DRAWN).stage
    press("B")
    assert [colours(canvas) for canvas in stage.canvases] == [{A}, {B}, {MH}]
    first, second = stage.panes
    at, before = QPointF(80, 90), second.to_canvas((0, 0, 100, 100)).width()
    under = first.to_image(at)
    idle = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(first, QWheelEvent(at, at, QPoint(), QPoint(0, 120), *idle))
    assert second.to_canvas((0, 0, 100, 100)).width() == pytest.approx(before * 1.25)
    assert first.to_image(at).toTuple() == pytest.approx(under.toTuple())


def test_f_switches_between_the_image_and_the_cluster(page, press):
    framed = page.stage.viewport.region
    press("F")
    assert page.stage.viewport.shows_whole_image
    press("F")
    assert page.stage.viewport.region == framed


def test_contrast_changes_the_view_and_not_the_pixels(page, press, qtbot):
    canvas = page.stage.canvas
    qtbot.waitUntil(lambda: canvas.picture is not None)
    press("F")
    before = painted(canvas)
    press("K")
    assert painted(canvas).std() > 1.1 * before.std()
    assert np.array_equal(canvas.picture.pixels, read_pixels(canvas.path))
    press("K")
    assert np.array_equal(painted(canvas), before)


def test_a_models_box_is_marked(page_of):
    page = page_of({"A": DRAWN["A"], "B": labeler("B", [("MH", (600, 600, 700, 700))], scores=[0.8])})
    assert theme.MODEL in colours(page.stage.canvas)
    assert "MH (model 0.80)" in [tag for layer in page.stage.canvas.layers for tag in layer.tags]


def test_predictions_follow_the_confidence_slider(page_of):
    page = page_of(DRAWN)
    boxes = Boxes.of([(400, 400, 450, 450), (600, 600, 650, 650)], label=[0, 1], score=[0.9, 0.3])
    page.session.show_predictions(Predictions("run", boxes, ("CP", "MH")))
    assert colours(page.stage.canvas, (CP, MH)) == {CP, MH}
    page.layers.confidence.setValue(50)
    assert page.stage.canvas.layers[0].tags == ["CP 0.90"]
    assert colours(page.stage.canvas, (CP, MH)) == {CP}
    page.session.show_predictions(None)
    assert theme.MODEL not in colours(page.stage.canvas)


def test_a_crowd_lists_only_those_who_saw_the_image(page_of, press):
    names = [f"worker {number:03}" for number in range(196)]
    crowd = {
        name: labeler(name, [("MH", (100, 100, 300, 300), f"{number // 7:02}.png")], seen=())
        for number, name in enumerate(names)
    }
    page = page_of(crowd)
    press("D", "Alt+2", "B")
    assert page.layers.hidden_labelers == {"worker 008"}
    assert [pane.caption for pane in page.stage.panes] == [
        f"{names[n]}: 1 box" for n in (7, 9, 10, 11, 12, 13)
    ]


def test_thousands_of_boxes_keep_their_labelers_colours(page_of):
    holes = [(x, y, x + 14, y + 14) for x in range(0, 980, 28) for y in range(0, 980, 28)]
    shifted = [tuple(edge + 3 for edge in box) for box in holes]
    page = page_of({"A": [("MH", box) for box in holes], "B": [("MH", box) for box in shifted]})
    assert colours(page.stage.canvas) == {A, B}


@pytest.mark.parametrize("folder", ["sem-hexagonal", "blood-cells"])
def test_real_images_are_painted_pixel_for_pixel(empty_window, qtbot, folder):
    files = [
        file for file in sorted(shared(folder).rglob("*")) if file.suffix.lower() in (".tif", ".tiff", ".jpg")
    ][:4]
    assert len(files) == 4
    canvas = Canvas(empty_window.session.images)
    qtbot.addWidget(canvas)
    canvas.resize(400, 400)
    for file in files:
        pixels = read_pixels(file)
        with qtbot.waitSignal(canvas.loaded):
            canvas.show_image(file, pixels.shape[1::-1])
        canvas.viewport.show((101, 51, 201, 151))
        enlarged = np.atleast_3d(pixels[51:151, 101:201]).repeat(4, 0).repeat(4, 1)
        assert (painted(canvas) == enlarged).all()
