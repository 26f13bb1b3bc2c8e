"""The gallery's longest stalls on a project's largest class: `python -m tests.benchmarks.gallery PROJECT`."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

from tests.benchmarks.window import driven

BULK = 2000


def stalls(folder):
    """In milliseconds."""
    with driven(folder) as driver:
        project, stall = driver.window.session.project, driver.longest_stall
        largest = project.classes[np.bincount(project.snapshot().whole.final.label).argmax()]
        found = {"open the page": stall(partial(driver.window.open_page, "gallery"))}
        page, bar = driver.window.page, driver.window.page.grid.verticalScrollBar()
        found["answer an item of a queue"] = stall(partial(driver.press, "Return"))
        choice = page.chooser.findText(f"Class {largest}")
        found["show the class"] = stall(partial(page.chooser.activated.emit, choice))

        def drag():
            for place in np.linspace(0, bar.maximum(), 100):
                bar.setValue(int(place))
                driver.idle(0.01)

        found["drag through all"] = stall(drag)
        for name, key in (
            ("reject one", "X"),
            ("select all", "Ctrl+A"),
            ("select none", "Esc"),
            ("zoom", "-"),
        ):
            found[name] = stall(partial(driver.press, key))
        page.grid.select_rows(range(min(BULK, len(page.sheet))))
        found[f"reject up to {BULK}"] = stall(partial(driver.press, "X"))
        found["undo that"] = stall(partial(driver.press, "Ctrl+Z"))
        return {"crops": len(page.sheet)} | found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    print("gallery_stalls", json.dumps(stalls(parser.parse_args().project)))
