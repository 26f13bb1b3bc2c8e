"""Running a network over whole frames."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import cv2
import numpy as np
import torch

from dsa_review.detector.recipes import Plan, padded
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import area
from dsa_review.worker.frames import PADDING, Frames, Pixels, in_colour
from dsa_review.worker.hardware import THREADS, Hardware
from dsa_review.worker.head import best_boxes
from dsa_review.worker.network import Network, as_input
from dsa_review.worker.suppression import demote_rivals, suppress
from dsa_review.worker.threads import map_ahead
from dsa_review.worker.tiles import tiles

_LOWEST_SCORE = 0.001
_MOST_FRAMES_AT_ONCE = 8


class Detector:
    def __init__(self, network: Network, plan: Plan, hardware: Hardware, confidence: float = 0) -> None:
        self._plan, self._hardware, self._floor = plan, hardware, max(confidence, _LOWEST_SCORE)
        self._network = deepcopy(network).eval().fuse(verbose=False)
        self._network.to(hardware.device, hardware.precision, memory_format=hardware.layout)
        self._head = self._network.model[-1]
        self._head.forward = list  # The network then returns the head's input.

    def detect(self, frames: Frames) -> Iterator[Boxes | UserError]:
        """Each frame's boxes in its own pixels, or why it could not be read."""
        # A frame for each core is faster than all cores on one frame, and hides the decoding.
        before = torch.get_num_threads()
        lanes = min(THREADS, _MOST_FRAMES_AT_ONCE, max(len(frames), 1))
        if self._hardware.device.type == "mps":
            lanes = 1  # Metal's command queue is not safe to share between threads.
        try:
            with ThreadPoolExecutor(
                lanes, initializer=torch.set_num_threads, initargs=(THREADS // lanes,)
            ) as pool:
                yield from map_ahead(pool, lambda i: self._frame(frames, i), range(len(frames)), 2 * lanes)
        finally:
            torch.set_num_threads(before)

    @torch.inference_mode()
    def _frame(self, frames: Frames, index: int) -> Boxes | UserError:
        try:
            pixels = frames.pixels(index)
        except UserError as error:
            return error
        height, width = pixels.shape[:2]
        parts = []
        for tile in tiles(width, height, self._plan):
            found = self._tile(pixels[tile.rows, tile.columns])
            found = found.with_columns(xyxy=found.xyxy + [tile.columns.start, tile.rows.start] * 2)
            parts.append(found[tile.owns(found.xyxy)])
        boxes = demote_rivals(parts[0] if len(parts) == 1 else suppress(Boxes.concat(parts)))
        xyxy = np.clip(boxes.xyxy, 0, [width, height] * 2) / frames.factors(index)
        keep = (area(xyxy) >= 1) & (boxes.score >= self._floor)
        return Boxes.of(xyxy, index, boxes.label, score=boxes.score)[keep]

    def _tile(self, pixels: Pixels) -> Boxes:
        below, beside = (padded(length) - length for length in pixels.shape[:2])
        filled = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        levels = self._network(as_input([in_colour(np.asarray(filled))], self._hardware))
        xyxy, labels, scores = best_boxes(self._head, levels, self._floor, 10 * self._plan.max_detections)
        guesses = Boxes.of(xyxy.numpy(), label=labels.numpy(), score=scores.numpy())
        return suppress(guesses)[: self._plan.max_detections]
