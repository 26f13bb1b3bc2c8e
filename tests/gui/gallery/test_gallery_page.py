from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from dsa_review.editing import edits
from dsa_review.editing.editor import BoxRef
from dsa_review.editing.gallery import BoxList, Crop
from dsa_review.editing.provenance import explain
from dsa_review.gui.gallery.grid import CropGrid
from dsa_review.gui.requests import ShowCrops, ShowImage
from dsa_review.model.errors import UserError
from dsa_review.project.items import REJECT
from dsa_review.project.snapshot import Snapshot
from tests.support.builders import final


@pytest.fixture
def page(window):
    return window.open_page("gallery")


def test_a_digit_answers_every_selected_tie_and_one_undo_brings_them_back_selected(page, demo, press):
    ties = list(demo.queues["tie"])
    press("Right", "Shift+Right", "Shift+Right", "2")
    assert {(made.item, made.label) for made in demo.history.done[0].decisions} == {
        (int(item.id, 16), demo.classes[1]) for item in ties[1:4]
    }
    assert len(page.grid.crops) == len(ties) - 3
    assert page.sheet.place(page.grid.selected_rows()[0]).item == ties[4]
    press("Ctrl+Z")
    assert demo.queues["tie"] == ties
    assert page.isVisible()
    assert page.grid.selected_rows() == [1, 2, 3]


def test_a_whole_queue_takes_its_suggestions_as_one_act(page, demo, press, settle):
    suggested = {(int(item.id, 16), item.suggestion) for item in demo.queues["tie"]}
    press("Ctrl+A", "Return")
    settle()
    (act,) = demo.history.done
    assert {(made.item, made.label) for made in act.decisions} == suggested
    assert page.empty.isVisible()
    press("X")
    assert len(demo.history.done) == 1
    press("Q")
    settle()
    assert page.grid.hasFocus()


def test_a_bulk_answer_is_refused_if_the_labels_changed_while_it_was_worked_out(page, demo, window, settle):
    page.grid.selectAll()
    page.decide(REJECT)
    window.session.edit(lambda: edits.decide(demo, [(demo.queues["tie"][0], "MH")]))
    settle()
    assert len(demo.history.done) == 1
    assert "changed meanwhile" in page.banner.text()


def test_a_class_keeps_a_rejected_crop_in_place_and_moves_on(page, demo, press, settle):
    before = final(demo)
    page.chooser.activated.emit(page.chooser.findText("Class MH"))
    settle()
    assert len(page.sheet) == sum(name == "MH" for name, _ in before)
    press("X")
    assert set(before) - set(final(demo)) == {("MH", tuple(np.round(page.sheet[0].box, 3)))}
    assert (page.sheet[0].verdict, page.grid.selected_rows()) == (REJECT, [1])


def test_a_class_shows_what_was_drawn_on_another_page_meanwhile(page, window, demo, press, settle):
    page.chooser.activated.emit(page.chooser.findText("Class MH"))
    settle()
    press("Right", "O")
    window.session.edit(lambda: edits.draw(demo, 0, (1, 1, 5, 5), "MH"))
    window.open_page("gallery")
    settle()
    assert page.sheet[len(page.sheet) - 1].box == (1, 1, 5, 5)
    assert page.grid.selected_rows() == [1]


def test_a_sent_list_opens_a_crop_on_the_review_page(window, demo, press, qtbot):
    boxes = demo.evidence.boxes[-3:]
    page = window.open_page("gallery", ShowCrops(BoxList("<b>Sent</b>", boxes, demo.evidence.names)))
    assert page.chooser.currentText() == "<b>Sent</b>"
    press("Space")
    with qtbot.waitSignal(window.session.page_requested) as requested:
        press("O")
    assert requested.args == [
        "review",
        ShowImage(boxes.image[1], boxes.corners(1), boxes.id[1]),
    ]


def test_a_sent_list_is_dropped_when_the_projects_contents_change(window, demo):
    sent = BoxList("Sent", demo.evidence.boxes, demo.evidence.names)
    page = window.open_page("gallery", ShowCrops(sent))
    window.session.edit(
        lambda: demo.replace_contents("Update", Snapshot(replace(demo.contents), demo.settings, {}))
    )
    assert page.chooser.findText("Sent") == -1
    assert page.sheet.kind == "tie"


def test_of_100000_crops_only_those_in_view_are_looked_up(window, demo, qtbot):
    asked = set()

    class Many:
        def __len__(self):
            return 100_000

        def __getitem__(self, row):
            asked.add(row)
            file = demo.image_file(0) if row < 99_999 else demo.folder / "gone.png"
            return Crop(file, (row % 900, 0, row % 900 + 20, 20), str(row))

    grid = CropGrid(window.session)
    qtbot.addWidget(grid)
    grid.resize(600, 400)
    grid.set_crops(Many())
    grid.show()
    qtbot.keyClick(grid, Qt.Key.Key_End, Qt.KeyboardModifier.ShiftModifier)
    assert grid.selected_count() == 100_000
    qtbot.waitUntil(lambda: isinstance(grid.picture(grid.crops[99_998]), QImage))
    qtbot.waitUntil(lambda: isinstance(grid.picture(grid.crops[99_999]), UserError))
    assert len(asked) < 50


def test_filters_and_order(window, demo, settle):
    page = window.open_page("gallery")
    ties, filters = demo.queues["tie"], page.filters
    filters.folder.choose("MD")
    assert 0 < len(page.sheet) == sum(item.image.startswith("MD/") for item in ties)
    filters.clear()
    page.chooser.activated.emit(page.chooser.findText("All final boxes"))
    filters.label.choose("CP")
    filters.labeler.choose("B")
    filters.order.choose("size")
    filters.lowest.setValue(3000)
    settle()
    boxes = page.sheet.listed.boxes
    sizes = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).prod(axis=1).tolist()
    assert sizes == sorted(sizes) and sizes[0] >= 3000 and set(boxes.label) == {demo.classes.index("CP")}
    refs = [BoxRef(*ref) for ref in zip(boxes.image.tolist(), boxes.id.tolist(), strict=True)]
    assert all("B" in [member.labeler for member in explain(demo, ref).members] for ref in refs)


def test_your_decisions_show_rejections_and_notes(window, demo, press, settle, qtbot):
    item = window.page.place.item
    press("Ctrl+M")
    qtbot.keyClicks(window.page.inspector.note, "x1 dust")
    press("Return")
    assert window.page.place.item == item
    press("X")
    page = window.open_page("gallery")
    page.chooser.activated.emit(page.chooser.findText("Your decisions"))
    settle()
    assert [(crop.caption, crop.detail) for crop in map(page.sheet.__getitem__, range(len(page.sheet)))] == [
        ("Rejected", "x1 dust")
    ]
