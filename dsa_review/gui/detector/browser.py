"""Looking through a model's predictions image by image."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from dsa_review.detector.tables import confident
from dsa_review.gui import theme
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.canvas.viewport import Viewport
from dsa_review.gui.menus import tool_button
from dsa_review.gui.review.edit_canvas import EditCanvas
from dsa_review.gui.review.image_layers import scored_layers
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import STRETCH, Label, column, row, slider
from dsa_review.gui.widgets.table import Column, ListTable
from dsa_review.model.boxes import Ints
from dsa_review.model.dataset import Dataset
from dsa_review.model.wording import boxes_on_images

_ZOOM_STEP = 1.5
_STEPS = 100


class ConfidenceSlider(QWidget):
    """Lets the user choose the confidence from which boxes count."""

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
        """Keep the value exactly, though the slider moves in hundredths."""
        self.confidence = confidence
        self.slider.blockSignals(True)
        self.slider.setValue(round(confidence * _STEPS))
        self.slider.blockSignals(False)
        self._figure.setText(f"{confidence:.2f}")

    def _slid(self, value: int) -> None:
        self.set_confidence(value / _STEPS)
        self.moved.emit()


class ImageBrowser(QWidget):
    """Lists a dataset's images beside a canvas. Its owner puts the boxes on the canvas."""

    stepped = Signal()
    """Another image is shown."""

    def __init__(self, session: Session, heading: QWidget) -> None:
        super().__init__()
        self._images = session.images
        self._dataset: Dataset | None = None
        self._counts: Ints = np.empty(0, np.int64)
        columns: list[Column[int]] = [
            Column("Image", lambda image: self._dataset.images[image].path if self._dataset else ""),
            Column("Boxes", lambda image: f"{self._counts[image]:,}", 7, number=True),
        ]
        self.list = ListTable("Images, with their number of boxes", columns)
        self.list.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.list.setMaximumWidth(300)
        self.list.current_changed.connect(self._show_image)
        self.canvas = EditCanvas(session.images, Viewport(self))
        self.canvas.loaded.connect(self._show_problem)
        self.handlers: dict[str, Callable[[], object]] = {
            "previous_image": lambda: self.step(-1),
            "next_image": lambda: self.step(1),
            "zoom_out": lambda: self.canvas.zoom(1 / _ZOOM_STEP),
            "zoom_in": lambda: self.canvas.zoom(_ZOOM_STEP),
            "fit": self.canvas.viewport.fit,
        }
        above = row(heading, row(*(tool_button(name, act) for name, act in self.handlers.items()), gap=0))
        above.setStretch(0, 1)
        body = row(self.list, self.canvas)
        body.setStretch(1, 1)
        layout = column(above, body)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.list)

    @property
    def image(self) -> int:
        """The number of the image that is shown, or -1."""
        return -1 if self.list.current is None else self.list.current

    def show_images(self, dataset: Dataset, counts: Ints, order: Ints) -> None:
        """List the images in this order, and show the first with a box. `counts` is by image number."""
        self._dataset, self._counts = dataset, counts
        self.list.set_rows(order.tolist(), int((counts[order] > 0).argmax()) if len(order) else 0)

    def show_counts(self, counts: Ints) -> None:
        self._counts = counts
        self.list.viewport().update()

    def go_to(self, image: int) -> None:
        self.list.selectRow(self.list.rows.index(image))

    def step(self, by: int, with_boxes: bool = False) -> bool:
        """Go one image on or back, if there is one."""
        for place in range(self.list.currentIndex().row() + by, len(self.list.rows) if by > 0 else -1, by):
            if self._counts[self.list.rows[place]] or not with_boxes:
                self.list.selectRow(place)
                return True
        return False

    def _show_image(self) -> None:
        if self._dataset is None or self.image < 0:
            self.canvas.show_image(None)
            return
        images, root, place = self._dataset.images, self._dataset.image_root, self.list.currentIndex().row()
        image = images[self.image]
        self.canvas.caption = image.path
        self.canvas.show_image(image.file_in(root), (image.width, image.height))
        self._images.read_ahead(
            images[number].file_in(root) for number in self.list.rows[place + 1 : place + 3]
        )
        self.stepped.emit()

    def _show_problem(self, problem: str) -> None:
        self.canvas.caption = problem or self.canvas.caption


class PredictionBrowser(ImageBrowser):
    """Shows a model's predictions over the test labels, from a confidence that the user chooses."""

    def __init__(self, session: Session) -> None:
        heading = QWidget()
        super().__init__(session, heading)
        self._session = session
        self._shown: tuple[Dataset, Dataset] | None = None
        self.slider, self.summary = ConfidenceSlider(), Label(role="muted")
        heading.setLayout(row(self.slider, self.summary, STRETCH, gap=3))
        self.slider.moved.connect(self._count)
        self.stepped.connect(self._show_boxes)

    def show_predictions(self, found: Dataset, confidence: float, truth: Dataset) -> None:
        """Show `found` over `truth`, which has the same images."""
        self._shown = found, truth
        self.slider.set_confidence(confidence)
        self.show_images(found, self._counted(found), np.arange(len(found.images)))
        self._count()

    def _counted(self, found: Dataset) -> Ints:
        return np.bincount(confident(found, self.slider.confidence).boxes.image, minlength=len(found.images))

    def _count(self) -> None:
        if self._shown:
            self.show_counts(counts := self._counted(self._shown[0]))
            found = boxes_on_images(int(counts.sum()), len(counts))
            self.summary.setText(f"{found}. The test labels are dashed.")
            self._show_boxes()

    def _show_boxes(self) -> None:
        if self._shown:
            found, truth = self._shown
            boxes, labels = (one.boxes[one.boxes.rows_of_image(self.image)] for one in self._shown)
            layers = scored_layers(self._session, boxes[boxes.score >= self.slider.confidence], found.classes)
            names = [truth.classes[label] for label in labels.label]
            self.canvas.set_layers([*layers, Layer(labels.xyxy, theme.TEXT, (4, 2), 1, names, margin=3)])
