"""Rule sets as TOML files, and the bundled presets."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.formats.whole_file import write_whole
from dsa_review.model.assets import RESOURCES
from dsa_review.model.errors import UserError

MAX_BYTES = 1_000_000
PRESETS = {path.stem: path for path in (RESOURCES / "rules").glob("*.toml")}


def load_rules(source: str | Path) -> tuple[Rule, ...]:
    """Read the rules of a preset, given its name, or of a file."""
    path = PRESETS.get(str(source), Path(source))
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is too large to be a rule file (over {MAX_BYTES:,} bytes).")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        presets = ", ".join(PRESETS)
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Give a rule file or a preset ({presets})."
        ) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not a rule file (TOML in UTF-8): {error}") from None
    if set(document) - {"rule"} or not isinstance(tables := document.get("rule", []), list):
        raise UserError(f"{path} is not a rule file: it may hold only [[rule]] sections.")
    return tuple(checked_rule(table, f"{path}, rule {number}") for number, table in enumerate(tables, 1))


def checked_rule(fields: Any, where: str) -> Rule:
    try:
        return msgspec.convert(fields, Rule)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        raise UserError(f"{where}{f', field `{field}' if field else ''}: {cause}.") from None


def save_rules(rules: Sequence[Rule], path: Path) -> None:
    """Write the rules as TOML. An existing file is replaced only if it is a rule file."""
    if path.exists():
        try:
            load_rules(path.absolute())
        except UserError:
            raise UserError(f"{path} exists and is not a rule file. Choose another name.") from None
    sections = []
    for rule in rules:
        fields = _without_defaults(msgspec.to_builtins(rule))
        comment = "".join(letter if letter.isprintable() else " " for letter in sentence(rule))
        sections.append(f"# {comment}\n[[rule]]\n" + _toml(fields))
    write_whole(path, "\n".join(sections).encode())


def _without_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _without_defaults(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if value not in (None, ()) and value is not True and name != "id"
    }


def _toml(fields: dict[str, Any]) -> str:
    # Dumped under its table's name, so that a statistic becomes [rule.size]; the caller writes the header.
    return tomli_w.dumps({"rule": fields}).removeprefix("[rule]\n")
