"""Kill the process at random moments during decisions, imports and exports, and look at what is left.

python -m tests.support.crashes [KILLS]
"""

import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from dsa_review.consensus.settings import Settings
from dsa_review.demo.project import open_demo
from dsa_review.editing import edits
from dsa_review.exporting.export import export
from dsa_review.formats.folder_swap import work_folder
from dsa_review.importing.creation import create_project
from dsa_review.importing.sources import ImageFolder, Source
from dsa_review.importing.updates import apply_change, plan_change
from dsa_review.model.places import PROJECT_FILE
from dsa_review.project.project import Project

ACTIVITIES = "decide", "import", "export", "create"
IMAGES = 8


def work(folder, activity, run):
    """Repeats one activity until it is killed. Each line printed is something acknowledged as saved."""
    project = Project.open(folder / "demo")
    for turn in itertools.count():
        if activity == "decide":
            x, y = turn % 900, int(run) % 900
            print(edits.draw(project, turn % IMAGES, (x, y, x + 20, y + 20), "MH").box_id, flush=True)
            continue
        if activity == "import":
            present = "D" in project.evidence.labelers
            again = Source(project.folder / "labels" / "B", "D")
            apply_change(
                project, plan_change(project.snapshot(), add=[again] * (not present), remove=["D"] * present)
            )
        elif activity == "export":
            export(project.snapshot(), folder / "out", ("final", "A")[turn % 2], open_ties="suggested")
        else:
            images = ImageFolder(project.image_root, project.images)
            create_project(folder / "new" / f"{run}-{turn}", images, project.labelers, Settings())
        print(flush=True)


def check(folder, acknowledged):
    project = Project.open(folder / "demo")
    assert acknowledged <= set(project.snapshot().whole.final.id.tolist()), "an acknowledged decision is lost"
    boxes = {labeler.name: len(labeler.boxes) for labeler in project.labelers}
    assert boxes.get("D", boxes["B"]) == boxes["B"], "an import is half there"
    if (out := folder / "out").exists():
        # A kill inside the swap leaves no data.yaml and no manifest, and the next export mends that first.
        with work_folder(out):
            pass
        manifest = json.loads((out / "manifest.json").read_text())
        labels = list(out.glob("labels/*/*.txt"))
        assert len(labels) == len(list(out.glob("images/*/*"))) == len(manifest["split"]["images"])
        assert sum(len(file.read_text().splitlines()) for file in labels) == manifest["boxes"]
    for file in folder.glob(f"new/*/{PROJECT_FILE}"):
        assert len(Project.open(file).labelers) >= 3
        file.unlink()


def kill_repeatedly(folder, kills, seed=0):
    """Returns how many kills each activity survived, and how many decisions were acknowledged."""
    open_demo(folder / "demo", IMAGES)
    rng, acknowledged, survived = random.Random(seed), set(), Counter()
    for run, activity in zip(range(kills), itertools.cycle(ACTIVITIES)):
        command = [sys.executable, "-m", __spec__.name, "work", folder, activity, str(run)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
        ) as child:
            first = child.stdout.readline()
            time.sleep(rng.uniform(0, 0.1))
            assert child.poll() is None, f"{activity} stopped by itself after the last kill"
            child.kill()
            acknowledged |= set(map(int, (first + child.stdout.read()).split()))
        check(folder, acknowledged)
        survived[activity] += 1
    return survived, len(acknowledged)


if __name__ == "__main__":
    if sys.argv[1:2] == ["work"]:
        work(Path(sys.argv[2]), *sys.argv[3:])
    with tempfile.TemporaryDirectory() as scratch:
        counts, decisions = kill_repeatedly(
            Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200, time.time_ns()
        )
    print(
        f"Survived {counts.total()} kills ({dict(counts)}); all {decisions} acknowledged decisions are there."
    )
