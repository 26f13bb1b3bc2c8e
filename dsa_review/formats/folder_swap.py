"""Swapping finished files into a folder, so that a kill at any moment can be mended.

A new folder takes one rename. In one that exists, a few top entries are renamed out to `old`. Then `new`
becomes `arriving`, which is the point of no return, and its entries are renamed in.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsa_review.formats.files import digest
from dsa_review.model.errors import UserError

_WORK = ".dsa-review-partial"


def swap_in(work: Path, out: Path, tops: set[str]) -> None:
    """Put what is in `work/new` in place of the entries `tops` of `out`."""
    new, old, arriving = work / "new", work / "old", work / "arriving"
    if not out.exists():
        new.rename(out)
        return
    old.mkdir()
    # Files such as data.yaml leave first and arrive last, so a folder that has one is whole.
    leaving = [out / top for top in tops if os.path.lexists(out / top)]
    moves = [(path, old / path.name) for path in sorted(leaving, key=Path.is_dir)]
    moves.append((new, arriving))
    moves += [(arriving / path.name, out / path.name) for path in sorted(new.iterdir(), key=Path.is_file)]
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except OSError:  # On Windows, a file that another program holds open is enough.
        for source, target in reversed(done):
            target.rename(source)
        raise


def _settle(work: Path, out: Path) -> None:
    """Finish or undo a swap that was cut off, and then empty the work folder."""
    source = work / "arriving" if (work / "arriving").is_dir() else work / "old"
    for path in sorted(source.iterdir(), key=Path.is_file) if source.is_dir() else ():
        out.mkdir(exist_ok=True)
        if os.path.lexists(out / path.name):
            raise UserError(
                f"An export to {out} was cut off, and left files in {source}. "
                "Take what you need from that folder and delete it."
            )
        path.rename(out / path.name)
    for name in ("old", "new", "arriving"):  # While `old` remains, `arriving` must say that it is spent.
        if (work / name).exists():
            shutil.rmtree(work / name)


@contextmanager
def work_folder(out: Path) -> Iterator[Path]:
    """Lock a hidden folder on the disk of `out`, and clear it of what a killed export left there."""
    from filelock import FileLock, Timeout

    out.parent.mkdir(parents=True, exist_ok=True)
    inside, beside = out / _WORK, out.parent / f"{_WORK}-{digest(os.fsencode(out.name))}"
    can_leave = not out.exists() or (os.access(out.parent, os.W_OK) and not os.path.ismount(out))
    work = beside if can_leave and not inside.exists() else inside
    try:
        work.mkdir(exist_ok=True)
    except PermissionError:  # Windows grants any access that is only asked about.
        if not out.exists():
            raise
        work = inside
        work.mkdir(exist_ok=True)
    lock = FileLock(work / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another export to {out} is running. Wait for it to finish.") from error
    except OSError:  # A network share without locks.
        pass
    try:
        _settle(work, out)
        yield work
    finally:
        with suppress(OSError, UserError):  # The next export sees to what cannot go now.
            try:
                _settle(work, out)
            finally:
                lock.release()
            (work / "lock").unlink(missing_ok=True)
            work.rmdir()
