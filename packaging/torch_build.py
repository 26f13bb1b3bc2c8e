"""Which build of torch fits this machine's GPU."""

from __future__ import annotations

import subprocess
from typing import NamedTuple

# What CUDA 13, in the usual Linux build, needs.
_OLDEST_CAPABILITY = 7.5
_OLDEST_DRIVER = 580
_NEWEST_FOR_CUDA_12 = 9.0


class Card(NamedTuple):
    """An NVIDIA card, with its compute capability and its driver's major version."""

    capability: float
    driver: int


def nvidia_cards() -> list[Card]:
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        rows = [
            line.split(",") for line in subprocess.check_output(query, text=True, timeout=30).splitlines()
        ]
        return [Card(float(capability), int(driver.split(".")[0])) for capability, driver in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def fitting_build(cards: list[Card]) -> str:
    """Name the build that has kernels for these cards, as uv's `--torch-backend` does.

    uv's own `auto` looks only at the driver. On macOS the `cpu` build uses Apple's GPU.
    """
    if not cards:
        return "cpu"
    too_old = min(card.capability for card in cards) < _OLDEST_CAPABILITY
    old_driver = cards[0].driver < _OLDEST_DRIVER and not needs_newer_driver(cards)
    return "cu126" if too_old or old_driver else "cu130"


def needs_newer_driver(cards: list[Card]) -> bool:
    """Tell whether a card has kernels only in CUDA 13, which its driver cannot run."""
    return any(card.capability > _NEWEST_FOR_CUDA_12 and card.driver < _OLDEST_DRIVER for card in cards)


def pips_build(platform: str) -> str:
    return "cu130" if platform == "linux" else "cpu"
