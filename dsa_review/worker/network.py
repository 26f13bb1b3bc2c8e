"""Building, loading and saving YOLOv8 networks, in the checkpoint format that Ultralytics reads."""

import io
import math
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import torch
import ultralytics
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel, load_checkpoint

from dsa_review.detector.recipes import SCRATCH
from dsa_review.detector.records import RunRecord
from dsa_review.formats.pixels import Pixels
from dsa_review.formats.whole_file import write_whole
from dsa_review.model.errors import UserError
from dsa_review.worker.hardware import Hardware

Network = Any
"""Ultralytics' `DetectionModel`, which is not typed."""


def new_network(
    size: str, classes: Sequence[str], weights: str = SCRATCH, their_classes: Sequence[str] = ()
) -> Network:
    """Build a network, from scratch or from a file. Classes that the file has too keep what was learnt.

    `their_classes` are today's names for the file's classes.
    """
    network: Network = DetectionModel(f"yolov8{size}.yaml", nc=len(classes), verbose=False)
    network.names = dict(enumerate(classes))
    network.args = get_cfg()
    if weights != SCRATCH:
        start = load_network(Path(weights))
        own, given = network.model[:-1].state_dict(), start.model[:-1].state_dict()
        if {name: value.shape for name, value in own.items()} != {
            name: value.shape for name, value in given.items()
        }:
            raise UserError(
                f"{weights} does not hold YOLOv8 weights of size {size}. Choose the size that it was "
                "trained at, or another file."
            )
        start.names = dict(enumerate(their_classes)) or start.names
        network.load(start, verbose=False)
    return network


def expect_small_boxes(network: Network, side: float) -> None:
    """Let an untrained network begin with boxes of `side` pixels at its finest level, and not of 120.

    A label teaches in proportion to a high power of its overlap with the guess, so a 20 px defect would
    otherwise teach next to nothing for many epochs.
    """
    head = network.model[-1]
    decay = math.log(1 + 2 * float(head.stride[0]) / side)
    for branch in head.cv2:
        branch[-1].bias.data[:] = (-decay * torch.arange(head.reg_max)).repeat(4)


def load_network(file: Path) -> Network:
    """Load tensors and Ultralytics' own layer types. No code in the file is run."""
    if not file.is_file():
        raise UserError(f"The weights {file} are missing.")
    # Ultralytics drops apostrophes from a path, and asks GitHub for a file that it then cannot find.
    try:
        with patch("ultralytics.utils.downloads.attempt_download_asset", str):
            return load_checkpoint(file.resolve())[0]
    except Exception as error:
        raise UserError(
            f"{file} is damaged, or holds something other than YOLOv8 weights. Choose another file."
        ) from error


def save_network(file: Path, network: Network, record: RunRecord) -> None:
    plain = deepcopy(network).to("cpu", memory_format=torch.contiguous_format)
    arguments = {"task": "detect", "imgsz": record.plan.frame_side}
    plain.args, plain.criterion, plain.pt_path = arguments, None, None
    save_tensors(file, {"model": plain, "train_args": arguments, "version": ultralytics.__version__})


def save_tensors(file: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_whole(file, buffer.getvalue())


def stacked(samples: Sequence[Pixels], hardware: Hardware) -> torch.Tensor:
    """Stack grey or BGR samples as RGB bytes, shape (N, H, W, 3), ready for a quick copy to the device."""
    batch = torch.empty(
        (len(samples), *samples[0].shape[:2], 3), dtype=torch.uint8, pin_memory=hardware.device.type == "cuda"
    )
    for pixels, place in zip(samples, batch.numpy(), strict=True):
        cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB, place)
    return batch


def as_input(batch: torch.Tensor, hardware: Hardware) -> torch.Tensor:
    """Turn stacked samples into the network's input on the device: fractions, shape (N, 3, H, W)."""
    on_device = batch.to(hardware.device, non_blocking=hardware.device.type == "cuda").permute(0, 3, 1, 2)
    return on_device.to(hardware.precision, memory_format=hardware.layout).div_(255)
