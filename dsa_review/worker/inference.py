"""Running a network over whole frames."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
import torch

from dsa_review.detector.recipes import Plan, padded
from dsa_review.formats.pixels import Pixels
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import area
from dsa_review.worker.frames import PADDING, Frame
from dsa_review.worker.hardware import THREADS, Hardware
from dsa_review.worker.head import best_boxes
from dsa_review.worker.network import Network, as_input, stacked
from dsa_review.worker.suppression import demote_rivals, suppress
from dsa_review.worker.threads import map_ahead
from dsa_review.worker.tiles import tiles

_LOWEST_SCORE = 0.001
_MOST_FRAMES_AT_ONCE = 8

Loaded = TypeVar("Loaded")
Result = TypeVar("Result")


class Detector:
    """Finds boxes on frames, with a fused copy of a network."""

    def __init__(self, network: Network, plan: Plan, hardware: Hardware, confidence: float = 0) -> None:
        self._original, self._plan, self._hardware = network, plan, hardware
        self._floor = max(confidence, _LOWEST_SCORE)
        self._network = deepcopy(network).eval().fuse(verbose=False)
        self._network.to(hardware.device, hardware.precision, memory_format=hardware.layout)
        self._head = self._network.model[-1]
        self._head.forward = list  # The network then returns the head's input.

    def each(
        self, count: int, load: Callable[[int], Loaded], look: Callable[[Loaded], Result]
    ) -> Iterator[Result]:
        """Yield `look(load(index))` for each index in turn, working ahead. Only `look` may call `boxes`."""
        before, lanes = torch.get_num_threads(), min(THREADS, _MOST_FRAMES_AT_ONCE, max(count, 1))
        try:
            with ThreadPoolExecutor(
                lanes, initializer=torch.set_num_threads, initargs=(THREADS // lanes,)
            ) as pool:
                if self._hardware.is_cpu:  # A frame for each core is faster than all cores on one frame.
                    yield from map_ahead(pool, lambda index: look(load(index)), range(count), 2 * lanes)
                else:  # cuDNN never frees the plans of a thread, and Metal's queue cannot be shared.
                    yield from map(look, map_ahead(pool, load, range(count), 2 * lanes))
        finally:
            torch.set_num_threads(before)

    @torch.inference_mode()
    def boxes(self, frame: Frame, image: int) -> Boxes:
        """Find the boxes on a frame, in its image's own pixels, and give them that image number."""
        height, width = frame.pixels.shape[:2]
        parts = []
        for tile in tiles(width, height, self._plan):
            found = self._tile(frame.pixels[tile.rows, tile.columns])
            found = found.with_columns(xyxy=found.xyxy + [tile.columns.start, tile.rows.start] * 2)
            parts.append(found[tile.owns(found.xyxy)])
        boxes = demote_rivals(parts[0] if len(parts) == 1 else suppress(Boxes.concat(parts)))
        xyxy = frame.to_image(np.clip(boxes.xyxy, 0, [width, height] * 2))
        # A box that lies mostly on the padding is about the padding.
        centred = (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:] < (2 * width, 2 * height)).all(axis=1)
        keep = centred & (area(xyxy) >= 1) & (boxes.score >= self._floor)
        return Boxes.of(xyxy, image, boxes.label, score=boxes.score)[keep]

    def _tile(self, pixels: Pixels) -> Boxes:
        below, beside = (padded(length) - length for length in pixels.shape[:2])
        filled = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        levels = self._network(as_input(stacked([np.asarray(filled)], self._hardware), self._hardware))
        try:
            xyxy, labels, scores = best_boxes(self._head, levels, self._floor, 10 * self._plan.max_detections)
        except FloatingPointError:  # No boxes would pass for a clean frame.
            if self._hardware.precision == torch.float32:
                raise UserError("The weights are damaged: what they compute is not a number.") from None
            return self._in_full_precision._tile(pixels)
        guesses = Boxes.of(xyxy.numpy(), label=labels.numpy(), score=scores.numpy())
        return suppress(guesses)[: self._plan.max_detections]

    @cached_property
    def _in_full_precision(self) -> "Detector":
        return Detector(
            self._original, self._plan, replace(self._hardware, precision=torch.float32), self._floor
        )
