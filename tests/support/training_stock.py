"""Stock Ultralytics, as its documentation uses it, for the benchmarks to run as a process of its own.

    train DATA_YAML OUT SIDE MINUTES THREADS OPTIONS_JSON
    predict WEIGHTS IMAGE_FOLDER LIST_FILE OUT_JSON SIDE CONFIDENCE THREADS

THREADS 0 leaves Ultralytics' own choice. Only its use of the network is switched off.
"""

import json
import os
import sys
import tempfile
from pathlib import Path


def model(weights, threads):
    import torch
    from ultralytics import YOLO

    yolo = YOLO(weights)
    if int(threads):
        for event in ("on_train_start", "on_predict_start"):
            yolo.add_callback(event, lambda _: torch.set_num_threads(int(threads)))
    return yolo


def train(data, out, side, minutes, threads, options):
    yolo = model("yolov8n.yaml", threads)
    # `time` fits the schedule to the budget, which serves stock better than cutting 200 epochs short.
    budget = {"time": float(minutes) / 60, "device": "cpu", "plots": False}
    yolo.train(data=data, imgsz=int(side), save_dir=out, **budget, **json.loads(options))


def predict(weights, folder, list_file, out, side, confidence, threads):
    results = model(weights, threads).predict(
        list_file, imgsz=int(side), conf=float(confidence), device="cpu", stream=True, verbose=False
    )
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
