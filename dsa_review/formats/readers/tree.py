"""The files of a source, where a zip archive counts as a folder. Nothing is unpacked to the disk."""

import io
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from dsa_review.formats import limits
from dsa_review.formats.files import cause, is_hidden, read_file, refuse_size, suffix_of, users_files
from dsa_review.model.errors import Problem, UserError

LABEL_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".roi", ".zip")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, NotImplementedError)
_ARCHIVES_DEEP = 2  # A zip of ImageJ's ROI sets.


class FileTree(ExitStack):
    """Lists and reads the files of a file, folder or archive. Leaving the context closes the archives."""

    def __init__(self, path: Path, problems: list[Problem]) -> None:
        super().__init__()
        self._path, self._problems = path, problems
        self.is_one_file = not path.is_dir() and suffix_of(path.name) != ".zip"
        self.root = path.parent if self.is_one_file else path
        self._members: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        self._packed_folders: dict[str, set[str]] = defaultdict(set)
        self._unpacked_bytes = 0

    @cached_property
    def names(self) -> list[str]:
        """Each file's path under the root, sorted."""
        if self.is_one_file:
            return [self._path.name]
        if not self._path.is_dir():
            return sorted(self._archive("", 1))
        return sorted(self._expanded([name for name, _ in users_files(self.root, self._problems)], 1))

    def in_folder(self, folder: str) -> list[str]:
        """The names in a folder, which may lie above the root."""
        try:
            return sorted(self._packed_folders.get(folder) or os.listdir(self._on_disk(folder)))  # noqa: PTH208
        except OSError:
            return []

    def read(self, name: str, limit: int) -> bytes:
        if name not in self._members:
            return read_file(self._on_disk(name), limit)
        archive, member = self._members[name]
        refuse_size(member.file_size, limit)
        try:
            with archive.open(member) as file:
                return file.read(member.file_size + 1)  # Never more than it declares.
        except ZIP_ERRORS as error:
            raise UserError(f"The zip archive is damaged ({cause(error)}). Export it again.") from error

    def _on_disk(self, name: str) -> str:
        return os.path.normpath(f"{self.root}/{name}")

    def _expanded(self, names: list[str], depth: int) -> Iterator[str]:
        present = set(names)
        for name in names:
            if suffix_of(name) != ".zip" or depth > _ARCHIVES_DEEP:
                yield name
                continue
            try:
                inner = self._archive(name, depth)
            except UserError as error:
                self._problems.append(Problem(name, str(error), kind="rejected"))
                continue
            labels = [one[len(name) + 1 :] for one in inner if suffix_of(one) in LABEL_SUFFIXES]
            homes = name[: name.rfind("/") + 1], f"{name[:-4]}/"
            if labels and any(all(home + one in present for one in labels) for home in homes):
                message = "The archive is not read, since its files lie unpacked beside it."
                self._problems.append(Problem(name, message, kind="ignored"))
            else:
                yield from inner

    def _archive(self, name: str, depth: int) -> list[str]:
        packed = io.BytesIO(self.read(name, limits.LABEL_FILE_BYTES)) if name in self._members else None
        archive = self.enter_context(open_archive(packed or self._on_disk(name)))
        members = {}
        for member in archive.infolist():
            parts = [part for part in member.filename.replace("\\", "/").split("/") if part.strip(".")]
            if parts and not member.filename.endswith(("/", "\\")) and not any(map(is_hidden, parts)):
                members["/".join([name, *parts] if name else parts)] = archive, member
        size = sum(one.file_size for path, (_, one) in members.items() if suffix_of(path) in LABEL_SUFFIXES)
        refuse_size(self._unpacked_bytes + size, limits.LABEL_FILE_BYTES, "Unpacked, the labels have")
        if len(self._members) + len(members) > limits.FILES_IN_ARCHIVES:
            raise UserError(f"The archive is over the limit of {limits.FILES_IN_ARCHIVES:,} files.")
        self._unpacked_bytes += size
        self._members |= members
        for path in members:
            folder, _, file = path.rpartition("/")
            self._packed_folders[folder].add(file)
        return list(self._expanded(list(members), depth + 1))


def open_archive(file: str | io.BytesIO) -> zipfile.ZipFile:
    """Open a zip archive whose members can all be read within a bound on memory."""
    try:
        archive = zipfile.ZipFile(file)
    except ZIP_ERRORS as error:
        raise UserError(f"The file is damaged or cut short ({cause(error)}). Export it again.") from error
    for member in archive.infolist():
        # Python unpacks the other methods without a bound.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            archive.close()
            raise UserError("The archive has a password or an unusual compression. Unpack it first.")
    return archive
