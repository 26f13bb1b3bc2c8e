"""Simulated counts of failed sites per image, with known means, to check the intervals on."""

import numpy as np

from dsa_review.inspection import intervals


def _with_patches(per_image):
    def draw(random, images):
        patches = random.poisson(per_image, images)
        sites = [sum(2 + random.negative_binomial(2, 0.1, count)) for count in patches]  # 20 on average.
        return random.poisson(1.5, images) + np.array(sites)

    return draw, 1.5 + 20 * per_image


KINDS = {
    "single failures, 2 an image": (lambda random, images: random.poisson(2, images), 2),
    "single failures, 1 in 10 images": (lambda random, images: random.poisson(0.1, images), 0.1),
    "good and bad fields": (lambda random, images: random.poisson(random.gamma(0.7, 3 / 0.7, images)), 3),
    "a patch in 3 of 10 images": _with_patches(0.3),
    "a patch in 1 of 20 images": _with_patches(0.05),
}


def coverage(kind, images, lots):
    """The share of lots whose interval holds the true rate, and that of pairs whose ratio's holds 1."""
    (draw, mean), random, ones = KINDS[kind], np.random.default_rng(images), np.ones(images)
    hits = []
    for _ in range(lots):
        first, second = (draw(random, images).astype(float) for _ in range(2))
        (rate,), ratio = intervals.rates(first[:, None], ones), intervals.ratio((first, ones), (second, ones))
        hits.append((rate.low <= mean <= rate.high, ratio.low <= 1 <= ratio.high))
    return tuple(np.mean(hits, axis=0).tolist())
