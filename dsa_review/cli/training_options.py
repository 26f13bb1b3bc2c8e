"""What the commands that train have in common."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dsa_review.cli.console import progress_bar, say

if TYPE_CHECKING:
    from dsa_review.jobs.dispatch import Watch

RecipeOption = Annotated[Literal["fast", "paper"], typer.Option()]
SizeOption = Annotated[Literal["n", "s", "m", "l", "x"], typer.Option()]
EpochsOption = Annotated[int | None, typer.Option(help="Default: the recipe's own.")]
WeightsOption = Annotated[
    str | None,
    typer.Option(metavar="FILE|none", help="Default: the pretrained weights if you have them, else none."),
]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|mps|cuda:N")]
RunArgument = Annotated[str, typer.Argument(help="The name of a run of the project.", show_default=False)]
DevicesOption = Annotated[
    str, typer.Option("--device", metavar="D,D,...", help="Default: every GPU, else the CPU.")
]
SlurmOption = Annotated[
    str | None,
    typer.Option(
        metavar="default|KEY=VALUE,...",
        help="Run on Slurm. Keys: partition, account, gpus, cpus, memory_gb, hours.",
    ),
]
WithoutOption = Annotated[list[str] | None, typer.Option(metavar="PARTITION", help="Leave it out. Repeats.")]


@contextmanager
def watching(stoppable: bool = False) -> Iterator[Watch]:
    """A progress bar and the log. If `stoppable`, the first Ctrl+C asks for a stop in good order."""
    from dsa_review.jobs.dispatch import Watch
    from dsa_review.jobs.protocol import Event, Log

    stop, earlier = threading.Event(), signal.getsignal(signal.SIGINT)

    def on_event(event: Event) -> None:
        if isinstance(event, Log):
            say(event.text)

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, earlier)
        stop.set()
        say("Stopping, and keeping the best weights. Press Ctrl+C again to cancel at once.")

    stoppable &= threading.current_thread() is threading.main_thread()
    if stoppable:
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        with progress_bar() as progress:
            yield Watch(progress, on_event, stop)
    finally:
        if stoppable:
            signal.signal(signal.SIGINT, earlier)
