"""The manual, shown from the app's own files, so that it needs no network."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QTextDocument
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from dsa_review.gui import theme
from dsa_review.gui.widgets import row
from dsa_review.model.assets import MANUAL

_FIRST_PAGE = "walkthrough.md"
_PICTURE_WIDTH = 760


class _Reader(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> object:
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(kind, name)
        picture, ratio = QImage(str(MANUAL / "images" / QUrl(name).fileName())), self.devicePixelRatioF()
        if not picture.isNull():
            picture = picture.scaledToWidth(
                round(_PICTURE_WIDTH * ratio), Qt.TransformationMode.SmoothTransformation
            )
            picture.setDevicePixelRatio(ratio)
        return picture


class ManualWindow(QDialog):
    """Lists the manual's pages beside the one being read."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manual")
        self._files = sorted(MANUAL.glob("*.md"), key=lambda file: (file.name != _FIRST_PAGE, file.name))
        self.contents, self.text = QListWidget(), _Reader(openExternalLinks=True)
        self.contents.setAccessibleName("Pages of the manual")
        self.text.setAccessibleName("Manual")
        self.contents.addItems(
            [file.read_text("utf-8").partition("\n")[0].strip("# ") for file in self._files]
        )
        self.contents.setFixedWidth(220)
        self.contents.setWordWrap(True)
        self.contents.setSpacing(theme.GRID)
        self.contents.currentRowChanged.connect(
            lambda page: self.text.setSource(QUrl.fromLocalFile(self._files[page]))
        )
        self.text.sourceChanged.connect(self._follow)
        self.contents.setCurrentRow(0)
        self.setLayout(row(self.contents, self.text, margin=2))
        self.resize(min(1060, parent.width()), min(720, parent.height()))

    def _follow(self, source: QUrl) -> None:
        self.text.document().setDocumentMargin(4 * theme.GRID)
        names = [file.name for file in self._files]
        if source.fileName() in names:
            self.contents.blockSignals(True)
            self.contents.setCurrentRow(names.index(source.fileName()))
            self.contents.blockSignals(False)
