"""Which devices torch can use here, and how each computes fastest."""

import os
import shutil
import time
from dataclasses import dataclass

import psutil
import torch

from dsa_review.jobs.protocol import Device, Found
from dsa_review.model.errors import UserError

THREADS = int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0])


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    name: str
    precision: torch.dtype
    layout: torch.memory_format

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"


class CoreShare:
    """Threads that wait for each other crawl when one loses its core, so use only the cores that are free."""

    def __init__(self) -> None:
        self._last = self._clocks()

    def adapt(self) -> None:
        clocks = self._clocks()
        elapsed, usable = (now - then for now, then in zip(clocks, self._last, strict=True))
        if elapsed >= 0.5:
            self._last = clocks
            threads = min(max(round(usable / elapsed - 0.1), 1), THREADS)
            if threads != torch.get_num_threads():
                torch.set_num_threads(threads)

    @staticmethod
    def _clocks() -> tuple[float, float]:
        return time.monotonic(), time.process_time() + psutil.cpu_times().idle


def find_devices() -> Found:
    devices = [Device(f"cuda:{i}", torch.cuda.get_device_name(i)) for i in range(_cuda_devices())]
    advice = ""
    if not devices and shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
        advice = (
            "This computer has an NVIDIA driver, but the installed torch is a CPU build. To train on the "
            "card, run `python packaging/start.py install auto` in the folder of DSA Review, or install "
            "the CUDA build of torch and torchvision with the command from pytorch.org."
            if torch.version.cuda is None
            else f"This computer has an NVIDIA driver, but torch for CUDA {torch.version.cuda} finds no "
            "card. Update the driver, or install a torch build for an older CUDA from pytorch.org."
        )
    if torch.backends.mps.is_available():
        devices.append(Device("mps", "Apple GPU"))
    return Found((*devices, Device("cpu", f"CPU, {THREADS} thread{'s' * (THREADS > 1)}")), advice)


def choose_hardware(wanted: str) -> Hardware:
    """`wanted` is `auto`, a device's id, `cuda`, or a CUDA device's number."""
    found = find_devices()
    wanted = wanted.strip().lower()
    aliases = {"auto": found.devices[0].id, "cuda": "cuda:0"}
    name = f"cuda:{wanted}" if wanted.isdigit() else aliases.get(wanted, wanted)
    chosen = next((device for device in found.devices if device.id == name), None)
    if chosen is None:
        choices = ", ".join(device.id for device in found.devices)
        raise UserError(f"There is no device '{wanted}' here. Choose from: {choices}. {found.advice}".strip())
    device = torch.device(chosen.id)
    if device.type == "mps":
        return Hardware(device, chosen.name, torch.float32, torch.contiguous_format)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        # Half precision gives NaN losses on the GTX 16 family and its workstation twins.
        faulty = any(
            model in chosen.name for model in ("GTX 16", "T400", "T550", "T600", "T1000", "T1200", "T2000")
        )
        return Hardware(device, chosen.name, torch.float32 if faulty else torch.float16, torch.channels_last)
    # Without the instructions, bfloat16 is emulated and slower than float32.
    native = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return Hardware(device, chosen.name, torch.bfloat16 if native else torch.float32, torch.channels_last)


def _cuda_devices() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
