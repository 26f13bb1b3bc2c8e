"""The worker's entry point: read one job file, do its tasks, and report in JSON lines beside it."""

import os
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from dsa_review.jobs import protocol
from dsa_review.jobs.storage import read_json
from dsa_review.model.errors import UserError

_OUT_OF_MEMORY = (
    *("out of memory", "can't allocate memory", "not enough memory", "insufficient memory"),
    *("alloc_failed", "bad_alloc", "bad allocation"),
    *("cudnn_status_internal_error", "unable to find an engine"),  # cuDNN found no room for a workspace.
)


def main(job_file: Path) -> int:
    if not job_file.is_file():
        return 1  # Withdrawn while it waited in a cluster's queue.
    began = time.monotonic()
    folder = job_file.resolve().parent
    threading.Thread(target=_end_when_unwanted, args=(job_file.resolve(),), daemon=True).start()
    # A windowed build has no streams of its own.
    sys.stdout = sys.stderr = (folder / protocol.OUTPUT_FILE).open("a", buffering=1, encoding="utf-8")
    _prepare_environment(folder)

    def report(event: protocol.Event) -> None:
        # Closing the file each time is what shows the line to another machine.
        with (folder / protocol.EVENTS_FILE).open("ab") as events:
            events.write(msgspec.json.encode(event) + b"\n")

    try:
        from PIL import Image

        plain_open = Image.open
        from dsa_review.worker.tasks import do_job

        Image.open = plain_open  # Ultralytics' replacement blames every damaged file on a missing library.
        do_job(read_json(job_file, protocol.WorkerJob), report, (folder / protocol.STOP_FILE).exists, began)
    except Exception as error:
        traceback.print_exc()
        report(_ending(error))
        return 1
    report(protocol.Ended("done"))
    return 0


def _ending(error: Exception) -> protocol.Ended:
    if isinstance(error, UserError):
        return protocol.Ended("failed", str(error))
    if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
        return protocol.Ended("out of memory")
    if isinstance(error, ImportError | OSError) and (
        "DLL load failed" in str(error) or "WinError 126" in str(error)
    ):
        return protocol.Ended(
            "failed",
            "torch cannot load its libraries. Install Microsoft's Visual C++ Redistributable (x64).",
        )
    first_line = str(error).strip().partition("\n")[0]
    return protocol.Ended("failed", f"The detector failed with {type(error).__name__}: {first_line}")


def _prepare_environment(folder: Path) -> None:
    """All of this is read when torch and Ultralytics are imported."""
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=str(folder),
        ULTRALYTICS_SAFE_LOAD="true",
        NO_ALBUMENTATIONS_UPDATE="1",
        PYTORCH_ENABLE_MPS_FALLBACK="1",
    )
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = int(os.environ.get("SLURM_CPUS_PER_TASK", allowed))
    os.environ.setdefault("OMP_NUM_THREADS", str(min(allowed, psutil.cpu_count(logical=False) or allowed)))
    # Threads that spin for long while they wait crawl beside any other busy program.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")
    # A network hands the GIL over at every layer, and by default waits 5 ms to get it back from a loader.
    sys.setswitchinterval(0.0002)
    with suppress(psutil.AccessDenied):  # The window comes first.
        own = psutil.Process()
        own.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(own.nice(), 5)))


def _end_when_unwanted(job_file: Path) -> None:
    """End this process once the job is withdrawn, or the application that started it here has gone."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(int(os.environ.get(protocol.PARENT_VARIABLE, os.getpid())))
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE and job_file.exists():
            time.sleep(0.25)
    if protocol.PARENT_VARIABLE in os.environ:
        shutil.rmtree(job_file.parent, ignore_errors=True)  # The parent's temporary folder.
    os._exit(1)
