import os
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from dsa_review.detector.recipes import SCRATCH, TrainingSettings
from dsa_review.detector.weights import download_weights, pretrained_weights, starting_weights
from dsa_review.jobs.devices import find_devices, machines_for
from dsa_review.model.errors import UserError


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DSA_REVIEW_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "yolov8n.pt", "w") as archive:
        archive.writestr("data", b"weights" * 30_000)
    (tmp_path / "yolov8s.pt").write_bytes((tmp_path / "yolov8n.pt").read_bytes()[:5000])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_downloaded_weights_become_the_default(server, tmp_path):
    assert starting_weights(TrainingSettings()) == SCRATCH
    file = download_weights("n", source=server)
    assert file.read_bytes() == (tmp_path / "yolov8n.pt").read_bytes()
    assert starting_weights(TrainingSettings()) == str(file)
    assert (
        starting_weights(TrainingSettings(weights=SCRATCH))
        == starting_weights(TrainingSettings(size="m"))
        == SCRATCH
    )


@pytest.mark.parametrize(("size", "cause"), [("s", "whole weights file"), ("m", "404")])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, size, cause):
    with pytest.raises(UserError, match=f"{cause}.*another computer"):
        download_weights(size, source=server)
    assert pretrained_weights(size) is None


@pytest.mark.slow
def test_a_driver_without_a_usable_card_gets_advice(tmp_path, monkeypatch):
    for name in ("nvidia-smi", "nvidia-smi.exe"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    found = find_devices()
    assert found.devices[-1].id == "cpu"
    assert ("start.py install" in found.advice) == (found.devices[0].id != "cuda:0")


def test_slurm_options():
    cluster = machines_for(slurm="partition=gpu, hours=2.5,gpus=0").cluster
    assert (cluster.partition, cluster.hours, cluster.gpus) == ("gpu", 2.5, 0)
    with pytest.raises(UserError, match="queue"):
        machines_for(slurm="queue=gpu")
