"""Finding the image that a label file means. A name from a label file is only compared, never opened."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

from dsa_review.formats.files import IMAGE_SUFFIXES, suffix_of
from dsa_review.model.images import ImageInfo
from dsa_review.model.names import name_key

_SUFFIXES = IMAGE_SUFFIXES | {".webp", ".gif", ".jfif", ".pgm"}
_LAYOUT_FOLDERS = {"images", "labels", "annotations", "jpegimages"}


class Match(NamedTuple):
    fits: tuple[int, ...] = ()
    """The images that fit equally well. Only a single one is a match."""
    strength: tuple[int, ...] = ()
    """Orders the records that claim one image."""
    moved: bool = False
    """The record names another of the image folder's subfolders."""


def path_parts(reference: str) -> list[str]:
    # LabelImg turns two spaces into a tab.
    text = name_key(reference).replace("\\", "/").replace("\t", "  ")
    return [part for part in text.split("/") if part and part != "."]


def without_suffix(name: str) -> str:
    """Only an image's suffix goes: `wafer_0.5um` has none."""
    return name.rpartition(".")[0] if suffix_of(name) in _SUFFIXES else name


def could_be_one_file(first: str, second: str) -> bool:
    a, b = path_parts(first), path_parts(second)
    same_name = a[-1] == b[-1] or a[-1] == without_suffix(b[-1]) or b[-1] == without_suffix(a[-1])
    return same_name and all(x == y for x, y in zip(a[-2::-1], b[-2::-1], strict=False))


class _Tails:
    """Paths by each of their endings."""

    def __init__(self, paths: Sequence[list[str]]) -> None:
        self._paths = paths
        self._ending_in: dict[str, list[int]] = {}
        for image, parts in enumerate(paths):
            tail = ""
            for part in reversed(parts):
                tail = f"/{part}{tail}"
                self._ending_in.setdefault(tail, []).append(image)

    def longest(self, parts: list[str]) -> tuple[list[int], int]:
        """The paths that share the longest ending with `parts`, and its length."""
        fits: list[int] = []
        tail, length = "", 0
        for part in reversed(parts):
            tail = f"/{part}{tail}"
            if tail not in self._ending_in:
                break
            fits, length = self._ending_in[tail], length + 1
        if len(fits) > 1:  # `001.png` is the file of that whole path rather than `PCH/001.png`.
            fits = [image for image in fits if len(self._paths[image]) == length] or fits
        return fits, length


class ImageIndex:
    def __init__(self, images: Sequence[ImageInfo]) -> None:
        self.images = images
        self._parts = [path_parts(image.path) for image in images]
        self._folders = {parts[-2] for parts in self._parts if len(parts) > 1}
        self._respelled: dict[Callable[[str], str], _Tails] = {}

    @cached_property
    def _names(self) -> _Tails:
        return _Tails(self._parts)

    @cached_property
    def _stems(self) -> _Tails:
        return _Tails([[*parts[:-1], parts[-1].rpartition(".")[0]] for parts in self._parts])

    @cached_property
    def _names_repeat(self) -> bool:
        folders = defaultdict(set)
        for parts in self._parts:
            folders[parts[-1].rpartition(".")[0]].add(tuple(parts[:-1]))
        return any(len(found) > 1 for found in folders.values())

    def find(self, references: Sequence[str], respell: Callable[[str], str] | None = None) -> Match:
        """The first reference that fits any image decides, and later ones only choose among its fits.

        `respell` is what the tool does to a stem, for when nothing fits as it is spelled.
        """
        best = Match()
        for rank, reference in enumerate(references):
            match = self._find(reference, respell)
            if not best.fits:
                best = Match(match.fits, (-rank, *match.strength), match.moved)
            elif shared := tuple(set(best.fits).intersection(match.fits)):
                best = Match(shared, best.strength, match.moved)
            if len(best.fits) == 1:
                break
        return best

    def _find(self, reference: str, respell: Callable[[str], str] | None) -> Match:
        parts = path_parts(reference)
        if not parts:
            return Match()
        name, stem = parts[-1], without_suffix(parts[-1])
        attempts = [(self._stems, stem, 1)]
        if stem != name:
            attempts = [(self._names, name, 2), (self._stems, name, 1), *attempts]
        for tails, last, exactness in attempts:
            if match := self._match(tails, [*parts[:-1], last], exactness, reference):
                return match
        if respell:
            if respell not in self._respelled:
                stems = [[*own[:-1], respell(without_suffix(own[-1]))] for own in self._parts]
                self._respelled[respell] = _Tails(stems)
            return (
                self._match(self._respelled[respell], [*parts[:-1], respell(stem)], 0, reference) or Match()
            )
        return Match()

    def _match(self, tails: _Tails, parts: list[str], exactness: int, reference: str) -> Match | None:
        fits, length = tails.longest(parts)
        if len(fits) > 1:
            fits = self._by_letter_case(self._by_layout(fits, parts), reference)
        folder = parts[-2] if len(parts) > 1 else ""
        moved = length == 1 and folder in self._folders and folder not in _LAYOUT_FOLDERS
        # Where subfolders repeat names, MH/001 is not PCH/001, even if that is the only 001 left.
        if not fits or (moved and self._names_repeat):
            return None
        return Match(tuple(fits), (length, exactness), moved)

    def _by_layout(self, fits: list[int], parts: list[str]) -> list[int]:
        """`PCH/labels/001` belongs to `PCH/images/001`."""

        def place(own: list[str]) -> list[str]:
            return [part for part in own[:-1] if part not in _LAYOUT_FOLDERS][-1:]

        if _LAYOUT_FOLDERS.isdisjoint(parts) or not (wanted := place(parts)):
            return fits
        return [image for image in fits if place(self._parts[image]) == wanted] or fits

    def _by_letter_case(self, fits: list[int], reference: str) -> list[int]:
        """Only for images whose paths differ in nothing else."""
        if len({without_suffix("/".join(self._parts[image])) for image in fits}) > 1:
            return fits
        written = re.split(r"[/\\]", without_suffix(normalize("NFC", reference.strip())))[::-1]

        def agrees(image: int) -> bool:
            own = without_suffix(normalize("NFC", self.images[image].path)).split("/")[::-1]
            return all(a == b or name_key(a) != name_key(b) for a, b in zip(own, written, strict=False))

        return [image for image in fits if agrees(image)] or fits
