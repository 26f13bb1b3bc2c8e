"""A unique stem for each image, for the formats whose folders are flat."""

from collections import Counter
from collections.abc import Mapping, Sequence

from dsa_review.formats.files import digest
from dsa_review.model.names import name_key

_LONGEST_STEM_BYTES = 200


def flat_stems(paths: Sequence[str], earlier: Mapping[str, str] = {}) -> dict[str, str]:
    """`001` where that is unique, else `PCH_001`, else that with a hash of the path.

    An image keeps its stem in `earlier`, so a newcomer never renames it.
    """
    stems: dict[str, str] = {}
    taken: set[str] = set()

    def give(path: str, stem: str) -> None:
        if name_key(stem) not in taken and len(stem.encode()) <= _LONGEST_STEM_BYTES:
            stems[path] = stem
            taken.add(name_key(stem))

    for path in paths:
        if earlier.get(path) in (_own(path), _with_folders(path), _with_hash(path)):
            give(path, earlier[path])
    for naming in (_own, _with_folders):
        rivals = paths if naming is _own else [path for path in paths if path not in stems]
        names = [naming(path) for path in rivals]
        uses = Counter(map(name_key, names))
        for path, name in zip(rivals, names, strict=True):
            if path not in stems and uses[name_key(name)] == 1:
                give(path, name)
    for path in paths:
        stem = "" if path in stems else _with_hash(path)
        while path not in stems:
            give(path, stem)
            stem += "_"
    return {path: stems[path] for path in paths}


def _own(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def _with_folders(path: str) -> str:
    return path.rpartition(".")[0].replace("/", "_")


def _with_hash(path: str) -> str:
    start = _with_folders(path).encode()[-120:].decode(errors="ignore").lstrip(".")
    return f"{start}_{digest(path.encode())[:8]}"
