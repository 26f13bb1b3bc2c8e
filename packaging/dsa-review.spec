# The stand-alone app, for every system: python3 packaging/start.py bundle
# It holds the torch build that is installed in .venv.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_dynamic_libs, collect_submodules

from dsa_review import __version__
from dsa_review.desktop_entry import ICON, MACOS_DOCUMENTS, TITLE

ROOT = Path(SPECPATH).parent

analysis = Analysis(
    [str(ROOT / "dsa_review" / "__main__.py")],
    pathex=[str(ROOT)],
    datas=[(str(ROOT / "resources"), "dsa_review/resources"), (str(ROOT / "docs"), "dsa_review/docs"), (str(ROOT / "LICENSE"), ".")],
    # These are loaded by file name, which the analysis cannot see.
    binaries=[
        *collect_dynamic_libs("torchvision", search_patterns=["*.so", "*.pyd", "*.dll", "*.dylib"]),
        *collect_dynamic_libs("nvidia", search_patterns=["libnvrtc-builtins.so.*"]),
    ],
    # The window imports its pages by name, and imagecodecs its codecs.
    hiddenimports=[*collect_submodules("dsa_review"), *collect_submodules("imagecodecs")],
    runtime_hooks=[str(ROOT / "packaging" / "bundle_startup.py")] if sys.platform == "linux" else [],
    # triton, a gigabyte, serves only torch.compile.
    excludes=["triton", "tkinter", "pytest", "hypothesis", "mypy"],
)
# A Python that brings its own libraries, as conda's does, fails on the system's older ones of the same name.
for number, (name, source, kind) in enumerate(analysis.binaries):
    own = Path(sys.base_prefix, "lib", name)
    if kind == "BINARY" and source.startswith(("/lib", "/usr/lib")) and own.exists():
        analysis.binaries[number] = name, str(own), kind
archive = PYZ(analysis.pure)


def program(name, console):
    icon = {"win32": ".ico", "darwin": ".icns"}.get(sys.platform)
    return EXE(
        archive,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        upx=False,
        icon=icon and str(ICON.with_suffix(icon)),
    )


# On Windows and macOS a program is either for the command line or for a double click.
programs = [program("dsa-review", console=True)]
if sys.platform != "linux":
    programs.insert(0, program(TITLE, console=False))
folder = COLLECT(*programs, analysis.binaries, analysis.datas, upx=False, name="dsa-review")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=f"{TITLE}.app",
        icon=str(ICON.with_suffix(".icns")),
        bundle_identifier="org.dsa-review.app",
        version=__version__,
        info_plist={"CFBundleExecutable": TITLE, "LSBackgroundOnly": False, **MACOS_DOCUMENTS},
    )
