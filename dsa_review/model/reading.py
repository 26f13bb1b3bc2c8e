"""How a labeler's files were read, kept so that an update reads them the same way."""

import msgspec


class ImportQuestion(msgspec.Struct, frozen=True):
    """A labeler's files allow several readings and nothing settles which is right. It stops an export."""

    key: str
    """Names the doubt in `Reading.answers`. It is the same each time that the files are read."""
    text: str
    choices: dict[str, str]
    """What each possible answer means. The first is how the files are read until there is an answer."""
    image: str = ""
    """The path of an image on which the answers differ."""


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """The choices under which a labeler's files are read, and what that reading left open."""

    columns: dict[str, str] = {}
    """The role of a table's column or a COCO key, by its header, where the header alone does not decide."""
    classes: tuple[str, ...] = ()
    """The names of YOLO's class numbers, for files that have no class list."""
    answers: dict[str, str] = {}
    """The answer to each settled question, by the question's key."""
    roles: dict[str, str] = {}
    """The role in which each column was read. Reading the files again fills it anew."""
    questions: tuple[ImportQuestion, ...] = ()
    """The open questions. Reading the files again fills it anew."""
