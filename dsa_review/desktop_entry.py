"""The app's menu entry and the project file's association, for the current user alone."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from dsa_review.model.assets import RESOURCES
from dsa_review.model.errors import UserError

TITLE = "DSA Review"
ICON = RESOURCES / "app" / "dsa-review.png"
"""Beside it lie the same icon as .svg, .ico and .icns."""

_ID = "dsa-review"
_EXTENSION = "dsareview"
_MIME_TYPE = "application/x-dsa-review-project"
_SUMMARY = "Merge several people's defect boxes into one dataset"

MACOS_DOCUMENTS = {
    "CFBundleDocumentTypes": [
        {
            "CFBundleTypeName": f"{TITLE} project",
            "CFBundleTypeExtensions": [_EXTENSION],
            "CFBundleTypeIconFile": ICON.with_suffix(".icns").name,
            "CFBundleTypeRole": "Editor",
            "LSHandlerRank": "Owner",
        }
    ]
}
"""The part of an Info.plist that claims project files."""

# The values come through the environment, so that no path is read as PowerShell.
_MAKE_SHORTCUT = """
$ErrorActionPreference = 'Stop'
$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK)
$link.TargetPath = $env:TARGET
$link.Arguments = $env:ARGUMENTS
$link.IconLocation = $env:ICON
$link.Save()
"""


def install_entry() -> Path:
    """Add the entry, or renew it, and return where it is."""
    try:
        if sys.platform == "win32":
            return _install_on_windows(window_command())
        if sys.platform == "darwin":
            return write_macos_app(window_command(), Path.home() / "Applications")
        return write_freedesktop_entry(window_command(), platformdirs.user_data_path())
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"The menu entry could not be written: {error}") from error


def window_command() -> list[str]:
    """What opens this installation's window without a console."""
    program, frozen = Path(sys.executable), getattr(sys, "frozen", False)
    if sys.platform == "win32":
        program = program.with_name(f"{TITLE}.exe" if frozen else "pythonw.exe")
    return [str(program)] if frozen else [str(program), "-P", "-m", "dsa_review"]


def write_freedesktop_entry(command: Sequence[str], data_home: Path) -> Path:
    icon = data_home / "icons" / "hicolor" / "scalable" / "apps" / f"{_ID}.svg"
    _write(icon, ICON.with_suffix(".svg").read_bytes())
    mime_info = f"""\
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="{_MIME_TYPE}">
    <comment>{TITLE} project</comment>
    <icon name="{_ID}"/>
    <glob pattern="*.{_EXTENSION}"/>
  </mime-type>
</mime-info>
"""
    _write(data_home / "mime" / "packages" / f"{_ID}.xml", mime_info.encode())
    fields = {
        "Type": "Application",
        "Name": TITLE,
        "Comment": _SUMMARY,
        "Exec": " ".join([*map(_exec_argument, command), "%f"]),
        "Icon": _ID,
        "Terminal": "false",
        "Categories": "Science;ImageProcessing;",
        "MimeType": f"{_MIME_TYPE};",
        "StartupWMClass": TITLE,
    }
    entry = data_home / "applications" / f"{_ID}.desktop"
    _write(
        entry, "".join(["[Desktop Entry]\n", *(f"{key}={value}\n" for key, value in fields.items())]).encode()
    )
    for tool, folder in (
        ("update-mime-database", data_home / "mime"),
        ("update-desktop-database", entry.parent),
    ):
        if shutil.which(tool):
            subprocess.run([tool, folder], check=True, capture_output=True)
    return entry


def write_macos_app(command: Sequence[str], applications: Path) -> Path:
    app = applications / f"{TITLE}.app"
    contents, icon = app / "Contents", ICON.with_suffix(".icns")
    if (contents / "Frameworks").exists():
        return app  # The stand-alone app itself lies there, and is its own entry.
    info = {
        "CFBundleName": TITLE,
        "CFBundleIdentifier": f"org.{_ID}.entry",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": "launch",
        "CFBundleIconFile": icon.name,
        # A script would otherwise be started as an Intel program.
        "LSArchitecturePriority": ["arm64"],
    }
    _write(contents / "Info.plist", plistlib.dumps({**info, **MACOS_DOCUMENTS}))
    _write(contents / "Resources" / icon.name, icon.read_bytes())
    _write(contents / "MacOS" / "launch", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'.encode())
    (contents / "MacOS" / "launch").chmod(0o755)
    return app


if sys.platform == "win32":
    import winreg

    def _install_on_windows(command: Sequence[str]) -> Path:
        icon, kind = str(ICON.with_suffix(".ico")), "DSAReview.Project"
        classes = {
            f".{_EXTENSION}": kind,
            kind: f"{TITLE} project",
            rf"{kind}\DefaultIcon": icon,
            rf"{kind}\shell\open\command": f'{subprocess.list2cmdline(command)} "%1"',
        }
        for key, value in classes.items():
            winreg.SetValue(winreg.HKEY_CURRENT_USER, rf"Software\Classes\{key}", winreg.REG_SZ, value)
        link = Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs", f"{TITLE}.lnk")
        values = {"LINK": str(link), "TARGET": command[0], "ARGUMENTS": " ".join(command[1:]), "ICON": icon}
        subprocess.run(
            ["powershell", "-NoProfile", "-Command", _MAKE_SHORTCUT], env=os.environ | values, check=True
        )
        return link


def _exec_argument(argument: str) -> str:
    """Quoted for an Exec line, where backslashes are read twice and % starts a field."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", argument)
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
