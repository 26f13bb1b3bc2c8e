"""The open project. Each change is on disk before it shows here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from dsa_review.consensus.derivation import Derivation
from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.opinions import Examination, Opinions
from dsa_review.project.checks import checked_settings
from dsa_review.project.contents import Contents
from dsa_review.project.history import History, LogEntry, signed
from dsa_review.project.migration import from_format_1
from dsa_review.project.queues import Queues
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.store import Store, Transaction


class Project:
    """Saves each change to the file, and then offers the result as a new snapshot.

    Change it from one thread at a time. Other threads work on a `snapshot()`, or call `prepare()`.
    """

    _now: Snapshot

    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = store.file.resolve().parent
        self._queues: Queues | None = None
        self._opinions = Opinions()
        self._opinions_version: bytes | None = None
        self._batch: str | None = None
        with store.reading() as transaction:
            self.place: dict[str, Any] = msgspec.json.decode(transaction.part("place", b"{}"))
            """Where the expert is, in the window's own terms. It is saved with each change."""
            self._load(transaction)

    @classmethod
    def open(cls, path: Path, progress: Progress = no_progress) -> Project:
        """Open a project by its folder or its file, upgrading one of an older format."""
        folder = (path.parent if path.is_file() else path).resolve()
        return cls(Store.open(path, partial(from_format_1, folder, progress)))

    @classmethod
    def create(cls, folder: Path, contents: Contents, settings: Settings) -> Project:
        parts = contents.parts()
        first = signed(LogEntry(action="import", title="Create", parts=tuple(parts)))
        encoded = {"settings": msgspec.msgpack.encode(checked_settings(settings))}
        return cls(Store.create(folder, parts | encoded, first))

    def snapshot(self) -> Snapshot:
        """Return the project as it is now: the same object until something changes."""
        return self._now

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
        return self._now.classes

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        return self._now.labelers

    @property
    def images(self) -> tuple[ImageInfo, ...]:
        return self._now.images

    @property
    def index_of(self) -> dict[str, int]:
        return self._now.index_of

    @property
    def image_root(self) -> Path:
        return self._now.image_root

    def image_file(self, image: int) -> Path:
        return self._now.image_file(image)

    def image(self, image: int) -> Derivation:
        return self._now.image(image)

    @property
    def batch(self) -> str | None:
        """Name the batch that the queues and their counts are limited to, if any."""
        return self._batch if self._batch in self.contents.catalog.batches else None

    def limit_to(self, batch: str | None) -> None:
        names = {name_key(name): name for name in self.contents.catalog.batches}
        if batch is not None and name_key(batch) not in names:
            raise UserError(f"There is no batch called {batch}. The project has {', '.join(names.values())}.")
        self._batch = None if batch is None else names[name_key(batch)]

    @property
    def is_prepared(self) -> bool:
        """Tell whether `queues` answers at once. It does not after opening, or after a sweeping change."""
        queues = self._queues
        return queues is not None and queues.batch == self.batch and queues.is_close_to(self._now)

    def prepare(self, progress: Progress = no_progress) -> Queues:
        """Build the queues now. This is safe in another thread while the expert goes on deciding."""
        while not self.is_prepared:
            queues = Queues(self._now, progress, self.batch)
            if not self.is_prepared:
                self._queues = queues
        assert self._queues is not None
        return self._queues

    @property
    def queues(self) -> Queues:
        queues = self.prepare()
        queues.follow(self._now)
        return queues

    def record(
        self, title: str, decisions: Sequence[Decision], continues: bool = False, **changes: Any
    ) -> LogEntry:
        """Save decisions, and any changes to fields of `Settings`, as one act that one undo takes back."""
        settings = checked_settings(msgspec.structs.replace(self.settings, **changes)) if changes else None
        return self._write(
            LogEntry(
                action="do", title=title, decisions=tuple(decisions), settings=settings, continues=continues
            )
        )

    def change_settings(self, title: str, **changes: Any) -> None:
        """Change fields of `Settings`, such as `rules`, unless they are so already."""
        if checked_settings(msgspec.structs.replace(self.settings, **changes)) != self.settings:
            self.record(title, (), **changes)

    def replace_contents(
        self, title: str, planned: Snapshot, decisions: Sequence[Decision] = (), can_undo: bool = True
    ) -> None:
        """Take over the images, labelers and settings of `planned`, with further decisions, as one act."""
        parts = planned.contents.parts()
        entry = LogEntry(
            action="do" if can_undo else "import",
            title=title,
            decisions=tuple(decisions),
            settings=None if planned.settings == self.settings else checked_settings(planned.settings),
            parts=tuple(parts),
        )
        self._write(entry, parts, planned)

    def store_examination(self, examination: Examination) -> None:
        """Keep a model's opinions in place of its last ones. They change no label, so the log omits them."""
        with self._store.writing() as transaction:
            self._catch_up(transaction)
            opinions = self._opinions.adding(examination)
            transaction.put({"opinions": msgspec.msgpack.encode(opinions.examinations)})
            version = transaction.checksum("opinions")
        self._opinions, self._opinions_version = opinions, version
        self._now = self._now.with_opinions(opinions)

    def undo(self) -> LogEntry | None:
        """Take back the last act, and return it so that its place can be shown."""
        done = self.history.done
        return self._write(LogEntry(action="undo", title=done[-1].title)) if done else None

    def redo(self) -> LogEntry | None:
        undone = self.history.undone
        return self._write(LogEntry(action="redo", title=undone[-1].title)) if undone else None

    def save_place(self) -> None:
        """Save where the expert is. Losing that costs no work, so a failure passes in silence."""
        with suppress(UserError), self._store.writing() as transaction:
            transaction.put({"place": msgspec.json.encode(self.place)})

    def refresh(self) -> bool:
        """Take in what another process has saved. True if there was any."""
        with self._store.reading() as transaction:
            before = self._now
            self._catch_up(transaction)
            return self._now is not before

    def _write(
        self, entry: LogEntry, parts: Mapping[str, bytes] = {}, planned: Snapshot | None = None
    ) -> LogEntry:
        """Save an entry with its parts. `planned` holds them already, which spares reading them back."""
        with self._store.writing() as transaction:
            before = self._now
            if self._catch_up(transaction):
                # Decisions add up, and a contradiction shows as stale. Anything else would overwrite.
                overtaken = self.contents is not before.contents or self.settings != before.settings
                if entry.action in ("undo", "redo") or (overtaken and (entry.settings or parts)):
                    raise UserError(
                        "Not done: another program has just changed this project. Look, and try again."
                    )
                entry = msgspec.structs.replace(entry, continues=False)
            entry = signed(entry)
            transaction.put({name: data for name, data in parts.items() if name not in self.history.parts})
            transaction.append(entry)
            if self.place:
                transaction.put({"place": msgspec.json.encode(self.place)})
        act = self.history.play(entry)
        if planned:
            self._start(planned.contents, planned)
        elif act.parts:
            with self._store.reading() as transaction:
                self._start(self._read_contents(transaction))
        else:
            self._follow([act])
        return act

    def _catch_up(self, transaction: Transaction) -> bool:
        if transaction.length() < len(self.history.log):
            self._load(transaction)
            raise UserError("The project file was replaced by an older copy, which is now shown.")
        acts = [self.history.play(entry) for entry in transaction.entries(len(self.history.log))]
        if any(act.parts or act.action == "import" for act in acts):
            self._start(self._read_contents(transaction))
        elif acts:
            self._follow(acts)
        self._read_opinions(transaction)
        return bool(acts)

    def _load(self, transaction: Transaction) -> None:
        self.history = History(msgspec.msgpack.decode(transaction.part("settings"), type=Settings))
        for entry in transaction.entries(0):
            self.history.play(entry)
        self._start(self._read_contents(transaction))
        self._read_opinions(transaction)

    def _read_opinions(self, transaction: Transaction) -> None:
        if (version := transaction.checksum("opinions")) != self._opinions_version:
            stored = transaction.part("opinions", msgspec.msgpack.encode(()))
            self._opinions = Opinions(msgspec.msgpack.decode(stored, type=tuple[Examination, ...]))
            self._opinions_version, self._now = version, self._now.with_opinions(self._opinions)

    def _read_contents(self, transaction: Transaction) -> Contents:
        parts = list(map(transaction.part, self.history.parts))
        return Contents.from_parts(parts).seen_from(self.folder)

    def _start(self, contents: Contents, alike: Snapshot | None = None) -> None:
        history = self.history
        basis = alike.basis if alike and alike.settings == history.settings else None
        decisions = self._decisions_on(history.images(), contents)
        self._now = Snapshot(contents, history.settings, decisions, basis, tuple(history.log))
        self._now.opinions = self._opinions

    def _follow(self, acts: Sequence[LogEntry]) -> None:
        now, history = self._now, self.history
        keys = [decision.image for act in acts for decision in act.decisions]
        if history.settings != now.settings:
            now = now.with_settings(history.settings)
        self._now = now.with_decisions(self._decisions_on(keys, now.contents), tuple(history.log))

    def _decisions_on(self, keys: Sequence[str], contents: Contents) -> dict[int, tuple[Decision, ...]]:
        """Those on a removed image stay in the log, for its return."""
        index_of = contents.index_of_key
        return {index_of[key]: self.history.live(key) for key in set(keys) if key in index_of}
