"""When two names are the same name."""

import re
import unicodedata

_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def name_key(name: str) -> str:
    """Return a key that is equal for names which a reader takes for the same.

    They may differ in letter case, in the kind and number of spaces, in the kind of dash, in invisible
    signs, and in how Unicode encodes their letters.
    """
    if not name.isascii():
        name = _DASHES.sub("-", unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)))
    return " ".join(name.casefold().split())
