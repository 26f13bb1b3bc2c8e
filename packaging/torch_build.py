"""Which build of torch fits this machine's GPU."""

from __future__ import annotations

import subprocess
from typing import NamedTuple

# What CUDA 13, in the usual Linux build, needs.
_OLDEST_CAPABILITY = 7.5
_OLDEST_DRIVER = 580


class Card(NamedTuple):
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


def fitting_build(platform: str, cards: list[Card]) -> str | None:
    """A value for uv's `--torch-backend`, or None where the build that pip takes is the right one.

    pip's build has CUDA 13 on Linux, Apple's GPU on macOS, and only the CPU on Windows.
    """
    if not cards:
        return "cpu" if platform == "linux" else None
    if min(card.capability for card in cards) < _OLDEST_CAPABILITY:
        return "cu126"
    if platform == "linux" and cards[0].driver >= _OLDEST_DRIVER:
        return None
    return "auto"
