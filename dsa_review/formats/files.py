"""Listing and reading many files quickly."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xxhash

from dsa_review.model.errors import Problem, Progress, UserError
from dsa_review.model.places import PROJECT_FILE, RUNS_FOLDER

IMAGE_SUFFIXES = frozenset((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"))
EXPORT_INDEX = ".dsa-review-export.json"
"""Marks a folder as an export, and lists what was written there."""
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir"}


def digest(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def suffix_of(name: str) -> str:
    """The last suffix in lower case, with its dot."""
    dot = name.rfind(".")
    return name[dot:].lower() if dot > name.rfind("/") + 1 else ""


def cause(error: Exception) -> str:
    """What went wrong, without the error number and path that Python adds."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def refuse_size(size: int, limit: int, subject: str = "The file has") -> None:
    if size > limit:
        raise UserError(f"{subject} {size / 2**20:,.0f} MB, over the limit of {limit >> 20:,} MB.")


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is the system's or Office's own."""
    return name.startswith((".", "~$")) or name in _SYSTEM_FOLDERS


def read_file(path: str | Path, limit: int) -> bytes:
    try:
        with io.FileIO(path) as file:
            refuse_size(os.fstat(file.fileno()).st_size, limit)
            return file.readall()
    except OSError as error:
        raise UserError(f"The file cannot be read: {cause(error)}.") from error


def users_files(root: Path, problems: list[Problem]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file under `root` with its relative path, without hidden files, exports and training runs."""
    pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
    while pending:
        prefix, ancestors = pending.pop()
        folder = os.path.realpath(root / prefix)
        if folder in ancestors:  # A link that leads back up.
            continue
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError as error:
            message = f"The folder cannot be read: {cause(error)}."
            problems.append(Problem(prefix or root.name, message, kind="rejected"))
            continue
        if prefix and any(entry.name == EXPORT_INDEX for entry in entries):
            continue
        for entry in entries:
            name = entry.name
            if is_hidden(name):
                continue
            if not name.isascii() and (legible := name.encode(errors="replace").decode()) != name:
                message = "The name is not valid Unicode. Rename it."
                problems.append(Problem(prefix + legible, message, kind="rejected"))
            elif entry.is_dir():
                if name != RUNS_FOLDER or all(other.name != PROJECT_FILE for other in entries):
                    pending.append((f"{prefix}{name}/", (*ancestors, folder)))
            elif entry.is_file() or entry.is_symlink():
                yield prefix + name, entry


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], what: str, progress: Progress
) -> list[Result]:
    """`work` on each item, in order. `progress` is called on this thread, and may cancel the rest."""
    if not items:
        return []
    step = max(1, min(16, len(items) // 64))
    results: list[Result] = []
    stopped = False

    def batch(start: int) -> list[Result]:
        return [work(item) for item in items[start : start + step] if not stopped]

    progress(what, 0, len(items))
    pool = ThreadPoolExecutor(max(2, min(6, os.cpu_count() or 2)))
    try:
        for done in pool.map(batch, range(0, len(items), step)):
            results += done
            progress(what, len(results), len(items))
    finally:
        stopped = True
        pool.shutdown(cancel_futures=True)
    return results
