"""Writing a folder that appears whole or not at all, and that never costs the user a file.

Everything is first written to a hidden work folder, and then swapped in. An index of digests tells the
files that an export wrote, which may go, from all others, which stay.
"""

import io
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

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
from dsa_review.formats.whole_file import write_flushed
from dsa_review.model.errors import Progress, UserError, no_progress

Content = bytes | Callable[[], bytes]
"""A file's bytes, or a function that makes them when they are needed, on any thread."""


OutputKind = Literal["dataset", "predictions", "measurements", "model", "feedback", "proposals"]

_CONTENTS: dict[OutputKind, str] = {
    "dataset": "an exported dataset",
    "predictions": "predictions",
    "measurements": "measurements",
    "proposals": "images handed out to a labeler",
    "model": "a saved model",
    "feedback": "feedback for labelers",
}


class ExportIndex(msgspec.Struct):
    """Records what was written to an output folder, in a hidden file there."""

    files: dict[str, str] = {}
    """The digest of each file that was written."""
    stems: dict[str, str] = {}
    """For an image's path, the stem that it has in flat folders."""
    kind: OutputKind | None = None
    lot: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    """Says what a folder is to hold, which decides what it may replace and where it may lie."""

    kind: OutputKind = "dataset"
    lot: Collection[str] = ()
    """The digests of the files that the results are about. Another lot's results are never replaced."""
    images: Path | None = None
    """The user's image folder, which must not be touched."""
    label_sources: Collection[Path] = ()
    """The files and folders that labelers were imported from, which must not be touched either."""


def read_index(folder: Path) -> ExportIndex:
    """Read a folder's index. Without a readable one nothing counts as written, so nothing is replaced."""
    try:
        return msgspec.json.decode(
            read_file(folder / EXPORT_INDEX, limits.LABEL_FILE_BYTES), type=ExportIndex
        )
    except UserError, ValueError, RecursionError, msgspec.DecodeError:
        return ExportIndex()


def write_folder(
    out: Path,
    files: Mapping[str, Content],
    progress: Progress = no_progress,
    output: Output = Output(),
    stems: Mapping[str, str] = {},
) -> None:
    """Make `out` hold `files` in place of an earlier output of the same kind and lot.

    Names have forward slashes, and one that ends in a slash is an empty folder.
    """
    with _claimed(out, files, output, progress) as (work, earlier):
        new = work / "new"
        digests = _stage(new, files, earlier, progress)
        index = ExportIndex(digests, dict(stems), output.kind, tuple(sorted(output.lot)))
        write_flushed(new / EXPORT_INDEX, msgspec.json.encode(index))
        for name in earlier.survey(progress):  # Again: the user may have been at work meanwhile.
            _carry_over(earlier.out / name, new / name)
        swap_in(work, earlier.out, {*earlier.tops, EXPORT_INDEX})


def check_folder(out: Path, names: Collection[str], output: Output) -> None:
    """Refuse now what `write_folder` would refuse after a long computation. Nothing is written."""
    with _claimed(out, names, output, no_progress):
        pass


@contextmanager
def _claimed(
    out: Path, names: Collection[str], output: Output, progress: Progress
) -> Iterator[tuple[Path, _EarlierExport]]:
    """Lock `out` and check that it may be written. Yields the work folder and what `out` holds now."""
    for name in names:
        if not _stays_inside(name):
            raise UserError(f"{name!r} cannot be the name of an exported file.")
    try:
        out = out.resolve()
        if out.exists() and not out.is_dir():
            raise UserError(f"{out} is a file. Choose a folder.")
        _keep_clear_of_inputs(out, names, output)
        with work_folder(out) as work:
            _refuse_other_results(out, output)
            earlier = _EarlierExport(out, names)
            earlier.survey(progress)
            yield work, earlier
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {cause(error)}. Nothing was exported.") from error


def _stays_inside(name: str) -> bool:
    parts = name.removesuffix("/").replace(os.sep, "/").split("/")
    return {"", ".", ".."}.isdisjoint(parts) and not os.path.splitdrive(name)[0]


def _keep_clear_of_inputs(out: Path, names: Collection[str], output: Output) -> None:
    """An output may have a folder of its own among the inputs: none is looked for there afterwards."""
    written = read_index(out).files
    tops = {name.partition("/")[0].casefold() for name in (*names, *written)}

    def clashes(source: Path, is_input: Callable[[str], bool]) -> bool:
        if source.is_relative_to(out):
            return source == out or source.relative_to(out).parts[0].casefold() in tops
        hidden = users_files(out, []) if out.is_relative_to(source) and not written else ()
        return any(is_input(name) for name, _ in hidden)

    if output.images and clashes(output.images.resolve(), lambda name: suffix_of(name) in IMAGE_SUFFIXES):
        raise UserError(f"An export to {out} would write among your images. Choose another folder.")
    for source in output.label_sources:
        if clashes(source.resolve(), bool):
            raise UserError(
                f"Labels were imported from {source}, and writing to {out} would change them. "
                "Choose another folder."
            )


def _refuse_other_results(out: Path, output: Output) -> None:
    index = read_index(out)
    if not any((out / name).is_file() for name in index.files):
        return
    kind = index.kind or ("predictions" if "predictions.json" in index.files else "dataset")
    if kind != output.kind:
        raise UserError(f"{out} holds {_CONTENTS[kind]}, which would be lost. Choose another folder.")
    # A lot may grow, or lose a few bad frames, and stay the same lot.
    if output.lot and 2 * len(set(index.lot).intersection(output.lot)) <= len(set(index.lot)):
        what = "another model" if kind == "model" else f"the {kind} of another lot"
        raise UserError(f"{out} holds {what}, which would be lost. Choose another folder.")


class _EarlierExport:
    """Knows what lies in the places that an output is about to take."""

    def __init__(self, out: Path, files: Collection[str]) -> None:
        self.out, self._written = out, read_index(out).files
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
        """List the user's own files and empty folders there, and refuse if the output would cost one."""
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
                    f"{self.out / name} was not written by an export, and is in the way. "
                    "Move it, or choose another folder."
                )
            elif not self._is_trainers_cache(name):
                users.append(name)
        changed = sorted(filter(None, in_threads(self._if_changed, unchecked, "Checking files", progress)))
        if changed:
            more = f" and {len(changed) - 1} more files" if len(changed) > 1 else ""
            raise UserError(
                f"{self.out / changed[0]}{more} changed after the last export, and would be lost. "
                "Move or delete what changed, or choose another folder."
            )
        self._checked.update(unchecked)
        return users

    def lend(self, name: str, wanted_digest: str, target: str) -> bool:
        """Put an unchanged file at `target` too, which spares writing most images of a repeated export."""
        if self._written.get(name) != wanted_digest:
            return False
        try:
            os.link(f"{self.out}{os.sep}{name}", target)
        except OSError:
            return False
        return True

    def _is_trainers_cache(self, name: str) -> bool:
        """Ultralytics would load the earlier labels or pixels from such a file."""
        stem, _, suffix = name.rpartition(".")
        if suffix == "npy":
            return any(stem + image_suffix in self._written for image_suffix in IMAGE_SUFFIXES)
        return suffix == "cache" and stem in self._own_folders

    def _in_own_folder(self, name: str) -> bool:
        return name.partition("/")[0] in self._own_tops

    def _if_changed(self, state: tuple[str, int, int]) -> str | None:
        name, size, _ = state
        if size > limits.IMAGE_FILE_BYTES:
            return name
        with io.FileIO(f"{self.out}{os.sep}{name}") as file:
            return name if digest(file.readall()) != self._written[name] else None

    def _entries(self, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        if not prefix and not self.out.exists():
            return
        with os.scandir(self.out / prefix) as listing:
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
        return top == entry.name or (os.path.lexists(self.out / top) and (self.out / top).samefile(entry))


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
            write_flushed(target, data, "xb")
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
