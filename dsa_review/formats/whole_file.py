"""Writing one file so that it appears whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from dsa_review.formats.files import cause
from dsa_review.model.errors import UserError


def write_whole(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise UserError(f"Cannot write {file}: {cause(error)}.") from error
