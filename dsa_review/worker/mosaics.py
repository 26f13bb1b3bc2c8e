"""The paper recipe's samples: whole frames through Ultralytics' own default augmentation."""

import random
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from ultralytics.cfg import get_cfg
from ultralytics.data.dataset import YOLODataset
from ultralytics.utils.ops import xywh2xyxy, xyxy2xywh

from dsa_review.detector.recipes import Plan
from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Floats
from dsa_review.model.geometry import area
from dsa_review.worker.frames import Frames
from dsa_review.worker.patches import Sample


class Mosaics(YOLODataset):
    """Reads through `Frames`, so that Ultralytics never opens, and cannot rewrite, the user's files."""

    def __init__(self, frames: Frames, plan: Plan, seed: int) -> None:
        self._frames, self._plan, self._seed = frames, plan, seed
        names = dict(enumerate(frames.dataset.classes))
        super().__init__("", imgsz=plan.width, hyp=get_cfg(), data={"names": names, "channels": 3})
        self.buffer = list(range(len(frames)))
        self._order = self.buffer

    def begin_epoch(self, epoch: int, fraction: float) -> None:
        random.seed(f"{self._seed} {epoch}")
        self._order = random.sample(self.buffer, len(self.buffer))
        defaults: Any = get_cfg()
        if fraction >= 1 - defaults.close_mosaic / max(self._plan.epochs or 0, 2 * defaults.close_mosaic):
            self.close_mosaic(defaults)

    def sample(self, epoch: int, number: int, fraction: float = 0) -> Sample:
        item = self[self._order[number]]
        pixels = np.ascontiguousarray(item["img"].numpy()[::-1].transpose(1, 2, 0))
        xyxy = np.asarray(xywh2xyxy(item["bboxes"].numpy()), np.float64) * self._plan.width
        return Sample(pixels, xyxy, item["cls"].numpy().reshape(-1).astype(np.int64))

    def get_img_files(self, img_path: str | list[str]) -> list[str]:
        return [image.path for image in self._frames.dataset.images]

    def get_labels(self) -> list[dict[str, Any]]:
        return [_labels(image.path, np.zeros((0, 4)), np.zeros(0)) for image in self._frames.dataset.images]

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        # Where a box lies in its frame is known only once the data bar has been found.
        frame, dataset = self._frames.labelled(index), self._frames.dataset
        boxes = dataset.boxes[dataset.boxes.rows_of_image(index)]
        fractions = np.clip(frame.from_image(boxes.xyxy) / np.tile(frame.size, 2), 0, 1)
        inside = area(fractions) > 0
        self.labels[index] = _labels(dataset.images[index].path, fractions[inside], boxes.label[inside])
        return super().get_image_and_label(index)

    def load_image(
        self, i: int, rect_mode: bool = True, resize_short: bool = False
    ) -> tuple[Pixels, tuple[int, int], tuple[int, int]]:
        pixels = self._frames.labelled(i).pixels
        shape = pixels.shape[0], pixels.shape[1]
        colour: Pixels = (
            pixels.copy() if pixels.ndim == 3 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
        )
        return colour, shape, shape


def _labels(path: str, fractions: Floats, classes: NDArray[Any]) -> dict[str, Any]:
    return {
        "im_file": path,
        "cls": classes[:, None].astype(np.float32),
        "bboxes": xyxy2xywh(fractions.astype(np.float32)),
        "normalized": True,
        "bbox_format": "xywh",
    }
