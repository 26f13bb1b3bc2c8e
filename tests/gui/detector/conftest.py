import shutil

import pytest

from dsa_review.project.project import Project
from tests.support.shapes import ENOUGH, shapes_project


@pytest.fixture
def wait(settle):
    """Until every job has ended. A busy machine slows a worker down many times."""
    return lambda: settle(600_000)


@pytest.fixture
def open_project(empty_window, wait):
    def open_on(project, page):
        empty_window.session.set_project(project)
        opened = empty_window.open_page(page)
        wait()
        return opened

    return open_on


@pytest.fixture(scope="session")
def first_training():
    """Filled by `trained`: the project's folder, and what the page showed while it trained."""
    return {}


@pytest.fixture
def trained(first_training, open_project, wait, tmp_path, tmp_path_factory):
    """A copy of the one project that is trained from scratch, through the window, as `run-1`."""
    if not first_training:
        project, curves = shapes_project(tmp_path_factory.mktemp("trained")), []
        page = open_project(project, "train")
        page.epochs.setValue(ENOUGH.epochs)
        page.runner.heard.connect(lambda _event: curves.append(page.loss.lines))
        page.start_button.click()
        wait()
        first_training.update(
            folder=project.folder, curves=curves, log=page.log.toPlainText(), said=page.runner.banner.text()
        )
    return Project.open(shutil.copytree(first_training["folder"], tmp_path / "copy"))


@pytest.fixture
def pretrained(trained, tmp_path, monkeypatch):
    """That run's weights pass for the downloaded ones, so one epoch makes a good model."""
    (folder := tmp_path / "weights").mkdir()
    monkeypatch.setenv("DSA_REVIEW_WEIGHTS", str(folder))
    return shutil.copy(trained.folder / "runs/run-1/best.pt", folder / "yolov8n.pt")
