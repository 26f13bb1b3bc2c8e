"""Correcting an inspection with the usual keys: in a grid of crops, or image by image."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtWidgets import QWidget

from dsa_review.editing.gallery import Crop
from dsa_review.editing.nudging import nudged
from dsa_review.editing.overlay import boxes_at
from dsa_review.gui import theme
from dsa_review.gui.action_table import ARROWS, DIGITS
from dsa_review.gui.canvas.layers import Layer
from dsa_review.gui.detector.browser import ImageBrowser
from dsa_review.gui.detector.lot_state import LotState
from dsa_review.gui.gallery.grid import CropGrid
from dsa_review.gui.keys import key_text
from dsa_review.gui.review.class_picker import ClassPicker
from dsa_review.gui.review.image_layers import scored_layers
from dsa_review.gui.widgets import STRETCH, Label, button, column, row
from dsa_review.inspection import defects
from dsa_review.inspection.figures import ALL, LotFigures
from dsa_review.model.boxes import Boxes, Corners
from dsa_review.model.wording import counted
from dsa_review.project.items import REJECT
from dsa_review.reports.defectivity import WHOLE_LOT, DefectFilter

_CLASS_BUTTONS = 5


class _Correcting(QWidget):
    """Gives the selected boxes a class, confirms or rejects them. A subclass says which are selected."""

    def __init__(self, state: LotState) -> None:
        super().__init__()
        self.state, self._class_row = state, row()
        self._classes: Sequence[str] = ()
        self.title = Label(role="heading")
        self.handlers: dict[str, Callable[[], object]] = {
            **{f"class_{digit}": partial(self._choose_class, digit) for digit in DIGITS},
            "other_class": self._list_classes,
            "accept": partial(self.answer, None),
            "restore": partial(self.answer, None),
            "reject": partial(self.answer, REJECT),
        }
        confirm = button(f"{key_text('accept')}  The model is right", self.handlers["accept"], primary=True)
        reject = button(f"{key_text('reject')}  Not a defect", self.handlers["reject"])
        self.answers = row(confirm, self._class_row, reject, STRETCH)
        state.changed.connect(self._offer_classes)

    def selected(self) -> list[tuple[int, int]]:
        """List the selected boxes as (judged image, id)."""
        raise NotImplementedError

    def go_on(self) -> None:
        """Select the next box, after an answer."""
        raise NotImplementedError

    def answer(self, answer: str | None) -> None:
        """Answer with a class, REJECT, or None for the box's own class."""
        inspection, chosen = self.state.inspection, self.selected()
        if not inspection or not chosen:
            self.state.session.hint(f"No box is selected. Click one, or press {key_text('next_item')}.")
            return
        verb = {None: "Confirmed", REJECT: "Rejected"}.get(answer, f"Chose {answer} for")
        label = None if answer == REJECT else answer
        if self.state.correct(
            f"{verb} {counted(len(chosen), 'box')}",
            defects.verdicts(inspection, chosen, label, answer == REJECT),
        ):
            self.go_on()

    def _choose_class(self, digit: int) -> None:
        if digit <= len(self._classes):
            self.answer(self._classes[digit - 1])

    def _list_classes(self) -> None:
        picker = ClassPicker(self._classes, self.title)
        picker.picked.connect(self.answer)
        picker.show()

    def _offer_classes(self) -> None:
        """Number the classes as the project does, so that a digit means the same on every page."""
        own = self.state.inspection.classes if self.state.inspection else ()
        classes = list(dict.fromkeys([*self.state.session.project.classes, *own]))
        if classes != self._classes:
            self._classes = classes
            while (item := self._class_row.takeAt(0)) and (old := item.widget()):
                old.deleteLater()
            for digit, name in enumerate(classes[:_CLASS_BUTTONS], 1):
                self._class_row.addWidget(button(f"{digit}  {name}", partial(self.answer, name)))


class _LotCrops:
    """Lists some of a lot's defects for the grid. A corrected one keeps its place and shows the verdict."""

    def __init__(self, state: LotState, lot: LotFigures, selection: DefectFilter) -> None:
        rows = selection.rows(lot)
        self._state, self._found = state, lot.defects.found
        self.boxes, self._sites = self._found.boxes[rows], lot.defects.failed_sites[rows]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, row: int) -> Crop:
        image, inspection = self._found.images[self.boxes.image[row]], self._state.inspection
        caption = label = self._found.classes[self.boxes.label[row]]
        caption += f" {self.boxes.score[row]:.2f}" if self.boxes.model_made[row] else ""
        caption += f", {self._sites[row]} sites" if self._sites[row] > 1 else ""
        box, verdict = self.boxes.corners(row), ""
        if inspection and (made := inspection.corrections.get(image.digest, {}).get(int(self.boxes.id[row]))):
            box, verdict = made.box, REJECT if made.rejected else inspection.classes[made.label]
        return Crop(
            image.file_in(self._found.image_root),
            box,
            caption,
            image.path,
            f"{caption}\n{image.path}",
            verdict,
            label,
        )


class LotGallery(_Correcting):
    """Shows the crops behind a figure, to be corrected many at once."""

    opened = Signal(int, int)
    """A judged image, and the id of a box on it."""

    def __init__(self, state: LotState) -> None:
        super().__init__(state)
        self.selection = WHOLE_LOT
        self._crops: _LotCrops | None = None
        self.grid = CropGrid(state.session)
        self.grid.opened.connect(self._open)
        self.handlers |= {
            "escape": self.grid.clearSelection,
            "select_all": self.grid.selectAll,
            "next_item": lambda: self.grid.select(self.grid.currentIndex().row() + 1),
            "previous_item": lambda: self.grid.select(self.grid.currentIndex().row() - 1),
            "open_crop": lambda: self._open(self.grid.currentIndex().row()),
        }
        self.answers.addWidget(
            button(f"{key_text('open_crop')}  Show in its image", self.handlers["open_crop"])
        )
        top = row(self.title, STRETCH, button("Select all", self.grid.selectAll))
        self.setLayout(column(top, self.grid, self.answers, margin=2))
        self.setFocusProxy(self.grid)
        state.changed.connect(self.grid.viewport().update)

    def show_crops(self, lot: LotFigures, selection: DefectFilter) -> None:
        self.selection, self._crops = selection, _LotCrops(self.state, lot, selection)
        self.title.setText(f"{selection.title}: {counted(len(self._crops), 'defect')}, the largest first")
        self.grid.set_crops(self._crops)

    def selected(self) -> list[tuple[int, int]]:
        return [self._place(number) for number in self.grid.selected_rows()]

    def go_on(self) -> None:
        self.grid.select(self.grid.selected_rows()[-1] + 1)

    def _place(self, number: int) -> tuple[int, int]:
        assert self._crops is not None
        return int(self._crops.boxes.image[number]), int(self._crops.boxes.id[number])

    def _open(self, number: int) -> None:
        if number >= 0:
            self.opened.emit(*self._place(number))


class LotImages(_Correcting):
    """Shows the lot's images, the worst first. Boxes can also be drawn, moved and resized here."""

    def __init__(self, state: LotState) -> None:
        super().__init__(state)
        self.browser = ImageBrowser(state.session, self.title)
        self.browser.stepped.connect(partial(self._select, 0))
        self.canvas = canvas = self.browser.canvas
        canvas.clicked.connect(self._click)
        canvas.drawn.connect(self._draw)
        canvas.reshaped.connect(self._reshape)
        self._boxes, self._selected = Boxes.of(), 0
        self._class_to_draw = ""
        self.handlers |= self.browser.handlers | {
            **dict.fromkeys(("next_box", "next_item"), partial(self._step, 1)),
            **dict.fromkeys(("previous_box", "previous_item"), partial(self._step, -1)),
            **{f"move_{way}": partial(self._nudge, *step, False) for way, step in ARROWS.items()},
            **{f"resize_{way}": partial(self._nudge, *step, True) for way, step in ARROWS.items()},
            "escape": partial(self._select, 0),
            "draw": lambda: self._select(0, drawing=not canvas.is_drawing),
        }
        self.answers.addWidget(button(f"{key_text('draw')}  Draw a missed defect", self.handlers["draw"]))
        self.setLayout(column(self.browser, self.answers, margin=2))
        self.setFocusProxy(canvas)

    def show_lot(self, lot: LotFigures, reorder: bool) -> None:
        counts = lot.counts[:, ALL].astype(np.int64)
        if reorder:
            self.browser.show_images(lot.defects.found, counts, lot.worst_first())
        else:
            self.browser.show_counts(counts)
        self.redraw()

    def show_box(self, image: int, box_id: int) -> None:
        self.browser.go_to(image)
        self._select(box_id, frame=True)

    def redraw(self) -> None:
        self._select(self._selected, drawing=self.canvas.is_drawing)

    def selected(self) -> list[tuple[int, int]]:
        return [(self.browser.image, self._selected)] if self._selected else []

    def go_on(self) -> None:
        self._step(1)

    def answer(self, answer: str | None) -> None:
        if self.canvas.is_drawing and answer in self._classes:
            self._class_to_draw = answer or ""
            self.redraw()
        else:
            super().answer(answer)

    def _select(self, box_id: int, frame: bool = False, drawing: bool = False) -> None:
        """Show the image's boxes as they are now, with handles on this one."""
        inspection, image = self.state.inspection, self.browser.image
        if not inspection or not 0 <= image < len(inspection.judged):
            return
        shown = defects.defects_of(inspection, inspection.judged[image : image + 1])
        boxes = Boxes.concat([shown.found.boxes, shown.rejected])
        self._boxes = boxes = boxes[np.lexsort((boxes.xyxy[:, 0], boxes.xyxy[:, 1]))]
        rows = np.flatnonzero(boxes.id == box_id).tolist()
        self._selected = box_id if rows else 0
        rejected = Layer(shown.rejected.xyxy, theme.MUTED, width=1, crossed=True)
        self.canvas.set_layers(
            [*scored_layers(self.state.session, shown.found.boxes, shown.found.classes), rejected]
        )
        self.canvas.set_editing(boxes.corners(rows[0]) if rows else None, drawing)
        if rows and frame:
            self.canvas.viewport.frame(boxes.corners(rows[0]))
        if self._class_to_draw not in self._classes:
            self._class_to_draw = self._classes[0]
        what = f"{counted(len(shown.found.boxes), 'defect')} here"
        what += (
            f", with {counted(int(shown.failed_sites.sum()), 'failed site')}"
            if shown.failed_sites.any()
            else ""
        )
        self.title.setText(
            f"Drag around the {self._class_to_draw}. A digit changes the class." if drawing else what
        )

    def _step(self, by: int) -> None:
        """Select the next or the previous box, on another image if need be."""
        ids = self._boxes.id.tolist()[::by]
        later = ids[ids.index(self._selected) + 1 :] if self._selected else ids
        if not later and self.browser.step(by, with_boxes=True):
            later = self._boxes.id.tolist()[::by]
        if later:
            self._select(later[0], frame=True)

    def _click(self, at: QPointF) -> None:
        rows = boxes_at(self._boxes.xyxy, at.x(), at.y(), 4 / self.canvas.viewport.scale(self.canvas.size()))
        self._select(int(self._boxes.id[rows[0]]) if len(rows) else 0)

    def _draw(self, box: Corners) -> None:
        if (inspection := self.state.inspection) and box[0] < box[2] and box[1] < box[3]:
            made = defects.drawn(inspection, self.browser.image, box, self._class_to_draw)
            if self.state.correct(f"Drew {self._class_to_draw}", [made]):
                self._select(made.id)

    def _reshape(self, box: Corners) -> None:
        if (inspection := self.state.inspection) and box[0] < box[2] and box[1] < box[3]:
            made = defects.verdicts(inspection, self.selected(), None)
            self.state.correct("Moved", [msgspec.structs.replace(one, box=box) for one in made])

    def _nudge(self, dx: int, dy: int, resize: bool) -> None:
        if (inspection := self.state.inspection) and (box := self.canvas.editable):
            self._reshape(nudged(box, dx, dy, resize, inspection.judged[self.browser.image]))
