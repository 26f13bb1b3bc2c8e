"""The detector's commands: train, resume, runs, evaluate, devices and download-weights."""

from pathlib import Path
from typing import Annotated

import typer

from dsa_review.cli import experiments, models
from dsa_review.cli.console import JsonOption, ProjectArgument, progress_bar, say, show, show_json
from dsa_review.cli.inspections import inspections, predict
from dsa_review.cli.training_options import (
    DeviceOption,
    EpochsOption,
    RecipeOption,
    RunArgument,
    SizeOption,
    WeightsOption,
    WithoutOption,
    watching,
)
from dsa_review.exporting.datasets import OpenTies
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted
from dsa_review.project.project import Project

RulesOption = Annotated[
    bool, typer.Option("--with-rules", help="Apply the project's rules to the predictions.")
]
_DATASET = "final|combined|LABELER"


def register(app: typer.Typer) -> None:
    for command in (train, resume, runs, evaluate, predict, inspections, devices, download_weights):
        app.command()(command)
    models.register(app)
    experiments.register(app)


def train(
    project: ProjectArgument,
    run: Annotated[str, typer.Argument(help="A name for the new run.", show_default=False)],
    dataset: Annotated[str, typer.Option(metavar=_DATASET)] = "final",
    without: WithoutOption = None,
    open_ties: OpenTies = "refuse",
    recipe: RecipeOption = "fast",
    size: SizeOption = "n",
    epochs: EpochsOption = None,
    minutes: Annotated[float | None, typer.Option(help="A budget that the schedule fits itself to.")] = None,
    weights: WeightsOption = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="RUN", help="Train an earlier run further, at its size and briefly.")
    ] = None,
    device: DeviceOption = "auto",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train YOLOv8. Ctrl+C stops and keeps the best weights; a second one cancels."""
    from dsa_review.detector import training
    from dsa_review.detector.recipes import TrainingSettings
    from dsa_review.detector.records import DatasetChoice

    if weights and start_from:
        raise UserError("A training has one start. Give either --weights or --start-from.")
    settings = TrainingSettings(recipe, size, epochs, minutes, weights, seed)
    source = DatasetChoice(dataset, tuple(without or ()), open_ties)
    with watching(stoppable=True) as watch:
        trained = training.train(
            Project.open(project).snapshot(), run, source, settings, device, watch, start_from
        )
    show(f"{trained.describe()}\nWeights: {trained.files.best}")


def resume(project: ProjectArgument, run: RunArgument, device: DeviceOption = "auto") -> None:
    """Go on with a training that was stopped or interrupted."""
    from dsa_review.detector import training

    with watching(stoppable=True) as watch:
        trained = training.resume(Project.open(project).snapshot(), run, device, watch)
    show(f"{trained.describe()}\nWeights: {trained.files.best}")


def runs(
    project: ProjectArgument,
    delete: Annotated[
        str | None, typer.Option(metavar="RUN", help="Delete this run and its weights.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the project's training runs."""
    from dsa_review.detector.runs import delete_run, list_runs, outdated_runs

    opened = Project.open(project).snapshot()
    if delete is not None:
        delete_run(opened, delete)
        say(f"Deleted {delete}.")
    found = list_runs(opened)
    outdated = outdated_runs(opened, found)
    if as_json:
        show_json(
            [
                {"name": run.name, "state": run.state, "outdated": run.name in outdated}
                | {"record": run.record, "outcome": run.outcome}
                for run in found
            ]
        )
        return
    for run in found:
        show(run.describe() + " Its labels have changed since." * (run.name in outdated))
    say(f"{counted(len(found), 'run')}.")


def evaluate(
    project: ProjectArgument,
    run: RunArgument,
    dataset: Annotated[str | None, typer.Option(metavar=_DATASET, help="Default: the run's own.")] = None,
    without: WithoutOption = None,
    open_ties: Annotated[OpenTies | None, typer.Option(help="Default: as the run was trained.")] = None,
    with_rules: RulesOption = False,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also save it as a web page.")] = None,
) -> None:
    """Score a run on the test split."""
    from dsa_review.detector import evaluation
    from dsa_review.detector.records import DatasetChoice
    from dsa_review.detector.runs import open_run

    opened = Project.open(project).snapshot()
    trained = open_run(opened, run)
    own = trained.record.source
    left_out = tuple(without or (() if dataset else own.without))
    source = DatasetChoice(dataset or own.dataset, left_out, open_ties or own.open_ties)
    with watching() as watch:
        result = evaluation.evaluate(opened, trained, source, with_rules, device, watch)
    if as_json:
        show_json(result.summary())
    else:
        show(result.describe())
    for rule in result.skipped_rules:
        say(f"Skipped, since predictions have no labelers: {rule}.")
    for note in result.notes:
        say(note)
    if out:
        from dsa_review.reports.evaluation_report import write_evaluation

        write_evaluation(result, out)


def devices() -> None:
    """List what this computer can train on, the default first."""
    from dsa_review.jobs.devices import find_devices

    found = find_devices()
    for device in found.devices:
        show(f"{device.id}  {device.name}")
    if found.advice:
        say(found.advice)


def download_weights(size: SizeOption = "n") -> None:
    """Fetch the COCO-pretrained weights. No other command uses the network."""
    from dsa_review.detector import weights

    with progress_bar() as progress:
        file = weights.download_weights(size, progress)
    show(f"Saved {file}. Trainings of size {size} now start from it.")
