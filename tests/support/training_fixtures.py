import os
import shutil
from functools import cache
from textwrap import dedent

import pytest

from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.training import train
from dsa_review.jobs.dispatch import Watch
from dsa_review.project.project import Project
from tests.support.shapes import ENOUGH, shapes_project


@pytest.fixture
def in_workers(tmp_path, monkeypatch):
    """Has each worker run some code as its Python starts."""

    def install(code):
        (folder := tmp_path / "startup").mkdir()
        (folder / "sitecustomize.py").write_text(dedent(code))
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    return install


@pytest.fixture(scope="session")
def first_training(tmp_path_factory):
    """The project's folder, and the events of the one training that most tests share."""
    return _train_once(tmp_path_factory.getbasetemp())


@cache  # Each folder of tests imports the fixture anew.
def _train_once(folder):
    project, events = shapes_project(folder / "trained once"), []
    train(project.snapshot(), "first", DatasetChoice(), ENOUGH, "cpu", Watch(on_event=events.append))
    return project.folder, events


@pytest.fixture
def trained(first_training, tmp_path):
    """A moved copy of that project, with its run `first`."""
    return Project.open(shutil.copytree(first_training[0], tmp_path / "copy"))


@pytest.fixture
def untrained(tmp_path):
    return shapes_project(tmp_path / "project", 12)
