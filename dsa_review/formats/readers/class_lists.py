"""The lists that give YOLO's class numbers their names."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dsa_review.formats import limits
from dsa_review.formats.files import read_file
from dsa_review.formats.readers.records import text_of
from dsa_review.model.errors import UserError

LIST_NAMES = ("classes.txt", "data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names")
_LEVELS_ABOVE_SOURCE = 2  # From labels/train up to data.yaml.
_LABELIMG_STOCK = ["dog", "person", "cat", "tv", "car", "meatballs", "marinara sauce", "tomato soup"]
_STOCK_NAMES = 15


class ClassList(NamedTuple):
    file: str
    names: dict[str, str]
    """By the number as text."""
    stock: frozenset[str]
    """The example names that LabelImg put before the labeler's own."""


class ClassLists:
    """Finds the nearest list for each folder of a source."""

    def __init__(self, root: Path, read: Callable[[Path, int], bytes]) -> None:
        self._root, self._read = root, read
        self._nearest: dict[str, ClassList | str] = {}
        self._loaded: dict[Path, ClassList] = {}

    def nearest(self, folder: str) -> ClassList:
        """`folder` is relative to the source."""
        if folder not in self._nearest:
            try:
                self._nearest[folder] = self._find(folder)
            except UserError as error:
                self._nearest[folder] = str(error)
        found = self._nearest[folder]
        if isinstance(found, str):
            raise UserError(found)
        return found

    def _find(self, folder: str) -> ClassList:
        start = self._root / folder
        for parent in [start, *start.parents][: len(Path(folder).parts) + 1 + _LEVELS_ABOVE_SOURCE]:
            try:
                present = {name.lower(): name for name in sorted(os.listdir(parent))}  # noqa: PTH208
            except OSError:
                continue
            for name in LIST_NAMES:
                if name in present:
                    path = parent / present[name]
                    return self._loaded.get(path) or self._loaded.setdefault(path, self._load(path))
        raise UserError("No classes.txt, data.yaml or obj.names names its class numbers. Put one beside it.")

    def _load(self, path: Path) -> ClassList:
        file = Path(os.path.relpath(path, self._root)).as_posix()
        try:
            text = text_of(self._read(path, limits.CLASS_LIST_BYTES))
            is_yaml = path.suffix.lower() in (".yaml", ".yml")
            names = _yaml_names(text) if is_yaml else _listed_names(text, path.parent)
        except UserError as error:
            raise UserError(f"Its class list {file} cannot be used. {error}") from error
        listed = list(names.values())
        after_stock = listed[: len(_LABELIMG_STOCK)] == _LABELIMG_STOCK and len(listed) > _STOCK_NAMES
        return ClassList(file, names, frozenset(listed[:_STOCK_NAMES] if after_stock else ()))


def _yaml_names(text: str) -> dict[str, str]:
    import yaml

    try:
        # The base loader builds nothing but text, lists and maps, so a class named `no` stays a name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"Line {mark.line + 1} is not valid YAML." if mark else "It is not YAML.") from error
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise UserError("It has no list of `names`.")
    return names


def _listed_names(text: str, folder: Path) -> dict[str, str]:
    lines = [line.strip() for line in text.strip().splitlines()]
    counting_blanks = {str(index): name for index, name in enumerate(lines) if name}
    skipping_blanks = {str(index): name for index, name in enumerate(filter(None, lines))}
    if counting_blanks == skipping_blanks:
        return skipping_blanks
    # LabelImg gives a blank line a number, and a person who adds one does not mean to. The labels tell.
    used = _numbers_used(folder) & {*counting_blanks, *skipping_blanks}
    fitting = [names for names in (skipping_blanks, counting_blanks) if used <= names.keys()]
    if not fitting or any(fitting[0][index] != fitting[-1][index] for index in used):
        raise UserError(
            f"Line {lines.index('') + 1} is blank, and may or may not count as a class. "
            "Delete it, or write a name there."
        )
    return fitting[0]


def _numbers_used(folder: Path) -> set[str]:
    used = set()
    for path in folder.rglob("*.[tT][xX][tT]"):
        try:
            lines = text_of(read_file(path, limits.ONE_IMAGE_LABEL_FILE_BYTES)).splitlines()
        except UserError:  # It is reported when its turn comes.
            continue
        used |= {cells[0] for cells in map(str.split, lines) if len(cells) >= 5}
    return used
