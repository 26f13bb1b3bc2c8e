import os
import sys

import pytest
import system_libraries
from torch_build import Card, fitting_build, nvidia_cards

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="stands shell scripts in for Linux's tools")


@pytest.fixture
def add_tool(tmp_path, monkeypatch):
    """Leaves only the tools that the test adds on the PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return add


@pytest.fixture
def lacks_a_library(monkeypatch):
    monkeypatch.setattr(
        system_libraries, "DEBIAN_PACKAGES", {"libc.so.6": "libc6", "libabsent.so.1": "libabsent1"}
    )


@pytest.mark.parametrize(
    ("platform", "cards", "build"),
    [
        ("linux", [], "cpu"),
        ("linux", [Card(8.9, 590)], None),
        ("linux", [Card(8.9, 550)], "auto"),
        ("linux", [Card(8.9, 590), Card(7.0, 590)], "cu126"),
        ("win32", [], None),
        ("win32", [Card(8.6, 590)], "auto"),
        ("darwin", [], None),
    ],
)
def test_the_torch_build_fits_the_gpu(platform, cards, build):
    assert fitting_build(platform, cards) == build


@linux_only
def test_cards_are_read_from_the_driver(add_tool):
    assert nvidia_cards() == []
    add_tool("nvidia-smi", "echo '7.0, 535.183.01'; echo '12.0, 535.183.01'")
    assert nvidia_cards() == [Card(7.0, 535), Card(12.0, 535)]
    add_tool("nvidia-smi", "echo 'No devices were found'; exit 6")
    assert nvidia_cards() == []


@linux_only
def test_root_installs_only_the_missing_libraries(add_tool, lacks_a_library, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    add_tool("apt-get", f'echo "$@" >> "{tmp_path}/calls"')
    system_libraries.ensure_libraries()
    assert (tmp_path / "calls").read_text() == "update\ninstall -y --no-install-recommends libabsent1\n"


@linux_only
@pytest.mark.parametrize(
    ("manager", "line"),
    [
        ("apt-get", "sudo apt-get update && sudo apt-get install -y --no-install-recommends libabsent1"),
        ("dnf", "sudo dnf install -y 'libabsent.so.1()(64bit)'"),
    ],
)
def test_a_user_without_rights_is_given_the_line(add_tool, lacks_a_library, monkeypatch, manager, line):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    add_tool(manager, "exit 0")
    add_tool("sudo", "exit 1")
    with pytest.raises(SystemExit) as stop:
        system_libraries.ensure_libraries()
    assert str(stop.value).splitlines()[-1].strip() == line
