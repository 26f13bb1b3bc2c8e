"""The append-only log, which is the autosave, the audit trail and the undo history at once."""

import getpass
from datetime import datetime
from typing import Literal

import msgspec

from dsa_review.consensus.settings import Settings
from dsa_review.model.decisions import Decision


class Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One line of the log. "do" can be undone; "import" notes a change of images, labelers or findings."""

    action: Literal["do", "undo", "redo", "import"]
    title: str
    who: str
    when: str
    decisions: tuple[Decision, ...] = ()
    settings: Settings | None = None


def signature() -> tuple[str, str]:
    """Who is acting, and when."""
    try:
        who = getpass.getuser()
    except (KeyError, OSError):
        who = "unknown"
    return who, datetime.now().astimezone().isoformat(timespec="seconds")


class History:
    """What the log adds up to."""

    def __init__(self, first_settings: Settings) -> None:
        self.log: list[Entry] = []
        self.done: list[Entry] = []
        self.undone: list[Entry] = []
        self._settings = [first_settings]
        self._made: dict[str, list[Decision]] = {}

    @property
    def settings(self) -> Settings:
        return self._settings[-1]

    def live(self, image: str) -> tuple[Decision, ...]:
        """The decisions on an image that are neither undone nor replaced, oldest first."""
        made = self._made.get(image, [])
        replaced = {earlier for decision in made for earlier in decision.replaces}
        return tuple(decision for decision in made if decision.id not in replaced)

    def images(self) -> list[str]:
        return list(self._made)

    def play(self, entry: Entry) -> Entry:
        """Take in the next line of the log. Returns the act that it does, undoes or redoes."""
        self.log.append(entry)
        if entry.action == "import":
            return entry
        if entry.action == "undo":
            act = self.done.pop()
            self.undone.append(act)
            for decision in reversed(act.decisions):
                self._made[decision.image].pop()
            if act.settings:
                self._settings.pop()
            return act
        act = self.undone.pop() if entry.action == "redo" else entry
        if entry.action == "do":
            self.undone.clear()
        self.done.append(act)
        for decision in act.decisions:
            self._made.setdefault(decision.image, []).append(decision)
        if act.settings:
            self._settings.append(act.settings)
        return act
