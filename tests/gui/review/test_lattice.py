import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from dsa_review.consensus.rules import kinds
from dsa_review.gui import theme
from tests.support.arrays import OPEN_HOLE, PATCH, PINCHED, SHUT, array_project, site_box
from tests.support.builders import final


@pytest.fixture
def page(empty_window, tmp_path, settle, qtbot):
    drawn = {who: [("PCH", PINCHED, 17)] for who in "AB"}
    empty_window.session.set_project(array_project(tmp_path, drawn))
    page = empty_window.open_page("review")
    empty_window.measurer.start()
    settle()
    qtbot.waitUntil(lambda: page.state.lattice is not None and page.stage.canvas.picture is not None)
    return page


@pytest.mark.slow
def test_the_project_is_measured_unasked(empty_window, tmp_path, qtbot):
    project = array_project(tmp_path)
    with qtbot.waitSignal(empty_window.session.measured, timeout=60_000):
        empty_window.session.set_project(project)
    assert project.snapshot().measurements.missing() == []


def test_l_rings_the_sites_by_openness_and_z_smooths(page, press):
    canvas = page.stage.canvas
    press("L")
    rings = {layer.colour: len(layer.xyxy) for layer in canvas.layers if layer.rings}
    assert rings[theme.OPENNESS[0]] == len(PATCH) + len(SHUT) and sum(rings.values()) == len(
        page.state.lattice
    )
    press("L")

    def roughness():
        image = canvas.grab().toImage()
        return np.abs(np.diff(np.frombuffer(image.constBits(), np.uint8)[::4].astype(int), 2)).mean()

    before = roughness()
    press("Z")
    assert roughness() < 0.75 * before


def test_a_selected_box_is_placed_among_the_holes(page, mouse):
    holes = page.stage.holes
    assert "pitch 20.0 px" in holes.text.text()
    mouse.click(*PINCHED[0])
    assert holes.openness.marks == pytest.approx([0.5], abs=0.1)
    assert holes.diameter.marks == pytest.approx([5.5], abs=1)
    assert list(holes.openness.distribution.counts) == ["Sound", "PCH"]


def test_one_click_draws_a_hole_or_its_whole_patch(page, press, mouse):
    press("W", "1")
    mouse.click(*PATCH[3])
    mouse.click(*SHUT[0] + 3)
    press("2")
    mouse.click(*SHUT[0])
    mouse.click(*OPEN_HOLE[0])
    press("X")
    drawn = dict(final(page.project))
    assert len(final(page.project)) == 3
    assert drawn["CP"] == pytest.approx(site_box(PATCH, 17), abs=1)
    assert drawn["MH"] == pytest.approx(site_box(SHUT, 17), abs=1)


def test_the_ruler_sets_a_folders_scale_and_sizes_turn_to_nm(page, press, mouse, qtbot, settle):
    press("U")
    mouse.drag((100, 300), (300, 303))
    scale = page.stage.scale
    press("5", "0", "0", "Return")
    settings = page.project.settings
    assert settings.pixel_sizes == pytest.approx({"lot/a": 2.5}, abs=0.02) and not settings.data_bars
    qtbot.waitUntil(lambda: " nm" in page.stage.holes.text.text())
    mouse.click(*PINCHED[0])
    assert " nm × " in page.inspector.text.toPlainText()
    press("U")
    scale.rows[1].setValue(60)
    scale.apply_button.click()
    qtbot.waitUntil(lambda: bool(page.state.lattice and page.state.lattice.field_rows == (0, 300)))
    press("Ctrl+Z", "Ctrl+Z")
    assert not page.project.settings.pixel_sizes and not page.project.settings.data_bars


def test_the_gallery_sorts_by_openness(empty_window, tmp_path, settle):
    drawn = {who: [("PCH", sites, 17) for sites in (OPEN_HOLE, PINCHED, SHUT)] for who in "AB"}
    empty_window.session.set_project(array_project(tmp_path, drawn))
    gallery = empty_window.open_page("gallery")
    gallery.chooser.activated.emit(gallery.chooser.findText("All final boxes"))
    gallery.filters.order.choose("openness")
    settle()
    shown = [float(gallery.sheet[row].detail.split()[0]) for row in range(3)]
    assert shown == pytest.approx([0, 50, 100], abs=10)


def test_a_limit_on_openness_is_dragged_on_its_distribution(empty_window, tmp_path, settle):
    drawn = {who: [("PCH", sites, 17) for sites in (OPEN_HOLE, PINCHED, SHUT)] for who in "AB"}
    project = array_project(tmp_path, drawn, rules=(kinds.RemoveByOpenness(openness=0.8),))
    empty_window.session.set_project(project)
    chart = empty_window.open_page("rules").editor.chart
    settle()
    assert next(iter(chart.distribution.counts.values())).sum() == 3 and len(final(project)) == 2
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=QPoint(round(chart.x_of(0.3)), 50))
    assert project.settings.rules[0].openness == 0.3 and len(final(project)) == 1
    settle()
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=QPoint(1, 50))
    assert project.settings.rules[0].openness == 0.01
