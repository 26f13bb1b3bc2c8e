"""The open project. Each change is on disk before it shows here."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec

from dsa_review.consensus.basis import Basis
from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.project.checks import checked_settings
from dsa_review.project.contents import Contents, Finding
from dsa_review.project.history import Entry, History, signature
from dsa_review.project.queues import Queues
from dsa_review.project.snapshot import Snapshot, same_basis
from dsa_review.project.store import Store, Transaction

_REMEMBERED_IMAGES = 32
_FEW_IMAGES = 25
"""So many can be derived again one by one without a noticeable wait."""


class Project:
    """Change it from one thread at a time. Others work on a `snapshot()`, or call `prepare()`."""

    _stored: Contents
    _now: Snapshot
    # Each of these holds for one `_now`, up to that length of `_touched`.
    _frozen: tuple[Snapshot, int, Snapshot] | None
    _queues: tuple[Snapshot, int, Queues] | None

    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = store.file.resolve().parent
        self.place: dict[str, Any] = {}
        """Where the expert is, in the window's own terms. It is saved with each change."""
        with store.reading() as transaction:
            self._load(transaction)

    @classmethod
    def open(cls, path: Path) -> Project:
        return cls(Store.open(path))

    @property
    def contents(self) -> Contents:
        return self._now.contents

    @property
    def settings(self) -> Settings:
        return self._now.settings

    @property
    def evidence(self) -> Evidence:
        return self._now.evidence

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        """Sorted by name, as the evidence numbers them."""
        return self.contents.labelers

    @property
    def images(self) -> tuple[ImageInfo, ...]:
        return self.contents.catalog.images

    @property
    def image_root(self) -> Path:
        return Path(self.contents.catalog.image_root)

    def image_file(self, image: int) -> Path:
        return self.image_root / self.images[image].path

    def image(self, image: int) -> Derivation:
        """One image's clusters and labels, without touching the others."""
        if image not in self._derived:
            if len(self._derived) >= _REMEMBERED_IMAGES:
                del self._derived[next(iter(self._derived))]
            self._derived[image] = self._now.image(image)
        return self._derived[image]

    def snapshot(self) -> Snapshot:
        """The same object until something changes."""
        now, changes = self._now, len(self._touched)
        frozen = self._frozen
        if frozen is None or frozen[0] is not now or frozen[1] != changes:
            frozen = now, changes, Snapshot(now.contents, now.settings, dict(now.decisions), now.basis)
            self._frozen = frozen
        return frozen[2]

    @property
    def is_prepared(self) -> bool:
        """False when `queues` would go through the whole project: after opening, or a sweeping change."""
        queues = self._queues
        return (
            queues is not None
            and queues[0] is self._now
            and len(set(self._touched[queues[1] :])) <= _FEW_IMAGES
        )

    def prepare(self, progress: Progress = no_progress) -> None:
        """Do that work now. Safe in another thread while the expert goes on deciding."""
        while not self.is_prepared:
            now, changes = self._now, len(self._touched)
            queues = Queues(self.snapshot(), progress)
            if not self.is_prepared:
                self._queues = now, changes, queues

    @property
    def queues(self) -> Queues:
        self.prepare()
        assert self._queues is not None
        now, seen, queues = self._queues
        for image in set(self._touched[seen:]):
            queues.update(now, image, self.image(image))
        self._queues = now, len(self._touched), queues
        return queues

    def record(self, title: str, decisions: Sequence[Decision]) -> Entry:
        """Save one act, which one undo takes back. `edits` builds the decisions."""
        who, when = signature()
        signed = tuple(msgspec.structs.replace(decision, who=who, when=when) for decision in decisions)
        return self._write(Entry(action="do", title=title, who=who, when=when, decisions=signed))

    def change_settings(self, title: str, **changes: Any) -> None:
        """Change fields of `Settings`, such as `rules`, as one act that can be undone."""
        settings = checked_settings(msgspec.structs.replace(self.settings, **changes))
        if settings != self.settings:
            self._write(_entry("do", title, settings=settings))

    def undo(self) -> Entry | None:
        """Returns the act that was taken back, so that its place can be shown."""
        return self._write(_entry("undo", self.history.done[-1].title)) if self.history.done else None

    def redo(self) -> Entry | None:
        return self._write(_entry("redo", self.history.undone[-1].title)) if self.history.undone else None

    def replace_contents(self, title: str, contents: Contents, alike: Snapshot) -> None:
        """Change images, labelers or findings. This cannot be undone, and no decision is touched.

        `alike` has the same boxes as `contents`, and spares matching them again.
        """
        labelers = tuple(sorted(contents.labelers, key=lambda labeler: labeler.name))
        contents = replace(contents, labelers=labelers)
        self._write(_entry("import", title), contents)
        self._stored = contents
        self._start(contents, alike.basis if same_basis(alike.settings, self.settings) else None)

    def set_findings(self, findings: Sequence[Finding]) -> None:
        self.refresh()
        self.replace_contents("Audit", replace(self.contents, findings=tuple(findings)), self._now)

    def save_place(self) -> None:
        """Losing the place costs no work, so a failure passes in silence."""
        with suppress(UserError), self._store.writing() as transaction:
            transaction.put({"place": msgspec.json.encode(self.place)})

    def refresh(self) -> bool:
        """Take in what another process has saved. True if there was any."""
        with self._store.reading() as transaction:
            return bool(self._catch_up(transaction))

    def _write(self, entry: Entry, contents: Contents | None = None) -> Entry:
        with self._store.writing() as transaction:
            theirs = self._catch_up(transaction)
            # Decisions add up, and a contradiction shows as stale. Anything else would overwrite.
            if entry.action in ("undo", "redo"):
                clash = bool(theirs)
            elif entry.settings:
                clash = any(other.settings for other in theirs)
            else:
                clash = contents is not None and any(other.action == "import" for other in theirs)
            if clash:
                raise UserError(
                    "Not done: another program has just changed this project. Look, and try again."
                )
            if contents:
                transaction.put(contents.parts(self._stored))
            transaction.append(entry)
            if self.place:
                transaction.put({"place": msgspec.json.encode(self.place)})
        return self._play(entry)

    def _catch_up(self, transaction: Transaction) -> list[Entry]:
        if transaction.length() < len(self.history.log):
            self._load(transaction)
            raise UserError("The project file was replaced by an older copy, which is now shown.")
        entries = transaction.entries(len(self.history.log))
        acts = [self._play(entry) for entry in takewhile(lambda entry: entry.action != "import", entries)]
        if rest := entries[len(acts) :]:
            settings = self.settings
            self._load(transaction)
            acts += [*rest, _entry("do", "", self.settings if self.settings != settings else None)]
        return acts

    def _load(self, transaction: Transaction) -> None:
        parts = transaction.parts()
        if not {"catalog", "settings", "findings"} <= parts.keys():
            raise UserError(f"{self._store.file} is damaged: a part is missing. Restore it from a copy.")
        self._stored = Contents.from_parts(parts)
        self.place = self.place or msgspec.json.decode(parts.get("place", b"{}"))
        self.history = History(self._stored.first_settings)
        for entry in transaction.entries(0):
            self.history.play(entry)
        self._start(self._stored.seen_from(self.folder))

    def _start(self, contents: Contents, basis: Basis | None = None) -> None:
        self.index_of = {image.path: index for index, image in enumerate(contents.catalog.images)}
        self._decisions = {self.index_of[path]: self.history.live(path) for path in self.history.images()}
        self._touched: list[int] = []
        self._frozen = None
        self._queues = None
        self._derived: dict[int, Derivation] = {}
        self._now = Snapshot(contents, self.history.settings, self._decisions, basis)

    def _play(self, entry: Entry) -> Entry:
        act = self.history.play(entry)
        for path in {decision.image for decision in act.decisions}:
            image = self.index_of[path]
            self._decisions[image] = self.history.live(path)
            self._derived.pop(image, None)
            self._touched.append(image)
        if act.settings:
            self._now, self._derived = self._now.with_settings(self.history.settings), {}
        return act


def _entry(action: Any, title: str, settings: Settings | None = None) -> Entry:
    who, when = signature()
    return Entry(action=action, title=title, who=who, when=when, settings=settings)
