"""The main job through an installed program: `python packaging/main_job.py PATH/TO/dsa-review`."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class App:
    program: Path
    folder: Path
    """Where it is run."""

    def run(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output([self.program, *arguments], cwd=self.folder, timeout=1800)

    def ask(self, *arguments: str | Path) -> Any:
        return json.loads(self.run(*arguments, "--json"))


def require(condition: object, claim: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def merge_and_export(app: App) -> None:
    """From the demo's three label files to the project `merged`, its YOLO folder and its report."""
    app.run("demo", "demo", "--no-window")
    labels = [f"--labels={source}" for source in sorted((app.folder / "demo" / "labels").iterdir())]
    app.run("new", "merged", "--images", "demo/images", *labels, "--rules", "paper")
    ties = app.ask("queue", "merged", "--kind", "tie")
    require(len(ties) >= 10, "the three files import, with ten or more ties")
    app.run("decide", "merged", *(f"{tie['id']}={tie['suggestion']}" for tie in ties))
    app.run("export", "merged", "yolo")
    rows = sum(len(file.read_bytes().splitlines()) for file in app.folder.glob("yolo/labels/*/*.txt"))
    require(rows == app.ask("status", "merged")["final"] > 0, "the export holds every final box")
    app.run("report", "merged", "report.html")
    require(b"</html>" in (app.folder / "report.html").read_bytes(), "the report is written")
    app.run("new", "by-paper", "--images", "demo/images", *labels, "--method", "paper")
    require(app.ask("status", "by-paper")["combined"] > 0, "the paper's method runs too")


def train_and_predict(app: App) -> None:
    """One epoch on the project `merged`: enough to show that the worker runs, not that it learns."""
    app.run("train", "merged", "brief", "--size", "n", "--epochs", "1")
    app.run("predict", "merged", "brief", "demo/images/MH", "predicted")
    predicted = json.loads((app.folder / "predicted" / "predictions.json").read_bytes())
    images = list(app.folder.glob("demo/images/MH/*.png"))
    require(len(predicted["images"]) == len(images) > 0, "a model trains, and predicts on every image")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        installed = App(Path(sys.argv[1]).resolve(), Path(scratch))
        merge_and_export(installed)
        train_and_predict(installed)
