"""Run the tests with the Windows builds of Python and the libraries, under Wine on Linux.

python3 packaging/under_wine.py FOLDER [ARGUMENTS]     the arguments are pytest's

The first run fills FOLDER, with about 3 GB. It needs `wine`, `micromamba` and the DejaVu fonts. Wine shows
faults in file handling, locks, code pages and child processes, but it is not Windows.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = (ROOT / ".python-version").read_text().strip()
# pip judges a requirement's markers by this system, and would add Linux's CUDA packages to these.
WITHOUT_DEPENDENCIES = ["torch", "torchvision", "ultralytics"]
THEIR_DEPENDENCIES = ["colorama", "fsspec", "matplotlib", "networkx", "polars", "requests", "sympy", "tzdata"]
# Wine 8 lacks system libraries that newer releases of these need.
OLDER = {"pyside6-essentials": "==6.8.*", "typer": "==0.20.*", "click": "==8.3.*"}
# These calls abort under Wine 8, and Python does without them.
UNIMPLEMENTED = "import sys, _winapi; del _winapi.CopyFile2; sys.modules['_wmi'] = None"
FONTS = [f"/usr/share/fonts/truetype/dejavu/DejaVuSans{style}.ttf" for style in ("", "-Bold")]
TEST_TOOLS = ["hypothesis", "onnxruntime", "pycocotools", "pytest", "pytest-qt"]
SETTINGS = {
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
    "KMP_AFFINITY": "disabled",
    "QT_QPA_PLATFORM": "offscreen",
}


def set_up(python: Path, environment: dict[str, str]) -> None:
    channel = ["-c", "conda-forge", "--platform", "win-64"]
    subprocess.run(["micromamba", "create", "-y", "-p", python, *channel, f"python={PYTHON}"], check=True)
    (python / "Lib/sitecustomize.py").write_text(UNIMPLEMENTED)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = [re.split("[<>=]", requirement)[0].lower() for requirement in project["dependencies"]]
    pins = (
        dict(re.findall(r"(?m)^([\w.-]+)(==[^;\s]+)", (ROOT / "constraints.txt").read_text().lower())) | OLDER
    )
    ordinary = {*names, *OLDER, *THEIR_DEPENDENCIES, *TEST_TOOLS} - {*WITHOUT_DEPENDENCIES}
    install = [sys.executable, "-m", "pip", "install", "--target", str(python / "Lib/site-packages")]
    install += ["--platform", "win_amd64", "--python-version", PYTHON, "--only-binary=:all:"]
    install += ["--ignore-requires-python"]  # PySide6 6.8 came out before this Python.
    for packages, options in ((ordinary, []), (WITHOUT_DEPENDENCIES, ["--no-deps"])):
        subprocess.run([*install, *options, *(name + pins.get(name, "") for name in packages)], check=True)
    (fonts := python / "Lib/site-packages/PySide6/lib/fonts").mkdir(parents=True, exist_ok=True)
    for font in FONTS:
        shutil.copy(font, fonts)
    for command in (["wineboot", "--init"], ["wine", "winecfg", "-v", "win10"]):
        subprocess.run(command, env=environment, check=True)


def main(folder: Path, arguments: list[str]) -> int:
    environment = os.environ | SETTINGS | {"WINEPREFIX": str(folder / "wine")}
    if not (folder / "ready").exists():
        set_up(folder / "python", environment)
        (folder / "ready").touch()
    command = ["wine", str(folder / "python/python.exe"), "-m", "pytest", *arguments]
    # Python under Wine cannot use a file or a terminal as a standard stream.
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, bufsize=0, cwd=ROOT, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    ) as tests:
        assert tests.stdout
        while block := tests.stdout.read(4096):
            sys.stdout.buffer.write(block)
            sys.stdout.flush()
    return tests.returncode


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
