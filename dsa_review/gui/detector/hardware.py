"""Choosing what to train on: a device of this computer, all its GPUs, or a Slurm cluster."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from dsa_review.gui.jobs import Latest
from dsa_review.gui.widgets import Label, column
from dsa_review.gui.widgets.fields import Chooser
from dsa_review.jobs.devices import find_devices, machines_for
from dsa_review.jobs.dispatch import Machines
from dsa_review.jobs.protocol import Found

_AUTO, _SLURM = "auto", "slurm"


class DeviceField(QWidget):
    """Offers the devices that can run a model."""

    _found: ClassVar[Found | None] = None
    """Asking takes a worker some seconds, and the answer holds for as long as the window runs."""

    def __init__(self, for_many_models: bool = False) -> None:
        super().__init__()
        self._for_many_models = for_many_models
        self.chooser, self.advice = Chooser("Device"), Label(role="error", wrap=True)
        self.slurm = QLineEdit(placeholderText="partition=gpu, hours=4")
        self.slurm.setAccessibleName("Slurm options")
        self.slurm.setToolTip("Optional: partition, account, gpus, cpus, memory_gb and hours.")
        self.setLayout(column(self.chooser, self.slurm, gap=1))
        self.slurm.hide()
        self.chooser.currentIndexChanged.connect(lambda: self.slurm.setVisible(self.device == _SLURM))
        self._probe, self._has_asked = Latest(self), False
        self._probe.succeeded.connect(self._show)
        self._probe.failed.connect(self._advise)
        self._offer({_AUTO: "Looking for a GPU…"})
        self._advise("")

    @property
    def device(self) -> str:
        return self.chooser.value

    def machines(self) -> Callable[[], Machines]:
        """The present choice, to be called in a job: looking it up may take seconds, or fail."""
        return partial(machines_for, (self.device,), self.slurm.text() if self.device == _SLURM else None)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if DeviceField._found:
            self._show(DeviceField._found)
        elif not self._has_asked:
            self._has_asked = True
            self._probe.run(find_devices)

    def _show(self, found: Found) -> None:
        DeviceField._found = found
        titles = {device.id: device.name for device in found.devices}
        if self._for_many_models and len(gpus := [name for name in titles if name != "cpu"]) > 1:
            titles = {_AUTO: f"All {len(gpus)} GPUs at once"} | titles
        self._offer(titles)
        self._advise(found.advice)

    def _offer(self, titles: dict[str, str]) -> None:
        self.chooser.offer(titles | ({_SLURM: "A Slurm cluster"} if self._for_many_models else {}))

    def _advise(self, text: str) -> None:
        self.advice.setText(text)
        self.advice.setVisible(bool(text))
