"""Writing a network as an ONNX file, with the input, output and metadata of Ultralytics' own export."""

import io
import warnings
from pathlib import Path

import torch

from dsa_review.detector.records import RunFiles
from dsa_review.formats.whole_file import write_whole
from dsa_review.jobs.protocol import WriteOnnx
from dsa_review.worker.network import load_network, save_network


def write_onnx(task: WriteOnnx) -> None:
    """Write the best weights in both forms, with the classes under the task's names."""
    import onnx

    files = RunFiles(Path(task.folder))
    record, network = files.read_record(), load_network(files.best)
    network.names = dict(enumerate(task.classes))
    save_network(Path(task.weights), network, record)
    head = network.fuse(verbose=False).model[-1]
    head.export, head.dynamic, head.format = True, True, "onnx"
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 64, 64),),
            graph,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output0"],
            dynamic_axes={
                "images": {0: "batch", 2: "height", 3: "width"},
                "output0": {0: "batch", 2: "cells"},
            },
            opset_version=17,
            dynamo=False,
        )
    model, side = onnx.load_from_string(graph.getvalue()), record.plan.frame_side
    facts = {"task": "detect", "stride": 32, "batch": 1, "imgsz": [side, side], "names": network.names}
    onnx.helper.set_model_props(
        model, {key: str(value) for key, value in facts.items()} | {"license": "AGPL-3.0"}
    )
    write_whole(Path(task.onnx), model.SerializeToString())
