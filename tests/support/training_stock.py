"""Stock Ultralytics, as its documentation uses it, for the benchmarks to run as a process of its own.

    train DATA_YAML OUT OPTIONS_JSON
    predict WEIGHTS IMAGE_FOLDER LIST_FILE OUT_JSON OPTIONS_JSON

It gets every core. Only its use of the network is switched off.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch


def model(weights):
    import torch
    from ultralytics import YOLO

    yolo = YOLO(weights)
    for event in ("on_train_start", "on_predict_start"):
        yolo.add_callback(event, lambda _: torch.set_num_threads(os.cpu_count()))
    return yolo


def train(data, out, options):
    # The check of half precision would download a model.
    with patch("ultralytics.engine.trainer.check_amp", lambda network: next(network.parameters()).is_cuda):
        model("yolov8n.yaml").train(data=data, save_dir=out, plots=False, **json.loads(options))


def predict(weights, folder, list_file, out, options):
    results = model(weights).predict(list_file, stream=True, verbose=False, **json.loads(options))
    rows = [
        [Path(result.path).relative_to(folder).as_posix(), int(label), *box, score]
        for result in results
        for *box, score, label in result.boxes.data.tolist()
    ]
    Path(out).write_text(json.dumps(rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
        # Without a file of this name it asks a server for the font, which only its plots use.
        Path(settings, "Ultralytics").mkdir()
        Path(settings, "Ultralytics", "Arial.ttf").touch()
        {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
