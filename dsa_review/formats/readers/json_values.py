"""What the JSON readers share: typed decoding, one item at a time, so that a bad box costs only itself."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from dsa_review.formats.readers.records import NO_SCORE

Name = str | int | float | None
"""A name or id, which a tool may write as a number."""


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, strict=False)


def parse[Value](raw: Raw | bytes, kind: type[Value]) -> Value:
    """Raises ValueError. Numbers may be written as text."""
    return _decoder(kind).decode(raw)  # type: ignore[arg-type]


def as_text(name: Name) -> str:
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return "" if name is None else str(name).strip()


def as_score(score: float | None) -> float:
    return NO_SCORE if score is None else score
