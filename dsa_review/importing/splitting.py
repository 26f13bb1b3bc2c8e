"""The one split into train, val and test that all of a project's datasets share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import xxhash
from msgspec.structs import replace

from dsa_review.formats.copies import copy_groups
from dsa_review.model.errors import UserError
from dsa_review.model.images import SPLITS, ImageInfo, Split
from dsa_review.project.contents import Catalog


def with_splits(catalog: Catalog, settled: Mapping[str, Split], labelled: Collection[str]) -> Catalog:
    """Find the copies among the catalog's images, and deal those whose key is not in `settled`."""
    if not (min(shares := catalog.split_shares) >= 0 and shares[0] > 0 and np.isfinite(shares).all()):
        raise UserError("A split is three shares for train, val and test, such as 70:15:15.")
    first: dict[int, str] = {}
    images = tuple(
        replace(image, picture=first.setdefault(group, image.key))
        for image, group in zip(catalog.images, copy_groups(catalog.images).tolist(), strict=True)
    )
    # Where copies turn out to lie in two splits, the one that models may have trained on wins.
    of_picture: dict[str, Split] = {}
    for split in reversed(SPLITS):
        of_picture |= {image.picture: split for image in images if settled.get(image.key) == split}
    kept = {image.path: of_picture[image.picture] for image in images if image.picture in of_picture}
    return replace(
        catalog, images=images, splits=assign_splits(images, kept, labelled, shares, catalog.split_seed)
    )


def parse_shares(text: str) -> tuple[float, float, float]:
    try:
        train, val, test = map(float, text.split(":"))
    except ValueError:
        raise UserError(f"The split {text} is not three shares such as 70:15:15.") from None
    return train, val, test


def assign_splits(
    images: Sequence[ImageInfo],
    settled: Mapping[str, Split],
    labelled: Collection[str],
    shares: Sequence[float],
    seed: int,
) -> tuple[Split, ...]:
    """Deal each image into a split. Paths in `settled` keep theirs, and copies stay together."""
    result = dict(settled)
    copies: defaultdict[str, list[ImageInfo]] = defaultdict(list)
    for image in images:
        if image.path not in settled:
            copies[image.picture or image.key].append(image)
    # Labelled images are dealt by themselves, so that an export of them has the shares too.
    for wanted in (True, False):
        groups = [group for group in copies.values() if any(one.path in labelled for one in group) == wanted]
        groups.sort(
            key=lambda group: (
                group[0].partition,
                xxhash.xxh3_64_intdigest(f"{seed}/{group[0].path}".encode()),
            )
        )
        have = Counter(split for path, split in result.items() if (path in labelled) == wanted)
        for group, split in zip(groups, _deal([len(group) for group in groups], have, shares), strict=True):
            result |= dict.fromkeys((image.path for image in group), split)
    return tuple(result[image.path] for image in images)


def _deal(sizes: Sequence[int], have: Counter[Split], shares: Sequence[float]) -> list[Split]:
    """Spread each split's due evenly along the list, so that every run of it (a partition) has its share."""
    targets = _targets(sum(sizes) + have.total(), shares)
    due = [max(target - have[split], 0) for target, split in zip(targets, SPLITS, strict=True)]
    given, dealt, result = [0, 0, 0], 0, []
    for size in sizes:
        dealt += size
        lag = [
            owed * dealt / sum(due) - got if got < owed else -1e9
            for owed, got in zip(due, given, strict=True)
        ]
        turn = lag.index(max(lag))
        given[turn] += size
        result.append(SPLITS[turn])
    return result


def _targets(total: int, shares: Sequence[float]) -> list[int]:
    held_out: list[int] = []
    for share in shares[1:]:
        # Even a handful of images gets one to validate and one to test on, but training comes first.
        wanted = max(int(total * share / sum(shares) + 0.5), 1) if share else 0
        held_out.append(max(min(wanted, total - 1 - sum(held_out)), 0))
    return [total - sum(held_out), *held_out]
