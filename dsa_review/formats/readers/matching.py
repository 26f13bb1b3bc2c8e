"""Finding the image that a label file means. A name from a label file is only compared, never opened."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from dsa_review.formats.files import IMAGE_SUFFIXES, suffix_of
from dsa_review.model.images import ImageInfo

_SUFFIXES = IMAGE_SUFFIXES | {".webp", ".gif", ".jfif", ".pgm"}
_LAYOUT_FOLDERS = {"images", "labels", "annotations", "jpegimages", "img", "ann"}
_ROBOFLOW = re.compile(r"(?:_(png|jpe?g|bmp|tiff?))?(?:_jpg)*\.rf\.[0-9a-z]{20,32}$")
# Eight hexadecimal digits, unless they are a date.
_UPLOAD_PREFIX = re.compile(r"^(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)(?=.)")


class Match(NamedTuple):
    """The images that a record's name fits."""

    fits: tuple[int, ...] = ()
    """The images that fit equally well. Only a single one is a match."""
    strength: tuple[int, ...] = ()
    """Orders the records that claim one image."""
    moved: bool = False
    """The record names another of the image folder's subfolders."""
    via: str = ""
    """The name that fitted."""
    tail: int = 0
    """How many of its last parts the images' paths share."""


def _key(text: str) -> str:
    """Unlike in a class name, the number of spaces tells two files apart."""
    return normalize("NFC", text).replace("\xa0", " ").strip().casefold()


def path_parts(reference: str) -> list[str]:
    # LabelImg turns two spaces into a tab.
    text = _key(reference).replace("\\", "/").replace("\t", "  ")
    return [part for part in text.split("/") if part and part != "."]


def without_suffix(name: str) -> str:
    """Only an image's suffix goes: `wafer_0.5um` has none."""
    return name.rpartition(".")[0] if suffix_of(name) in _SUFFIXES else name


def is_roboflow_name(reference: str) -> bool:
    return ".rf." in reference and bool(_ROBOFLOW.search(without_suffix(reference.lower())))


def _as_uploaded(stem: str) -> str:
    """Label Studio's server drops spaces and most signs from the name of an upload."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


def _as_words(stem: str) -> str:
    """Roboflow puts a dash for each run of signs, and its suffix takes the last."""
    return "-".join(re.findall(r"[^\W_]+", stem))


def _before_upload(stem: str) -> str:
    return _as_uploaded(_UPLOAD_PREFIX.sub("", unquote(stem)))


def _before_roboflow(stem: str) -> str:
    return _as_words(_ROBOFLOW.sub("", stem)) if _ROBOFLOW.search(stem) else ""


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
        return fits, length


class ImageIndex:
    """Finds images by the names that label files give them."""

    def __init__(self, images: Sequence[ImageInfo]) -> None:
        self.images = images
        self._parts = [path_parts(image.path) for image in images]
        self._folders = {parts[-2] for parts in self._parts if len(parts) > 1}
        self._tails_by_spelling: dict[Callable[[str], str], _Tails] = {}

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

        `respell` is what the format does to a stem, for when nothing fits as it is spelled.
        """
        best = Match()
        for rank, reference in enumerate(references):
            match = self._find(reference, respell)
            if not best.fits:
                best = match._replace(strength=(-rank, *match.strength))
            elif shared := tuple(sorted({*best.fits} & {*match.fits})):
                best = best._replace(fits=shared, moved=match.moved)
            if len(best.fits) == 1:
                break
        return best

    def _find(self, reference: str, respell: Callable[[str], str] | None) -> Match:
        parts = path_parts(reference)
        if not parts:
            return Match()
        for tails, last, exactness in self._attempts(parts[-1], respell):
            if last and (match := self._match(tails, [*parts[:-1], last], exactness, reference)):
                return match
        return Match()

    def _attempts(self, name: str, respell: Callable[[str], str] | None) -> Iterator[tuple[_Tails, str, int]]:
        """Where to look for which name, and how exact a fit that would be.

        A tool may have renamed the file in the labels or in the image folder. Never are both names undone:
        two uploads of `a.png`, or two of Roboflow's augmented copies, are different pictures.
        """
        stem = without_suffix(name)
        if stem != name:
            yield self._names, name, 2
            yield self._stems, name, 1
        yield self._stems, stem, 1
        if respell:
            yield self._respelled(respell), respell(stem), 0
        if found := _ROBOFLOW.search(stem):
            yield self._names, f"{stem[: found.start()]}.{found[1]}", 0
            yield self._stems, stem[: found.start()], 0
            yield self._respelled(_as_words), _before_roboflow(stem), -1
        elif found := _UPLOAD_PREFIX.match(stem):
            yield self._names, unquote(name[found.end() :]), 0
            yield self._stems, unquote(stem[found.end() :]), 0
            yield self._respelled(_as_uploaded), _before_upload(stem), -1
        else:
            yield self._respelled(_before_upload), _as_uploaded(stem), -1
            yield self._respelled(_before_roboflow), _as_words(stem), -1

    def _respelled(self, respell: Callable[[str], str]) -> _Tails:
        if respell not in self._tails_by_spelling:
            stems = [[*own[:-1], respell(without_suffix(own[-1]))] for own in self._parts]
            self._tails_by_spelling[respell] = _Tails(stems)
        return self._tails_by_spelling[respell]

    def _match(self, tails: _Tails, parts: list[str], exactness: int, reference: str) -> Match | None:
        fits, length = tails.longest(parts)
        if len(fits) > 1:
            fits = self._by_letter_case(self._by_layout(fits, parts), reference)
        folder = parts[-2] if len(parts) > 1 else ""
        moved = length == 1 and folder in self._folders and folder not in _LAYOUT_FOLDERS
        # Where subfolders repeat names, MH/001 is not PCH/001, even if that is the only 001 left.
        if not fits or (moved and self._names_repeat):
            return None
        return Match(tuple(fits), (length, exactness), moved, reference, length)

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
            return all(a == b or _key(a) != _key(b) for a, b in zip(own, written, strict=False))

        return [image for image in fits if agrees(image)] or fits
