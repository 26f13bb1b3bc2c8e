import pytest

from tests.support.processes import run_as_worker

OVERFLOW = """
import numpy as np, pytest, torch
from dsa_review.model.errors import UserError
from dsa_review.worker import learner as module
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.learner import Learner, Minibatch
from dsa_review.worker.network import new_network
from dsa_review.worker.patches import Sample

hardware = Hardware(torch.device("cpu"), "", torch.bfloat16, torch.channels_last)
network, overflows = new_network("n", ("a",)), [False]
network.model[1].register_forward_hook(lambda _, __, out: out * torch.inf if overflows[0] else out)
learner = Learner(network, "fast", hardware)
pixels = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
batch = Minibatch.of([Sample(pixels, np.array([[8.0, 8, 30, 30]]), np.zeros(1, int))] * 2, hardware)

def step(overflow):
    overflows[0] = overflow
    learner.accumulate(batch)
    learner.update(0.01)
    for net in (network, learner.averaged):
        assert all(one.isfinite().all() for one in net.state_dict().values())
    return learner.averaged.model[0].conv.weight.clone()

first = step(False)
assert torch.equal(step(True), first)
assert not torch.equal(step(False), first)
module._MOST_FAILURES = 2
step(True), step(True), step(True)  # The second of these changes to full precision.
with pytest.raises(UserError, match="diverged"):
    step(True)

from types import SimpleNamespace
from dsa_review.worker.frames import Frame
from dsa_review.worker.inference import Detector

network = new_network("n", ("a",))
network.model[1].register_forward_hook(lambda _, __, out: out * torch.inf if out.itemsize == 2 else out)
for branch in network.model[-1].cv3:
    branch[-1].bias.data[:] = 0
plan = SimpleNamespace(largest_object=20, max_detections=300)
assert len(Detector(network, plan, hardware).boxes(Frame(pixels, (64, 64), (0, 64)), 0))
"""


@pytest.mark.slow
def test_an_overflow_spoils_neither_the_weights_nor_a_prediction(tmp_path):
    run_as_worker(OVERFLOW, tmp_path)
