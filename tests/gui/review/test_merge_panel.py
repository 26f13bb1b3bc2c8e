import threading

from tests.support.builders import final

BOX, SHIFTED, LONE = (100, 100, 120, 120), (108, 100, 128, 120), (500, 500, 520, 520)


def test_the_other_method_is_previewed_and_then_applied(page_of, press, settle):
    page = page_of({"A": [("MH", BOX)], "B": [("MH", SHIFTED)]})
    press("N", "Ctrl+Shift+M")
    page.merge.methods["paper"].click()
    settle()
    assert page.state.comparison.counts["Final boxes"] == (1, 2)
    assert "1 come and 0 go, on 1 image" in page.merge.summary.text()
    assert "MH comes" in [tag for layer in page.stage.canvas.layers for tag in layer.tags]
    press("X", "Space")
    assert not page.project.history.done
    assert not page.stage.viewport.shows_whole_image
    page.merge.apply_button.click()
    assert final(page.project) == [("MH", BOX), ("MH", SHIFTED)]
    assert not page.state.is_merging
    press("Ctrl+Z")
    assert page.project.settings.method == "matched"


def test_threshold_weights_and_keep_are_previewed_and_closing_applies_nothing(page_of, press, settle):
    page = page_of({"A": [("MH", BOX), ("MH", LONE)], "B": [("PCH", SHIFTED)]})
    press("Ctrl+Shift+M")
    merge = page.merge
    merge.weights.fields[1].setValue(2)
    settle()
    assert page.state.comparison.counts["Open ties"] == (1, 0)
    merge.keep.setCurrentIndex(merge.keep.findData("all"))
    settle()
    assert page.state.comparison.counts["Set aside"] == (0, 1)
    merge.threshold.setValue(90)
    settle()
    assert page.state.comparison.counts["Set aside"] == (0, 3)
    press("Esc")
    assert page.state.comparison is None
    assert not page.project.history.done
    assert page.place.item.kind == "tie"


def test_one_of_a_crowd_is_given_a_weight(page_of, press):
    page = page_of({f"worker {number:02}": [("MH", BOX)] for number in range(43)})
    press("Ctrl+Shift+M")
    weights = page.merge.weights
    weights.crowd.setCurrentIndex(40)
    weights.fields[0].setValue(3)
    weights.crowd.setCurrentIndex(2)
    assert weights.fields[0].value() == 1
    page.merge.apply_button.click()
    assert page.project.settings.weights == {"worker 40": 3}


def test_a_large_project_is_merged_in_the_background(page_of, press, settle, monkeypatch):
    page = page_of({"A": [("MH", BOX)], "B": [("PCH", BOX)]})
    monkeypatch.setattr("dsa_review.gui.session._BOXES_WITHOUT_A_THREAD", 0)
    monkeypatch.setattr("dsa_review.gui.jobs.JobThread.start", lambda job: waiting.append(job))
    waiting = []
    page.session.edit(lambda: page.project.change_settings("Paper", method="paper"))
    press("1")
    assert page.question.heading.text() == "Merging…"
    assert not page.project.is_prepared
    monkeypatch.undo()
    for job in waiting:
        job.start()
    settle()
    assert final(page.project) == []
    press("1")
    assert final(page.project) == [("CP", BOX)]


def test_cancel_during_a_merge_takes_the_change_back(window, demo, settle, monkeypatch):
    monkeypatch.setattr("dsa_review.gui.session._BOXES_WITHOUT_A_THREAD", 0)
    cancelled, prepare, before = threading.Event(), demo.prepare, demo.settings
    monkeypatch.setattr(
        demo, "prepare", lambda *progress: (progress and cancelled.wait(10), prepare(*progress))[1]
    )
    window.session.edit(lambda: demo.change_settings("Another method", method="paper"))
    window.other_jobs.look()
    window.other_jobs.cancel_button.click()
    cancelled.set()
    settle()
    assert demo.settings == before and window.session.is_ready and window.page.place.item
