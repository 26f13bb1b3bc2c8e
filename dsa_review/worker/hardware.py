"""Which devices torch can use here, and how each computes fastest."""

import os
import shutil
import sys
import time
from dataclasses import dataclass
from functools import cache

import psutil
import torch

from dsa_review.jobs.protocol import Device, Found
from dsa_review.model.errors import UserError

THREADS = int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0])
_INSTALL = "run `python packaging/start.py install auto` in the folder of DSA Review"
_BYTES_PER_PIXEL = {"n": 130, "s": 240, "m": 470, "l": 720, "x": 900}
"""What training holds for each pixel of a batch and each byte of precision, roughly."""


@dataclass(frozen=True)
class Hardware:
    """A device, with the number type and memory layout in which it computes fastest."""

    device: torch.device
    name: str
    precision: torch.dtype
    layout: torch.memory_format

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    def fitting_batch(self, wanted: int, size: str, pixels: int) -> int:
        """Halve a batch of samples with that many pixels until it fits the memory that is free now."""
        if self.device.type == "cuda":
            free = torch.cuda.mem_get_info(self.device)[0]
            room = 0.8 * (free + torch.cuda.memory_reserved(self.device))
        else:  # Main memory that runs out takes other programs with it, so stay well inside it.
            room = 0.6 * psutil.virtual_memory().available
        while wanted > 1 and wanted * pixels * _BYTES_PER_PIXEL[size] * self.precision.itemsize > room:
            wanted //= 2
        return wanted

    def release_cache(self) -> None:
        """Apple's allocator keeps a buffer for every shape that it has met, until it is told to let go."""
        if self.device.type == "mps":
            torch.mps.empty_cache()


class CoreShare:
    """Limits torch to the free cores: threads that wait for each other crawl when one loses its core."""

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
    """List the devices on which a convolution really runs, the preferred one first."""
    failures = {device: failure for device in _candidates() if (failure := _failure_on(device.id))}
    advice = " ".join(
        f"The installed torch cannot compute on the {gpu.name} ({failure}). "
        + (
            "Close the programs that use it."
            if "memory" in failure
            else f"Update its driver, and {_INSTALL}."
        )
        for gpu, failure in failures.items()
    )
    if not _cuda_devices() and shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
        advice = (
            "This computer has an NVIDIA driver, but the installed torch is a CPU build. To train on the "
            f"card, {_INSTALL}, or install the CUDA build of torch and torchvision from pytorch.org."
            if torch.version.cuda is None
            else f"This computer has an NVIDIA driver, but torch for CUDA {torch.version.cuda} finds no "
            f"card. Update the driver, or {_INSTALL}."
        )
    return Found(tuple(device for device in _candidates() if device not in failures), advice)


@cache
def _failure_on(device: str) -> str | None:
    """Run a kernel. torch calls a card available even if its build has no code for that card."""
    if device == "cpu":
        return None
    try:
        ones = torch.ones(1, 8, 8, 8, device=device)
        result = torch.nn.functional.conv2d(ones, ones).sigmoid().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None if result > 0.99 else "a test gave a wrong result"


def choose_hardware(wanted: str) -> Hardware:
    """Set a device up. `wanted` is `auto`, a device's id, `cuda`, or a CUDA device's number."""
    wanted = wanted.strip().lower()
    name = f"cuda:{wanted}" if wanted.isdigit() else "cuda:0" if wanted == "cuda" else wanted
    chosen = _usable(name)
    device = torch.device(chosen.id)
    if device.type == "mps":
        return Hardware(device, chosen.name, torch.float32, torch.contiguous_format)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        # NVIDIA's Windows driver spills into main memory and crawls. With a limit, torch raises instead.
        free, total = torch.cuda.mem_get_info(device)
        torch.cuda.set_per_process_memory_fraction(0.95 * free / total, device)
        # Half precision gives NaN losses on the GTX 16 family and its workstation twins.
        faulty = any(
            model in chosen.name for model in ("GTX 16", "T400", "T550", "T600", "T1000", "T1200", "T2000")
        )
        # Ultralytics measured channels-last as three times slower on Windows.
        layout = torch.contiguous_format if sys.platform == "win32" else torch.channels_last
        return Hardware(device, chosen.name, torch.float32 if faulty else torch.float16, layout)
    # Without the instructions, bfloat16 is emulated and slower than float32.
    native = torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return Hardware(device, chosen.name, torch.bfloat16 if native else torch.float32, torch.channels_last)


def _usable(name: str) -> Device:
    """Find the device with this id, or for `auto` the best. Trying a card takes memory on it, so try few."""
    for device in _candidates():
        if name in ("auto", device.id) and not _failure_on(device.id):
            return device
    found = find_devices()
    choices = ", ".join(device.id for device in found.devices)
    raise UserError(f"There is no device '{name}' here. Choose from: {choices}. {found.advice}".strip())


def _candidates() -> list[Device]:
    cards = [Device(f"cuda:{i}", torch.cuda.get_device_name(i)) for i in range(_cuda_devices())]
    apple = [Device("mps", "Apple GPU")] if torch.backends.mps.is_available() else []
    return [*cards, *apple, Device("cpu", f"CPU, {THREADS} thread{'s' * (THREADS > 1)}")]


def _cuda_devices() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
