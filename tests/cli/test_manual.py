"""The manual's commands run as shown, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from dsa_review.cli.main import build_app
from tests.support.shapes import shapes_project, write_shapes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HOURS_LONG = "study", "audit", "label-once"
"""As shown they train for hours, so only their options are checked here. tests/detector runs them small."""


def commands(page):
    return [
        shlex.split(line, comments=True)
        for line in re.findall(r"^ *dsa-review (.+)$", page.read_text("utf-8"), re.MULTILINE)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_shown_run(cli, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = shapes_project(tmp_path / "shapes")
    stand_ins = {"PROJECT": str(project.folder), "NEW_IMAGES": str(project.image_root)}
    stand_ins["CLASS"] = project.classes[0]
    stand_ins["IMAGE"] = f"week-2/{write_shapes(tmp_path / 'week-2', 2, seed=1)[0][0]}"
    write_shapes(tmp_path / "LOT", 6, seed=2)
    (tmp_path / "wafers.csv").write_text("wafer,anneal\nnear,270\nfar,250\n")
    for shown in commands(page):
        name, *arguments = (stand_ins.get(word, word) for word in shown)
        if name in HOURS_LONG:
            command = typer.main.get_group(build_app(print)).commands[name]
            assert command.make_context(name, arguments).params
        else:
            outcome = cli(name, *arguments, *(["--epochs", "1"] if name == "train" else []))
            assert outcome.out or outcome.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                target
            )
