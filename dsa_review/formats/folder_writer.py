"""Writing a folder that appears whole or not at all, and that never costs the user a file.

Everything is first written to a hidden work folder, and then swapped in. A ledger of digests tells the
files that an export wrote, which may go, from all others, which stay.
"""

import io
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import msgspec

from dsa_review.formats import limits
from dsa_review.formats.files import (
    EXPORT_INDEX,
    IMAGE_SUFFIXES,
    cause,
    digest,
    in_threads,
    read_file,
    suffix_of,
    users_files,
)
from dsa_review.formats.folder_swap import swap_in, work_folder
from dsa_review.model.errors import Progress, UserError, no_progress

Content = bytes | Callable[[], bytes]
"""A file's bytes, or a function that makes them when they are needed, on any thread."""


class ExportIndex(msgspec.Struct):
    files: dict[str, str] = {}
    """The digest of each file that was written."""
    stems: dict[str, str] = {}
    """For an image's path, the stem that it has in flat folders."""


def read_index(folder: Path) -> ExportIndex:
    """Without a readable ledger nothing counts as written by an export, so nothing is replaced."""
    try:
        return msgspec.json.decode(
            read_file(folder / EXPORT_INDEX, limits.LABEL_FILE_BYTES), type=ExportIndex
        )
    except (UserError, ValueError, RecursionError, msgspec.DecodeError):
        return ExportIndex()


def write_folder(
    out: Path,
    files: Mapping[str, Content],
    progress: Progress = no_progress,
    originals: Path | None = None,
    stems: Mapping[str, str] = {},
) -> None:
    """Make `out` hold `files`, named with forward slashes, in place of an earlier export's.

    A name that ends in a slash is an empty folder. `originals` is a folder that must not be touched.
    """
    for name in files:
        if not _stays_inside(name):
            raise UserError(f"{name!r} cannot be the name of an exported file.")
    try:
        out = out.resolve()
        if out.exists() and not out.is_dir():
            raise UserError(f"{out} is a file. Choose a folder for the export.")
        if originals:
            _keep_out_of(originals.resolve(), out, files)
        with work_folder(out) as work:
            earlier = _EarlierExport(out, files)
            earlier.survey(progress)
            digests = _stage(work / "new", files, earlier, progress)
            (work / "new" / EXPORT_INDEX).write_bytes(msgspec.json.encode(ExportIndex(digests, dict(stems))))
            for name in earlier.survey(progress):  # Again: the user may have been at work meanwhile.
                _carry_over(out / name, work / "new" / name)
            swap_in(work, out, {*earlier.tops, EXPORT_INDEX})
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {cause(error)}. Nothing was exported.") from error


def _stays_inside(name: str) -> bool:
    parts = name.removesuffix("/").replace(os.sep, "/").split("/")
    return {"", ".", ".."}.isdisjoint(parts) and not os.path.splitdrive(name)[0]


def _keep_out_of(originals: Path, out: Path, files: Mapping[str, Content]) -> None:
    """An export may have a folder of its own among the images. No image is looked for there afterwards."""
    written = read_index(out).files
    if originals.is_relative_to(out):
        tops = {name.partition("/")[0] for name in (*files, *written)}
        clashes = originals == out or originals.relative_to(out).parts[0] in tops
    else:
        others = users_files(out, []) if out.is_relative_to(originals) and not written else ()
        clashes = any(suffix_of(name) in IMAGE_SUFFIXES for name, _ in others)
    if clashes:
        raise UserError(f"An export to {out} would write among your images. Choose another folder.")


class _EarlierExport:
    """What lies in the places that the export is about to take."""

    def __init__(self, out: Path, files: Mapping[str, Content]) -> None:
        self._out, self._written = out, read_index(out).files
        self._wanted = {name.casefold() for name in files}
        self._checked: set[tuple[str, int, int]] = set()
        self._own_folders = {
            str(parent)
            for folder in {name.rpartition("/")[0] for name in self._written}
            for parent in (PurePosixPath(folder), *PurePosixPath(folder).parents)
        }
        self._own_tops = {name.partition("/")[0] for name in self._written if _stays_inside(name)}
        self.tops = self._own_tops | {name.partition("/")[0] for name in files}

    def survey(self, progress: Progress) -> list[str]:
        """The user's own files and empty folders there. Refuses if the export would cost one."""
        users, unchecked = [], []
        for name, entry in self._entries(""):
            if name in self._written and entry.is_file(follow_symlinks=False):
                stat = entry.stat()
                if (state := (name, stat.st_size, stat.st_mtime_ns)) not in self._checked:
                    unchecked.append(state)
            elif entry.is_dir(follow_symlinks=False) and name.casefold() not in self._wanted:
                if name not in self._own_folders and "/" in name:
                    users.append(name)
            elif name.casefold() in self._wanted or "/" not in name or not self._in_own_folder(name):
                raise UserError(
                    f"{self._out / name} was not written by an export, and is in the way. "
                    "Move it, or choose another folder."
                )
            else:
                users.append(name)
        changed = sorted(filter(None, in_threads(self._if_changed, unchecked, "Checking files", progress)))
        if changed:
            more = f" and {len(changed) - 1} more files" if len(changed) > 1 else ""
            raise UserError(
                f"{self._out / changed[0]}{more} changed after the last export, and would be lost. "
                "Move or delete what changed, or choose another folder."
            )
        self._checked.update(unchecked)
        return users

    def lend(self, name: str, wanted_digest: str, target: str) -> bool:
        """Put an unchanged file at `target` too, which spares writing most images of a repeated export."""
        if self._written.get(name) != wanted_digest:
            return False
        try:
            os.link(f"{self._out}{os.sep}{name}", target)
        except OSError:
            return False
        return True

    def _in_own_folder(self, name: str) -> bool:
        return name.partition("/")[0] in self._own_tops

    def _if_changed(self, state: tuple[str, int, int]) -> str | None:
        name, size, _ = state
        if size > limits.IMAGE_FILE_BYTES:
            return name
        with io.FileIO(f"{self._out}{os.sep}{name}") as file:
            return name if digest(file.readall()) != self._written[name] else None

    def _entries(self, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        if not prefix and not self._out.exists():
            return
        with os.scandir(self._out / prefix) as listing:
            entries = list(listing)
        for entry in entries:
            # The file system, not the spelling, says whether `Images` is in the way of `images`.
            if prefix or any(self._is_entry(top, entry) for top in self.tops):
                yield prefix + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    yield from self._entries(f"{prefix}{entry.name}/")

    def _is_entry(self, top: str, entry: os.DirEntry[str]) -> bool:
        if top.casefold() != entry.name.casefold():
            return False
        return top == entry.name or (os.path.lexists(self._out / top) and (self._out / top).samefile(entry))


def _stage(
    folder: Path, files: Mapping[str, Content], earlier: _EarlierExport, progress: Progress
) -> dict[str, str]:
    names = [name for name in files if not name.endswith("/")]
    for parent in {"", *(name.rpartition("/")[0] for name in files)}:
        (folder / parent).mkdir(parents=True, exist_ok=True)

    def write(name: str) -> str:
        content = files[name]
        data = content if isinstance(content, bytes) else content()
        target, own_digest = f"{folder}{os.sep}{name}", digest(data)
        if not earlier.lend(name, own_digest, target):
            with io.FileIO(target, "x") as file:
                written = 0
                while written < len(data):
                    written += file.write(memoryview(data)[written:])
        return own_digest

    digests = in_threads(write, names, "Writing files", progress)
    return dict.fromkeys(files, "") | dict(zip(names, digests, strict=True))


def _carry_over(source: Path, target: Path) -> None:
    """Put a user's file into the new export too. The old one stays until the swap is done."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    else:
        try:
            target.hardlink_to(source)
        except OSError:  # Not every file system has links.
            shutil.copy2(source, target)
