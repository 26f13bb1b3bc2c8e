import pytest

from tests.support.processes import run_as_worker

COMPARE = """
import torch
from ultralytics.utils.ops import xywh2xyxy
from dsa_review.worker.inference import best_boxes
from dsa_review.worker.network import new_network

torch.manual_seed(0)
head = new_network("n", ("a", "b")).eval().fuse(verbose=False).model[-1]
with torch.inference_mode():
    for weights in head.parameters():
        if weights is not head.dfl.conv.weight:
            weights.normal_(0, 0.05)
    levels = [torch.randn(1, 64 << n, 24 >> n, 40 >> n) for n in range(3)]
    decoded, raw = head(levels)
    theirs = decoded[0].T
    ranked, order = theirs[:, 4:].flatten().sort(descending=True)
    for most in (1, 20, 200):
        xyxy, labels, scores = best_boxes(raw, head.stride, 0.001, most)
        nearest = torch.cdist(xyxy.double(), xywh2xyxy(theirs[:, :4]).double()).min(1)
        assert set((2 * nearest.indices + labels).tolist()) == set(order[:most].tolist()), most
        assert nearest.values.max() < 0.01 and torch.allclose(ranked[:most], scores)
    assert best_boxes(raw, head.stride, 1.5, 10)[0].shape == (0, 4)
"""

IN_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
import numpy as np, torch
from dsa_review.worker.frames import Frame
from dsa_review.worker.hardware import Hardware
from dsa_review.worker.inference import Detector
from dsa_review.worker.network import new_network

sys.setswitchinterval(1e-5)
torch.set_num_threads(1)
hardware = Hardware(torch.device("cpu"), "", torch.float32, torch.contiguous_format)
detector = Detector(new_network("n", ("a",)), SimpleNamespace(largest_object=9, max_detections=9), hardware)

def corners(side):
    frame = Frame(np.zeros((side, side), np.uint8), (side, side), (0, side))
    return detector.boxes(frame, 0).xyxy.round(1).tolist()

sides = [32, 64, 96]
alone = list(map(corners, sides))
assert any(alone)
with ThreadPoolExecutor(6) as pool:
    assert list(pool.map(corners, sides * 40)) == alone * 40
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [COMPARE, IN_THREADS], ids=["as Ultralytics decodes", "frames of several sizes at once"]
)
def test_the_boxes_are_right(tmp_path, code):
    run_as_worker(code, tmp_path)
