"""The lists that give YOLO's class numbers their names."""

import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from dsa_review.formats import limits
from dsa_review.formats.files import suffix_of
from dsa_review.formats.readers.records import text_of
from dsa_review.formats.readers.tree import FileTree
from dsa_review.model.errors import UserError

_SURE_NAMES = ("classes.txt", "data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names")
_POSSIBLE_NAME = re.compile(r"(labels?|class_?names|names|label_?list)\.txt|.+\.(names|labels|ya?ml)")
_TABLE_LINE = re.compile(r"([,;\t].*){4}|(\s[-.\d]+){4}")
_LEVELS_ABOVE_SOURCE = 2  # From labels/train up to data.yaml.
_LABELIMG_STOCK = ["dog", "person", "cat", "tv", "car", "meatballs", "marinara sauce", "tomato soup"]
_STOCK_NAMES = 15


class ClassList(NamedTuple):
    """The class names that one file lists."""

    file: str
    names: dict[str, str]
    """By the number as text."""
    stock: frozenset[str] = frozenset()
    """The example names that LabelImg put before the labeler's own."""


def is_class_list(name: str) -> bool:
    """Whether a file of this name is always a class list."""
    return name.rpartition("/")[2].lower() in _SURE_NAMES


def may_be_class_list(name: str) -> bool:
    return is_class_list(name) or bool(_POSSIBLE_NAME.fullmatch(name.rpartition("/")[2].lower()))


class ClassLists:
    """Finds the nearest list for each folder of a source. Folders and files are relative to the source."""

    def __init__(self, tree: FileTree, read: Callable[[str, int], bytes], given: Sequence[str]) -> None:
        self._tree, self._read = tree, read
        self._given = ClassList("the given classes", {str(index): name for index, name in enumerate(given)})
        self.lacking = False
        """Some labels have no list in their files, and so need the given one."""
        self._found, self._text = cache(self._find), cache(self._text_of)
        self.keypoint_values = cache(self._keypoint_values)

    def exists(self, folder: str) -> bool:
        return self._found(folder) is not None

    def nearest(self, folder: str) -> ClassList:
        found = self._found(folder)
        if isinstance(found, str):
            raise UserError(found)
        self.lacking |= found is None
        if found is None and not self._given.names:
            raise UserError(
                "No classes.txt, labels.txt or data.yaml names its class numbers. "
                "Put one beside it, or give the classes in the order of their numbers (--classes A,B,C)."
            )
        return found or self._given

    def _find(self, folder: str) -> ClassList | str | None:
        """The list, or why it cannot be used. A file that only may be a list is passed over if it is none."""
        for file in self._candidates(folder):
            try:
                return self._load(file)
            except UserError as error:
                if is_class_list(file):
                    return f"Its class list {file} cannot be used. {error}"
        return None

    def _candidates(self, folder: str) -> list[str]:
        """The nearest first. Above the source, the usual names come before all others."""
        found = []
        for level in range(len(folder.split("/")) * bool(folder) + 1 + _LEVELS_ABOVE_SOURCE):
            parent = posixpath.normpath(posixpath.join(folder, *[".."] * level))
            prefix = "" if parent == "." else f"{parent}/"
            for name in filter(may_be_class_list, self._tree.in_folder(prefix[:-1])):
                rank = _SURE_NAMES.index(name.lower()) if is_class_list(name) else len(_SURE_NAMES)
                found.append(
                    (prefix.startswith("../") and not is_class_list(name), level, rank, prefix + name)
                )
        return [file for *_, file in sorted(found)]

    def _text_of(self, file: str) -> str:
        return text_of(self._read(file, limits.CLASS_LIST_BYTES))

    def _load(self, file: str) -> ClassList:
        text = self._text(file)
        if suffix_of(file) in (".yaml", ".yml"):
            names = _yaml_names(_yaml(text))
        elif not is_class_list(file) and (not text.strip() or _TABLE_LINE.search(text[:500])):
            raise UserError("It is no list of names.")
        else:
            names = _listed_names(text, lambda: self._numbers_used(file[: file.rfind("/") + 1]))
        listed = list(names.values())
        after_stock = listed[: len(_LABELIMG_STOCK)] == _LABELIMG_STOCK and len(listed) > _STOCK_NAMES
        return ClassList(file, names, frozenset(listed[:_STOCK_NAMES] if after_stock else ()))

    def _keypoint_values(self, folder: str) -> int:
        """How many values of a line are keypoints, by the nearest YAML's `kpt_shape`."""
        for file in self._candidates(folder):
            if suffix_of(file) in (".yaml", ".yml"):
                with suppress(UserError, ValueError, TypeError):
                    points, values = map(int, _yaml(self._text(file)).get("kpt_shape", (0, 0)))
                    return max(points * values, 0)
        return 0

    def _numbers_used(self, prefix: str) -> set[str]:
        used = set()
        for name in self._tree.names:
            if suffix_of(name) == ".txt" and (name.startswith(prefix) or prefix.startswith("../")):
                with suppress(UserError):  # It is reported when its turn comes.
                    lines = text_of(self._tree.read(name, limits.ONE_IMAGE_LABEL_FILE_BYTES)).splitlines()
                    used |= {cells[0] for cells in map(str.split, lines) if len(cells) >= 5}
        return used


def _yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        # The base loader builds nothing but text, lists and maps, so a class named `no` stays a name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UserError(f"Line {mark.line + 1} is not valid YAML." if mark else "It is not YAML.") from error
    return document if isinstance(document, dict) else {}


def _yaml_names(document: dict[str, Any]) -> dict[str, str]:
    names = document.get("names")
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise UserError("It has no list of `names`.")
    return names


def _listed_names(text: str, numbers_used: Callable[[], set[str]]) -> dict[str, str]:
    lines = [line.strip() for line in text.strip().splitlines()]
    counting_blanks = {str(index): name for index, name in enumerate(lines) if name}
    skipping_blanks = {str(index): name for index, name in enumerate(filter(None, lines))}
    if counting_blanks == skipping_blanks:
        return skipping_blanks
    # LabelImg gives a blank line a number, and a person who adds one does not mean to. The labels tell.
    used = numbers_used() & {*counting_blanks, *skipping_blanks}
    fitting = [names for names in (skipping_blanks, counting_blanks) if used <= names.keys()]
    if not fitting or any(fitting[0][index] != fitting[-1][index] for index in used):
        raise UserError(
            f"Line {lines.index('') + 1} is blank, and may or may not count as a class. "
            "Delete it, or write a name there."
        )
    return fitting[0]
