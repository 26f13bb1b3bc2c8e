import errno
import subprocess
import sys
from pathlib import Path

import pytest

from dsa_review.formats.files import EXPORT_INDEX
from dsa_review.formats.folder_writer import write_folder
from dsa_review.model.errors import Cancelled, UserError
from tests.formats.samples import contents, write, write_all

OLD = {"data.yaml": b"old", "labels/train/a.txt": b"old", "labels/val/b.txt": b"old", "images/a.png": b"old"}
NEW = {"data.yaml": b"new", "labels/train/a.txt": b"new", "images/a.png": b"new"}
USERS = {"notes.txt": b"mine", "labels/train.cache": b"mine", "runs/best.pt": b"mine"}

KILLED_AT_A_RENAME = f"""
import os, pathlib, sys
from dsa_review.formats.folder_writer import write_folder
renames_left, rename = int(sys.argv[2]), pathlib.Path.rename
def dying(source, target):
    global renames_left
    if not renames_left:
        os._exit(9)
    renames_left -= 1
    return rename(source, target)
pathlib.Path.rename = dying
write_folder(pathlib.Path(sys.argv[1]), {NEW!r})
"""


def visible(folder):
    return {name: data for name, data in contents(folder).items() if name != EXPORT_INDEX}


@pytest.fixture
def out(tmp_path):
    write_folder(tmp_path / "out", OLD)
    return write_all(tmp_path / "out", USERS)


def test_an_earlier_export_is_replaced_and_the_users_files_stay(out):
    (out / "images" / "a.png").unlink()
    (out / "labels" / "mine").mkdir()
    write_folder(out, NEW)
    assert visible(out) == NEW | USERS
    assert sorted(path.name for path in (out / "labels").iterdir()) == ["mine", "train", "train.cache"]
    assert list(out.parent.iterdir()) == [out]


def test_a_file_that_stays_the_same_is_not_written_again(out):
    before = (out / "images" / "a.png").stat()
    (out / "labels" / "val" / "b.txt").unlink()
    write_folder(out, OLD)
    after = (out / "images" / "a.png").stat()
    assert (after.st_ino, after.st_nlink) == (before.st_ino, 1)
    assert visible(out) == OLD | USERS


def test_another_format_leaves_nothing_of_the_first(tmp_path):
    write_folder(tmp_path, OLD | {"labels/test/": b""})
    write_folder(tmp_path, {"annotations.json": b"{}"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [EXPORT_INDEX, "annotations.json"]


@pytest.mark.parametrize("name", ["labels/train/a.txt", "labels/val/b.txt", "data.yaml"])
def test_a_changed_file_stops_the_export(out, name):
    write(out / name, b"OLD")
    before = contents(out.parent)
    with pytest.raises(UserError, match=f"{Path(name).name} changed"):
        write_folder(out, NEW)
    assert contents(out.parent) == before


def test_a_file_changed_during_the_export_stops_it_too(out):
    with pytest.raises(UserError, match=r"data\.yaml changed"):
        write_folder(out, NEW | {"x": lambda: write(out / "data.yaml", b"edited").read_bytes()})
    assert (out / "data.yaml").read_bytes() == b"edited"


@pytest.mark.parametrize("name", ["data.yaml", "labels/theirs.txt", "images"])
def test_a_file_that_no_export_wrote_is_never_replaced(tmp_path, name):
    out = write_all(tmp_path / "out", {name: b"mine"})
    with pytest.raises(UserError, match="not written by an export"):
        write_folder(out, NEW)
    assert contents(tmp_path) == {f"out/{name}": b"mine"}


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x"])
def test_no_name_leads_outside(tmp_path, name):
    with pytest.raises(UserError, match="cannot be the name"):
        write_folder(tmp_path / "out", {name: b""})


def test_a_ledger_cannot_claim_files_outside(tmp_path):
    write_all(tmp_path, {"x": b"mine", f"out/{EXPORT_INDEX}": {"files": {"../x": "0", "": "0"}}})
    write_folder(tmp_path / "out", NEW)
    assert (tmp_path / "x").read_bytes() == b"mine"


@pytest.mark.parametrize("name", ["out", "fresh"])
def test_a_full_disk_or_a_cancel_changes_nothing(out, name):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    def cancel(what, done, total):
        if what == "Writing files" and done:
            raise Cancelled

    before = sorted(out.parent.rglob("*")), contents(out)
    with pytest.raises(UserError, match="No space left"):
        write_folder(out.parent / name, NEW | {"z": full})
    with pytest.raises(Cancelled):
        write_folder(out.parent / name, NEW, cancel)
    assert (sorted(out.parent.rglob("*")), contents(out)) == before


@pytest.mark.parametrize("failing", range(9))
def test_a_rename_that_fails_is_undone(out, monkeypatch, failing):
    calls, rename = iter(range(99)), Path.rename

    def flaky(source, target):
        if next(calls) == failing:
            raise PermissionError(errno.EACCES, "In use")
        return rename(source, target)

    before = contents(out.parent)
    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(UserError, match="In use"):
        write_folder(out, NEW)
    assert contents(out.parent) == before


@pytest.mark.parametrize("renames", range(9))
def test_a_kill_leaves_no_half_export_that_passes_and_the_next_one_mends_it(out, renames):
    run = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_RENAME, out, str(renames)], cwd=Path(__file__).parents[2]
    )
    assert run.returncode == 9
    assert visible(out) in (OLD | USERS, NEW | USERS) or not (out / "data.yaml").exists()
    write_folder(out, NEW)
    assert visible(out) == NEW | USERS
    assert list(out.parent.iterdir()) == [out]


def test_two_exports_to_one_folder_do_not_mix(out):
    def meanwhile():
        with pytest.raises(UserError, match="Another export"):
            write_folder(out, OLD)
        return b"new"

    write_folder(out, NEW | {"data.yaml": meanwhile})
    assert visible(out) == NEW | USERS
