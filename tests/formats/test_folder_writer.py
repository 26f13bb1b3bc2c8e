import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dsa_review.formats.files import EXPORT_INDEX
from dsa_review.formats.folder_writer import Output, check_folder, write_folder
from dsa_review.model.errors import Cancelled, UserError
from tests.formats.samples import contents, write, write_all

OLD = {"data.yaml": b"old", "labels/train/a.txt": b"old", "labels/val/b.txt": b"old", "images/a.png": b"old"}
NEW = {"data.yaml": b"new", "labels/train/a.txt": b"new", "images/a.png": b"new"}
USERS = {"notes.txt": b"mine", "labels/train.txt": b"mine", "runs/best.pt": b"mine"}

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
    assert sorted(path.name for path in (out / "labels").iterdir()) == ["mine", "train", "train.txt"]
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


def test_an_index_cannot_claim_files_outside(tmp_path):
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


@pytest.mark.slow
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


def test_ultralytics_caches_go_with_the_labels_that_they_hold(out):
    write_all(out, {"labels/train.cache": b"old", "images/a.npy": b"old", "images/mine.npy": b"mine"})
    write_folder(out, NEW)
    assert visible(out) == NEW | USERS | {"images/mine.npy": b"mine"}


def test_every_file_is_on_the_disk_before_the_swap(out, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda _: flushed.append((out / "data.yaml").read_bytes()))
    write_folder(out, NEW)
    assert flushed == [b"old"] * (len(NEW) + 1)


def test_only_results_of_the_same_kind_and_lot_are_replaced(out, tmp_path):
    results, lot = {"predictions.json": b"1"}, tmp_path / "lot"
    write_folder(lot, results, output=Output("predictions", "abc"))
    write_folder(lot, results, output=Output("predictions", "abde"))
    before = contents(tmp_path)
    with pytest.raises(UserError, match="holds an exported dataset"):
        write_folder(out, results, output=Output("predictions", "abc"))
    with pytest.raises(UserError, match="holds predictions"):
        write_folder(lot, NEW)
    with pytest.raises(UserError, match="another lot"):
        check_folder(lot, results, Output("predictions", "axyz"))
    assert contents(tmp_path) == before
    (lot / "predictions.json").unlink()
    write_folder(lot, results, output=Output("predictions", "xyz"))


def test_an_index_that_names_no_kind_is_known_by_its_files(tmp_path):
    write_all(tmp_path, {"predictions.json": b"", EXPORT_INDEX: {"files": {"predictions.json": "0"}}})
    with pytest.raises(UserError, match="holds predictions"):
        write_folder(tmp_path, NEW)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("anna", "anna"),
        ("anna", "anna/day1"),
        ("out", "out"),
        ("out/labels", "out"),
        ("out/data.yaml", "out"),
    ],
)
def test_a_labelers_files_are_never_written_to(out, tmp_path, source, target):
    before = contents(write_all(tmp_path, {"anna/day1/a.xml": b"hers"}))
    with pytest.raises(UserError, match="Labels were imported from"):
        write_folder(tmp_path / target, NEW, output=Output(label_sources=[tmp_path / source]))
    assert contents(tmp_path) == before


def test_an_export_may_lie_beside_a_labelers_file(tmp_path):
    write_folder(tmp_path, NEW, output=Output(label_sources=[write(tmp_path / "anna.json", b"hers")]))
    assert visible(tmp_path) == NEW | {"anna.json": b"hers"}
