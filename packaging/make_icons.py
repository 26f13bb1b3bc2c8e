"""Redraw the app icon's PNG, Windows and macOS forms from its SVG: `python packaging/make_icons.py`."""

from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

SOURCE = Path(__file__).resolve().parent.parent / "resources" / "app" / "dsa-review.svg"


def main() -> None:
    reader = QImageReader(str(SOURCE))
    reader.setScaledSize(QSize(1024, 1024))
    large = ImageQt.fromqimage(reader.read())
    large.save(SOURCE.with_suffix(".icns"))
    large.save(SOURCE.with_suffix(".ico"))
    large.resize((256, 256), Image.Resampling.LANCZOS).save(SOURCE.with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
