"""The commands that hand a model on: save-model, add-model and predict-with."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from dsa_review.cli import inspections
from dsa_review.cli.console import ProjectArgument, listed, show
from dsa_review.cli.training_options import DeviceOption, DevicesOption, RunArgument, watching
from dsa_review.project.project import Project

ModelArgument = Annotated[Path, typer.Argument(help="A saved model's folder.", show_default=False)]
OutArgument = Annotated[Path, typer.Argument(help="The folder to write.", show_default=False)]


def register(app: typer.Typer) -> None:
    for command in (save_model, add_model, predict_with):
        app.command()(command)


def save_model(
    project: ProjectArgument, run: RunArgument, out: OutArgument, device: DeviceOption = "auto"
) -> None:
    """Save a run as one folder: its weights, an ONNX file and a card that describes it."""
    from dsa_review.detector.runs import open_run
    from dsa_review.reports import model_folder

    snapshot = Project.open(project).snapshot()
    with watching() as watch:
        saved = model_folder.save_model(snapshot, open_run(snapshot, run), out, device, watch)
    show(saved)


def add_model(
    project: ProjectArgument,
    model: ModelArgument,
    name: Annotated[str | None, typer.Option(help="For the new run. Default: the model's own.")] = None,
) -> None:
    """Add a saved model to a project's runs, to predict with it or to train it further."""
    from dsa_review.inspection import saved_models

    show(saved_models.add_model(Project.open(project).snapshot(), model, name).describe())


def predict_with(
    model: ModelArgument,
    images: Annotated[Path, typer.Argument(help="The folder of images.", show_default=False)],
    out: OutArgument,
    conf: inspections.ConfidenceOption = None,
    with_rules: inspections.RulesOption = None,
    group_by: inspections.GroupOption = None,
    table: inspections.TableOption = None,
    compare: inspections.CompareOption = None,
    pixel_size: inspections.PixelOption = None,
    crops: inspections.CropsOption = True,
    device: DevicesOption = "auto",
) -> None:
    """Do as predict does, with a saved model and no project."""
    from dsa_review.inspection.running import inspect_folder
    from dsa_review.inspection.saved_models import open_saved_model
    from dsa_review.jobs.devices import machines_for
    from dsa_review.reports.lot_files import check_destination

    saved = open_saved_model(model)
    check_destination(out, images, None)
    with TemporaryDirectory(prefix="dsa-review-lot-", ignore_cleanup_errors=True) as home:
        with watching() as watch:
            machines = machines_for(listed(device))
            lot = inspect_folder(
                Path(home), saved.summary, saved.files, images, None, conf, pixel_size, machines, watch
            )
        lot = inspections.adjusted(lot, conf, with_rules, group_by, table, compare, pixel_size)
        inspections.report(lot, out, crops, None)
