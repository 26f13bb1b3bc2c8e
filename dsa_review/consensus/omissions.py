"""Which images a labeler looked at, when their tool leaves out those on which they drew nothing."""

import numpy as np

from dsa_review.model.boxes import Flags, Ints

_NEARLY_ALL = 0.8


def silently_checked(recorded: Flags, checked_by: Ints, marked_by: Ints, partition: Ints) -> Flags:
    """Flag the images that count as checked and empty although the labeler has no record for them.

    All arrays have a value for each image: whether the labeler has a record, how many other people have one,
    and how many of those drew on it. A labeler who has nearly all the images on which most others found
    something went through the whole set, and so also saw the images on which only a few did.
    """
    defective = 2 * marked_by > checked_by
    if (defective & (marked_by > 1)).any():
        defective &= marked_by > 1
    # A folder of defective images without a single record, such as next week's, was never opened.
    images, defects, records = (
        np.bincount(partition, flags) for flags in (checked_by > 0, defective, recorded)
    )
    opened = ((records > 0) | (defects < 2) | (2 * defects <= images))[partition]
    expected = defective & opened
    if not expected.any() or recorded[expected].mean() < _NEARLY_ALL:
        return np.zeros(len(recorded), bool)
    return opened & (marked_by > 0) & ~recorded
