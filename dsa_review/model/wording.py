"""Small helpers for messages."""


def counted(number: int, noun: str) -> str:
    """As in "1 box" and "1,200 boxes"."""
    plural = noun + ("es" if noun.endswith(("x", "s")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"
