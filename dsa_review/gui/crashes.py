"""An unexpected error is logged and shown, and the window carries on."""

import sys
import threading
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from types import TracebackType

import platformdirs
from PySide6.QtCore import QObject, Signal

from dsa_review import __version__
from dsa_review.model.errors import UserError

_LOG_BYTES = 2**20


def log_file() -> Path:
    return platformdirs.user_log_path("DSA Review", appauthor=False) / "errors.log"


class CrashReporter(QObject):
    """Catches the errors that nothing else does, and logs the unexpected ones."""

    refused = Signal(str)
    """A UserError that nobody caught. It is no fault of the program's, and is not logged."""
    crashed = Signal(str)

    def install(self) -> None:
        sys.excepthook = self.report
        threading.excepthook = lambda hook: self.report(hook.exc_type, hook.exc_value, hook.exc_traceback)

    def report(
        self, kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, UserError):
            self.refused.emit(str(error))
            return
        heading = f"\n{datetime.now():%Y-%m-%d %H:%M:%S} DSA Review {__version__} on {sys.platform}\n"
        with suppress(OSError):  # A full disk must not hide the message too.
            file = log_file()
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.exists() and file.stat().st_size > _LOG_BYTES:
                file.replace(file.with_suffix(".old.log"))
            with file.open("a", encoding="utf-8", errors="replace") as log:
                log.writelines([heading, *traceback.format_exception(kind, error, trace)])
        self.crashed.emit(f"{kind.__name__}: {error}"[:300])
