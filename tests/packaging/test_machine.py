import os
import sys

import environment
import pytest
import system_libraries
from torch_build import Card, fitting_build, needs_newer_driver, nvidia_cards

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
    ("cards", "build", "newer_driver"),
    [
        ([], "cpu", False),
        ([Card(7.0, 580)], "cu126", False),  # A V100.
        ([Card(8.6, 580), Card(6.1, 580)], "cu126", False),
        ([Card(8.6, 560)], "cu126", False),
        ([Card(8.6, 580)], "cu130", False),
        ([Card(12.0, 576)], "cu130", True),  # An RTX 50.
        ([Card(12.0, 591)], "cu130", False),
    ],
)
def test_the_torch_build_has_kernels_for_the_card(cards, build, newer_driver):
    assert (fitting_build(cards), needs_newer_driver(cards)) == (build, newer_driver)


@pytest.mark.parametrize(("macos", "pinned"), [("14.6.1", False), ("15.0", True)])
def test_auto_follows_the_card_and_an_older_macos_is_not_pinned(monkeypatch, tmp_path, macos, pinned):
    commands = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(environment.platform, "mac_ver", lambda: (macos, "", ""))
    monkeypatch.setattr(environment, "VENV", tmp_path)
    monkeypatch.setattr(environment, "nvidia_cards", lambda: [Card(7.0, 580)])
    monkeypatch.setattr(environment, "_succeeds", lambda *_: True)
    monkeypatch.setattr(environment, "_run", lambda *words: not commands.extend(words))
    environment.prepare("app", "auto")
    assert ("--torch-backend=cu126" in commands, "constraints.txt" in commands) == (True, pinned)


def test_windows_without_the_cpp_runtime_is_told_where_to_get_it(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(system_libraries, "_loads", lambda name: name != "msvcp140.dll")
    assert "vc_redist" in system_libraries.windows_runtime_advice()
    monkeypatch.setattr(system_libraries, "_loads", lambda name: True)
    assert system_libraries.windows_runtime_advice() is None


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
