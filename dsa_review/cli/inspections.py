"""The commands about a lot: predict and inspections."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsa_review.cli.console import ProjectArgument, listed, progress_bar, say, show
from dsa_review.cli.training_options import DevicesOption, RunArgument, SlurmOption, watching
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted, text_table
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot

if TYPE_CHECKING:
    from dsa_review.inspection.store import Inspection

ConfidenceOption = Annotated[float | None, typer.Option(help="Count the boxes of this confidence or more.")]
RulesOption = Annotated[
    bool | None,
    typer.Option("--with-rules/--no-rules", help="Default: with, for a model of the final labels."),
]
GroupOption = Annotated[
    str | None,
    typer.Option(metavar="LEVEL|COLUMN", help="A number of subfolder levels, or a column of the table."),
]
TableOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A CSV or Excel table with a row per folder or image.")
]
CompareOption = Annotated[
    tuple[str, str] | None, typer.Option(metavar="GROUP GROUP", help="Lead with these two.")
]
PixelOption = Annotated[float | None, typer.Option(metavar="NM", help="Default: what the files say.")]
CropsOption = Annotated[bool, typer.Option(help="Show example crops in the report.")]
_PROBLEMS_NAMED = 20


def predict(
    project: ProjectArgument,
    run: RunArgument,
    images: Annotated[Path, typer.Argument(help="The folder of images.", show_default=False)],
    out: Annotated[Path, typer.Argument(help="The folder to write.", show_default=False)],
    name: Annotated[str | None, typer.Option(help="To keep it under. Default: the folder's.")] = None,
    conf: ConfidenceOption = None,
    with_rules: RulesOption = None,
    group_by: GroupOption = None,
    table: TableOption = None,
    compare: CompareOption = None,
    pixel_size: PixelOption = None,
    crops: CropsOption = True,
    device: DevicesOption = "auto",
    slurm: SlurmOption = None,
) -> None:
    """Inspect a folder of images: a report, CSV, COCO and YOLO. Run it again to resume or add images."""
    from dsa_review.detector.runs import open_run
    from dsa_review.inspection.running import inspect_with_run
    from dsa_review.jobs.devices import machines_for
    from dsa_review.reports.lot_files import check_destination

    snapshot = Project.open(project).snapshot()
    trained = open_run(snapshot, run)
    check_destination(out, images, snapshot)
    with watching() as watch:
        inspection = inspect_with_run(
            snapshot, trained, images, name, conf, pixel_size, machines_for(listed(device), slurm), watch
        )
    # The same command gives the same result, whatever was chosen for this lot in between.
    model = inspection.record.model
    usual = inspection.changed(
        confidence=model.confidence, with_rules=model.with_rules, group_by=0, compared=()
    )
    report(adjusted(usual, conf, with_rules, group_by, table, compare, pixel_size), out, crops, snapshot)


def inspections(
    project: ProjectArgument,
    name: Annotated[str | None, typer.Argument(help="Show this one's result.")] = None,
    out: Annotated[Path | None, typer.Argument(help="Also write it to this folder.")] = None,
    conf: ConfidenceOption = None,
    with_rules: RulesOption = None,
    group_by: GroupOption = None,
    table: TableOption = None,
    compare: CompareOption = None,
    pixel_size: PixelOption = None,
    crops: CropsOption = True,
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Give it another name.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it, with its corrections.")] = False,
) -> None:
    """List the kept inspections, or count one anew. Options change it for good, and nothing is predicted."""
    from dsa_review.inspection import store

    snapshot = Project.open(project).snapshot()
    if name is None:
        if delete or rename:
            raise UserError("Name the inspection first.")
        records = store.list_inspections(store.inspections_folder(snapshot))
        for own, record in records.items():
            show(f"{own}: {record.model.name} on {record.image_root}, {record.created[:10]}.")
        say(f"{counted(len(records), 'inspection')}.")
    elif rename:
        store.rename_inspection(snapshot, name, rename)
    elif delete:
        store.delete_inspection(snapshot, name)
        say(f"Deleted {name}.")
    else:
        inspection = store.open_inspection(snapshot, name)
        report(
            adjusted(inspection, conf, with_rules, group_by, table, compare, pixel_size),
            out,
            crops,
            snapshot,
        )


def adjusted(
    inspection: Inspection,
    confidence: float | None,
    with_rules: bool | None,
    group_by: str | None,
    table: Path | None,
    compared: tuple[str, str] | None,
    pixel_nm: float | None,
) -> Inspection:
    inspection = inspection.with_table(table) if table else inspection
    is_level = group_by and group_by.isdecimal() and group_by not in inspection.record.table
    given = {
        "confidence": confidence,
        "with_rules": with_rules,
        "group_by": int(group_by) if group_by and is_level else group_by,
        "compared": compared,
        "pixel_nm": pixel_nm,
    }
    changes = {key: value for key, value in given.items() if value is not None}
    return inspection.changed(**changes) if changes else inspection


def report(inspection: Inspection, out: Path | None, crops: bool, snapshot: Snapshot | None) -> None:
    from dsa_review.inspection.figures import LotFigures
    from dsa_review.reports import defectivity
    from dsa_review.reports.lot_files import save_lot

    lot = LotFigures(inspection)
    if out:
        with progress_bar() as progress:
            saved = save_lot(lot, out, crops, progress, snapshot)
    show("\n".join([defectivity.headline(lot), *defectivity.findings(lot)]))
    for table, _ in (defectivity.group_table(lot), defectivity.class_table(lot)):
        show(f"\n{text_table([table.header, *table.rows])}")
    if out:
        show(f"\n{saved}")
    for line in defectivity.cautions(lot):
        say(line)
    for problem in inspection.not_judged[:_PROBLEMS_NAMED]:
        say(f"Left out {problem.file}: {problem.message}")
