"""How work reports trouble and progress to either front end."""

from collections.abc import Callable
from typing import Literal

import msgspec


class UserError(Exception):
    """Something the user can mend. The message names the cause and the remedy in a line or two."""


class NotSaved(UserError):
    """A change did not reach the disk, and so was not made."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


class Problem(msgspec.Struct, frozen=True, array_like=True):
    """A repair, rejection or doubt about one file. It never stops the work."""

    file: str
    message: str
    image: str | None = None
    kind: Literal["repaired", "rejected", "ignored", "notice", "inferred"] = "notice"


Progress = Callable[[str, int, int], None]
"""Called with (what is being done, steps done, steps in all). It may raise `Cancelled`."""


def no_progress(_what: str, _done: int, _total: int) -> None:
    """The progress callback of a caller that does not watch."""
