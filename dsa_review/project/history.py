"""The append-only log, which is the autosave, the audit trail and the undo history at once."""

import getpass
from datetime import datetime
from typing import Literal

import msgspec

from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision


class LogEntry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Holds one line of the log. A "do" can be undone; an "import" cannot."""

    action: Literal["do", "undo", "redo", "import"]
    title: str
    who: str = ""
    when: str = ""
    decisions: tuple[Decision, ...] = ()
    settings: Settings | None = None
    parts: tuple[str, ...] = ()
    """If the images or labelers change: the names of all stored parts that hold them from now on."""
    continues: bool = False
    """The decisions extend the previous act, as a further step of a nudge does."""


def signed(entry: LogEntry) -> LogEntry:
    """Note on the entry and on its decisions who is acting, and when."""
    try:
        who = getpass.getuser()
    except KeyError, OSError:
        who = "unknown"
    stamp = {"who": who, "when": datetime.now().astimezone().isoformat(timespec="seconds")}
    decisions = tuple(msgspec.structs.replace(decision, **stamp) for decision in entry.decisions)
    return msgspec.structs.replace(entry, decisions=decisions, **stamp)


class History:
    """Plays the log, and so knows the settings, the parts and the decisions that stand."""

    def __init__(self, first_settings: Settings) -> None:
        self.log: list[LogEntry] = []
        self.done: list[LogEntry] = []
        self.undone: list[LogEntry] = []
        self._settings = [first_settings]
        self._parts: list[tuple[str, ...]] = [()]
        self._made: dict[str, list[Decision]] = {}

    @property
    def settings(self) -> Settings:
        return self._settings[-1]

    @property
    def parts(self) -> tuple[str, ...]:
        return self._parts[-1]

    def live(self, image: str) -> tuple[Decision, ...]:
        """List the decisions on the image with this key that are neither undone nor replaced."""
        made = self._made.get(image, [])
        replaced = {earlier for decision in made for earlier in decision.replaces}
        return tuple(decision for decision in made if decision.id not in replaced)

    def images(self) -> list[str]:
        return list(self._made)

    def play(self, entry: LogEntry) -> LogEntry:
        """Take in the next line of the log. Returns the act that it does, undoes or redoes."""
        self.log.append(entry)
        if entry.action == "import":
            self._parts[-1] = entry.parts or self.parts
            return entry
        if entry.action == "undo":
            act = self.done.pop()
            self.undone.append(act)
            for decision in reversed(act.decisions):
                self._made[decision.image].pop()
            if act.settings:
                self._settings.pop()
            if act.parts:
                self._parts.pop()
            return act
        act = self.undone.pop() if entry.action == "redo" else entry
        if entry.action == "do":
            self.undone.clear()
        if entry.continues:
            self.done[-1] = msgspec.structs.replace(
                self.done[-1], decisions=self.done[-1].decisions + act.decisions
            )
        else:
            self.done.append(act)
        for decision in act.decisions:
            self._made.setdefault(decision.image, []).append(decision)
        if act.settings:
            self._settings.append(act.settings)
        if act.parts:
            self._parts.append(act.parts)
        return act
