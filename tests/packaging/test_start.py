"""The real set-up script and the real pip, on a checkout whose app is a few lines with no libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from dsa_review.model.names import name_key

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses shell scripts and Linux's launcher"),
]

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import os, zipfile

def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.pth", os.getcwd())
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return "tiny-1-py3-none-any.whl"

build_editable = build_wheel
"""
APP = """
import json, pathlib, sys
pathlib.Path("started.tmp").write_text(json.dumps({"arguments": sys.argv[1:], "file": __file__}))
pathlib.Path("started.tmp").replace("started.json")
sys.exit(7 if "fail" in sys.argv else 0)
"""


def run(command, folder, **variables):
    (folder / "started.json").unlink(missing_ok=True)
    environment = {**os.environ, "PIP_NO_INDEX": "1", "PYTHONPATH": "", **variables}
    return subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def start(checkout, folder, *arguments):
    return run([sys.executable, checkout / "packaging" / "start.py", *arguments], folder)


def started(folder):
    for _ in range(600):
        if (folder / "started.json").exists():
            break
        time.sleep(0.1)
    return json.loads((folder / "started.json").read_text())


@pytest.fixture(scope="module")
def first_start(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("first") / "my checkout"
    shutil.copytree(ROOT / "packaging", checkout / "packaging")
    (checkout / "dsa_review").mkdir()
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "constraints.txt": ""}
    for name, text in {**files, "dsa_review/__main__.py": APP}.items():
        (checkout / name).write_text(text)
    return checkout, start(checkout, checkout.parent, "demo", "my folder")


@pytest.fixture
def moved(first_start, tmp_path):
    return shutil.copytree(first_start[0], tmp_path / "moved", symlinks=True)


def test_the_first_start_installs_and_runs_the_app_in_the_users_folder(first_start):
    checkout, result = first_start
    assert result.returncode == 0, result.stderr
    assert "Setting up" in result.stderr
    assert result.stdout == ""
    assert started(checkout.parent)["arguments"] == ["demo", "my folder"]


def test_a_later_start_goes_straight_on_and_keeps_the_exit_status(first_start, tmp_path):
    result = start(first_start[0], tmp_path, "fail")
    assert (result.returncode, result.stderr) == (7, "")


def test_a_failed_installation_is_tried_again_and_a_moved_checkout_runs_its_own_code(moved, tmp_path):
    (moved / "backend.py").write_text("raise RuntimeError('no network')")
    result = start(moved, tmp_path)
    assert result.returncode == 1
    assert result.stderr.endswith("Starting again resumes it.\n")

    (moved / "backend.py").write_text(BACKEND)
    assert start(moved, tmp_path).returncode == 0
    assert Path(started(tmp_path)["file"]).is_relative_to(moved)

    (moved / "constraints.txt").write_text("# newer pins\n")
    assert "Setting up" in start(moved, tmp_path).stderr


def test_an_environment_of_an_older_python_is_made_anew(moved, tmp_path):
    older = tmp_path / "older"
    older.write_text(f'#!/bin/sh\ncase "$2" in *version_info*) exit 1;; esac\nexec {sys.executable} "$@"\n')
    older.chmod(0o755)
    (python := moved / ".venv/bin/python").unlink()
    python.symlink_to(older)
    assert start(moved, tmp_path).returncode == 0
    assert python.resolve() == Path(sys.executable).resolve()


def test_a_double_click_opens_a_terminal_only_for_the_set_up(moved, tmp_path):
    terminal, log = tmp_path / "bin" / "x-terminal-emulator", tmp_path / "terminal.log"
    terminal.parent.mkdir()
    terminal.write_text(
        f"#!{sys.executable}\nimport os, subprocess, sys\n"
        f"subprocess.call(sys.argv[2:], stdin=os.openpty()[1], stderr=open({str(log)!r}, 'w'))\n"
    )
    terminal.chmod(0o755)
    desktop = {"DISPLAY": "unused", "PATH": f"{terminal.parent}:{os.environ['PATH']}"}
    click = [moved / "packaging" / "launchers" / "dsa-review.sh", "my project"]

    run(click, tmp_path, **desktop)
    assert started(tmp_path)["arguments"] == ["my project"]
    assert "Setting up" in log.read_text()

    log.unlink()
    run(click, tmp_path, **desktop)
    assert started(tmp_path)["arguments"] == ["my project"]
    assert not log.exists()


@pytest.mark.parametrize(
    "launcher",
    [["DSA Review.app/Contents/MacOS/launch"], [sys.executable, "DSA Review.pyw"]],
    ids=["app", "pyw"],
)
def test_the_other_systems_launchers_reach_the_script(first_start, tmp_path, launcher):
    *program, file = launcher
    run([*program, first_start[0] / "packaging" / "launchers" / file, "my project"], tmp_path)
    assert started(tmp_path)["arguments"] == ["my project"]


def test_every_requirement_is_pinned_to_a_version_that_it_allows():
    from packaging.requirements import Requirement

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [
        *project["dependencies"],
        *(line for lines in project["optional-dependencies"].values() for line in lines),
    ]
    lines = (ROOT / "constraints.txt").read_text().replace("_", "-").splitlines()
    pins = dict(re.findall(r"(?m)^([\w.-]+).*[=<]=(.+)$", "\n".join(lines).lower()))
    for requirement in map(Requirement, wanted):
        if requirement.name != project["name"]:
            assert pins[name_key(requirement.name)] in requirement.specifier
