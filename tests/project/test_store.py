import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from dsa_review.editing import edits
from dsa_review.importing.class_plan import renaming
from dsa_review.model.errors import UserError
from dsa_review.model.places import PROJECT_FILE
from dsa_review.project import store
from dsa_review.project.project import Project
from tests.support.builders import PAPER_RULES, final, review_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
BOXES = [(100 * n, 100, 100 * n + 20, 120) for n in range(3)]


@pytest.fixture
def review(tmp_path):
    drawn = {name: [(label, box) for box in BOXES] for name, label in (("A", "MH"), ("B", "PCH"))}
    return review_of(tmp_path / "a project ü#%", drawn)


def answer(review, label="CP", place=0):
    tie = sorted(review.queues["tie"], key=lambda item: item.box)[place]
    edits.decide(review, [(tie, label)])


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as db:
        db.execute(statement)
        db.commit()


def test_undo_redo_and_the_place_survive_a_restart(review):
    review.place = {"image": "one.png"}
    answer(review)
    answer(review, "MH")
    review.undo()
    reopened = Project.open(review.folder)
    assert (final(reopened), reopened.place) == ([("CP", BOXES[0])], {"image": "one.png"})
    reopened.redo()
    assert len(final(reopened)) == 2
    assert [reopened.undo().title, reopened.undo().title, reopened.undo()] == ["Answer MH", "Answer CP", None]


def test_two_processes_add_to_each_others_work(review):
    other = Project.open(review.folder)
    answer(review)
    answer(other, "MH", place=1)
    assert review.refresh()
    assert final(review) == final(other) == [("CP", BOXES[0]), ("MH", BOXES[1])]


def test_two_answers_to_one_tie_are_both_kept_and_shown_as_stale(review):
    other = Project.open(review.folder)
    answer(review)
    answer(other, "MH")
    assert len(Project.open(review.folder).queues["stale"]) == 1


def test_settings_and_undo_never_overwrite_another_process(review):
    answer(review)
    other = Project.open(review.folder)
    other.change_settings("Rules", rules=PAPER_RULES)
    with pytest.raises(UserError, match="another program"):
        review.change_settings("Method", method="paper")
    answer(other)
    with pytest.raises(UserError, match="another program"):
        review.undo()
    assert (len(review.settings.rules), len(final(review))) == (3, 2)


def test_a_folder_that_vanishes_and_returns_loses_nothing(review):
    answer(review)
    away = review.folder.rename(review.folder.with_name("away"))
    with pytest.raises(UserError, match=r"Not saved.*out of reach"):
        answer(review)
    assert len(final(review)) == 1
    assert not review.folder.exists()
    away.rename(review.folder)
    answer(review)
    assert len(final(Project.open(review.folder))) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and users")
@pytest.mark.parametrize(
    ("hindrance", "cause"),
    [
        (
            "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
            "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))",
            "full",
        ),
        ("os.chmod('project.dsareview', 0o444); os.geteuid() or os.seteuid(65534)", "read-only"),
    ],
)
def test_a_save_that_fails_says_so_and_shows_nothing_as_saved(review, hindrance, cause):
    script = f"""
import os, pathlib, resource, signal, sys
from dsa_review.editing import edits
from dsa_review.project import project
opened = project.Project.open(pathlib.Path(sys.argv[1]))
tie = opened.queues["tie"][0]
os.chdir(opened.folder)
{hindrance}
try:
    edits.decide(opened, [(tie, "CP")])
except project.UserError as error:
    print(error, len(opened.queues["tie"]))
"""
    said = subprocess.run(
        [sys.executable, "-c", script, review.folder], capture_output=True, text=True, check=True
    ).stdout
    assert said.startswith("Not saved")
    assert cause in said
    assert said.split()[-1] == "3"
    assert final(Project.open(review.folder)) == []


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda file: run_sql(file, "PRAGMA user_version = 99"), "newer DSA Review"),
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "damaged"),
        (lambda file: file.write_bytes(b""), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"one.png", b"two.png", 1)), "checksum"),
        (lambda file: run_sql(file, "DELETE FROM parts WHERE length(name) = 32"), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_untouched(review, harm, message):
    harm(file := review.folder / PROJECT_FILE)
    before = file.read_bytes()
    with pytest.raises(UserError, match=message):
        Project.open(review.folder)
    assert (file.read_bytes(), list(review.folder.iterdir())) == (before, [file])


def test_a_backup_is_made_before_a_migration(tmp_path):
    before = shutil.copy(FIXTURES / "format-1.dsareview", tmp_path / PROJECT_FILE).read_bytes()
    assert final(Project.open(tmp_path)) == final(Project.open(tmp_path))
    assert (tmp_path / PROJECT_FILE).read_bytes() != before
    assert (tmp_path / f"{PROJECT_FILE}.format-1.backup").read_bytes() == before


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_project_of_each_format_opens_whole(tmp_path, version):
    """The fixture has a rule of each kind, a decision of each kind, a model, a finding and an undone act."""
    shutil.copy(FIXTURES / f"format-{version}.dsareview", tmp_path / PROJECT_FILE)
    review = Project.open(tmp_path)
    assert final(review) == [
        ("CP", (100, 100, 200, 200)),
        ("CP", (700, 700, 750, 750)),
        ("MH", (301, 301, 321, 321)),
        ("MH", (508, 500, 528, 520)),
        ("PCH", (110, 110, 130, 130)),
        ("PCH", (800, 100, 820, 120)),
    ]
    assert {kind: len(queue) for kind, queue in review.queues.by_kind.items() if queue} == {
        "lone": 2,
        "missed": 1,
    }
    assert (len(review.settings.rules), review.redo().title) == (13, "Reject")


def test_format_1_answers_find_their_renamed_class_and_re_saved_boxes(tmp_path):
    """There MH became `missing`, and a rounding of 0.4 px then made two decisions stale."""
    shutil.copy(FIXTURES / "format-1-renamed-and-resaved.dsareview", tmp_path / PROJECT_FILE)
    project = Project.open(tmp_path)
    pairs = [("missing", "gone"), ("PCH", "MH")]
    project.change_settings("Rename", **renaming(project.snapshot(), pairs, project.classes))
    assert final(project) == [("gone", (100.4, 100.4, 120.4, 120.4)), ("gone", (500, 500, 520, 520))]
    assert not any(project.queues.by_kind.values())
