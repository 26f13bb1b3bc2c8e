"""The checkout's `.venv`: made once, and brought up to date when the requirements change."""

from __future__ import annotations

import hashlib
import importlib.util
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from system_libraries import ensure_libraries, install_debian_packages, windows_runtime_advice
from torch_build import fitting_build, needs_newer_driver, nvidia_cards, pips_build

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
OLDEST, NEWEST_PINNED = (3, 14), (3, 15)
OLDEST_PINNED_MACOS = 15

# What pip installs for each purpose. Each includes the app.
REQUIREMENTS = {"app": ["-e", "."], "test": ["-e", ".[dev]"], "bundle": ["-e", ".", "pyinstaller"]}


def is_ready(purpose: str) -> bool:
    return PYTHON.exists() and _stamp(purpose).exists()


def pythons_for(purpose: str) -> tuple[tuple[int, int], tuple[int, int]]:
    """Give the oldest and newest Python. The tests use ONNX Runtime, which has no build for 3.15 yet."""
    return OLDEST, OLDEST if purpose == "test" else (3, 99)


def has_fitting_python(purpose: str) -> bool:
    oldest, newest = pythons_for(purpose)
    return _succeeds("-c", f"import sys; sys.exit(not {oldest} <= sys.version_info[:2] <= {newest})")


def prepare(purpose: str, torch_build: str | None = None) -> None:
    """Install what `purpose` needs, unless it is there. `torch_build` replaces the installed torch."""
    ensure_libraries()
    if is_ready(purpose) and not torch_build:
        return
    _say("Setting up DSA Review. The first time, this needs a network and takes several minutes.")
    if not (has_fitting_python(purpose) and _succeeds("-m", "pip", "--version")):
        _make_venv(purpose)
    for stamp in VENV.glob("ready-*"):
        if stamp not in map(_stamp, REQUIREMENTS):
            stamp.unlink()

    # The pinned releases have no wheels for a Python that came out after them, nor for an older macOS.
    pinned = _succeeds("-c", f"import sys; sys.exit(sys.version_info[:2] > {NEWEST_PINNED})")
    constraints = ["-c", "constraints.txt"] if pinned and not is_older_macos() else []
    cards = nvidia_cards()
    build = fitting_build(cards) if torch_build in (None, "auto") else str(torch_build)
    if needs_newer_driver(cards):
        _say("This card needs NVIDIA's driver 580 or newer. Until it is updated, training uses the CPU.")
    if torch_build:
        if not _install_torch(
            build, constraints, "--reinstall-package=torch", "--reinstall-package=torchvision"
        ):
            sys.exit(f"The {build} build of torch could not be installed. The messages above say why.")
    elif build != pips_build(sys.platform):
        if _pip_has_own_source():
            _say("pip is set up with a package source of its own, so torch comes from there.")
        elif not _install_torch(build, constraints):
            _say(f"The {build} build of torch is out of reach. Taking the usual one, which runs on any CPU.")

    _say("Installing the app and its libraries")
    if not _run("-m", "pip", "install", "--prefer-binary", *constraints, *REQUIREMENTS[purpose]):
        sys.exit("The installation failed; the messages above say why. Starting again resumes it.")
    # pip does this for the libraries only. A user who cannot write here would compile it at every start.
    _run("-m", "compileall", "-q", "dsa_review")
    if advice := windows_runtime_advice():
        _say(advice)
    _stamp("app").touch()
    _stamp(purpose).touch()


def is_older_macos() -> bool:
    return sys.platform == "darwin" and int(platform.mac_ver()[0].split(".")[0]) < OLDEST_PINNED_MACOS


def _stamp(purpose: str) -> Path:
    """A file that marks a finished installation of these requirements, in this place."""
    digest = hashlib.sha256(bytes(ROOT))
    for name in ("pyproject.toml", "constraints.txt"):
        digest.update((ROOT / name).read_bytes())
    return VENV / f"ready-{purpose}-{digest.hexdigest()[:16]}"


def _make_venv(purpose: str) -> None:
    # Debian leaves this part of Python to a package of its own.
    if not importlib.util.find_spec("ensurepip") and shutil.which("apt-get"):
        install_debian_packages([f"python3.{sys.version_info.minor}-venv"])
    _say(f"Making {VENV}")
    # One whose Python still fits lacks only pip, and keeps what it holds.
    repaired = has_fitting_python(purpose) and _succeeds("-m", "ensurepip")
    if not repaired and subprocess.call([sys.executable, "-m", "venv", "--clear", VENV]):
        sys.exit(f"{VENV} could not be made. Move the folder {ROOT.name} to a place that you can write to.")


def _pip_has_own_source() -> bool:
    """A site with a mirror or a folder of wheels wants nothing fetched from elsewhere."""
    settings = subprocess.check_output([PYTHON, "-m", "pip", "config", "list"])
    return re.search(rb"\.(index-url|find-links|no-index)=", settings) is not None


def _install_torch(build: str, constraints: list[str], *options: str) -> bool:
    """pip cannot choose among torch's builds; uv can."""
    _say(f"Installing torch ({build})")
    install = ["-m", "uv", "pip", "install", "--python", str(PYTHON), f"--torch-backend={build}", *options]
    return _run("-m", "pip", "install", *constraints, "uv") and _run(
        *install, *constraints, "torch", "torchvision"
    )


def _run(*arguments: str) -> bool:
    return subprocess.call([PYTHON, *arguments], cwd=ROOT, stdout=sys.stderr) == 0


def _succeeds(*arguments: str) -> bool:
    return PYTHON.exists() and subprocess.run([PYTHON, *arguments], capture_output=True).returncode == 0


def _say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)
