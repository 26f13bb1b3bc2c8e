"""Install the app outside the checkout, from a wheel and from a git URL, and run the main job with each.

    .venv/bin/python packaging/check_install.py

The libraries are borrowed from the Python that runs this, which saves gigabytes. The git URL gives
the last commit; the wheel gives the files as they are.
"""

import os
import site
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from environment import ROOT
from main_job import App, merge_and_export, require

_FIND_RESOURCES = "from dsa_review.model.assets import RESOURCES; print(RESOURCES)"


def check(requirement: str, folder: Path) -> None:
    print(f"== {requirement}", flush=True)
    home = folder / "venv"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    scripts, libraries = Path(paths["scripts"]), Path(paths["purelib"])
    # The borrowed folder is searched last, and its .pth file that leads to the checkout is not read.
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()), encoding="locale")
    python = scripts / "python"
    # The checkout's own installation must not pass for this one.
    install = ["-m", "pip", "install", "--quiet", "--ignore-installed", "--no-deps", requirement]
    subprocess.run([python, *install], cwd=folder, check=True)

    resources = Path(subprocess.check_output([python, "-c", _FIND_RESOURCES], cwd=folder, text=True).strip())
    require(resources.is_relative_to(home), "the app takes its resources from its own installation")
    require(_files(resources) >= _committed_resources(), "every resource is installed")
    merge_and_export(App(scripts / "dsa-review", folder))


def _files(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*")}


def _committed_resources() -> set[str]:
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD"]
    return set(subprocess.check_output(listing, cwd=ROOT / "resources", text=True).splitlines())


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        os.environ.pop("PYTHONPATH", None)
        os.environ |= {f"XDG_{kind}_HOME": str(scratch / kind) for kind in ("CONFIG", "DATA", "STATE")}
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, ROOT], check=True
        )
        (wheel,) = scratch.glob("*.whl")
        check(str(wheel), scratch / "wheel")
        check(f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
