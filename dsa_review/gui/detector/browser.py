"""Looking through a model's predictions image by image, over the labels if there are any."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QStringListModel, Qt, Signal
from PySide6.QtWidgets import QListView, QWidget

from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.canvas.view import Canvas
from dsa_review.gui.images import ImageCache
from dsa_review.gui.menus import tool_button
from dsa_review.gui.widgets import Label, column, row, slider
from dsa_review.model.boxes import Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.wording import counted

_ZOOM_STEP = 1.5
_STEPS = 100


class ConfidenceSlider(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.confidence = 0.25
        self.slider = slider("Confidence", 1, _STEPS)
        self.slider.setToolTip("Boxes that the model is less sure of are left out.")
        self.slider.setMinimumWidth(100)
        self.setMaximumWidth(300)
        self.slider.valueChanged.connect(self._slid)
        self._figure = Label()
        self.setLayout(row(Label("Confidence"), self.slider, self._figure))

    def set_confidence(self, confidence: float) -> None:
        """Kept exactly, though the slider moves in hundredths."""
        self.confidence = confidence
        self.slider.blockSignals(True)
        self.slider.setValue(round(confidence * _STEPS))
        self.slider.blockSignals(False)
        self._figure.setText(f"{confidence:.2f}")

    def _slid(self, value: int) -> None:
        self.set_confidence(value / _STEPS)
        self.moved.emit()


class _ImageNames(QStringListModel):
    """Adds each image's count when its row is painted, so the slider stays quick on a large folder."""

    counts: Ints

    def data(
        self, index: QModelIndex | QPersistentModelIndex, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        value = super().data(index, role)
        return f"{value}   ({self.counts[index.row()]:,})" if role == Qt.ItemDataRole.DisplayRole else value


class PredictionBrowser(QWidget):
    def __init__(self, images: ImageCache) -> None:
        super().__init__()
        self.found: Dataset | None = None
        self._truth: Dataset | None = None
        self._images, self._names = images, _ImageNames(self)
        self.list = QListView(uniformItemSizes=True)
        self.list.setAccessibleName("Images, with their number of boxes")
        self.list.setModel(self._names)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setMaximumWidth(240)
        self.list.setStyleSheet("QListView::item { padding: 3px; }")
        self.list.selectionModel().currentChanged.connect(self._show_image)
        self.canvas, self.slider = Canvas(images), ConfidenceSlider()
        self.canvas.loaded.connect(self._show_problem)
        self.slider.moved.connect(self._show_counts)
        self.summary = Label(role="muted", wrap=True)
        self.handlers: dict[str, Callable[[], object]] = {
            "previous_image": lambda: self._step(-1),
            "next_image": lambda: self._step(1),
            "zoom_out": lambda: self.canvas.zoom(1 / _ZOOM_STEP),
            "zoom_in": lambda: self.canvas.zoom(_ZOOM_STEP),
            "fit": self.canvas.viewport.fit,
        }
        tools = row(*(tool_button(name, handler) for name, handler in self.handlers.items()), gap=0)
        body = row(self.list, self.canvas)
        body.setStretch(0, 1)
        body.setStretch(1, 3)
        above = row(self.slider, self.summary, tools, gap=3)
        above.setStretch(0, 2)
        above.setStretch(1, 3)
        layout = column(above, body)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.list)

    def show_predictions(self, found: Dataset, confidence: float, truth: Dataset | None = None) -> None:
        """`truth` has the same images."""
        self.found, self._truth = found, truth
        self._names.counts = np.zeros(len(found.images), np.int64)
        self._names.setStringList([image.path for image in found.images])
        self.slider.set_confidence(confidence)
        self._show_counts()
        self.list.setCurrentIndex(self._names.index(int((self._names.counts > 0).argmax())))

    def _step(self, step: int) -> None:
        if (index := self._names.index(self.list.currentIndex().row() + step)).isValid():
            self.list.setCurrentIndex(index)

    def _show_counts(self) -> None:
        if self.found:
            boxes, images = self.found.boxes, len(self.found.images)
            counts = np.bincount(boxes.image[boxes.score >= self.slider.confidence], minlength=images)
            self._names.counts = counts
            where = f"{np.count_nonzero(counts):,} of {counted(images, 'image')}"
            legend = " The test labels are dashed." if self._truth else ""
            self.summary.setText(f"{counted(int(counts.sum()), 'box')} on {where}.{legend}")
            self.list.viewport().update()
            self._show_image()

    def _show_image(self) -> None:
        found, truth, number = self.found, self._truth, self.list.currentIndex().row()
        if found is None or number < 0:
            return
        image, boxes = found.images[number], found.boxes[found.boxes.rows_of_image(number)]
        boxes = boxes[boxes.score >= self.slider.confidence]
        pairs = zip(boxes.label.tolist(), boxes.score.tolist(), strict=True)
        tags = [f"{found.classes[label]} {score:.2f}" for label, score in pairs]
        layers = [Layer(boxes.xyxy, theme.MODEL, tags=tags)]
        if truth:
            labels = truth.boxes[truth.boxes.rows_of_image(number)]
            names = [truth.classes[label] for label in labels.label]
            layers.append(Layer(labels.xyxy, theme.GOOD, theme.dashes(1), tags=names, margin=3))
        self.canvas.caption = image.path
        self.canvas.show_image(found.image_root / image.path, (image.width, image.height))
        self.canvas.set_layers(layers)
        self._images.read_ahead(found.image_root / one.path for one in found.images[number + 1 : number + 3])

    def _show_problem(self, problem: str) -> None:
        self.canvas.caption = problem or self.canvas.caption
