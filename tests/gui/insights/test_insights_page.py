import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from dsa_review.consensus.settings import Settings
from dsa_review.demo.labelers import LabelerHabits, simulate_labelers
from dsa_review.demo.layout import plan_wafer
from dsa_review.editing import edits
from dsa_review.importing.creation import class_counts, create_project
from dsa_review.importing.sources import ImageFolder


@pytest.fixture
def page(window, settle):
    page = window.open_page("insights")
    settle()
    return page


def mark(plot, group, name):
    return next(one for one in plot.marks if (one.group, one.name) == (group, name))


def test_a_click_on_a_bar_opens_its_boxes(window, page, demo):
    page.tabs.setCurrentWidget(page.counts)
    plot, drawn = page.counts.plot, class_counts(demo.labelers[2])["MD"]
    view = plot.getPlotItem().vb
    place = view.mapViewToScene(QPointF(mark(plot, "MD", "C").x, view.viewRect().center().y()))
    QTest.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=plot.mapFromScene(place))
    assert window.page_name == "gallery"
    assert len(window.page.sheet) == drawn and window.page.sheet[0].caption == "MD by C"


def test_violins_open_from_the_keyboard(window, page, demo, press):
    page.tabs.setCurrentWidget(page.sizes)
    page.sizes.plot.setFocus()
    press("Right")
    assert page.sizes.readout.text().startswith(f"B, CP: {class_counts(demo.labelers[1])['CP']} boxes from")
    press("Return")
    boxes = window.page.sheet.listed.boxes.xyxy
    sizes = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).tolist()
    assert window.page.sheet.title.startswith("B: CP") and sizes == sorted(sizes, reverse=True)


def test_a_cell_opens_as_many_boxes_as_it_shows(window, page, press):
    page.tabs.setCurrentWidget(page.tables)
    page.tables.confusion.choice.setFocus()
    press("End")
    table = page.tables.confusion.table
    table.setFocus()
    press("Right", "Return")
    assert window.page_name == "insights" and table.currentIndex().data() == "0"
    cell = table.model().index(2, 3)
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(cell).center())
    assert window.page.sheet.title == "C wrote MD; consensus: PCH"
    assert len(window.page.sheet) == int(cell.data()) > 0


def test_figures_follow_partitions_and_decisions(window, page, demo, settle):
    def final():
        return sum(len(mark(page.counts.plot, name, "Final").behind().boxes) for name in demo.classes)

    page.tabs.setCurrentWidget(page.counts)
    before = final()
    window.session.edit(lambda: edits.draw(demo, 0, (1, 1, 9, 9), "MH"))
    settle()
    assert final() == before + 1
    page.partitions.boxes["MD"].click()
    settle()
    assert final() == demo.queues.final[[image.partition != "MD" for image in demo.images]].sum()
    for name in ("CP", "MH", "PCH"):
        page.partitions.boxes[name].click()
    settle()
    for tab in range(page.tabs.count()):
        page.tabs.setCurrentIndex(tab)
    assert "No partition" in page.banner.text() and not page.sizes.plot.marks


def test_a_crowd_is_shown_a_few_at_a_time(empty_window, settle, tmp_path):
    layout = plan_wafer(8, 0)
    crowd = simulate_labelers(layout, {f"<i>{number}": LabelerHabits() for number in range(8)})
    images = ImageFolder(tmp_path, tuple(layout.images))
    empty_window.session.set_project(create_project(tmp_path, images, crowd, Settings()))
    page = empty_window.open_page("insights")
    settle()
    page.tabs.setCurrentWidget(page.counts)
    page.counts.next.click()
    assert page.counts.shown.text() == "Labelers 7 to 8 of 8"
    assert {one.name for one in page.counts.plot.marks} == {"<i>6", "<i>7", "Combined", "Final"}
    page.tabs.setCurrentWidget(page.tables)
    assert page.tables.agreement.table.model().index(0, 7).data() == "100 %"
    assert "is 1.00 for the class alone" in page.tables.agreement.reading.text()
