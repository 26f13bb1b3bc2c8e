"""The one entry point, for the command line, the window and the detector's worker."""

import multiprocessing
import sys
from pathlib import Path


def main() -> None:
    # A frozen build starts itself again for data loaders and jobs; neither may reach Qt.
    multiprocessing.freeze_support()
    if len(sys.argv) == 3 and sys.argv[1] == "--worker":
        from dsa_review.worker.main import main as work

        sys.exit(work(Path(sys.argv[2])))
    from dsa_review.cli.main import run

    sys.exit(run(sys.argv[1:], _show_window))


def _show_window(project: Path | None) -> int:
    from dsa_review.gui.app import run_window

    return run_window(project)


if __name__ == "__main__":
    main()
