"""Reading every label file of one source, each by the reader that its content calls for."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from dsa_review.formats import limits
from dsa_review.formats.files import suffix_of
from dsa_review.formats.folder_writer import read_index
from dsa_review.formats.label_writers import MODEL_MADE_LIST
from dsa_review.formats.readers import imagej, json_files, people, table, via, workbook, yolo
from dsa_review.formats.readers.class_lists import ClassLists, is_class_list
from dsa_review.formats.readers.matching import ImageIndex
from dsa_review.formats.readers.records import ImageRecord, LabelFile, NotLabels, text_of
from dsa_review.formats.readers.tree import LABEL_SUFFIXES, FileTree
from dsa_review.model.errors import Problem, Progress, UserError
from dsa_review.model.reading import Reading

_ADVICE = {
    **dict.fromkeys((".zip", ".7z", ".gz", ".tgz", ".tar", ".rar"), "This archive is not read. Unpack it."),
    **dict.fromkeys((".ods", ".xlsb", ".numbers"), "This workbook is not read. Save it as .xlsx."),
}
_TOOLS_OWN = re.compile(r"(^|/)(notes\.json|meta\.json|key_id_map\.json)$|\.txt$", re.IGNORECASE)
_Reader = Callable[[LabelFile], list[ImageRecord]]


class SourceContents:
    """The records in a label file, a folder or a zip archive, and what went wrong in reading them."""

    def __init__(self, path: Path, index: ImageIndex, reading: Reading, progress: Progress) -> None:
        self.records: list[ImageRecord] = []
        self.problems: list[Problem] = []
        """About whole files."""
        self.passed_over: list[Problem] = []
        """Sound files that hold no labels."""
        self.hashes: dict[str, str] = {}
        self.other_files: list[str] = []
        self.roles: dict[str, str] = {}
        self.columns = dict(reading.columns)
        """The chosen roles, and those that the boxes showed."""
        self._index, self._progress, self._chosen = index, progress, reading.columns
        self._class_names: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._scores: dict[str, dict[int, float]] = defaultdict(dict)
        self._roi_sets: dict[str, ImageRecord] = {}
        with FileTree(path, self.problems) as self._tree:
            self.root = self._tree.root
            self.class_lists = ClassLists(self._tree, self._bytes_of, reading.classes)
            self._read_all(self._label_files())
        self.records += self._roi_sets.values()
        self._report_strangers()

    def _read_all(self, names: list[str]) -> None:
        for done, name in enumerate(names):
            if not done % 64:
                self._progress("Reading labels", done, len(names))
            try:
                self.records += self._read(name)
            except NotLabels as error:
                self.passed_over.append(Problem(name, str(error), self._image_of(name), "ignored"))
            except UserError as error:
                self.problems.append(Problem(name, str(error), self._image_of(name), "rejected"))
        self._progress("Reading labels", len(names), len(names))

    def _label_files(self) -> list[str]:
        names = self._tree.names
        if self._tree.is_one_file:
            return names
        exported, labels = self._learn_from_export(), []
        for name in names:
            if suffix_of(name) not in LABEL_SUFFIXES or is_class_list(name):
                self.other_files.append(name)
            elif name not in exported and "/ImageSets/" not in f"/{name}":
                labels.append(name)
        return labels

    def _learn_from_export(self) -> set[str]:
        """If this program wrote the folder: note what its side files say, and return their names."""
        index = read_index(self._tree.root)
        self._originals = {f"{stem}.txt": path for path, stem in index.stems.items()}
        # Stems that the image folder has too are the export's own copies, and need no translating.
        if all(len(self._index.find([stem]).fits) == 1 for stem in index.stems.values()):
            self._originals = {}
        if MODEL_MADE_LIST in index.files:
            with suppress(UserError, ValueError, csv.Error):
                text = text_of(self._tree.read(MODEL_MADE_LIST, limits.LABEL_FILE_BYTES))
                for name, line, score in list(csv.reader(text.splitlines()))[1:]:
                    self._scores[name][int(line)] = float(score)
        side_files = ("manifest.json", "decisions.csv", MODEL_MADE_LIST)
        return {name for name in side_files if name in index.files}

    def _read(self, name: str) -> list[ImageRecord]:
        """A file in which a column turns out to name the labeler is read a second time."""
        suffix = suffix_of(name)
        if suffix in _ADVICE:
            raise UserError(_ADVICE[suffix])
        place = f"{self._tree.root}/{name[: len(name) - len(suffix)]}"
        begin = partial(LabelFile, name, place, self._index, self._progress, self._class_names)
        read, file = self._reader(name, suffix, place), begin(self._chosen)
        try:
            records = read(file)
            key = next((key for key in file.chosen("labeler") if key in file.roles), None)
            if file.sample and not key and (key := people.labeler_column(file)):
                file = begin(self._chosen | {key: "labeler"})
                records, self.columns[key] = read(file), "labeler"
                message = f"{key!r} is read as the labeler, since it parts the boxes of one image."
                self.problems.append(Problem(name, message, kind="inferred"))
        finally:
            self.roles |= file.roles
            file.sample.clear()
        if key:
            people.number_submissions(records, key)
        return records

    def _reader(self, name: str, suffix: str, place: str) -> _Reader:
        if suffix == ".roi":
            data = self._bytes_of(name, limits.ONE_IMAGE_LABEL_FILE_BYTES)
            return partial(imagej.read, data, self._roi_sets)
        is_among_texts = suffix == ".txt" and not self._tree.is_one_file
        data = self._bytes_of(
            name, limits.ONE_IMAGE_LABEL_FILE_BYTES if is_among_texts else limits.LABEL_FILE_BYTES
        )
        if not data and suffix != ".txt":
            raise UserError("The file is empty.")
        if suffix in (".xlsx", ".xlsm") or data.startswith(workbook.SIGNATURES):
            return partial(table.read, workbook.sheets(data, self._progress))
        if suffix == ".xml" or (suffix not in LABEL_SUFFIXES and data[:1024].lstrip().startswith(b"<")):
            from dsa_review.formats.readers import xml_files  # lxml takes a while to load.

            return partial(xml_files.read, data)
        text = text_of(data)
        if suffix == ".json" or (suffix not in (".csv", ".tsv") and json_files.START.match(text)):
            return partial(json_files.read, text)
        if suffix == ".txt" and (yolo.START.match(text) or self._index.find([place]).fits):
            original = self._originals.get(name.rpartition("/")[2], "")
            return partial(yolo.read, text, self.class_lists, original, self._scores.get(name, {}))
        if via.SHAPE_COLUMN in text[:1000].lower():
            return partial(via.read_table, text)
        return partial(table.read, {"": text})

    def _bytes_of(self, name: str, limit: int) -> bytes:
        data = self._tree.read(name, limit)
        self.hashes[name] = hashlib.sha256(data).hexdigest()
        return data

    def _image_of(self, name: str) -> str | None:
        fits = self._index.find([f"{self._tree.root}/{name.rpartition('.')[0]}"]).fits
        return self._index.images[fits[0]].path if len(fits) == 1 else None

    def _report_strangers(self) -> None:
        """Report the files without labels, but not a microscope's or a labeling tool's own."""
        if self.passed_over:
            images = self._index.images
            labelled = {images[image].path for record in self.records for image in record.match.fits}
            self.problems += [
                one for one in self.passed_over if not (one.image in labelled or _TOOLS_OWN.search(one.file))
            ]
