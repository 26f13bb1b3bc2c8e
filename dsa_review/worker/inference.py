"""Running a network over whole frames."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from ultralytics.utils.tal import dist2bbox, make_anchors

from dsa_review.detector.recipes import Plan
from dsa_review.detector.site_check import odd_sites
from dsa_review.formats.pixels import Pixels
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.boxes import Boxes
from dsa_review.model.errors import UserError
from dsa_review.model.geometry import area
from dsa_review.worker.frames import PADDING, Frame
from dsa_review.worker.hardware import THREADS, Hardware
from dsa_review.worker.network import Network, as_input, stacked
from dsa_review.worker.suppression import demote_rivals, suppress
from dsa_review.worker.threads import map_ahead
from dsa_review.worker.tiles import odd_places, whole_frame

_LOWEST_SCORE = 0.001
_MOST_FRAMES_AT_ONCE = 8


class Detector:
    """Finds boxes on frames, with a fused copy of a network."""

    def __init__(self, network: Network, plan: Plan, hardware: Hardware, confidence: float = 0) -> None:
        self._original, self._plan, self._hardware = network, plan, hardware
        self._floor = max(confidence, _LOWEST_SCORE)
        self._network = deepcopy(network).eval().fuse(verbose=False)
        self._network.to(hardware.device, hardware.precision, memory_format=hardware.layout)
        # The head then gives its raw output. Its own decoding keeps state, which threads cannot share.
        self._network.model[-1].training = True

    def each[Loaded, Result](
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
    def boxes(self, frame: Frame, image: int, measured: Measurement | None = None) -> Boxes:
        """Find the boxes on a frame, in its image's own pixels, and give them that image number.

        With `measured`, the regions whose sites are all sound are left out.
        """
        height, width = frame.pixels.shape[:2]
        sheets = None
        if measured:
            sites = frame.from_image(np.tile(measured.xy, 2))[:, :2]
            sheets = odd_places(width, height, sites, odd_sites(measured))
        parts = [Boxes.of()]
        for sheet in whole_frame(width, height, self._plan) if sheets is None else sheets:
            pixels = np.full((sheet.height, sheet.width, *frame.pixels.shape[2:]), PADDING, np.uint8)
            if sheets:  # Grey would look like a closed patch.
                pixels[:height, :width] = frame.pixels[: sheet.height, : sheet.width]
            for tile, (x, y) in sheet.pieces:
                pixels[y : y + tile.size[1], x : x + tile.size[0]] = frame.pixels[tile.rows, tile.columns]
            found = self._look_at(pixels)
            for tile, (x, y) in sheet.pieces:
                own = found.with_columns(xyxy=found.xyxy + [tile.columns.start - x, tile.rows.start - y] * 2)
                parts.append(own[tile.owns(own.xyxy)])
        boxes = demote_rivals(parts[-1] if len(parts) <= 2 else suppress(Boxes.concat(parts)))
        xyxy = frame.to_image(np.clip(boxes.xyxy, 0, [width, height] * 2))
        # A box that lies mostly on the padding is about the padding.
        centred = (boxes.xyxy[:, :2] + boxes.xyxy[:, 2:] < (2 * width, 2 * height)).all(axis=1)
        keep = centred & (area(xyxy) >= 1) & (boxes.score >= self._floor)
        return Boxes.of(xyxy, image, boxes.label, score=boxes.score)[keep]

    def _look_at(self, pixels: Pixels) -> Boxes:
        raw = self._network(as_input(stacked([pixels], self._hardware), self._hardware))
        try:
            xyxy, labels, scores = best_boxes(
                raw, self._network.stride, self._floor, 10 * self._plan.max_detections
            )
        except FloatingPointError:  # No boxes would pass for a clean frame.
            if self._hardware.precision == torch.float32:
                raise UserError("The weights are damaged: what they compute is not a number.") from None
            return self._in_full_precision._look_at(pixels)
        guesses = Boxes.of(xyxy.numpy(), label=labels.numpy(), score=scores.numpy())
        return suppress(guesses)[: self._plan.max_detections]

    @cached_property
    def _in_full_precision(self) -> Detector:
        return Detector(
            self._original, self._plan, replace(self._hardware, precision=torch.float32), self._floor
        )


def best_boxes(
    raw: dict[str, Any], strides: torch.Tensor, lowest_score: float, most: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Turn the network's raw output for one image into corners (N, 4), classes and scores, best first.

    A cell may count for several classes, as it does in Ultralytics' validation. Raises FloatingPointError
    if the network has overflowed.
    """
    # Ultralytics decodes in the network's own precision, and at 1,000 px bfloat16 moves in steps of 4.
    logits, bins = raw["scores"][0].float(), raw["boxes"][0].float()
    scores, best = logits.flatten().sigmoid().topk(min(most, logits.numel()))
    best, scores = best[scores >= lowest_score], scores[scores >= lowest_score]
    labels, cells = best // logits.shape[1], best % logits.shape[1]
    centres, steps = make_anchors([level[:0].float() for level in raw["feats"]], strides)
    shares = bins[:, cells].T.unflatten(1, (4, len(bins) // 4)).softmax(2)
    distances = (shares * torch.arange(shares.shape[2], device=shares.device)).sum(2)
    xyxy = dist2bbox(distances, centres[cells], xywh=False) * steps[cells]
    if not (logits.isfinite().all() and xyxy.isfinite().all()):
        raise FloatingPointError
    return xyxy.cpu(), labels.cpu(), scores.cpu()
