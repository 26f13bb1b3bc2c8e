from contextlib import suppress

import psutil


def workers(parent=None):
    """The live workers that this process, or `parent`, has started."""
    found = []
    for child in (parent or psutil.Process()).children():
        with suppress(psutil.Error, OSError):  # A process that is starting or ending has no command line.
            found += [child] * ("--worker" in child.cmdline())
    return found
