"""Use the Linux bundle with no network, no checkout and no Python in reach.

    python3 packaging/prove_bundle.py [dist/dsa-review]

It needs Xvfb, xdotool and unshare. All of it happens in namespaces of its own, and leaves nothing behind.
"""

import os
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from environment import ROOT
from main_job import App, merge_and_export, require, train_and_predict

_ISOLATED = "--isolated"
_SCRATCH = Path("/tmp")


def isolate(bundle: Path) -> App:
    """Cover the checkout, Python's libraries and /tmp with empty folders, keeping only the bundle."""
    os.chdir(bundle)
    for folder in (sysconfig.get_path("stdlib"), ROOT, _SCRATCH):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    place, home = _SCRATCH / "DSA Review", _SCRATCH / "home"
    place.mkdir()
    home.mkdir()
    subprocess.run(["mount", "--no-canonicalize", "--bind", "-o", "ro", ".", place], check=True)
    os.chdir(home)
    os.environ.clear()
    os.environ |= {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "DISPLAY": ":1"}
    require(not (ROOT / "dsa_review").exists(), "the checkout is out of reach")
    require(not Path(os.__file__).exists(), "Python's library is out of reach")
    require([name for _, name in socket.if_nameindex()] == ["lo"], "there is no network")
    return App(place / "dsa-review", home)


@contextmanager
def running(*command: str | Path) -> Iterator[None]:
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def xdotool(*arguments: str) -> list[str]:
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.split()


def windows() -> list[str]:
    return xdotool("search", "--onlyvisible", "--name", "DSA Review")


def press(*keys: str) -> None:
    xdotool("key", "--delay", "500", *keys)


def wait_until(condition: Callable[[], object], claim: str) -> None:
    deadline = time.monotonic() + 600
    while not (met := condition()) and time.monotonic() < deadline:
        if logged_errors():
            break
        time.sleep(2)
    require(met and not logged_errors(), claim + logged_errors())


def logged_errors() -> str:
    return "".join(log.read_text() for log in Path.home().rglob("errors.log"))


def use_window(app: App) -> None:
    def break_ties() -> bool:
        press("Return", "Return", "Return")
        return bool(app.ask("status", "demo")["open_ties"] == 0)

    def has_trained() -> bool:
        seen.update(windows())
        return any(run["outcome"]["history"] for run in app.ask("runs", "demo"))

    ties = app.ask("status", "demo")["open_ties"]
    with running(app.program, "demo/project.dsareview"):
        wait_until(windows, "the demo opens in a window")
        seen = set(windows())
        xdotool("windowfocus", "--sync", *seen)
        press("ctrl+1")
        wait_until(break_ties, f"key presses break its {ties} ties")
        app.run("export", "demo", "keyed")
        require((app.folder / "keyed" / "data.yaml").exists(), "those decisions export")

        press("ctrl+t")
        wait_until(has_trained, "the window trains for an epoch")
        require(len(seen) == 1, "the worker opens no second window")
        press("ctrl+period", "ctrl+e", *(f"ctrl+{digit}" for digit in range(10)))
        time.sleep(5)
        wait_until(windows, "the other pages open without an error")
        press("shift+F1")
        wait_until(lambda: xdotool("search", "--onlyvisible", "--name", "^Manual$"), "Help opens the manual")


def read_the_pixels(app: App) -> None:
    app.run("demo", "larger", "--images", "50", "--no-window")  # Enough to be measured in several processes.
    app.run("measure", "larger/images", "measured")
    require(
        (app.folder / "measured" / "images.csv").read_text().count("hexagonal") == 50, "holes are measured"
    )
    app.run("examine", "larger")
    require(len(app.ask("queue", "larger", "--kind", "sure")) > 0, "the pixels give sure suggestions")


def add_to_menu(app: App) -> None:
    entry = Path(os.fsdecode(app.run("install-menu-entry").strip()))
    require(f'Exec="{app.program}" %f' in entry.read_text(), "the menu entry starts the bundle")


def main(arguments: list[str]) -> None:
    if arguments[:1] != [_ISOLATED]:
        bundle = Path(arguments[0] if arguments else ROOT / "dist" / "dsa-review").resolve()
        namespaces = ["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        as_root = ["--map-root-user"] if os.geteuid() else []
        sys.exit(
            subprocess.call(["unshare", *as_root, *namespaces, sys.executable, __file__, _ISOLATED, bundle])
        )
    app = isolate(Path(arguments[1]))
    with running("Xvfb", ":1", "-noreset", "-screen", "0", "1366x768x24"):
        wait_until(lambda: xdotool("getdisplaygeometry"), "an X server runs")
        merge_and_export(app)
        read_the_pixels(app)
        use_window(app)
    train_and_predict(app)
    add_to_menu(app)
    size = sum(file.lstat().st_size for file in app.program.parent.rglob("*"))
    print(f"The bundle works. Its size is {size / 1e9:.2f} GB.")


if __name__ == "__main__":
    main(sys.argv[1:])
