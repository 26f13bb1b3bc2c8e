"""YOLOv8's head for prediction: every cell is scored, but only the candidates get a box.

Defects are sparse, and the box branch is a sixth of the network's work.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional
from ultralytics.utils.tal import dist2bbox

_COST_OF_A_LONE_CELL = 8
"""In cells of a whole level: alone, it shares no work with its neighbours."""


def best_boxes(
    head: Any, levels: Sequence[torch.Tensor], lowest_score: float, most: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return corners (N, 4), classes and scores on one image, best first.

    `head` is fused, and `levels` are its input. A cell may count for several classes, as it does in
    Ultralytics' validation. Raises FloatingPointError if the network has overflowed.
    """
    logits = torch.cat(
        [branch(level)[0].flatten(1) for branch, level in zip(head.cv3, levels, strict=True)], 1
    )
    if not logits.isfinite().all():
        raise FloatingPointError
    scores, best = logits.float().flatten().sigmoid().topk(min(most, logits.numel()))
    best, scores = best[scores >= lowest_score], scores[scores >= lowest_score]
    labels, best = best // logits.shape[1], best % logits.shape[1]
    # Coordinates need float32: at 1,000 px, bfloat16 moves in steps of 4.
    xyxy, first = scores.new_empty(len(best), 4), 0
    for branch, level, stride in zip(head.cv2, levels, head.stride.tolist(), strict=True):
        height, width = level.shape[2:]
        here = (first <= best) & (best < first + height * width)
        rows, columns = (best[here] - first) // width, (best[here] - first) % width
        bins = _branch_at(branch, level, rows, columns).float().unflatten(1, (4, head.reg_max)).softmax(2)
        distances = (bins * torch.arange(head.reg_max, device=bins.device)).sum(2)
        xyxy[here] = dist2bbox(distances, torch.stack([columns, rows], 1) + 0.5, xywh=False) * stride
        first += height * width
    if not xyxy.isfinite().all():
        raise FloatingPointError
    return xyxy.cpu(), labels.cpu(), scores.cpu()


def _branch_at(branch: Any, level: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Compute the output at those cells of a branch of two 3 × 3 convolutions and one of 1 × 1."""
    height, width = level.shape[2:]
    if level.device.type != "cpu" or _COST_OF_A_LONE_CELL * len(rows) > height * width:
        return branch(level)[0, :, rows, columns].T

    def convolve(layer: Any, windows: torch.Tensor) -> torch.Tensor:
        weights = layer.conv.weight.permute(0, 2, 3, 1).flatten(1)
        return layer.act(functional.linear(windows.flatten(-3), weights, layer.conv.bias))

    def around(places: torch.Tensor) -> torch.Tensor:
        return places[..., None] + torch.arange(-1, 2)

    near_rows, near_columns = around(rows)[:, :, None], around(columns)[:, None, :]
    padded = functional.pad(level[0].permute(1, 2, 0), (0, 0, 2, 2, 2, 2))
    windows = padded[around(near_rows)[..., None] + 2, around(near_columns)[..., None, :] + 2]
    # The second convolution pads with zeros too.
    inside = (near_rows >= 0) & (near_rows < height) & (near_columns >= 0) & (near_columns < width)
    hidden = convolve(branch[1], convolve(branch[0], windows) * inside[..., None])
    return functional.linear(hidden, branch[2].weight.flatten(1), branch[2].bias)
