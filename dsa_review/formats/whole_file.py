"""Writing one file so that it appears whole or not at all."""

import os
import time
from contextlib import suppress
from pathlib import Path

from dsa_review.formats.files import cause
from dsa_review.model.errors import UserError

_PAUSES = (0.05, 0.2, 0.5, 1, 2)
"""Seconds between tries. Windows cannot replace a file while a virus scanner or a reader has it open."""


def write_whole(file: Path, content: bytes) -> None:
    """Replace `file` in one step, so that a reader or a crash never meets a part of it."""
    draft = file.with_name(f".{file.name}.{os.getpid()}.part")
    try:
        write_flushed(draft, content)
        for pause in _PAUSES:
            with suppress(PermissionError):
                draft.replace(file)
                return
            time.sleep(pause)
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise UserError(f"Cannot write {file}: {cause(error)}.") from error


def write_flushed(file: Path | str, content: bytes, mode: str = "wb") -> None:
    """Write a file and wait until it is on the disk."""
    with open(file, mode) as stream:  # noqa: PTH123  (Making a Path costs as much as writing a label file.)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
