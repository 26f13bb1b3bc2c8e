"""What the worker does about a GPU, as far as that can be tried without one."""

import sys
from types import SimpleNamespace

import cv2
import pytest
import torch

from dsa_review.model.errors import UserError
from dsa_review.worker import hardware
from dsa_review.worker.hardware import choose_hardware, find_devices
from dsa_review.worker.main import _ending

pytestmark = pytest.mark.slow
GB = 2**30


@pytest.fixture
def card(monkeypatch):
    """Stands an 8 GB card with 7 GB free in for torch's CUDA calls. It computes on the CPU."""
    card, ones = SimpleNamespace(failure=None, limit=None), torch.ones

    def ones_on_card(*shape, device):
        if card.failure:
            raise RuntimeError(card.failure)
        return ones(*shape)

    for name, stand_in in {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "get_device_name": lambda _: "RTX 5060",
        "set_device": lambda _: None,
        "mem_get_info": lambda _: (7 * GB, 8 * GB),
        "memory_reserved": lambda _: 0,
        "set_per_process_memory_fraction": lambda share, _: setattr(card, "limit", share * 8 * GB),
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones_on_card)
    hardware._failure_on.cache_clear()
    yield card
    hardware._failure_on.cache_clear()


def test_a_card_without_kernels_gives_way_to_the_cpu_with_advice(card):
    card.failure = "CUDA error: no kernel image is available for execution on the device\nMore text"
    assert choose_hardware("auto").is_cpu
    assert [device.id for device in find_devices().devices] == ["cpu"]
    with pytest.raises(UserError, match=r"RTX 5060 \(CUDA error: no kernel image .* install auto"):
        choose_hardware("cuda")


@pytest.mark.parametrize(("platform", "layout"), [("win32", "contiguous_format"), ("linux", "channels_last")])
def test_a_card_is_set_up_for_its_platform_and_its_free_memory(card, monkeypatch, platform, layout):
    monkeypatch.setattr(sys, "platform", platform)
    chosen = choose_hardware("auto")
    assert (str(chosen.device), chosen.layout) == ("cuda:0", getattr(torch, layout))
    assert 6 * GB < card.limit < 7 * GB
    # The paper's batch of 32 needs 7 GB at size n, and 23 GB at size m.
    assert [chosen.fitting_batch(32, size, 992**2) for size in "nm"] == [16, 4]
    assert chosen.fitting_batch(8, "n", 128**2) == 8


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
        RuntimeError("GET was unable to find an engine to execute this computation"),
        RuntimeError("bad allocation"),
        cv2.error("(-4:Insufficient memory) Failed to allocate 11808768 bytes"),
    ],
)
def test_every_way_of_running_out_of_memory_is_known(error):
    assert _ending(error).outcome == "out of memory"


def test_a_missing_cpp_runtime_is_named():
    error = OSError('[WinError 126] The specified module could not be found. Error loading "c10.dll"')
    assert "Visual C++ Redistributable" in _ending(error).message
