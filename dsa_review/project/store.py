"""The project file: SQLite, with a table of parts and the log.

Every use opens the file anew and holds its lock only for that moment. So a network share may come and
go between two keys, two processes take turns, and a crash leaves no lock behind. The rollback journal
is used because SQLite's WAL mode is unsafe on shares.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import xxhash

from dsa_review.model.errors import NotSaved, UserError
from dsa_review.model.places import PROJECT_FILE
from dsa_review.project.history import LogEntry

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"DSAR")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE parts (name TEXT PRIMARY KEY, data BLOB NOT NULL, checksum BLOB NOT NULL);
CREATE TABLE log (line INTEGER PRIMARY KEY, data BLOB NOT NULL, checksum BLOB NOT NULL);
"""
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_READONLY: "it is read-only. Copy the project to a folder that you can write to",
    sqlite3.SQLITE_PERM: "you lack permission. Copy the project to a folder that you can write to",
    sqlite3.SQLITE_BUSY: "another program is holding it. Try again in a moment",
    sqlite3.SQLITE_CANTOPEN: "its folder is out of reach or read-only. Reconnect it and try again",
    sqlite3.SQLITE_IOERR: "the disk is full, failing or out of reach. Check it and try again",
}
_entries = msgspec.json.Decoder(LogEntry)


class Transaction:
    """Reads and writes the parts and the log while the file is locked."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM parts ORDER BY name")]

    def part(self, name: str, default: bytes | None = None) -> bytes:
        if row := self._db.execute("SELECT data, checksum FROM parts WHERE name = ?", (name,)).fetchone():
            return _verified(*row)
        if default is None:
            raise sqlite3.DatabaseError("a part is missing")
        return default

    def checksum(self, name: str) -> bytes | None:
        """Tell versions of a part apart without reading it."""
        row = self._db.execute("SELECT checksum FROM parts WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def entries(self, after: int) -> list[LogEntry]:
        rows = self._db.execute("SELECT data, checksum FROM log WHERE line > ? ORDER BY line", (after,))
        return [_entries.decode(_verified(*row)) for row in rows]

    def length(self) -> int:
        return self._db.execute("SELECT coalesce(max(line), 0) FROM log").fetchone()[0]

    def append(self, entry: LogEntry, line: int | None = None) -> None:
        """Add a line to the log. Only a migration names a `line`, which it replaces."""
        data = msgspec.json.encode(entry)
        self._db.execute("REPLACE INTO log VALUES (?, ?, ?)", (line, data, xxhash.xxh3_64_digest(data)))

    def put(self, parts: Mapping[str, bytes | None]) -> None:
        for name, data in parts.items():
            self._db.execute("DELETE FROM parts WHERE name = ?", (name,))
            if data is not None:
                self._db.execute(
                    "INSERT INTO parts VALUES (?, ?, ?)", (name, data, xxhash.xxh3_64_digest(data))
                )


class Store:
    """Creates, opens and upgrades a project file, and hands out transactions on it."""

    def __init__(self, file: Path) -> None:
        self.file = file

    @classmethod
    def create(cls, folder: Path, parts: Mapping[str, bytes | None], first: LogEntry) -> Store:
        """The file appears whole or not at all."""
        refuse_existing(folder)
        draft = folder / f".{PROJECT_FILE}.{os.getpid()}.part"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(b"")
            with cls(draft)._connected(f"Cannot create a project in {folder}") as db:
                db.executescript(f"BEGIN; {_SCHEMA}")
                Transaction(db).put(parts)
                Transaction(db).append(first)
                db.execute("COMMIT")
            refuse_existing(folder)
            draft.rename(folder / PROJECT_FILE)
        except OSError as error:
            raise UserError(f"Cannot create a project in {folder}: {error.strerror}.") from None
        finally:
            if draft.exists():
                draft.unlink()
        return cls(folder / PROJECT_FILE)

    @classmethod
    def open(cls, path: Path, migrate: Callable[[Transaction], None]) -> Store:
        """Open a project by its folder or its file. `migrate` upgrades one of format 1."""
        store = cls(path if path.is_file() else path / PROJECT_FILE)
        if not store.file.is_file():
            raise UserError(
                f"There is no project in {path}. Check the path, or make one with `dsa-review new`."
            )
        with store._connected(f"Cannot open {store.file}") as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise sqlite3.DatabaseError("not a project file")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{store.file} was saved by a newer DSA Review (format {version}; this one reads up to "
                    f"{FORMAT_VERSION}). Update the app. The file is untouched."
                )
            if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages do not add up")
            if version < FORMAT_VERSION:
                store._migrate(db, version, migrate)
        return store

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._connected(f"Cannot read {self.file}") as db:
            db.execute("BEGIN")
            yield Transaction(db)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """All of it is on disk when the block ends, or none of it and a UserError says why."""
        with self._connected(f"Not saved to {self.file}", NotSaved) as db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("BEGIN IMMEDIATE")
            yield Transaction(db)
            db.execute("COMMIT")

    def to_bytes(self) -> bytes:
        """Copy the whole file at one moment, even while another process writes to it."""
        with self._connected(f"Cannot read {self.file}") as db:
            return db.serialize()

    def _migrate(self, db: sqlite3.Connection, version: int, migrate: Callable[[Transaction], None]) -> None:
        if version < 1:
            raise sqlite3.DatabaseError(f"there is no format {version}")
        db.execute("BEGIN IMMEDIATE")
        # Another process may have migrated it while this one waited for the lock.
        if db.execute("PRAGMA user_version").fetchone()[0] == version:
            try:
                shutil.copyfile(self.file, self.file.with_name(f"{self.file.name}.format-{version}.backup"))
            except OSError as error:
                raise UserError(
                    f"Cannot back up {self.file} before upgrading it: {error.strerror}."
                ) from None
            migrate(Transaction(db))
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.execute("COMMIT")

    @contextmanager
    def _connected(
        self, failure: str, error_type: type[UserError] = UserError
    ) -> Iterator[sqlite3.Connection]:
        # mode=rw never makes an empty file where a share has gone. The empty host keeps UNC paths legal.
        address = self.file.absolute().as_uri().removeprefix("file://")
        uri = f"file://{'' if address.startswith('/') else '//'}{address}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, uri=True, isolation_level=None, timeout=10)) as db:
                yield db
        except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            damage = f"it is damaged or not a project ({error}). It is untouched: restore it from a copy"
            raise error_type(f"{failure}: {cause or damage}.") from None


def refuse_existing(folder: Path) -> None:
    if (folder / PROJECT_FILE).exists():
        raise UserError(f"{folder} already holds a project. Open it, or choose another folder.")


def _verified(data: bytes, checksum: bytes) -> bytes:
    if not isinstance(data, bytes) or xxhash.xxh3_64_digest(data) != checksum:
        raise sqlite3.DatabaseError("a checksum does not match")
    return data
