import os
import plistlib
import shutil
import subprocess
import sys

import pytest

from dsa_review.desktop_entry import install_entry, write_freedesktop_entry, write_macos_app
from dsa_review.model.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the entries with Linux's tools")
needs_gio = pytest.mark.skipif(
    not (shutil.which("gio") and shutil.which("update-mime-database")),
    reason="needs gio and shared-mime-info",
)

AWKWARD = 'Zoë\'s "100%f" $HOME `x` a\\b'
PRINT_ARGUMENTS = [sys.executable, "-c", "import sys; print(*sys.argv[1:], sep='|')", AWKWARD]


def gio(data_home, *arguments):
    return subprocess.check_output(
        ["gio", *arguments], env={**os.environ, "XDG_DATA_HOME": str(data_home)}, text=True
    )


@pytest.fixture
def project_file(tmp_path):
    (tmp_path / "my project.dsareview").write_bytes(b"SQLite format 3\0")
    return tmp_path / "my project.dsareview"


@needs_gio
def test_the_desktop_knows_a_project_file(tmp_path, monkeypatch, project_file):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    entry = install_entry()
    kind = gio(tmp_path, "info", "--attributes=standard::content-type", project_file).split()[-1]
    assert f"MimeType={kind};" in entry.read_text().splitlines()
    assert (tmp_path / "icons/hicolor/scalable/apps/dsa-review.svg").exists()


@needs_gio
def test_the_desktop_starts_the_entry_whatever_its_path_holds(tmp_path, project_file):
    entry = write_freedesktop_entry(PRINT_ARGUMENTS, tmp_path)
    assert gio(tmp_path, "launch", entry, project_file) == f"{AWKWARD}|{project_file}\n"


def test_the_macos_app_starts_the_command(tmp_path):
    contents = write_macos_app(PRINT_ARGUMENTS, tmp_path) / "Contents"
    info = plistlib.loads((contents / "Info.plist").read_bytes())
    assert (contents / "Resources" / info["CFBundleIconFile"]).exists()
    output = subprocess.check_output([contents / "MacOS" / info["CFBundleExecutable"], "a b"], text=True)
    assert output == f"{AWKWARD}|a b\n"


def test_an_entry_that_cannot_be_written_is_a_plain_message(monkeypatch, project_file):
    monkeypatch.setenv("XDG_DATA_HOME", str(project_file))
    with pytest.raises(UserError, match="could not be written"):
        install_entry()
