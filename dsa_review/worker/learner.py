"""A network with its optimiser: one step of learning, and the state that resuming needs."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from ultralytics.utils.ops import xyxy2xywh
from ultralytics.utils.torch_utils import ModelEMA

from dsa_review.detector.recipes import Recipe
from dsa_review.model.errors import UserError
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.network import Network, as_input, stacked
from dsa_review.worker.patches import Sample

_WEIGHT_DECAY = 0.0005
_NORM_MOMENTUM = 0.03
_CLASS_EMPHASIS = 16
"""Times Ultralytics' weight. On a lattice a box is placed soon, and telling the classes apart takes long."""
_MOST_FAILURES = 30
"""In a row. Finding the scale for half-precision gradients takes a few at the start."""


@dataclass(frozen=True)
class Minibatch:
    """Holds samples in the form that the network and its loss take. The loader threads make it."""

    pixels: torch.Tensor
    """(N, H, W, 3) RGB bytes."""
    targets: dict[str, torch.Tensor]

    @classmethod
    def of(cls, samples: Sequence[Sample], hardware: Hardware) -> Minibatch:
        pixels = stacked([sample.pixels for sample in samples], hardware)
        xyxy = np.concatenate([sample.xyxy for sample in samples]) / ([pixels.shape[2], pixels.shape[1]] * 2)
        targets = {
            "bboxes": xyxy2xywh(xyxy),
            "cls": np.concatenate([sample.label for sample in samples]),
            "batch_idx": np.repeat(np.arange(len(samples)), [len(sample.label) for sample in samples]),
        }
        return cls(pixels, {name: torch.tensor(values).float() for name, values in targets.items()})

    def __len__(self) -> int:
        return len(self.pixels)


class Learner:
    """Trains a network one step at a time, and drops a step whose numbers overflow."""

    def __init__(
        self, network: Network, recipe: Recipe, hardware: Hardware, on_lattice: bool = False
    ) -> None:
        self._hardware = hardware
        self._network = network.to(hardware.device, memory_format=hardware.layout).train()
        self._emphasis = torch.tensor(
            [1, _CLASS_EMPHASIS if recipe == "fast" and on_lattice else 1, 1], device=hardware.device
        )
        self._loss = network.init_criterion()
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self._parameters if p.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [p for p in self._parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.AdamW(groups, fused=hardware.device.type != "mps")
        self._scaler = torch.amp.GradScaler(enabled=hardware.precision == torch.float16)
        # Ultralytics' own averaging sets in only after more updates than the fast recipe makes.
        fast = recipe == "fast"
        self._average: Any = ModelEMA(network, decay=0.99, tau=100) if fast else ModelEMA(network)
        self._norms = _norms(network) if fast else []
        self._statistics, self._averaged_statistics = _statistics(network), _statistics(self.averaged)
        self._failures = 0

    @property
    def averaged(self) -> Network:
        """The moving average of the weights, which is what gets validated and kept."""
        return self._average.ema

    def accumulate(self, batch: Minibatch) -> torch.Tensor:
        """Add a batch's gradients. Returns the box, class and DFL losses, without waiting for the device."""
        hardware = self._hardware
        for layer in self._norms:
            # Prediction uses these running statistics, which would trail a short training by a hundred steps.
            layer.momentum = max(_NORM_MOMENTUM, 1 / (1 + self._average.updates / 10))
        pixels = as_input(batch.pixels, hardware)
        mixed = hardware.precision != torch.float32
        with torch.autocast(hardware.device.type, hardware.precision) if mixed else nullcontext():
            raw = self._network(pixels)
        # The loss takes its coordinates' type from these, and half precision would round them.
        raw = {
            "boxes": raw["boxes"].float(),
            "scores": raw["scores"].float(),
            "feats": [level[:0].float() for level in raw["feats"]],
        }
        losses = self._loss(raw, batch.targets)[0]
        self._scaler.scale((losses * self._emphasis).sum()).backward()
        return losses.detach() / len(batch)

    def update(self, learning_rate: float) -> None:
        """Take a step with the accumulated gradients."""
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._scaler.unscale_(self._optimiser)
        length = torch.nn.utils.clip_grad_norm_(self._parameters, 10.0)
        sound = bool(torch.cat([length[None], *self._statistics]).isfinite().all())
        if sound:
            self._scaler.step(self._optimiser)
            self._average.update(self._network)
        self._scaler.update()
        self._optimiser.zero_grad()
        self._failures = 0 if sound else self._failures + 1
        if not sound:
            self._recover()

    def _recover(self) -> None:
        """Undo an overflow, which would otherwise stay in BatchNorm's running statistics for good."""
        for own, averaged in zip(self._statistics, self._averaged_statistics, strict=True):
            own.copy_(torch.where(own.isfinite(), own, averaged))
        if self._failures >= _MOST_FAILURES:
            if self._hardware.precision == torch.float32:
                raise UserError("Training diverged: the loss is no longer a number. Try other weights.")
            self._hardware = replace(self._hardware, precision=torch.float32)
            self._scaler, self._failures = torch.amp.GradScaler(enabled=False), 0

    def state(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "updates": self._average.updates,
            "optimiser": self._optimiser.state_dict()["state"],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self.averaged.load_state_dict(state["averaged"])
        self._average.updates = state["updates"]
        # The groups' options stay this device's own: a run may resume on another.
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": state["optimiser"]})
        for parameter, moments in self._optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                moments[name] = torch.empty_like(parameter).copy_(moments[name])


def _norms(network: Network) -> list[Any]:
    return [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]


def _statistics(network: Network) -> list[torch.Tensor]:
    return [values for layer in _norms(network) for values in (layer.running_mean, layer.running_var)]
