"""Bringing boxes that were drawn on a preview, or on an unturned picture, into the image's own frame."""

from collections.abc import Mapping, Sequence

import numpy as np

from dsa_review.formats.readers.doubts import answered
from dsa_review.formats.readers.matching import is_roboflow_name
from dsa_review.formats.readers.records import ImageRecord
from dsa_review.model.boxes import Flags, Floats, Ints
from dsa_review.model.images import ImageInfo
from dsa_review.model.reading import ImportQuestion
from dsa_review.model.wording import counted

KEEP, RESCALE, TURN = "keep", "rescale", "turn"
SCALE = "scale:"
_AS_WRITTEN = {KEEP: "The boxes are right as they are written"}
# By EXIF orientation: whether the axes are swapped, and whether x and y are then mirrored.
_UPRIGHTING = np.array(
    [[0, 0, 0], [0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1]], bool
)


def scale_question(factor: float) -> ImportQuestion:
    """The question about boxes of another scale, where the files declare none."""
    size = "smaller" if factor > 1 else "larger"
    rescale = f"The boxes were drawn on {size} copies, so their coordinates are multiplied by {factor:g}"
    text = "The boxes do not seem to be drawn at the size of the images."
    return ImportQuestion(f"{SCALE}{factor:g}", text, _AS_WRITTEN | {RESCALE: rescale})


class DrawnFrames:
    """Works out in which frame each record's boxes were drawn. Sizes are (records, 2) arrays in pixels."""

    def __init__(
        self, records: Sequence[ImageRecord], images: Sequence[ImageInfo], xyxy: Floats, owner: Ints
    ) -> None:
        """`images` are the records' own. `xyxy` (N, 4) are the boxes as written, of the records `owner`."""
        self._records, self._images, self._xyxy, self._owner = records, images, xyxy, owner
        self.size = np.array([(image.width, image.height) for image in images], float).reshape(-1, 2)
        self.questions: list[ImportQuestion] = []
        self._orientation = np.array([image.orientation for image in images], np.int64).clip(1, 8)
        self._stored = np.where(self._orientation[:, None] > 4, self.size[:, ::-1], self.size)
        self._declared = np.array([record.declared_size for record in records], float).reshape(-1, 2)
        self._in_fractions = np.array([record.file.in_fractions for record in records], bool)
        self._has_boxes = np.bincount(owner, minlength=len(records)) > 0
        self._centres = xyxy[:, :2] / 2 + xyxy[:, 2:] / 2

    def boxes(self, answers: Mapping[str, str]) -> Floats:
        """The boxes (N, 4) in the upright images' pixels. Each doubt on the way is added to `questions`."""
        turned = self._turned(answers)
        drawn = self._drawn_size(np.where(turned[:, None], self._stored, self.size), answers)
        for key in (key for key in answers if key.startswith(SCALE)):
            factor = float(key.removeprefix(SCALE))
            drawn = drawn / (factor if self._takes(scale_question(factor), answers) == RESCALE else 1)
        rows = np.flatnonzero((turned | (drawn != self.size).any(axis=1))[self._owner])
        owner, xyxy = self._owner[rows], self._xyxy.copy()
        corners = xyxy[rows].reshape(-1, 2, 2) / drawn[owner, None]  # Box, corner, axis.
        steps = _UPRIGHTING[np.where(turned, self._orientation, 1)[owner], None]
        corners = np.where(steps[..., :1], corners[..., ::-1], corners)
        corners = np.where(steps[..., 1:], 1 - corners[:, ::-1], corners)
        xyxy[rows] = (corners * self.size[owner, None]).reshape(-1, 4)
        return xyxy

    def _paths(self, records: Flags) -> tuple[str, ...]:
        return tuple(self._images[number].path for number in np.flatnonzero(records).tolist())

    def _takes(self, question: ImportQuestion, answers: Mapping[str, str], shown: str = "") -> str:
        self.questions.append(answered(question, answers, shown))
        return self.questions[-1].taken

    def _shown_by_bounds(self, records: Flags, as_written: Floats, other: Floats, change: str) -> str:
        """The answer that holds if boxes lie where only one of the two frames has room for them."""
        rows = records[self._owner]
        fits = [
            (self._centres[rows] <= frame[self._owner[rows]]).all(axis=1) for frame in (as_written, other)
        ]
        for_keeping, for_change = (fits[0] & ~fits[1]).sum(), (fits[1] & ~fits[0]).sum()
        if bool(for_keeping) == bool(for_change) or for_keeping + for_change < 0.05 * rows.sum():
            return ""
        return KEEP if for_keeping else change

    def _turned(self, answers: Mapping[str, str]) -> Flags:
        """The records whose boxes are on the picture as it is stored, before EXIF turns it."""
        doubtful = self._has_boxes & (self._orientation > 1)
        if not doubtful.any():
            return doubtful
        # Only where a turn swaps two different sides does the declared size tell the frames apart.
        tells = doubtful & self._declared.all(axis=1) & (self._stored != self.size).any(axis=1)
        as_stored = (np.diff(self._declared[tells]) > 0) == (np.diff(self._stored[tells]) > 0)
        first, turned = self._records[int(doubtful.argmax())], counted(int(doubtful.sum()), "image")
        likely = TURN if first.file.from_coco_annotator else ""
        if len(set(as_stored.flat)) == 1:
            likely = TURN if as_stored.all() else KEEP
        text = f"It has boxes on {turned} that EXIF turns, which some tools ignore."
        turn = {TURN: "The boxes were drawn on the unturned picture, so they are turned with it"}
        at_full_size = ~self._declared.all(axis=1) | (np.sort(self._declared) == np.sort(self.size)).all(
            axis=1
        )
        shown = self._shown_by_bounds(
            doubtful & at_full_size & ~self._in_fractions, self.size, self._stored, TURN
        )
        return doubtful & (
            self._takes(
                ImportQuestion(TURN, text, _AS_WRITTEN | turn, self._paths(doubtful), likely), answers, shown
            )
            == TURN
        )

    def _drawn_size(self, frame: Floats, answers: Mapping[str, str]) -> Floats:
        """The size of the picture that each record's numbers refer to. `frame` is that of the full one."""
        assumed = np.array([(record.width, record.height) for record in self._records], float).reshape(-1, 2)
        drawn = np.where(self._in_fractions[:, None], assumed, frame)
        ratio = (frame / np.where(self._declared > 0, self._declared, frame)).round(2)
        doubtful = self._has_boxes & ~self._in_fractions & (abs(ratio - 1) > 0.015).any(axis=1)
        for across, down in np.unique(ratio[doubtful], axis=0).tolist():
            group = doubtful & (ratio == (across, down)).all(axis=1)
            first, boxes = int(group.argmax()), int(group[self._owner].sum())
            (width, height), (true_width, true_height) = self._declared[first], frame[first]
            text = (
                f"The size of {counted(int(group.sum()), 'image')} is given as {width:g} x {height:g}, "
                f"but is {true_width:g} x {true_height:g}."
            )
            if is_roboflow_name(self._records[first].reference):
                likely = RESCALE
            elif min(across, down) < 1.015 and max(across, down) > 0.985:  # Swapped sides, or no data bar.
                likely = KEEP
            else:  # By chance, the boxes would not all keep to the smaller of the two frames.
                chance = min(across * down, 1 / max(across * down, 1e-9)) ** boxes
                likely = "" if chance > 0.001 else RESCALE if across > 1 else KEEP
            rescale = {RESCALE: "The boxes were drawn at the declared size, so they are rescaled"}
            question = ImportQuestion(
                f"size:{across:g}x{down:g}", text, _AS_WRITTEN | rescale, self._paths(group), likely
            )
            if (
                self._takes(question, answers, self._shown_by_bounds(group, frame, self._declared, RESCALE))
                == RESCALE
            ):
                drawn[group] = self._declared[group]
        return drawn
