"""Each labeler's boxes against the consensus: the final labels, after the rules and the expert's word."""

import numpy as np

from dsa_review.consensus.derivation import Derivation
from dsa_review.model.boxes import Flags, Ints
from dsa_review.model.groups import distinct_pairs, marked


class AgreementWithFinal:
    """Says what became of each imported box, and who missed which defect.

    A defect is a row of the derivation. The pieces of a merged box count as that box.
    """

    def __init__(self, whole: Derivation, images: Flags) -> None:
        clusters, merged_into = whole.clusters, whole.after_rules.merged_into
        evidence, members, count = clusters.evidence, clusters.members, len(clusters)
        self.undecided, self.dropped = evidence.class_count, evidence.class_count + 1
        """The two outcomes that follow the project's classes."""
        waiting = whole.ties | whole.strays | clusters.stale
        self.outcome: Ints = np.select(
            [whole.is_final, waiting], [whole.after_rules.boxes.label, self.undecided], self.dropped
        )
        """Per defect."""
        self.defect_of: Ints = merged_into[clusters.cluster_of]
        defect = self.defect_of
        self.box_outcome: Ints = self.outcome[defect]
        """Per imported box, as are `defect_of`, `alone`, `rejected` and `removed`."""

        drawn, drawer = distinct_pairs(defect, members.labeler)
        support = np.bincount(drawn, minlength=count)
        others = evidence.voters(clusters.fused.image) - 1
        confirmed = marked(merged_into[clusters.confirmed], count)
        stands = self.outcome != self.dropped
        shown = images[members.image]
        self.rejected: Flags = shown & ~stands[defect] & ~clusters.kept[clusters.cluster_of]
        """By the expert, or set aside for lack of support."""
        self.removed: Flags = ~stands[defect] & clusters.kept[clusters.cluster_of]
        """By a rule, on any image. No figure counts these against their labeler."""
        self.alone: Flags = shown & (stands & ~confirmed & (support == 1) & (others > 0))[defect]

        # A labeler who did not draw a defect leaves all of its support to the others.
        sure = np.flatnonzero(stands & images[clusters.fused.image] & (confirmed | (2 * support > others)))
        row, witness = evidence.witnesses(clusters.fused.image[sure])
        width = len(evidence.labelers)
        missed = ~np.isin(sure[row] * width + witness, drawn * width + drawer, assume_unique=True)
        self.missed: Ints = sure[row[missed]]
        self.missed_by: Ints = witness[missed]
        """A pair for each miss."""
