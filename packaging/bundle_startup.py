"""Runs first in the Linux bundle, so that the programs it starts get the system's libraries."""

import os

# This process has read the path already. A browser or file manager would crash on it.
os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
# A worker, being the bundle again, must then set the path up anew.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
