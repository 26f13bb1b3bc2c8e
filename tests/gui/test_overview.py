import pytest
from PySide6.QtWidgets import QLabel

from dsa_review.detector.records import Outcome, RunFiles
from dsa_review.gui.manual import ManualWindow
from dsa_review.gui.requests import ShowQueue
from dsa_review.jobs.storage import write_json
from dsa_review.reports.overview import next_step, work_steps


@pytest.fixture
def fresh(empty_window, demo):
    demo.change_settings("Start without rules", rules=())
    empty_window.session.set_project(demo)
    return empty_window


@pytest.mark.slow
def test_enter_leads_from_the_rules_through_the_ties_to_a_training(fresh, demo, press, settle):
    counts = fresh.side_bar.buttons
    assert fresh.page_name == "overview" and counts["Rules"].count == len(demo.queues["rule"]) > 0
    press("Return")
    assert fresh.page_name == "rules"
    for _ in range(counts["Rules"].count):
        settle()
        press("Return")
        settle()
        press("P")
    assert counts["Rules"].count == 0 and counts["Review"].count == len(demo.queues["tie"]) > 0
    press("Ctrl+Return")
    while counts["Review"].count:
        press("Return")
    press("Ctrl+Home", "Return")
    settle()
    fresh.page.export_button.click()
    settle()
    assert fresh.page.banner.step_button.hasFocus()
    assert fresh.page.next_button.isVisible()
    press("Ctrl+Return")
    assert fresh.page_name == "train"


def test_a_training_counts_as_a_model_only_once_it_has_ended(window, demo):
    files = RunFiles(demo.folder / "runs" / "first")
    files.folder.mkdir(parents=True)
    for file in (files.record, files.best):
        file.touch()
    overview = window.open_page("overview")

    def shown():
        return " ".join(label.text() for label in overview.findChildren(QLabel))

    assert "has not ended yet" in shown()
    write_json(files.outcome, Outcome(ending="stopped"))
    window.session.say("The training has ended.")
    assert "1 model trained" in shown()


def test_the_next_step_is_in_view_on_a_small_screen(window, demo, press, qtbot):
    while demo.queues["tie"]:
        press("Return")
    window.resize(960, 500)
    overview = window.open_page("overview")
    step = overview.rows[[step.title for step in work_steps(demo)].index(next_step(work_steps(demo)).title)]
    qtbot.waitUntil(lambda: step.visibleRegion().boundingRect().height() == step.height())


def test_a_refused_rule_is_not_proposed_again(fresh, demo, press, settle):
    refused = demo.queues["rule"][0].id
    fresh.session.send(ShowQueue("rule"))
    settle()
    press("X")
    assert [rule.enabled for rule in demo.settings.rules] == [False]
    assert refused not in [item.id for item in demo.queues["rule"]]


def test_the_history_lists_acts_and_leads_to_their_place(window, demo, press):
    item = window.page.place.item
    press("X", "Return", "Ctrl+Z", "Ctrl+Shift+H")
    model = window.page.table.model()
    assert model.index(0, 2).data().endswith("(undone)")
    assert (model.index(1, 2).data(), model.index(1, 3).data()) == ("Answer reject", item.image)
    press("Down", "Return")
    assert window.page_name == "review" and window.page.place.image == item.image_index


def test_a_job_shows_on_other_pages_and_can_be_cancelled_there(window, qtbot, settle):
    def endless(progress):
        while True:
            progress("Counting", 0, 1)

    bar = window.open_page("export").job_bar
    bar.run("Counting", endless, print, print)
    window.open_page("overview")
    qtbot.waitUntil(window.other_jobs.isVisible)
    window.other_jobs.cancel_button.click()
    settle()
    qtbot.waitUntil(window.other_jobs.isHidden)
    assert bar.job is None


def test_help_opens_the_manual_from_the_apps_own_files(empty_window, press):
    press("Shift+F1")
    manual = empty_window.findChild(ManualWindow)
    assert manual.text.source().isLocalFile() and "demo" in manual.text.toPlainText()
    titles = [manual.contents.item(row).text() for row in range(manual.contents.count())]
    manual.contents.setCurrentRow(titles.index("Keys"))
    assert "Take the suggestion" in manual.text.toPlainText()


def test_colours_stay_when_labelers_and_classes_change(window, demo):
    session = window.session
    before = [*map(session.labeler_style, "BC"), *map(session.class_colour, demo.classes)]
    classes = demo.classes
    session.edit(lambda: demo.change_settings("Reorder", classes=("new", *reversed(classes))))
    assert session.labeler_style("0 comes first by name") == 3
    assert [*map(session.labeler_style, "BC"), *map(session.class_colour, classes)] == before
