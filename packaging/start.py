"""Set DSA Review up in this checkout's .venv, the first time, and start it.

python3 packaging/start.py demo [ARGUMENTS]     open the simulated demo
python3 packaging/start.py test [ARGUMENTS]     run the tests; the arguments are pytest's
python3 packaging/start.py [ARGUMENTS]          dsa-review with any other arguments, or none
python3 packaging/start.py install [BUILD]      only set up; BUILD replaces torch: auto, cpu, cu126, ...
python3 packaging/start.py bundle               build the stand-alone app in dist/
python3 packaging/start.py launch [PROJECT]     what the double-click launchers run
"""

# Pythons from 3.8 on must get as far as the version check, here and in the modules imported.
from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from environment import NEWEST_PINNED, PYTHON, ROOT, has_fitting_python, is_ready, prepare, pythons_for
from system_libraries import missing_libraries

SCRIPT = ROOT / "packaging" / "start.py"
# -P keeps the working folder's files from being imported in place of the libraries.
APP = ["-P", "-m", "dsa_review"]
# Each with the option that comes before a command.
TERMINALS = {
    "x-terminal-emulator": "-e",
    "gnome-terminal": "--",
    "ptyxis": "--",
    "konsole": "-e",
    "xfce4-terminal": "-x",
    "xterm": "-e",
}


def main(arguments: list[str]) -> None:
    command, *rest = arguments or [""]
    if command in ("-h", "--help"):
        print(__doc__)
    elif command == "launch":
        launch(rest)
    elif command == "install":
        set_up("app", *rest[:1])
    elif command == "test":
        set_up("test")
        os.chdir(ROOT)
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        become(PYTHON, "-m", "pytest", *rest)
    elif command == "bundle":
        set_up("bundle")
        os.chdir(ROOT)
        become(PYTHON, "-m", "PyInstaller", "--noconfirm", "packaging/dsa-review.spec", *rest)
    else:
        set_up("app")
        become(PYTHON, *APP, *arguments)


def set_up(purpose: str, torch_build: str | None = None) -> None:
    """Prepare the environment, starting over with another Python if this one cannot make it."""
    oldest, newest = pythons_for(purpose)
    if not (oldest <= sys.version_info[:2] <= newest or has_fitting_python(purpose)):
        names = (f"python3.{minor}" for minor in range(min(newest, NEWEST_PINNED)[1], oldest[1] - 1, -1))
        for python in filter(None, map(shutil.which, names)):
            # Version managers leave stand-ins for Pythons that are not switched on.
            if subprocess.run([python, "--version"], capture_output=True).returncode == 0:
                become(python, SCRIPT, *sys.argv[1:])
        wanted = f"3.{oldest[1]}{' or newer' * (newest > oldest)}"
        sys.exit(f"This needs Python {wanted}, and was started with {sys.version.split()[0]}.")
    prepare(purpose, torch_build)


def launch(arguments: list[str]) -> None:
    """Open the window without a console. A set-up, when one is due, shows its progress in a terminal."""
    windowless = PYTHON.with_name("pythonw.exe") if sys.platform == "win32" else PYTHON
    if is_ready("app") and not missing_libraries():
        become(windowless, *APP, *arguments)
    on_terminal = sys.stdin is not None and sys.stdin.isatty()
    if not on_terminal and open_in_terminal(arguments):
        return
    try:
        set_up("app")
    except SystemExit as failure:
        if not on_terminal:
            raise
        input(f"{failure}\nPress Enter to close.")
        sys.exit(1)
    # A session of its own lets the window outlive the terminal, which closes at once.
    quiet = subprocess.DEVNULL
    subprocess.Popen(
        [windowless, *APP, *arguments], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )


def open_in_terminal(arguments: list[str]) -> bool:
    """Run the launcher again in a new terminal window, if the desktop has one."""
    shell_launcher = ROOT / "packaging" / "launchers" / "dsa-review.sh"
    if sys.platform == "win32":
        console_python = Path(sys.executable).with_name("python.exe")
        command = (console_python, SCRIPT, "launch", *arguments)
        subprocess.Popen(command, creationflags=subprocess.CREATE_NEW_CONSOLE)
    elif sys.platform == "darwin":
        subprocess.Popen(["open", "-a", "Terminal", shell_launcher])
    else:
        terminal = next(filter(shutil.which, TERMINALS), None)
        if not terminal or not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            return False
        subprocess.Popen([terminal, TERMINALS[terminal], shell_launcher, *arguments])
    return True


def become(program: Path | str, *arguments: Path | str) -> NoReturn:
    """Hand this process over to a program, with its signals and exit status."""
    if sys.platform == "win32":
        # exec there would return to the prompt at once. Ctrl+C reaches the child, which decides.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([program, *arguments]))
    os.execv(program, (program, *arguments))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Stopped. Starting again resumes the set-up.")
