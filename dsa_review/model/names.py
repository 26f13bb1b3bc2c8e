"""When two names are the same name."""

import unicodedata


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, outer spaces or how accents are encoded."""
    return unicodedata.normalize("NFC", name).strip().casefold()
