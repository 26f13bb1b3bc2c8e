"""The COCO-pretrained weights. Fetching them, when the user asks, is the only use of the network."""

import os
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen
from zipfile import is_zipfile

import platformdirs

from dsa_review.detector.recipes import SCRATCH, Size, TrainingSettings
from dsa_review.formats.whole_file import write_whole
from dsa_review.model.errors import Progress, UserError, no_progress

SOURCE = "https://huggingface.co/Ultralytics/YOLOv8/resolve/main"
_TIMEOUT_SECONDS = 8


def weights_folder() -> Path:
    default = platformdirs.user_data_path("dsa-review", appauthor=False) / "weights"
    return Path(os.environ.get("DSA_REVIEW_WEIGHTS", default))


def pretrained_weights(size: Size) -> Path | None:
    file = weights_folder() / f"yolov8{size}.pt"
    return file if file.is_file() else None


def starting_weights(settings: TrainingSettings) -> str:
    """Name the file that a training with these settings starts from, or `SCRATCH`."""
    if settings.weights is None:
        return str(pretrained_weights(settings.size) or SCRATCH)
    if settings.weights == SCRATCH:
        return SCRATCH
    file = Path(settings.weights).resolve()
    if not file.is_file() or file.suffix != ".pt":
        raise UserError(f"{settings.weights} is not a weights file. Choose a .pt file that exists.")
    return str(file)


def download_weights(size: Size, progress: Progress = no_progress, source: str = SOURCE) -> Path:
    file = weights_folder() / f"yolov8{size}.pt"
    address = f"{source}/{file.name}"
    remedy = f"Fetch it on another computer, and put it into {file.parent}."
    content = BytesIO()
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            total = int(response.headers.get("Content-Length", 0))
            while block := response.read(1 << 16):
                content.write(block)
                progress(f"Downloading {file.name}", content.tell(), total)
        file.parent.mkdir(parents=True, exist_ok=True)
    except (OSError, HTTPException) as error:
        raise UserError(f"Cannot download {address} ({error}). {remedy}") from error
    # A broken connection or a proxy's sign-in page must not pass for weights.
    if not is_zipfile(content):
        raise UserError(f"{address} did not deliver a whole weights file. {remedy}")
    write_whole(file, content.getvalue())
    return file
