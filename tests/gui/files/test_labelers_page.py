import shutil

import pytest
from PySide6.QtTest import QTest

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing import edits
from dsa_review.project.project import Project


@pytest.fixture
def answered(window, demo):
    ties = demo.queues["tie"][:3]
    window.session.edit(lambda: edits.decide(demo, [(tie, "MH") for tie in ties]))
    return ties


@pytest.fixture
def page(window, answered):
    return window.open_page("labelers")


@pytest.fixture
def do(window, page, settle):
    """do(action) returns what the page says would change."""

    def run(action):
        window.trigger(action)
        settle()
        return page.preview.lines.text() if page.preview.isVisible() else page.banner.text()

    return run


def test_a_namesake_is_added_and_replaces_nobody(page, demo, do, pick, press, settle, tmp_path):
    (tmp_path / "dana").mkdir()
    pick(shutil.copy(demo.folder / "labels/A.json", tmp_path / "dana"))
    assert do("add_label_files").startswith(f"dana is added, with {len(demo.labelers[0].boxes)} boxes")
    page.preview.name.setFocus()
    page.preview.name.clear()
    QTest.keyClicks(page.preview.name, "b")
    settle()
    assert page.preview.lines.text().startswith("B: ")
    QTest.keyClicks(page.preview.name, "ea")
    settle()
    assert demo.evidence.labelers == ("A", "B", "C")
    page.preview.apply_button.click()
    assert Project.open(demo.folder).evidence.labelers == ("A", "B", "C", "bea")


def test_removing_shows_its_cost_and_can_be_discarded(window, page, answered, demo, do, press, click_cell):
    click_cell(page.labelers, 1, 1)
    said = do("remove_labeler")
    flagged = sum("B" in tie.votes for tie in answered)
    assert "B is removed" in said and f"{flagged} will be flagged" in said
    window.open_page("review")
    assert "not applied yet" in window.banner.text()
    window.banner.step_button.click()
    page.preview.discard_button.click()
    assert len(demo.labelers) == 3 and not page.preview.isVisible()
    do("remove_labeler")
    press("Return")
    assert demo.evidence.labelers == ("A", "C") and len(page.labelers.rows) == 2


def test_reimport_and_new_images(page, demo, do, press):
    assert do("reimport") == do("add_images") == "Nothing has changed in those files."
    splits = demo.contents.catalog.splits
    shutil.copy(demo.image_file(0), demo.image_root / "PCH/z.png")
    (demo.folder / "labels/C/PCH/z.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    said = do("add_images")
    assert "1 new image" in said and "C: 1 box new, 0 gone" in said
    press("Return")
    assert demo.contents.catalog.splits[:-1] == splits and demo.images[-1].path == "PCH/z.png"


def test_moved_images_are_found_from_the_problems_page(window, page, demo, pick, press, settle, tmp_path):
    moved = demo.image_root.rename(tmp_path / "elsewhere")
    (moved / demo.images[0].path).unlink()
    problems = window.open_page("problems")
    settle()
    pick(demo.folder / "labels")
    problems.banner.step_button.click()
    settle()
    assert "holds none of this project's images" in page.banner.text()
    pick(moved)
    window.trigger("locate")
    settle()
    assert "23 of 24 images" in page.preview.lines.text() and demo.image_root != moved
    press("Return")
    assert Project.open(demo.folder).image_root == moved


def test_renaming_a_class_keeps_rules_and_answers(page, demo, click_cell, retype, settle, press):
    before = demo.snapshot().whole.final
    click_cell(page.classes.table, 1, 1)
    retype("Missing hole")
    settle()
    assert (
        "CP, Missing hole, PCH" in page.preview.lines.text() and "stay the same" in page.preview.lines.text()
    )
    assert demo.classes == ("CP", "MH", "PCH")
    page.preview.apply_button.click()
    assert demo.classes == ("CP", "Missing hole", "PCH")
    assert sentence(demo.settings.rules[2]) == "Remove Missing hole, PCH at least 50 % inside CP"
    after = demo.snapshot().whole.final
    assert (after.id.tolist(), after.label.tolist()) == (before.id.tolist(), before.label.tolist())
    press("Ctrl+Z")
    assert page.classes.plan.classes == ("CP", "MH", "PCH")


def test_unticking_a_class_warns_of_stale_answers(page, demo, click_cell, press, settle):
    click_cell(page.classes.table, 1, 1)
    press("Space")
    settle()
    assert (
        "Rule 3 names MH" in page.preview.lines.text()
        and "stale decisions 0 → 3" in page.preview.lines.text()
    )
    assert page.preview.lines.text().startswith("Boxes labelled MH are left out.")
    press("Space")
    page.classes.up.click()
    assert page.classes.plan.classes == demo.classes and not page.preview.isVisible()


def test_problems_are_filtered_and_lead_to_the_image(
    window, page, demo, do, press, settle, cells, click_cell
):
    with (demo.folder / "labels/C/MH/sim_002.txt").open("a") as labels:
        labels.write("0 0.99 0.5 0.1 0.1\n1 0.5 0.5 0 0\n")
    do("add_images")
    press("Return")
    demo.image_file(0).unlink()
    click_cell(page.labelers, 2, 5)
    settle()
    problems = window.page.list
    assert sorted(row[0] for row in cells(problems.table)) == ["Rejected", "Repaired"]
    problems.origin.setCurrentIndex(0)
    assert problems.count.text() == "3 of 3"
    problems.kind.choose("rejected")
    problems.search.setText("AREA mh/")
    assert [row[1:4] for row in cells(problems.table)] == [["C", "C/MH/sim_002.txt", "MH/sim_002.png"]]
    asked = []
    window.session.page_requested.connect(lambda name, request: asked.append(request.image))
    press("Return")
    assert window.page_name == "review" and asked == [demo.index_of["MH/sim_002.png"]]
