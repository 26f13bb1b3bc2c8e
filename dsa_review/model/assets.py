"""Where the bundled icons, templates and rule presets are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel or bundle holds them inside the package, a checkout beside it.
RESOURCES = _PACKAGE / "resources" if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent / "resources"
MANUAL = RESOURCES.parent / "docs"
