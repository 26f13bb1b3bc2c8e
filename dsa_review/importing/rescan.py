"""Looking at the image folder again, and recognising each picture whatever its file is called now."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, count
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from dsa_review.formats.copies import same_pictures
from dsa_review.formats.image_folder import scan_images
from dsa_review.model.errors import Problem, Progress, UserError
from dsa_review.model.images import FIRST_BATCH, ImageInfo
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.contents import Catalog


@dataclass(frozen=True)
class Rescan:
    """Holds the images as they are now, and how that differs from before."""

    catalog: Catalog
    """Its splits are still those of the earlier images."""
    moves: dict[str, str]
    """The new path for each old one that changed."""
    partitions: dict[str, str]
    """The new name of each partition whose images all moved to one place."""
    lines: list[str]


def scan_batches(
    catalog: Catalog, known: Sequence[ImageInfo], progress: Progress
) -> tuple[list[ImageInfo], list[Problem]]:
    """Scan the image folder and each batch's own folder, whose images count as under the batch's name."""
    root, outside = Path(catalog.image_root), {name: own for name, own in catalog.batches.items() if own}
    found, problems = scan_images(root, known, progress) if root.is_dir() else ([], [])
    if clash := next((one.path for one in found if one.path.partition("/")[0] in outside), None):
        raise UserError(f"The folder of {clash} in {root} has the name of a batch. Rename that folder.")
    found = [replace(one, outside="") if one.outside else one for one in found]
    for name, folder in outside.items():
        local = [
            replace(one, path=one.path.removeprefix(f"{name}/")) if one.outside else one for one in known
        ]
        images, troubles = scan_images(Path(folder), local, progress) if Path(folder).is_dir() else ([], [])
        found += [replace(one, path=f"{name}/{one.path}", outside=f"{folder}/{one.path}") for one in images]
        problems += [
            replace(one, file=f"{name}/{one.file}", image=one.image and f"{name}/{one.image}")
            for one in troubles
        ]
    return found, problems


def with_folder(catalog: Catalog, folder: Path, name: str | None) -> Catalog:
    """Make a folder a batch, or tell a batch that its folder is there now. A rescan finds its images."""
    folder, root = folder.resolve(), Path(catalog.image_root)
    if not folder.is_dir():
        raise UserError(f"The image folder {folder} does not exist. Check the path.")
    for own in (root, *(Path(own) for batch, own in catalog.batches.items() if own and batch != name)):
        if folder.is_relative_to(own):
            return catalog
        if own.is_relative_to(folder):
            raise UserError(
                f"{folder} holds the project's images in {own} too. Choose the new batch's own folder."
            )
    taken = {name_key(one.path.partition("/")[0]) for one in catalog.images} | set(
        map(name_key, catalog.batches)
    )
    if name is None:
        # Every week's folder may be called "images".
        stem = folder.parent.name if name_key(folder.name) in (name_key(root.name), *taken) else folder.name
        name = next(
            own
            for own in chain([stem], (f"{stem} {n}" for n in count(2)))
            if own and name_key(own) not in taken
        )
    elif (name_key(name) in taken and not catalog.batches.get(name)) or not re.fullmatch(
        r"[^./\\:][^/\\:]*", name
    ):
        raise UserError(f"{name} is in use, or cannot be a folder's name. Give the batch another.")
    return replace(catalog, batches=catalog.batches | {name: folder.as_posix()})


def rescan(catalog: Catalog, progress: Progress) -> Rescan:
    """Look at all images again. A missing one stays listed, so that its labels and decisions are kept."""
    root = Path(catalog.image_root)
    if not root.is_dir():
        raise UserError(f"The image folder {root} is gone. Locate it first.")
    # Renumbered files can agree in size and date, so every file's bytes are looked at.
    found, problems = scan_batches(catalog, [replace(one, modified_ns=0) for one in catalog.images], progress)
    known = [*catalog.images, *(image for image, _ in catalog.removed)]
    now = {
        known[old].key: replace(
            found[new], key=known[old].key, picture=known[old].picture, batch=known[old].batch
        )
        for old, new in _recognised(known, found).items()
    }
    present = [(old, now[old.key]) for old in known if old.key in now]
    recognised, keys = {image.path for image in now.values()}, {image.key for image in known}
    added = [
        replace(one, key=_unused(one.path, keys), picture="") for one in found if one.path not in recognised
    ]
    added = _in_batches(added, catalog)
    taken, paths = {image.path for image in found}, {image.path for image in (*known, *found)}
    replaced = [old for old in known if old.key not in now and old.path in taken]
    now |= {old.key: replace(old, path=_unused(old.path, paths, "replaced"), outside="") for old in replaced}

    back = {old.key for old, _ in present}
    removed = tuple((now.get(old.key, old), split) for old, split in catalog.removed if old.key not in back)
    out = {image.key for image, _ in removed}
    images = [now.get(old.key, old) for old in known if old.key not in out] + added
    moves = {old.path: now[old.key].path for old in known if now.get(old.key, old).path != old.path}
    # The scan does not decode unchanged files again, so what was found in them still holds.
    unchanged = {new.path for old, new in present if (old.path, old.digest) == (new.path, new.digest)}
    standing = [problem for problem in catalog.image_problems if problem.image in unchanged]
    lost = {old.path for old in known if old.key not in back} - taken
    problems = list(dict.fromkeys(standing + [one for one in problems if one.image not in lost]))
    after = replace(
        catalog,
        images=tuple(sorted(images, key=lambda image: image.path)),
        removed=removed,
        batches=dict.fromkeys([*catalog.batches, *(one.batch for one in added)], "") | catalog.batches,
        image_problems=tuple(problems),
    )
    renamed = [(old.path, new.path) for old, new in present if old.path != new.path]
    overwritten = [old.path for old in replaced if old.key not in out]
    changes = {
        f"added, as the batch {' and '.join(dict.fromkeys(one.batch for one in added))}. "
        "No earlier image changes its split.": (len(added), "new image"),
        "back.": (len(catalog.removed) - len(removed), "removed image"),
        f"renamed or moved, such as {' to '.join(next(iter(renamed), ()))}. "
        "Boxes, decisions and split follow the picture.": (len(renamed), "image"),
        "saved anew with the same picture, and accepted.": (
            sum(old.digest != new.digest for old, new in present),
            "image",
        ),
        f"replaced by another picture, such as {next(iter(overwritten), '')}. The labels stay with the old "
        "picture, which is now missing: put it back under any name, or remove it.": (
            len(overwritten),
            "image",
        ),
    }
    lines = [f"{counted(number, noun)} {what}" for what, (number, noun) in changes.items() if number]
    return Rescan(after, moves, _renamed_partitions(present), lines)


def _in_batches(added: Sequence[ImageInfo], catalog: Catalog) -> list[ImageInfo]:
    """Name new images' batch after the new folder that holds them, or else after the day."""
    old_folders = {one.path.partition("/")[0] for one in catalog.images if one.batch == FIRST_BATCH}

    def batch(image: ImageInfo) -> str:
        top, _, rest = image.path.partition("/")
        return top if rest and top not in old_folders else date.today().isoformat()

    return [replace(one, batch=batch(one)) for one in added]


def _recognised(known: Sequence[ImageInfo], found: Sequence[ImageInfo]) -> dict[int, int]:
    """Pair each known image with the found one that holds its picture."""
    place = {(image.path, image.digest): number for number, image in enumerate(found)}
    pairs = {old: place[own] for old, one in enumerate(known) if (own := (one.path, one.digest)) in place}
    olds, news = (
        sorted(set(range(len(known))) - pairs.keys()),
        sorted(set(place.values()) - set(pairs.values())),
    )
    alike = same_pictures([known[old] for old in olds], [found[new] for new in news]) if olds and news else []
    candidates = [(olds[old], news[new]) for old, new in alike]

    def distance(pair: tuple[int, int]) -> tuple[bool, ...]:
        """Rank a pair. Among copies of one picture, the file's name says which is which."""
        old, new = (PurePosixPath(image.path) for image in (known[pair[0]], found[pair[1]]))
        return known[pair[0]].digest != found[pair[1]].digest, old != new, old.stem != new.stem

    used = set(pairs.values())
    for old, new in sorted(candidates, key=distance):
        if old not in pairs and new not in used:
            pairs[old] = new
            used.add(new)
    return pairs


def _unused(path: str, taken: set[str], remark: str = "picture") -> str:
    """Make the path differ from those in `taken`, and add it to them."""
    own = PurePosixPath(path)
    numbered = (own.with_stem(f"{own.stem} ({remark} {number})").as_posix() for number in count(1))
    free = path if path not in taken else next(name for name in numbered if name not in taken)
    taken.add(free)
    return free


def _renamed_partitions(pairs: Collection[tuple[ImageInfo, ImageInfo]]) -> dict[str, str]:
    targets = defaultdict(set)
    for old, new in pairs:
        targets[old.partition].add(new.partition)
    return {old: min(new) for old, new in targets.items() if len(new) == 1 and old not in new}
