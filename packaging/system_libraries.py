"""The libraries that the Qt, OpenCV and torch wheels expect the system to have."""

from __future__ import annotations

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable

DEBIAN_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libzstd.so.1": "libzstd1",
}


def missing_libraries() -> list[str]:
    return [name for name in DEBIAN_PACKAGES if not _loads(name)] if sys.platform == "linux" else []


def windows_runtime_advice() -> str | None:
    """Say what to install if torch cannot load. Reviewing and exporting work without it."""
    if sys.platform != "win32" or all(map(_loads, ("msvcp140.dll", "vcruntime140_1.dll"))):
        return None
    return (
        "To train and predict, also install Microsoft's Visual C++ Redistributable: "
        "https://aka.ms/vs/17/release/vc_redist.x64.exe"
    )


def ensure_libraries() -> None:
    missing = missing_libraries()
    if not missing:
        return
    print(f"Qt and OpenCV need these system libraries: {', '.join(missing)}", file=sys.stderr)
    if shutil.which("apt-get"):
        install_debian_packages(DEBIAN_PACKAGES[name] for name in missing)
    elif manager := next(filter(shutil.which, ("dnf", "zypper")), None):
        # RPM systems find a package by the library that it provides.
        _run_as_root([[manager, "install", "-y", *(f"{name}()(64bit)" for name in missing)]])
    else:
        sys.exit("Install them with your package manager, then start again.")


def install_debian_packages(packages: Iterable[str]) -> None:
    install = ["apt-get", "install", "-y", "--no-install-recommends", *sorted(set(packages))]
    _run_as_root([["apt-get", "update"], install])


def _run_as_root(commands: list[list[str]]) -> None:
    """Run the commands, or leave with the one line that an administrator can run."""
    line = " && ".join(shlex.join(["sudo", *command]) for command in commands)
    advice = f"Run this line, or ask your administrator to, then start again:\n\n    {line}\n"
    prefix = []
    if os.geteuid() != 0:
        if not shutil.which("sudo"):
            sys.exit(advice)
        # Without a terminal nobody could type the password.
        prefix = ["sudo"] if sys.stdin.isatty() else ["sudo", "-n"]
    print(f"Running: {line}", file=sys.stderr)
    # Only the last counts: one unreachable source fails an update that still serves.
    statuses = [subprocess.call([*prefix, *command], stdout=sys.stderr) for command in commands]
    if statuses[-1]:
        sys.exit(advice)


def _loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True
