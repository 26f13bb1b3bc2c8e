"""Starting a worker on a job file: as a child process, or on a Slurm cluster."""

import logging
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import msgspec

from dsa_review.jobs.protocol import OUTPUT_FILE, PARENT_VARIABLE
from dsa_review.model.errors import UserError

_QUEUE_SECONDS = 15


class Cluster(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Says what each job asks of Slurm. The project, its images and the app must be on a shared disk."""

    partition: str | None = None
    account: str | None = None
    gpus: int = 1
    cpus: int = 4
    memory_gb: int = 16
    hours: float = 4
    executor: Literal["slurm", "local"] = "slurm"
    """`local` is submitit's stand-in for a cluster, on this machine."""


class ChildWorker:
    """Runs a job in a child process on this computer."""

    def __init__(self, job_file: Path) -> None:
        self._kills_before = _kills_for_memory()
        # Each core measures a frame of its own, and OpenBLAS's threads would spin beside them.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, PARENT_VARIABLE: str(os.getpid())}
        command = [sys.executable]
        if not getattr(sys, "frozen", False):
            command += ["-m", "dsa_review"]
        with (job_file.parent / OUTPUT_FILE).open("ab") as output:
            self._process = subprocess.Popen(
                [*command, "--worker", str(job_file)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # From here, `-m` finds this very package, and no module from the user's own folder.
                cwd=Path(__file__).parents[2],
                env=environment,
                # Ctrl+C is for the parent, which decides what becomes of the worker.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self, finished: bool) -> None:
        self._process.kill()
        self._process.wait()

    def was_out_of_memory(self) -> bool:
        return self._process.returncode == -9 and _kills_for_memory() != self._kills_before


def _kills_for_memory() -> list[str]:
    """Linux's counter. Other systems refuse memory, which the worker reports itself."""
    counters = Path("/proc/vmstat")
    lines = counters.read_text().splitlines() if counters.exists() else []
    return [line for line in lines if line.startswith("oom_kill ")]


class ClusterWorker:
    """Runs a job on a Slurm cluster, through submitit."""

    def __init__(self, job_file: Path, cluster: Cluster) -> None:
        try:
            import submitit
        except ImportError as error:
            raise UserError(
                'Slurm needs submitit. In the folder of DSA Review, run: pip install ".[slurm]"'
            ) from error
        from dsa_review.worker.main import main

        # submitit logs to standard output, which is for results.
        logging.getLogger("submitit").disabled = True
        self._on_slurm, self._asked = cluster.executor == "slurm", time.monotonic()
        if self._on_slurm and not shutil.which("sbatch"):
            raise UserError(
                "This computer has no sbatch. Start the job on a login node of the Slurm cluster."
            )
        try:
            executor = submitit.AutoExecutor(job_file.parent, cluster=cluster.executor)
            executor.update_parameters(
                name="dsa-review",
                timeout_min=max(round(60 * cluster.hours), 1),
                cpus_per_task=cluster.cpus,
                mem_gb=cluster.memory_gb,
                slurm_partition=cluster.partition,
                slurm_account=cluster.account,
                slurm_gres=f"gpu:{cluster.gpus}" if cluster.gpus else None,
            )
            self._job = executor.submit(main, job_file)
        except (RuntimeError, OSError) as error:
            raise UserError(f"Slurm did not take the job: {' '.join(str(error).split())}") from error

    def is_alive(self) -> bool:
        if not self._on_slurm:
            return not self._job.done()
        # submitit would ask `sacct`, and never learn of a lost job on a cluster without accounting.
        if time.monotonic() - self._asked < _QUEUE_SECONDS:
            return True
        self._asked = time.monotonic()
        command = ["squeue", "--noheader", "--format=%i", f"--jobs={self._job.job_id}"]
        try:
            answer = subprocess.run(command, capture_output=True, timeout=1, check=False)
        except subprocess.TimeoutExpired:
            return True
        # A controller that cannot be reached says nothing about the job.
        return (
            bool(answer.stdout.strip()) if answer.returncode == 0 else b"Invalid job id" not in answer.stderr
        )

    def end(self, finished: bool) -> None:
        """Cancel the job, unless it has `finished`: it has reported its own end and is about to leave."""
        if not finished:
            self._job.cancel(check=False)
        # Without its folder, submitit could not close the job, and Slurm would list it as failed.
        deadline = time.monotonic() + (1 if finished else 0)
        while time.monotonic() < deadline and not self._job.paths.result_pickle.exists():
            time.sleep(0.05)

    def was_out_of_memory(self) -> bool:
        return bool(self._job.state == "OUT_OF_MEMORY")
