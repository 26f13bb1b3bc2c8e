"""What this computer can train on."""

import shutil

import msgspec

from dsa_review.jobs.dispatch import Machines, Watch, Work, dispatch
from dsa_review.jobs.launch import Cluster
from dsa_review.jobs.protocol import Event, Found, Probe
from dsa_review.model.errors import Progress, UserError, no_progress


def find_devices(progress: Progress = no_progress) -> Found:
    """Ask a worker which devices torch can use. That takes a few seconds."""
    events: list[Event] = []
    dispatch([Work("Devices", (Probe(),))], Machines(), Watch(progress, events.append))
    return next(event for event in events if isinstance(event, Found))


def machines_for(devices: tuple[str, ...] = ("auto",), slurm: str | None = None) -> Machines:
    """Choose where jobs run. `slurm` is `default`, or fields of `Cluster` as in `partition=gpu,hours=2`."""
    if slurm is not None:
        return Machines(cluster=_cluster(slurm))
    if devices not in ((), ("auto",)):
        return Machines(devices)
    # Only with NVIDIA's driver can there be several, and asking takes seconds.
    if not shutil.which("nvidia-smi"):
        return Machines()
    return Machines(tuple(device.id for device in find_devices().devices if device.id != "cpu") or ("cpu",))


def _cluster(text: str) -> Cluster:
    pairs = (part.partition("=") for part in text.split(",") if part.strip() not in ("", "default"))
    try:
        return msgspec.convert({key.strip(): value.strip() for key, _, value in pairs}, Cluster, strict=False)
    except msgspec.ValidationError as error:
        keys = "partition, account, gpus, cpus, memory_gb and hours"
        raise UserError(f"Cannot use the Slurm options '{text}': {error}. The keys are {keys}.") from error
