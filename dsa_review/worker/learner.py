"""A network with its optimiser: one step of learning, and the state that resuming needs."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from ultralytics.utils.ops import xyxy2xywh
from ultralytics.utils.torch_utils import ModelEMA

from dsa_review.detector.recipes import Recipe
from dsa_review.model.boxes import Floats
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.network import Network, as_input
from dsa_review.worker.patches import Sample

_WEIGHT_DECAY = 0.0005
_NORM_MOMENTUM = 0.03


class Learner:
    def __init__(self, network: Network, recipe: Recipe, hardware: Hardware) -> None:
        self._hardware = hardware
        self._network = network.to(hardware.device, memory_format=hardware.layout).train()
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
        self._norms = [
            layer for layer in network.modules() if fast and isinstance(layer, torch.nn.BatchNorm2d)
        ]

    @property
    def averaged(self) -> Network:
        """The moving average of the weights, which is what gets validated and kept."""
        return self._average.ema

    def accumulate(self, samples: Sequence[Sample]) -> Floats:
        """Add the samples' gradients. Returns the box, class and DFL losses."""
        hardware = self._hardware
        for layer in self._norms:
            # Prediction uses these running statistics, which would trail a short training by a hundred steps.
            layer.momentum = max(_NORM_MOMENTUM, 1 / (1 + self._average.updates / 10))
        pixels = as_input([sample.pixels for sample in samples], hardware)
        mixed = hardware.precision != torch.float32
        with torch.autocast(hardware.device.type, hardware.precision) if mixed else nullcontext():
            raw = self._network(pixels)
        # The loss takes its coordinates' type from these, and half precision would round them.
        raw = {
            "boxes": raw["boxes"].float(),
            "scores": raw["scores"].float(),
            "feats": [level[:0].float() for level in raw["feats"]],
        }
        xyxy = np.concatenate([sample.xyxy for sample in samples]) / ([pixels.shape[3], pixels.shape[2]] * 2)
        targets = {
            "bboxes": xyxy2xywh(xyxy),
            "cls": np.concatenate([sample.label for sample in samples]),
            "batch_idx": np.repeat(np.arange(len(samples)), [len(sample.label) for sample in samples]),
        }
        losses = self._loss(raw, {name: torch.tensor(values).float() for name, values in targets.items()})[0]
        self._scaler.scale(losses.sum()).backward()
        return losses.detach().cpu().double().numpy() / len(samples)

    def update(self, learning_rate: float) -> None:
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._parameters, 10.0)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        self._average.update(self._network)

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
