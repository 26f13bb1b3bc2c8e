"""The commands that train several models: study, audit and label-once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from dsa_review.cli.console import JsonOption, ProjectArgument, listed, say, show, show_json
from dsa_review.cli.training_options import (
    DevicesOption,
    EpochsOption,
    RecipeOption,
    SizeOption,
    SlurmOption,
    WeightsOption,
    watching,
)
from dsa_review.exporting.datasets import OpenTies
from dsa_review.model.errors import UserError
from dsa_review.model.names import name_key
from dsa_review.project.project import Project
from dsa_review.reports.overview import doubts_text

if TYPE_CHECKING:
    from dsa_review.detector.recipes import Size

TotalMinutesOption = Annotated[float | None, typer.Option(help="A budget for all the models together.")]


def register(app: typer.Typer) -> None:
    for command in (study, audit, label_once):
        app.command()(command)


def study(
    project: ProjectArgument,
    sizes: Annotated[
        str, typer.Option(metavar="n,s,m,l,x", help="The results are averaged over these.")
    ] = "n",
    without: Annotated[
        list[str] | None, typer.Option(metavar="PARTITION", help="Also train and test on final without it.")
    ] = None,
    open_ties: OpenTies = "refuse",
    recipe: RecipeOption = "fast",
    epochs: EpochsOption = None,
    minutes: Annotated[float | None, typer.Option(help="A budget for each model.")] = None,
    weights: WeightsOption = None,
    device: DevicesOption = "auto",
    slurm: SlurmOption = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save every figure here.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say how long it would take.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Train on each labeler, on combined and on final, and test each on all. Run it again to resume."""
    from dsa_review.detector.recipes import TrainingSettings
    from dsa_review.experiments.study import Design, estimate_study, run_study
    from dsa_review.experiments.study_tables import check_csv_place, study_csv, study_text
    from dsa_review.formats.whole_file import write_whole
    from dsa_review.jobs.devices import machines_for

    settings = TrainingSettings(recipe, "n", epochs, minutes, weights)
    design = Design(settings, cast("tuple[Size, ...]", listed(sizes)), tuple(without or ()), open_ties)
    opened = Project.open(project).snapshot()
    if csv:
        check_csv_place(csv)
    machines = machines_for(listed(device), slurm)
    with watching() as watch:
        (show if estimate else say)(estimate_study(opened, design, machines, watch.progress).describe())
        if estimate:
            return
        result = run_study(opened, design, machines, watch)
    if as_json:
        show_json(result)
    else:
        show(study_text(result))
    for note in result.notes:
        say(note)
    if csv:
        write_whole(csv, study_csv(result))


def audit(
    project: ProjectArgument,
    minutes: TotalMinutesOption = None,
    epochs: EpochsOption = None,
    folds: int = 3,
    size: SizeOption = "n",
    weights: WeightsOption = None,
    device: DevicesOption = "auto",
    slurm: SlurmOption = None,
) -> None:
    """Look for label errors. Fills the queues false, misclassified and missed, and changes no label."""
    from dsa_review.detector.recipes import TrainingSettings
    from dsa_review.experiments.audit import audit as run_audit
    from dsa_review.jobs.devices import machines_for

    opened, settings = Project.open(project), TrainingSettings("fast", size, epochs, minutes, weights)
    with watching() as watch:
        result = run_audit(opened.snapshot(), settings, folds, machines_for(listed(device), slurm), watch)
    opened.store_examination(result.examination)
    show(doubts_text(opened.queues))
    for note in (
        *result.examination.notes,
        "List them with `dsa-review queue PROJECT --kind false|misclassified|missed`.",
    ):
        say(note)


def label_once(
    project: ProjectArgument,
    minutes: TotalMinutesOption = None,
    epochs: EpochsOption = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="LABELER", help="Use this one's model despite a warning.")
    ] = None,
    size: SizeOption = "n",
    weights: WeightsOption = None,
    device: DevicesOption = "auto",
    slurm: SlurmOption = None,
) -> None:
    """Let a model of each labeler stand in on the training images that the labeler did not see."""
    from dsa_review.detector.recipes import TrainingSettings
    from dsa_review.experiments.label_once import adopt, make_stand_ins
    from dsa_review.jobs.devices import machines_for

    opened, settings = Project.open(project), TrainingSettings("fast", size, epochs, minutes, weights)
    known = [labeler.name for labeler in opened.labelers if not labeler.is_model]
    if unknown := [name for name in include or () if name_key(name) not in map(name_key, known)]:
        raise UserError(f"There is no labeler called {unknown[0]}. The project has {', '.join(known)}.")
    with watching() as watch:
        stand_ins = make_stand_ins(opened.snapshot(), settings, machines_for(listed(device), slurm), watch)
    for line in (*(one.describe() for one in stand_ins), *adopt(opened, stand_ins, include or ())):
        show(line)
    if any(one.labeler and not one.recommended for one in stand_ins):
        say("A model with a warning is left out, unless you name its labeler with --include.")
