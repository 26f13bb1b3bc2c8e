"""How far to trust each labeler, estimated without ground truth, in the manner of Dawid and Skene.

A cluster is either a real defect, which each labeler with a record draws or misses, or a false mark
that one labeler started and others may have followed. Expectation-maximisation alternates between
each cluster's odds and each labeler's rates.
"""

from dataclasses import dataclass

import numpy as np

from dsa_review.consensus.evidence import Evidence
from dsa_review.model.boxes import Boxes, Floats, Ints
from dsa_review.model.geometry import area, iou
from dsa_review.model.groups import distinct_pairs, sums

_ROUNDS = 12
_FOLLOW = 0.02
"""The chance that a labeler also draws another's false mark."""
_PRIOR_MISS, _PRIOR_FALSE, _PRIOR_WEIGHT = 0.15, 0.05, 8.0


@dataclass(frozen=True, eq=False)
class Reliability:
    """Holds each labeler's estimated error rates, and what they imply about a cluster."""

    miss: Floats
    """Per labeler: the share of real defects, on their images, that they did not draw."""
    false: Floats
    """Per labeler: false marks per real defect on their images."""
    confusion: Floats
    """[labeler, class, label]: the chance that they write this label on a defect of this class."""
    class_share: Floats
    log_size: Floats
    """[class]: mean and spread of the logarithm of the size."""

    def chance_real(self, evidence: Evidence, cluster: Ints, fused: Boxes) -> Floats:
        """Estimate the chance that each cluster is a defect, from who drew it and how well they agree."""
        count = len(fused)
        drawn = distinct_pairs(cluster, evidence.boxes.labeler)
        odds = _log_odds(self.miss, self.false, drawn, evidence.witnesses(fused.image), count)
        members = np.bincount(cluster, minlength=count)
        fit = sums(cluster, iou(evidence.boxes.xyxy, fused.xyxy[cluster]), count) / members
        # People who see the same thing draw the same box; marks that coincide by chance fit loosely.
        return _chance(odds + (members > 1) * np.clip(40 * (fit - 0.75), -5, 5))

    def class_chances(self, cluster: Ints, labeler: Ints, label: Ints, size: Floats) -> Floats:
        """Estimate (clusters, classes) chances from the members' votes and each cluster's area."""
        mean, spread = self.log_size.T
        # Heavy tails: an odd size may tip a tie, but never outvote everybody.
        by_size = -2.5 * np.log1p(((np.log(size)[:, None] - mean) / spread) ** 2 / 4) - np.log(spread)
        by_votes = sums(cluster, np.log(self.confusion[labeler, :, label]), len(size))
        return _normalised(by_votes + by_size + np.log(self.class_share))


def estimate_reliability(evidence: Evidence, cluster: Ints, clusters: int) -> Reliability:
    boxes, labelers = evidence.boxes, len(evidence.labelers)
    image = np.zeros(clusters, np.int64)
    image[cluster] = boxes.image
    drawn, witnesses = distinct_pairs(cluster, boxes.labeler), evidence.witnesses(image)
    # An image that one labeler saw alone says nothing about misses or false marks.
    compared = evidence.voters(image) > 1
    miss, false = np.full(labelers, _PRIOR_MISS), np.full(labelers, _PRIOR_FALSE)
    for _ in range(_ROUNDS):
        real = _chance(_log_odds(miss, false, drawn, witnesses, clusters))
        counted = real * compared
        present = sums(witnesses[1], counted[witnesses[0]], labelers)
        found = sums(drawn[1], counted[drawn[0]], labelers)
        invented = sums(drawn[1], (compared - counted)[drawn[0]], labelers)
        miss = (present - found + _PRIOR_MISS * _PRIOR_WEIGHT) / (present + _PRIOR_WEIGHT)
        false = (invented + _PRIOR_FALSE * _PRIOR_WEIGHT) / (present + _PRIOR_WEIGHT)
    return Reliability(miss, false, *_class_habits(evidence, cluster, real))


def _log_odds(
    miss: Floats, false: Floats, drawn: tuple[Ints, Ints], witnesses: tuple[Ints, Ints], clusters: int
) -> Floats:
    support = np.bincount(drawn[0], minlength=clusters)
    voters = np.bincount(witnesses[0], minlength=clusters)
    if_real = sums(witnesses[0], np.log(miss)[witnesses[1]], clusters)
    if_real += sums(drawn[0], np.log((1 - miss) / miss)[drawn[1]], clusters)
    if_false = np.log(sums(drawn[0], false[drawn[1]], clusters) / support)
    if_false += (support - 1) * np.log(_FOLLOW) + (voters - support) * np.log1p(-_FOLLOW)
    return if_real - if_false


def _chance(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))


def _class_habits(evidence: Evidence, cluster: Ints, real: Floats) -> tuple[Floats, Floats, Floats]:
    boxes, classes, labels = evidence.boxes, evidence.class_count, len(evidence.names)
    clusters, cells = len(real), len(evidence.labelers) * labels
    cell = boxes.labeler * labels + boxes.label
    support = np.bincount(cluster, minlength=clusters)
    weight = (real * (support > 1))[cluster]
    prior = (np.eye(classes, labels) * 4 + 1 / labels)[None]
    confusion = np.broadcast_to(
        prior / prior.sum(axis=2, keepdims=True), (len(evidence.labelers), classes, labels)
    )
    share = np.full(classes, 1 / classes)
    for _ in range(3):
        by_cell = np.log(confusion).transpose(1, 0, 2).reshape(classes, cells)
        votes = np.stack([sums(cluster, row[cell], clusters) for row in by_cell], axis=1)
        chances = _normalised(votes + np.log(share))
        counts = np.stack([sums(cell, column[cluster] * weight, cells) for column in chances.T])
        confusion = counts.reshape(classes, -1, labels).transpose(1, 0, 2) + prior
        confusion /= confusion.sum(axis=2, keepdims=True)
        mass = real @ chances + 1
        share = mass / mass.sum()

    log_size = sums(cluster, np.log(area(boxes.xyxy)), clusters) / support
    usual = float(log_size.mean()) if clusters else 0.0
    mean = ((real * log_size) @ chances + usual) / mass
    variance = (real @ (chances * (log_size[:, None] - mean) ** 2) + 1) / mass
    return confusion, share, np.stack([mean, np.sqrt(variance)], axis=1)


def _normalised(log_chances: Floats) -> Floats:
    chances = np.exp(log_chances - log_chances.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
