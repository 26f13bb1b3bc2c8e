"""Puts the commands together, and turns a user's mistake into a line or two."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from dsa_review import __version__
from dsa_review.cli import batches, creating, detector, maintenance, measuring, reviewing
from dsa_review.cli.console import progress_bar, say, show
from dsa_review.cli.desktop import install_menu_entry
from dsa_review.model.errors import Cancelled, UserError

Window = Callable[[Path | None], int]


def build_app(window: Window) -> typer.Typer:
    app = typer.Typer(
        help="Merge several people's defect boxes into one dataset, and train YOLOv8 on it.\n\n"
        "With no command, or with only a project's folder, it opens the window.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.command()
    def demo(
        folder: Annotated[
            Path | None, typer.Argument(metavar="[DIR]", help="Default: your data folder.")
        ] = None,
        images: Annotated[int | None, typer.Option(min=4, help="339 is the paper's size.")] = None,
        no_window: Annotated[bool, typer.Option("--no-window", help="Only make the project.")] = False,
        seed: Annotated[int, typer.Option(min=0, help="Another seed gives another wafer.")] = 0,
        deal: Annotated[bool, typer.Option("--deal", help="Give each image to one labeler only.")] = False,
        rough: Annotated[
            bool,
            typer.Option("--rough", help="Add grains, distortion, charging, dust, noise and a data bar."),
        ] = False,
    ) -> int:
        """Make a project of simulated images and labelers, and open it."""
        from dsa_review.demo.project import open_demo

        with progress_bar() as progress:
            opened = open_demo(folder, images, seed, deal, progress, rough)
        show(f"The demo, {len(opened.images):,} simulated images, is in {opened.folder}")
        return 0 if no_window else window(opened.folder)

    for module in (creating, reviewing, batches, measuring, detector, maintenance):
        module.register(app)
    app.command()(install_menu_entry)
    return app


def run(arguments: Sequence[str], window: Window) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return _dispatch(list(arguments), window)
    except UserError as error:
        say(f"Error: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        say(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}")
    except Cancelled, KeyboardInterrupt, typer.Abort:
        say("Cancelled.")
        return 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's usage errors have no public class.
            raise
        say(f"Error: {error.format_message()}\nAdd --help to see what the command takes.")
        return 2
    return 1


def _dispatch(arguments: list[str], window: Window) -> int:
    if not arguments:
        return window(None)
    if arguments == ["--version"]:
        show(f"DSA Review {__version__}")
        return 0
    app = build_app(window)
    commands = typer.main.get_group(app).commands
    if len(arguments) == 1 and arguments[0] not in commands and not arguments[0].startswith("-"):
        if not Path(arguments[0]).exists():
            raise UserError(
                f"{arguments[0]} is neither a project nor a command. `dsa-review --help` lists them."
            )
        return window(Path(arguments[0]))
    return app(arguments, prog_name="dsa-review", standalone_mode=False) or 0
