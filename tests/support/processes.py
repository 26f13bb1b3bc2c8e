import os
import subprocess
import sys
from contextlib import suppress

import psutil


def workers(parent=None):
    """The live workers that this process, or `parent`, has started."""
    found = []
    for child in (parent or psutil.Process()).children():
        with suppress(psutil.Error, OSError):  # A process that is starting or ending has no command line.
            found += [child] * ("--worker" in child.cmdline())
    return found


def run_as_worker(code, folder):
    """Run code in a process of its own, since importing Ultralytics patches OpenCV and writes settings."""
    offline = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(folder)}
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | offline, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
