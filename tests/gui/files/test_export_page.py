import json
import threading

import pytest
from PySide6.QtWidgets import QApplication

from dsa_review.editing import edits
from dsa_review.gui.files import export as export_page


@pytest.fixture
def page(window, press, settle):
    press("Ctrl+E")
    settle()
    return window.page


def manifest(page):
    return json.loads((page.folder.path / "manifest.json").read_text(encoding="utf-8"))


def test_open_ties_stop_it_with_three_choices(window, page, demo, press, settle):
    ties = demo.queues["tie"]
    images = {tie.image for tie in ties}
    assert (
        page.prompt.question.text() == f"The labels still have {len(ties)} open ties on {len(images)} images."
    )
    assert not page.export_button.isVisible()
    page.folder.field.returnPressed.emit()
    assert page.job_bar.job is None

    page.prompt.buttons["skip"].click()
    settle()
    assert set(manifest(page)["split"]["images"]) == {image.path for image in demo.images} - images
    assert f"Skipped {len(ties)} open ties" in page.banner.text()
    page.prompt.buttons["suggested"].click()
    settle()
    assert len(manifest(page)["split"]["images"]) == 24 and not demo.history.done
    assert page.summary.text().startswith(f"{manifest(page)['boxes']} boxes on 24 images")
    page.prompt.buttons["refuse"].click()
    assert window.page_name == "review"


def test_a_settled_project_exports_with_two_keys(window, demo, press, settle):
    ties = demo.queues["tie"]
    assert window.session.edit(lambda: edits.decide(demo, [(tie, tie.suggestion) for tie in ties]))
    press("Ctrl+E")
    settle()
    assert QApplication.focusWidget() is window.page.export_button
    press("Return")
    settle()
    assert (demo.folder / "exports/final-yolo/data.yaml").is_file()
    assert window.page.banner.text().startswith(f"Exported {demo.queues.final.sum()} boxes on 24 images")


def test_missing_images_are_left_out_only_when_asked(page, demo, settle):
    demo.image_file(0).unlink()
    page.dataset.choose("B")
    page.format.choose("coco")
    settle()
    assert page.folder.path.name == "B-coco" and not page.export_button.isEnabled()
    assert page.skip_missing.text() == "Leave out 1 missing or changed image"
    page.skip_missing.click()
    page.export_button.click()
    settle()
    assert len(json.loads((page.folder.path / "annotations.json").read_bytes())["images"]) == 23
    assert "Left out 1 missing" in page.banner.text()


def test_a_refusal_shows_in_place_and_cancel_leaves_nothing(page, demo, settle, tmp_path, monkeypatch):
    page.folder.field.setText(str(demo.image_root))
    page.prompt.buttons["suggested"].click()
    settle()
    assert "your images" in page.banner.text()
    page.folder.field.setText(str(tmp_path / "out"))
    clicked, export = threading.Event(), export_page.export
    monkeypatch.setattr(export_page, "export", lambda *given: clicked.wait(10) and export(*given))
    page.prompt.buttons["suggested"].click()
    page.job_bar.cancel_button.click()
    clicked.set()
    settle()
    assert page.banner.text().startswith("Cancelled") and not (tmp_path / "out").exists()
    assert page.prompt.buttons["suggested"].isEnabled()


def test_the_report_is_saved_from_anywhere(window, pick, press, settle, tmp_path):
    pick(tmp_path / "wafer 7")
    press("Ctrl+Shift+E")
    settle()
    assert "are simulated" in (tmp_path / "wafer 7.html").read_text(encoding="utf-8")
    assert window.banner.text().startswith("Saved the report")
    window.trigger("save_report")
    assert "already exists" in window.banner.text()
