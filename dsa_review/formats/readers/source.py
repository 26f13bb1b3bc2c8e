"""Reading every label file of one source, each by the reader that its content calls for."""

import csv
import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from dsa_review.formats import limits
from dsa_review.formats.files import read_file, suffix_of, users_files
from dsa_review.formats.folder_writer import read_index
from dsa_review.formats.label_writers import MODEL_MADE_LIST
from dsa_review.formats.readers import json_files, table, yolo
from dsa_review.formats.readers.class_lists import LIST_NAMES, ClassLists
from dsa_review.formats.readers.matching import ImageIndex
from dsa_review.formats.readers.records import LabelFile, NotLabels, Record, text_of
from dsa_review.model.errors import Problem, Progress, UserError

_LABEL_SUFFIXES = (".xml", ".txt", ".json", ".csv", ".tsv")
_ADVICE = {
    **dict.fromkeys((".zip", ".7z", ".gz", ".tar", ".rar"), "This is an archive. Unpack it first."),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), 'This is a workbook. Save it as "CSV UTF-8" first.'),
}


class Source:
    """A label file, or a folder of them."""

    def __init__(self, path: Path, index: ImageIndex, progress: Progress) -> None:
        self.records: list[Record] = []
        self.problems: list[Problem] = []
        """About whole files."""
        self.hashes: dict[str, str] = {}
        self.other_files: list[str] = []
        self._index, self._progress = index, progress
        self._is_one_file = not path.is_dir()
        self._root = path.parent if self._is_one_file else path
        self._class_lists = ClassLists(self._root, self._read_class_list)
        self._labels: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._scores: dict[str, dict[int, float]] = defaultdict(dict)

        names = [path.name] if self._is_one_file else self._label_files()
        for done, name in enumerate(names):
            if not done % 64:
                progress("Reading labels", done, len(names))
            try:
                self.records += self._read(name)
            except UserError as error:
                self.problems.append(self._unread(name, error))
        progress("Reading labels", len(names), len(names))

    def _label_files(self) -> list[str]:
        names = []
        exported = self._learn_from_export()
        for name, _ in users_files(self._root, self.problems):
            if suffix_of(name) not in _LABEL_SUFFIXES or name.rpartition("/")[2].lower() in LIST_NAMES:
                self.other_files.append(name)
            elif name not in exported and not name.startswith("ImageSets/"):
                names.append(name)
        return sorted(names)

    def _learn_from_export(self) -> set[str]:
        """If this program wrote the folder: note what its side files say, and return their names."""
        index = read_index(self._root)
        self._originals = {f"{stem}.txt": path for path, stem in index.stems.items()}
        # Stems that the image folder has too are the export's own copies, and need no translating.
        if all(len(self._index.find([stem]).fits) == 1 for stem in index.stems.values()):
            self._originals = {}
        if MODEL_MADE_LIST in index.files:
            with suppress(UserError, ValueError, csv.Error):
                text = text_of(read_file(self._root / MODEL_MADE_LIST, limits.LABEL_FILE_BYTES))
                for name, line, score in list(csv.reader(text.splitlines()))[1:]:
                    self._scores[name][int(line)] = float(score)
        side_files = ("manifest.json", "decisions.csv", MODEL_MADE_LIST)
        return {name for name in side_files if name in index.files}

    def _read(self, name: str) -> list[Record]:
        suffix, path = suffix_of(name), f"{self._root}{os.sep}{name}"
        if suffix in _ADVICE:
            raise UserError(_ADVICE[suffix])
        is_yolo = suffix == ".txt" and (not self._is_one_file or self._index.find([path[:-4]]).fits)
        data = read_file(path, limits.ONE_IMAGE_LABEL_FILE_BYTES if is_yolo else limits.LABEL_FILE_BYTES)
        self.hashes[name] = hashlib.sha256(data).hexdigest()
        file = LabelFile(
            name,
            path.removesuffix(path[len(path) - len(suffix) :]),
            self._index,
            self._progress,
            self._labels,
        )
        start = data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n")[:1]
        if not data and suffix != ".txt":
            raise UserError("The file is empty.")
        if suffix == ".xml" or (start == b"<" and suffix not in _LABEL_SUFFIXES):
            from dsa_review.formats.readers import xml_files  # lxml takes a while to load.

            return xml_files.read(data, file)
        if suffix == ".json" or (start in (b"{", b"[") and suffix not in (".csv", ".tsv") and not is_yolo):
            return json_files.read(data, file)
        if is_yolo or (suffix == ".txt" and start.isdigit() and data.split(None, 1)[0].isdigit()):
            original = self._originals.get(name.rpartition("/")[2], "")
            return yolo.read(data, file, self._class_lists, original, self._scores.get(name, {}))
        return table.read(data, file)

    def _read_class_list(self, path: Path, limit: int) -> bytes:
        data = read_file(path, limit)
        self.hashes[Path(os.path.relpath(path, self._root)).as_posix()] = hashlib.sha256(data).hexdigest()
        return data

    def _unread(self, name: str, error: UserError) -> Problem:
        fits = self._index.find([f"{self._root}/{name.rpartition('.')[0]}"]).fits
        image = self._index.images[fits[0]].path if len(fits) == 1 else None
        return Problem(name, str(error), image, "ignored" if isinstance(error, NotLabels) else "rejected")
