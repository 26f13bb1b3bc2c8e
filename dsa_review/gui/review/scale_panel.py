"""The controls that come with the ruler: the pixel size and the data bar of an image or a folder."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDoubleSpinBox, QFrame, QSpinBox

from dsa_review.editing.calibration import data_bars_with, pixel_sizes_with
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, button, holder, row, set_role
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.gui.widgets.flow import Flow
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.images import DataBar


class ScalePanel(QFrame):
    """Sets the pixel size, typed or from the length that the ruler spans, and the rows of the data bar."""

    edited = Signal()
    applied = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._ruler_px = session, 0.0
        self._shown: tuple[int, float, DataBar] | None = None
        self.ruler_nm = QDoubleSpinBox(maximum=1e7, decimals=1, suffix=" nm")
        self.pixel_nm = QDoubleSpinBox(maximum=1e5, decimals=4, singleStep=0.1, suffix=" nm")
        self.rows = QSpinBox(suffix=" px"), QSpinBox(suffix=" px")
        self.place = Chooser("Images to set this for")
        names = "Length of the ruler", "Pixel size", "Data bar at the top", "Data bar at the bottom"
        for field, name in zip((self.ruler_nm, self.pixel_nm, *self.rows), names, strict=True):
            field.setAccessibleName(name)
        self.ruler_nm.valueChanged.connect(lambda nm: self.pixel_nm.setValue(nm / self._ruler_px))
        for changed in (self.pixel_nm.valueChanged, *(field.valueChanged for field in self.rows)):
            changed.connect(self._follow_fields)
        self.apply_button = button("Apply", self._apply, primary=True)
        self.reset_button = button("As the files say", partial(self._set, None, None))
        flow = Flow()
        for parts in (
            (Label("The ruler is"), self.ruler_nm),
            (Label("One pixel is"), self.pixel_nm),
            (Label("Data bar: top"), self.rows[0], Label("bottom"), self.rows[1]),
            (Label("For"), self.place, self.apply_button, self.reset_button),
        ):
            flow.addWidget(holder(row(*parts, gap=1)))
        set_role(self, "notice")
        self.setLayout(row(flow, margin=2))
        self.hide()

    @property
    def data_bar(self) -> DataBar:
        return self.rows[0].value(), self.rows[1].value()

    def show_image(self, image: int, found: Measurement | None) -> None:
        """Fill in what is known of the image. What was typed stays while that does not change."""
        self.setEnabled(found is not None)
        info = self._session.project.images[image]
        if found is None:
            return
        shown = image, found.pixel_nm or 0, (found.field_rows[0], info.height - found.field_rows[1])
        if shown == self._shown:
            return
        self._shown = shown
        places = {info.partition: f"the folder {info.partition}"} if info.partition else {}
        self.place.offer(places | {"": "all images", info.path: "this image"})
        with QSignalBlocker(self):
            self.pixel_nm.setValue(shown[1])
            for field, rows in zip(self.rows, shown[2], strict=True):
                field.setMaximum(info.height - 1)
                field.setValue(rows)
            self._follow_fields()

    def show_ruler(self, pixels: float) -> None:
        self._ruler_px = pixels
        self._follow_fields()

    def ask_for_length(self) -> None:
        """Where the scale is unknown, the line was probably laid on the scale bar."""
        if self._ruler_px and not self.pixel_nm.value():
            self.ruler_nm.setFocus()
            self.ruler_nm.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._apply()
        else:
            super().keyPressEvent(event)

    def forget(self) -> None:
        """Drop what was typed and not applied."""
        self._shown = None

    def _follow_fields(self) -> None:
        self.ruler_nm.setEnabled(self._ruler_px > 0)
        if not self.ruler_nm.hasFocus():
            with QSignalBlocker(self.ruler_nm):
                self.ruler_nm.setValue(self._ruler_px * self.pixel_nm.value())
        self.edited.emit()

    def _apply(self) -> None:
        # A bar that was found on this image, and left alone, must not be forced on the whole folder.
        assert self._shown
        size, bar = self.pixel_nm.value(), self.data_bar
        self._set(
            size or None,
            bar,
            bar != self._shown[2],
            size != round(self._shown[1], 4) or bar == self._shown[2],
        )

    def _set(
        self, size: float | None, bar: DataBar | None, sets_bar: bool = True, sets_size: bool = True
    ) -> None:
        project, place = self._session.project, self.place.value

        def change() -> None:
            sizes = pixel_sizes_with(project.snapshot(), {place: size} if sets_size else {})
            bars = data_bars_with(project.snapshot(), {place: bar} if sets_bar else {})
            project.change_settings("Set the scale or the data bar", pixel_sizes=sizes, data_bars=bars)

        if self._session.edit(change):
            self._session.hint(f"Set for {self.place.currentText()}.")
            self.applied.emit()
