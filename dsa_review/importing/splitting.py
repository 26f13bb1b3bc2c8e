"""The one split into train, val and test that all of a project's datasets share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import xxhash

from dsa_review.model.images import SPLITS, ImageInfo, Split


def assign_splits(
    images: Sequence[ImageInfo],
    settled: Mapping[str, Split],
    labelled: Collection[str],
    shares: Sequence[float],
    seed: int,
) -> tuple[Split, ...]:
    """A split for each image. Those in `settled` keep theirs, and copies of one picture stay together."""
    result = dict(settled)
    of_picture = {_picture(image): settled[image.path] for image in images if image.path in settled}
    copies: defaultdict[str, list[ImageInfo]] = defaultdict(list)
    for image in images:
        if image.path not in settled:
            if (split := of_picture.get(_picture(image))) is not None:
                result[image.path] = split
            else:
                copies[_picture(image)].append(image)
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


def _picture(image: ImageInfo) -> str:
    return image.picture or image.digest or image.path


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
