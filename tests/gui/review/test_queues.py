from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from dsa_review.gui.requests import ShowQueue
from dsa_review.model.opinions import Examination, Opinion
from dsa_review.project.project import Project
from tests.support.builders import IMAGE, final

BOX, OTHER = (100, 100, 120, 120), (500, 500, 520, 520)
TWO_TIES = {"A": [("MH", BOX), ("MH", OTHER)], "B": [("PCH", BOX), ("PCH", OTHER)]}


def titles(page):
    return [button.accessibleName() for button in page.question.buttons if button.isVisible()]


def test_a_digit_decides_on_disk_and_frames_the_next_tie(page, press):
    first, second, *rest = page.project.queues["tie"]
    total = len(rest) + 2
    assert page.question.heading.text() == f"1 of {total} open"
    press("2")
    (saved,) = Project.open(page.project.folder).history.live(first.image)
    assert (saved.kind, saved.label) == ("answer", "MH")
    assert page.place.item.id == second.id
    assert page.question.heading.text() == f"1 of {total - 1} open"
    canvas = page.stage.canvas
    assert canvas.path == page.project.image_file(second.image_index)
    framed = canvas.to_canvas(second.box)
    assert canvas.rect().contains(framed.toRect())
    assert framed.width() > 50


def test_each_vote_shows_beside_its_key(page_of):
    page = page_of(TWO_TIES)
    shown = [
        (one.choice.key, one.choice.title, [name for name, _ in one.choice.voters])
        for one in page.question.buttons
    ]
    assert shown == [("1", "CP", []), ("2", "MH", ["A"]), ("3", "PCH", ["B"]), ("X", "Not a defect", [])]
    assert {tag for layer in page.stage.canvas.layers for tag in layer.tags} == {"[2] MH: A", "[3] PCH: B"}
    assert page.place.item.suggestion in page.question.suggestion.text()


def test_a_key_too_many_changes_nothing(page_of, press):
    page = page_of(TWO_TIES)
    press("2", "2", "3", "X", "Return", "Left")
    assert final(page.project) == [("MH", BOX), ("MH", OTHER)]
    assert page.question.heading.text() == "All 2 decided"
    assert page.question.onward_buttons[0].text().startswith("Export")


def test_a_held_key_walks_on_but_decides_once(page):
    for key in (Qt.Key.Key_Space, Qt.Key.Key_1):
        for repeat in (False, True, True):
            QTest.simulateEvent(page.stage.canvas, True, key, Qt.KeyboardModifier.NoModifier, "", repeat)
    assert len(page.project.history.done) == 1
    assert page.place.position()[0] == 4


def test_a_held_key_decides_once_where_qt_misses_the_repeat(page, empty_window):
    """As X11 sends it: a release and a press with one timestamp."""

    def send(kind, when):
        event = QKeyEvent(kind, Qt.Key.Key_1, Qt.KeyboardModifier.NoModifier, "1")
        event.setTimestamp(when)
        QApplication.sendEvent(page.stage.canvas, event)

    for released, pressed in ((900, 1000), (1600, 1600), (1640, 1640), (1650, 1900)):
        send(QEvent.Type.KeyRelease, released)
        send(QEvent.Type.ShortcutOverride, pressed)
        empty_window.actions_by_id["class_1"].trigger()
    assert len(page.project.history.done) == 2


def test_space_walks_without_deciding(page, press):
    queue = list(page.place.queue)
    press("Space", "Space", "Shift+Space")
    assert page.place.item == queue[1]
    press("Shift+Space", "Shift+Space")
    assert page.place.item == queue[-1]
    assert not page.project.history.done


def test_undo_and_redo_show_the_place(page, press, window):
    first = page.place.item
    press("X", "D", "D")
    window.open_page("export")
    press("Ctrl+Z")
    assert window.page is page
    assert page.place.item == first
    press("D", "Ctrl+Shift+Z")
    assert page.place.image == first.image_index
    assert "Rejected" in page.inspector.text.toPlainText()


def test_reopening_resumes_at_the_same_place(page, press, window):
    press("1", "Space", "Space", "V", "+")
    item, region, folder = page.place.item, page.stage.viewport.region, page.project.folder
    press("Ctrl+W")
    window.session.set_project(Project.open(folder))
    window.open_page("review")
    again = window.pages["review"]
    assert (again.place.item, again.stage.viewport.region, again.layers.view) == (item, region, "Combined")


def test_after_a_crash_it_resumes_behind_the_last_decision(page, press, window):
    press("Space", "Space", "1")
    following, as_left = page.place.item, Project.open(page.project.folder)
    window.session.set_project(as_left)
    window.open_page("review")
    assert window.pages["review"].place.item == following


def test_no_key_fires_in_a_text_field(page, press, window):
    press("Ctrl+F")
    QTest.keyClicks(page.images.filter, "md 00")
    press("Ctrl+E", "Del", "1", "Ctrl+Shift+M")
    assert window.page is page
    assert not page.project.history.done
    assert not page.state.is_merging
    assert [page.project.images[image].path for image in page.images.shown] == ["MD/sim_001.png"]
    press("Return")
    assert page.stage.canvas.path.as_posix().endswith("MD/sim_001.png")
    assert page.stage.canvas.hasFocus()


def test_the_list_counts_open_ties_and_a_and_d_follow_its_filter(page, press):
    tied = sorted({item.image_index for item in page.place.queue})
    page.images.only.setCurrentIndex(1)
    model = page.images.table.model()
    assert page.images.shown.tolist() == tied
    on_first = sum(item.image_index == tied[0] for item in page.place.queue)
    assert f"{on_first} open question" in model.index(0).data()
    page.images.table.setCurrentIndex(model.index(1))
    press("D")
    assert page.place.image == tied[2]
    press("A", "A", "A")
    assert page.place.image == tied[0]


def test_one_key_restores_a_box_that_was_set_aside(page_of, press):
    drawn = {name: [("MH", BOX)] for name in "ABCDE"}
    drawn["E"].append(("PCH", OTHER))
    page = page_of(drawn)
    press("Q")
    assert page.place.item.set_aside
    assert final(page.project) == [("MH", BOX)]
    press("R")
    assert final(page.project) == [("MH", BOX), ("PCH", OTHER)]


def test_enter_joins_a_near_miss(page_of, press):
    page = page_of({"A": [("MH", BOX)], "B": [("MH", (108, 100, 128, 120))]}, method="paper")
    page.session.send(ShowQueue("near_miss"))
    press("Return")
    assert final(page.project) == [("MH", (104, 100, 124, 120))]


def test_a_missed_defect_is_drawn_by_its_digit(page_of, press):
    page = page_of({"A": [("MH", BOX)], "B": [("MH", BOX)]})
    missed = Opinion(image=IMAGE, box=OTHER, chances={"pch": 0.9}, seen=("pch", 0.9))
    page.session.edit(
        lambda: page.project.store_examination(Examination(examiner="audit", opinions=(missed,)))
    )
    press("Q")
    assert page.question.reason.text() == "The audit's model takes it for PCH (90 %)."
    press("3")
    assert final(page.project) == [("MH", BOX), ("PCH", OTHER)]


def test_a_class_beyond_the_digits_is_chosen_by_name(page_of, press):
    classes = [f"kind {number:02}" for number in range(19)] + ["zebra & co"]
    page = page_of({"A": [("kind 01", BOX)], "B": [("kind 15", BOX)]}, classes=classes)
    assert [title.partition(",")[0] for title in titles(page)] == [
        "kind 01",
        "kind 15",
        "Another class…",
        "Not a defect",
    ]
    press("C")
    field = QApplication.activePopupWidget().field
    QTest.keyClicks(field, "Zeb")
    QTest.keyClick(field, Qt.Key.Key_Return)
    assert final(page.project) == [("zebra & co", BOX)]


def test_the_mouse_alone_answers_and_examples_show(page, qtbot):
    qtbot.waitUntil(lambda: page.grab() and len(page.question.examples.of("MH", 1)) == 3)
    item = page.place.item
    QTest.mouseClick(page.question.buttons[2], Qt.MouseButton.LeftButton)
    assert [made.label for made in page.project.history.live(item.image)] == ["PCH"]
    assert page.stage.canvas.hasFocus()
