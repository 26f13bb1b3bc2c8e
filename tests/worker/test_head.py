import os
import subprocess
import sys

import pytest

# In a process of its own, as the worker is: importing Ultralytics patches OpenCV and writes settings.
COMPARE = """
import torch
from ultralytics.utils.ops import xywh2xyxy
from dsa_review.worker.head import best_boxes
from dsa_review.worker.network import new_network

torch.manual_seed(0)
head = new_network("n", ("a", "b")).eval().fuse(verbose=False).model[-1]
with torch.inference_mode():
    for weights in head.parameters():
        if weights is not head.dfl.conv.weight:
            weights.normal_(0, 0.05)
    levels = [torch.randn(1, 64 << n, 24 >> n, 40 >> n) for n in range(3)]
    for level in levels:
        level[..., (0, -1), :] *= 3  # Many candidates then lie on an edge, where padding counts.
        level[..., (0, -1)] *= 3
    theirs = head(levels)[0][0].T
    ranked, order = theirs[:, 4:].flatten().sort(descending=True)
    for most in (1, 20, 200):
        xyxy, labels, scores = best_boxes(head, levels, 0.001, most)
        nearest = torch.cdist(xyxy.double(), xywh2xyxy(theirs[:, :4]).double()).min(1)
        assert set((2 * nearest.indices + labels).tolist()) == set(order[:most].tolist()), most
        assert nearest.values.max() < 0.01 and torch.allclose(ranked[:most], scores)
    assert best_boxes(head, levels, 1.5, 10)[0].shape == (0, 4)
"""


@pytest.mark.slow
def test_boxes_of_few_and_of_many_candidates_equal_those_of_the_whole_head(tmp_path):
    offline = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPARE], env=os.environ | offline, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
