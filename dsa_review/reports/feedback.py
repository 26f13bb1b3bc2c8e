"""Write a page for each labeler on what to change, and one labelling guide for them all.

Unlike the report, these pages hold crops of the images.
"""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.exemplars import typical
from dsa_review.editing.gallery import expert_decisions
from dsa_review.formats.flat_names import flat_stems
from dsa_review.formats.folder_writer import Output, write_folder
from dsa_review.formats.pixels import read_pixels
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.wording import counted, length
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.habits import Contrast, contrasts
from dsa_review.reports.insights import Insights
from dsa_review.reports.pages import render

GUIDE = "guide.html"
_UNSAFE = re.compile(r"[^\w-]+")
_SIDE = 256
_PAIRS, _EXAMPLES, _BORDERLINE = 3, 5, 10


@dataclass(frozen=True)
class _Crop:
    caption: str
    png: str
    boxes: Sequence[tuple[float, float, float, float, int, str]]
    """x, y, width and height as percentages of the crop, the class's colour and its name."""


@dataclass(frozen=True)
class _Part:
    title: str
    text: str
    figures: Sequence[Sequence[_Crop]]


def write_feedback(snapshot: Snapshot, out: Path, progress: Progress = no_progress) -> list[Path]:
    """Write the guide and each person's page into the folder `out`, and return the files.

    A file there is replaced only if it is earlier feedback.
    """
    insights, cutter, evidence = Insights(snapshot, progress=progress), _Cutter(snapshot), snapshot.evidence
    people = np.flatnonzero(~evidence.is_model).tolist()
    names = [f"{who}/for-{_UNSAFE.sub('_', evidence.labelers[who])}.html" for who in people]
    files = [GUIDE, *(f"{stem}.html" for stem in flat_stems(names).values())]
    pages = [
        _page(
            snapshot,
            "Labelling guide",
            "What each class looks like, and how the doubtful cases were settled.",
            [*_guide(snapshot, cutter)],
        )
    ]
    for done, who in enumerate(people):
        progress("Writing the feedback", done, len(people))
        parts = [
            _Part(
                habit.advice,
                habit.evidence.replace("they", "you").replace("their", "your"),
                [cutter.pair(one, "Yours") for one in insights.examples(habit, _PAIRS)],
            )
            for habit in insights.findings
            if habit.labeler == who
        ]
        lead = f"Thank you for your {counted(int(insights.boxes_of[who]), 'box')}. " + (
            "This is what to change next time."
            if parts
            else "No habit of yours stands out against the final labels."
        )
        pages.append(_page(snapshot, f"Feedback for {evidence.labelers[who]}", lead, parts))
    output = Output("feedback", images=snapshot.image_root, label_sources=snapshot.contents.label_sources)
    write_folder(out, dict(zip(files, pages, strict=True)), progress, output)
    return [out / file for file in files]


def _page(snapshot: Snapshot, title: str, lead: str, parts: Sequence[_Part]) -> bytes:
    simulated = snapshot.contents.catalog.simulated
    return render(
        "feedback.html", title=title, lead=lead, parts=parts, name=snapshot.folder.name, simulated=simulated
    )


def _guide(snapshot: Snapshot, cutter: _Cutter) -> Iterator[_Part]:
    whole, final = snapshot.whole, snapshot.whole.final
    for label, name in enumerate(snapshot.classes):
        if len(own := final[final.label == label]):
            sides, some = (
                (own.xyxy[:, 2:] - own.xyxy[:, :2]).max(axis=1),
                own.image[:: len(own) // 20 + 1].tolist(),
            )
            scales = {snapshot.measurements.of(image).pixel_nm for image in some}
            pixel_nm = scales.pop() if len(scales) == 1 else None
            low, high = (length(side, pixel_nm) for side in np.percentile(sides, (5, 95)).tolist())
            shown = contrasts(whole, typical(own, _EXAMPLES), final, _EXAMPLES)
            text = f"Most are {low} to {high} across. The final labels hold {len(own):,}."
            yield _Part(name, text, [[cutter.crop(one, one.final, "")] for one in shown])
    for step in whole.after_rules.steps:
        behind = whole.clusters.members[np.isin(whole.clusters.cluster_of, step.rows)]
        shown = contrasts(whole, behind, behind, _PAIRS)
        text = "This rule corrects the labels afterwards. Draw as the final boxes show."
        yield _Part(sentence(step.rule), text, [cutter.pair(one, "Drawn") for one in shown])
    decided = expert_decisions(snapshot)
    # A note says why, so those cases teach most.
    order = np.argsort([not note for note in decided.notes], kind="stable")
    for label, name in (*enumerate(snapshot.classes), (-1, "not a defect")):
        rows = order[decided.boxes.label[order] == label][:_BORDERLINE].tolist()
        figures = [
            [cutter.crop(one, one.drawn, decided.notes[row])]
            for row in rows
            for one in contrasts(whole, decided.boxes[row : row + 1], decided.boxes[row : row + 1], 1)
        ]
        if figures:
            yield _Part(
                f"Borderline: {name}", "These were in doubt, and this is how they were settled.", figures
            )


class _Cutter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._png = lru_cache(4)(self._cut)

    def pair(self, contrast: Contrast, caption: str) -> list[_Crop]:
        return [self.crop(contrast, contrast.drawn, caption), self.crop(contrast, contrast.final, "Final")]

    def crop(self, contrast: Contrast, boxes: Boxes, caption: str) -> _Crop:
        x1, y1, x2, y2 = contrast.region
        region, names = (round(x1), round(y1), round(x2), round(y2)), self._snapshot.evidence.names
        corners = 100 * (boxes.xyxy - region[:2] * 2) / ((region[2] - region[0], region[3] - region[1]) * 2)
        outlines = [
            (
                left,
                top,
                right - left,
                bottom - top,
                self._snapshot.class_number(names[label]) if label >= 0 else -1,
                names[label] if label >= 0 else "",
            )
            for (left, top, right, bottom), label in zip(corners.tolist(), boxes.label.tolist(), strict=True)
        ]
        return _Crop(caption, self._png(contrast.image, region), outlines)

    def _cut(self, image: int, region: tuple[int, int, int, int]) -> str:
        pixels, stream = read_pixels(self._snapshot.image_file(image)), io.BytesIO()
        picture = Image.fromarray(pixels[..., ::-1] if pixels.ndim == 3 else pixels).crop(region)
        picture.thumbnail((_SIDE, _SIDE))
        picture.save(stream, "PNG")
        return base64.b64encode(stream.getvalue()).decode()
