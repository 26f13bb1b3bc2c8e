"""A project at one moment. It never changes, so any thread may derive labels from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from dsa_review.consensus.basis import Basis
from dsa_review.consensus.derivation import Clusters, Derivation
from dsa_review.consensus.evidence import gather
from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision
from dsa_review.model.labelers import Labeler
from dsa_review.project.contents import Contents


class Snapshot:
    def __init__(
        self,
        contents: Contents,
        settings: Settings,
        decisions: Mapping[int, tuple[Decision, ...]],
        basis: Basis | None = None,
    ) -> None:
        """`decisions` are the live ones, by image."""
        self.contents, self.settings, self.decisions = contents, settings, decisions
        self.images = contents.catalog.images
        self.basis = basis or Basis(gather(self.images, contents.labelers, settings), settings)
        self.evidence = self.basis.evidence

    @property
    def folder(self) -> Path:
        """The project's folder."""
        return Path(self.contents.catalog.home)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        return self.contents.labelers

    @property
    def image_root(self) -> Path:
        return Path(self.contents.catalog.image_root)

    def image_file(self, image: int) -> Path:
        return self.image_root / self.images[image].path

    @cached_property
    def index_of(self) -> dict[str, int]:
        """Each image's number, by its path."""
        return {image.path: index for index, image in enumerate(self.images)}

    @cached_property
    def clusters(self) -> Clusters:
        decisions = [(image, one) for image in sorted(self.decisions) for one in self.decisions[image]]
        return Clusters(self.basis, self.settings.keep, decisions)

    @cached_property
    def whole(self) -> Derivation:
        return Derivation(self.clusters, self.settings.rules)

    def image(self, image: int) -> Derivation:
        return self.span(range(image, image + 1))

    def span(self, images: range) -> Derivation:
        decisions = [(image, one) for image in images for one in self.decisions.get(image, ())]
        return Derivation(Clusters(self.basis, self.settings.keep, decisions, images), self.settings.rules)

    def with_settings(self, settings: Settings) -> Snapshot:
        """The same project under other settings. What they cannot affect is not worked out again."""
        if same_basis(settings, self.settings):
            other = Snapshot(self.contents, settings, self.decisions, self.basis)
            if settings.keep == self.settings.keep and "clusters" in vars(self):
                other.clusters = self.clusters
            return other
        if _evidence_settings(settings) == _evidence_settings(self.settings):
            return Snapshot(self.contents, settings, self.decisions, Basis(self.evidence, settings))
        return Snapshot(self.contents, settings, self.decisions)

    def without(self, decisions: Sequence[Decision]) -> Snapshot:
        gone = {decision.id for decision in decisions}
        kept = {
            image: tuple(one for one in made if one.id not in gone) for image, made in self.decisions.items()
        }
        return Snapshot(self.contents, self.settings, kept, self.basis)


def same_basis(a: Settings, b: Settings) -> bool:
    return replace(a, rules=b.rules, keep=b.keep, unlabelled_are_clean=b.unlabelled_are_clean) == b


def _evidence_settings(settings: Settings) -> tuple[object, ...]:
    return settings.classes, settings.renames, settings.checked_everything
