"""Measure image files, on all cores where there are many."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from pathlib import Path
from typing import Any

from dsa_review.formats import limits
from dsa_review.formats.files import digest, read_file
from dsa_review.formats.microscope import measure_file
from dsa_review.formats.pixels import decode
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.images import ImageInfo

_WORTH_A_PROCESS = 24
"""Starting a process takes as long as measuring about this many images."""
_MOST_PROCESSES = 16
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


def measure_image(root: Path, image: ImageInfo) -> Measurement | str:
    """Measure one image under the folder `root`, or say why that is impossible."""
    file = image.file_in(root)
    try:
        data = read_file(file, limits.IMAGE_FILE_BYTES)
        if digest(data) != image.digest:
            return "The file has changed since it was listed."
        return measure_file(file, decode(data), image.data_bar, image.pixel_nm)
    except UserError as error:
        return str(error)


def measure_images(
    root: Path, images: Sequence[ImageInfo], progress: Progress = no_progress
) -> Iterator[Measurement | str]:
    """Yield what `measure_image` gives for each image, in order."""
    for done, result in enumerate(_results(root, images)):
        progress("Measuring images", done, len(images))
        yield result


def _results(root: Path, images: Sequence[ImageInfo]) -> Iterator[Measurement | str]:
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, len(images) // _WORTH_A_PROCESS)
    if processes < 2:
        yield from (measure_image(root, image) for image in images)
        return
    pool = _pool(processes)
    pending: deque[Future[Measurement | str]] = deque()
    try:
        for image in images:
            pending.append(pool.submit(measure_image, root, image))
            if len(pending) > 2 * processes:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise UserError("Measuring was ended from outside, perhaps for lack of memory. Try again.") from error
    finally:
        pool.shutdown()


def _pool(processes: int) -> Executor:
    """Start processes, since threads would take turns with each other and with the window."""
    start: dict[str, Any] = {"initializer": _work_in_background, "initargs": (os.getpid(),)}
    if getattr(sys, "frozen", False):  # loky starts Python itself, which a bundle does not have.
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        return ProcessPoolExecutor(processes, get_context("spawn"), **start)
    import loky  # Unlike the standard pool's processes, these do not run the caller's script again.

    return loky.ProcessPoolExecutor(processes, env=_ONE_THREAD, **start)


def _work_in_background(parent: int) -> None:
    """Give way to the window, leave Ctrl+C to the parent, and end when the parent does."""
    import signal
    import threading

    import psutil

    def outlive() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=outlive, daemon=True).start()
    own = psutil.Process()
    own.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(own.nice(), 5)))
