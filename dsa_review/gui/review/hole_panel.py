"""The strip under the image: the selected box's hole among the sound holes and those of each class."""

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QWidget

from dsa_review.editing.distribution import BINS, OPENNESS, OPENNESS_EDGES, Distribution, Unit
from dsa_review.editing.holes import SOUND, HoleSample
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import Label, column, row
from dsa_review.gui.widgets.histogram import Histogram
from dsa_review.lattice.measurement import Measurement
from dsa_review.lattice.site_boxes import held_sites
from dsa_review.model.boxes import Corners
from dsa_review.model.wording import counted, length


class HolePanel(QWidget):
    """Says how open and how wide the selected box's least open hole is, or else describes the lattice."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._charted: tuple[object, bool] = None, False
        self.text = Label()
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.openness = Histogram("Openness of the holes", session.class_colour, "Openness")
        self.diameter = Histogram("Diameter of the holes", session.class_colour, "Diameter")
        for chart in (self.openness, self.diameter):
            chart.setFixedHeight(92)
        self.setLayout(column(self.text, row(self.openness, self.diameter), margin=1, gap=1))
        self.hide()

    def show_holes(self, found: Measurement | None, box: Corners | None, has_room: bool) -> None:
        """`found` is None until the image has been measured."""
        samples = self._session.holes
        # It stays whatever is selected, so that the image does not move under the mouse.
        self.setVisible(SOUND in samples and has_room)
        if SOUND not in samples:
            return
        has_nm = bool(found and found.pixel_nm) and not np.isnan(samples[SOUND].diameter_nm).all()
        if self._charted[0] is not samples or (found and has_nm != self._charted[1]):
            self._chart(samples, has_nm)
        marks: tuple[list[float], list[float]] = [], []
        if found is None:
            text = "Measuring…"
        elif not found.pitch:
            text = "No lattice was found on this image."
        elif box is None:
            sizes = (("pitch", found.pitch), ("CD", found.cd), ("LCDU", found.lcdu))
            text = f"{found.failed.sum():,} of {counted(len(found), 'site')} fail; "
            text += ", ".join(f"{name} {length(size, found.pixel_nm)}" for name, size in sizes if size)
        else:
            openness, diameter, closed, failed = (
                float(one[0]) for one in held_sites(found, np.array([box]))[:4]
            )
            if np.isnan(openness):
                text = "This box holds no site that could be measured."
            else:
                marks = [openness], [diameter * (found.pixel_nm or 1 if has_nm else 1)]
                text = (
                    f"This hole is {100 * openness:.0f} % open and {length(diameter, found.pixel_nm)} wide."
                )
                if failed > 1:
                    text = (
                        f"Of the sites in this box, {closed:.0f} are closed and {failed - closed:.0f} partly."
                    )
                elif closed:
                    text = f"This hole is closed: {100 * openness:.0f} % open."
        self.text.setText(text)
        for chart, own in zip((self.openness, self.diameter), marks, strict=True):
            chart.show_marks([mark for mark in own if not np.isnan(mark)])

    def _chart(self, samples: dict[str, HoleSample], in_nm: bool) -> None:
        self._charted = samples, in_nm
        named = {name or "Sound": sample for name, sample in samples.items()}
        widths = {name: one.diameter_nm if in_nm else one.diameter for name, one in named.items()}
        edges = np.linspace(0, 1.2 * np.nanpercentile(widths["Sound"], 99), BINS + 1)
        self.diameter.show_distribution(Distribution.of(Unit("nm" if in_nm else "px"), edges, widths))
        self.openness.show_distribution(
            Distribution.of(OPENNESS, OPENNESS_EDGES, {name: one.openness for name, one in named.items()})
        )
