"""A project at one moment."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import xxhash
from msgspec import msgpack
from msgspec.structs import replace

from dsa_review.consensus.basis import Basis
from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.evidence import Evidence, gather
from dsa_review.consensus.rules.proposals import RuleProposal, propose
from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision
from dsa_review.model.names import name_key
from dsa_review.model.opinions import Opinions
from dsa_review.project.contents import Contents
from dsa_review.project.history import LogEntry
from dsa_review.project.measurements import Measurements

Decisions = Mapping[int, tuple[Decision, ...]]
"""The decisions that stand, by image number, oldest first."""
_REMEMBERED_IMAGES = 32


class Snapshot:
    """Holds a project's contents, settings and decisions, and derives labels from them on demand.

    It never changes, so any thread may use it. Background work takes nothing else.
    """

    def __init__(
        self,
        contents: Contents,
        settings: Settings,
        decisions: Decisions,
        basis: Basis | None = None,
        log: tuple[LogEntry, ...] = (),
        evidence: Evidence | None = None,
    ) -> None:
        self.contents, self.settings, self.log = contents, settings, log
        self.decisions = _with_todays_classes(decisions, settings)
        self.classes, self.labelers = settings.classes, contents.labelers
        self.images, self.index_of = contents.catalog.images, contents.index_of
        self.folder, self.image_root = Path(contents.catalog.home), Path(contents.catalog.image_root)
        self.measurements = Measurements(self.folder, self.image_root, self.images, settings)
        self.basis = basis or Basis(
            evidence or gather(self.images, self.labelers, settings), settings, self.measurements.held_by
        )
        self.evidence = self.basis.evidence
        self.opinions = Opinions()
        # Snapshots that differ only in their decisions share these two.
        self._image = lru_cache(_REMEMBERED_IMAGES)(partial(_derive_image, self.basis, settings))
        self._proposals = cache(partial(_proposals, self.basis, settings))

    @cached_property
    def digest(self) -> str:
        """Sum up the images, the imported boxes and the settings. Decisions do not change it."""
        digest = xxhash.xxh3_64(msgpack.encode([self.settings, [image.digest for image in self.images]]))
        for column in self.evidence.boxes.id, self.evidence.record_starts:
            digest.update(column.tobytes())
        return digest.hexdigest()

    def image_file(self, image: int) -> Path:
        return self.images[image].file_in(self.image_root)

    def class_number(self, name: str) -> int:
        """Number a class for its colour. The number outlives renaming and reordering; a stray name has -1."""
        keys = [*self.settings.class_names] or [name_key(own) for own in self.classes]
        is_class = name_key(name) in map(name_key, self.classes)
        return keys.index(self.settings.class_key(name)) if is_class else -1

    @cached_property
    def clusters(self) -> Clusters:
        decisions = [(image, one) for image in sorted(self.decisions) for one in self.decisions[image]]
        return Clusters(self.basis, self.settings.keep, decisions)

    @cached_property
    def whole(self) -> Derivation:
        return Derivation(self.clusters, self.settings.rules)

    @property
    def proposals(self) -> tuple[RuleProposal, ...]:
        """Find the rules that the labelers' boxes call for. No decision changes them."""
        return self._proposals()

    def image(self, image: int) -> Derivation:
        """Derive one image's labels, without touching the others."""
        return self._image(image, self.decisions.get(image, ()))

    def span(self, images: range) -> Derivation:
        decisions = [(image, one) for image in images for one in self.decisions.get(image, ())]
        return Derivation(Clusters(self.basis, self.settings.keep, decisions, images), self.settings.rules)

    def spans(self, boxes: int) -> list[range]:
        """Cut all images into runs that hold about this many imported boxes."""
        cuts = sorted({0, *self.evidence.boxes.image[::boxes].tolist()})
        return [range(*ends) for ends in zip(cuts, [*cuts[1:], len(self.images)], strict=True)]

    def with_decisions(self, changed: Decisions, log: tuple[LogEntry, ...] | None = None) -> Snapshot:
        """Replace the decisions on some images."""
        other = copy(self)
        for derived in ("clusters", "whole") if changed else ():
            vars(other).pop(derived, None)
        other.decisions = {**self.decisions, **_with_todays_classes(changed, self.settings)}
        other.log = self.log if log is None else log
        return other

    def with_opinions(self, opinions: Opinions) -> Snapshot:
        other = copy(self)
        other.opinions = opinions
        return other

    def without(self, decisions: Sequence[Decision]) -> Snapshot:
        gone = {decision.id for decision in decisions}
        images = {self.contents.index_of_key[decision.image] for decision in decisions}
        return self.with_decisions(
            {image: tuple(one for one in self.decisions[image] if one.id not in gone) for image in images}
        )

    def with_settings(self, settings: Settings) -> Snapshot:
        """Apply other settings. What they cannot affect is not worked out again."""
        basis = self.basis if same_basis(settings, self.settings) else None
        evidence = (
            self.evidence if _evidence_settings(settings) == _evidence_settings(self.settings) else None
        )
        other = Snapshot(self.contents, settings, self.decisions, basis, self.log, evidence)
        if basis is self.basis and settings.keep == self.settings.keep and "clusters" in vars(self):
            other.clusters = self.clusters
        other.opinions = self.opinions
        return other


def same_basis(a: Settings, b: Settings) -> bool:
    """Tell whether two settings cluster the imported boxes alike, and measure the images alike."""
    return _evidence_settings(a) == _evidence_settings(b) and (
        (a.method, a.overlap, a.weights, a.data_bars) == (b.method, b.overlap, b.weights, b.data_bars)
    )


def _evidence_settings(settings: Settings) -> tuple[object, ...]:
    return (
        settings.classes,
        settings.renames,
        settings.class_names,
        settings.checked_everything,
        settings.only_recorded,
    )


def _with_todays_classes(decisions: Decisions, settings: Settings) -> Decisions:
    def renamed(decision: Decision) -> Decision:
        key = decision.class_key or name_key(decision.label)
        name = settings.class_names.get(key, decision.label)
        return decision if name == decision.label else replace(decision, label=name, class_key=key)

    return {image: tuple(map(renamed, made)) for image, made in decisions.items()}


def _derive_image(basis: Basis, settings: Settings, image: int, made: tuple[Decision, ...]) -> Derivation:
    clusters = Clusters(basis, settings.keep, [(image, one) for one in made], range(image, image + 1))
    return Derivation(clusters, settings.rules)


def _proposals(basis: Basis, settings: Settings) -> tuple[RuleProposal, ...]:
    found = propose(Clusters(basis, settings.keep, ()), settings.rules)
    return tuple(proposal for proposal in found if proposal.reach.boxes)
