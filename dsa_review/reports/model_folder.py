"""Saving a run as one folder to hand on: its weights, an ONNX file, and a card that describes it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.detector.evaluation import evaluate
from dsa_review.detector.recipes import SCRATCH, STRIDE, Plan
from dsa_review.detector.records import DatasetChoice, RunFiles, RunRecord
from dsa_review.detector.runs import Run, seen_digests
from dsa_review.formats.files import digest
from dsa_review.formats.folder_writer import Output, check_folder, write_folder
from dsa_review.inspection.models import summarize
from dsa_review.inspection.records import ModelSummary
from dsa_review.inspection.saved_models import SUMMARY_FILE
from dsa_review.jobs.dispatch import UNWATCHED, Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Log, WriteOnnx
from dsa_review.model.errors import UserError
from dsa_review.model.wording import counted
from dsa_review.project.snapshot import Snapshot
from dsa_review.reports.pages import ReportTable, Section, render

CARD, ONNX_FILE = "card.html", "model.onnx"
_LICENCE = (
    "The network is Ultralytics' YOLOv8, and Ultralytics holds trained models to be under its licence, the "
    "GNU Affero General Public License 3.0 (AGPL-3.0), as is DSA Review. This folder holds no image, "
    "no label and no file name of the training data."
)


def save_model(
    snapshot: Snapshot, run: Run, out: Path, device: str = "auto", watch: Watch = UNWATCHED
) -> str:
    """Write the whole folder or nothing, and say what was written."""
    names = RunFiles(Path())
    lot = [digest(run.files.best.read_bytes())] if run.has_weights else []
    output = Output("model", lot, snapshot.image_root, snapshot.contents.label_sources)
    wanted = [names.best.name, names.record.name, names.outcome.name, SUMMARY_FILE, ONNX_FILE, CARD]
    check_folder(out, wanted, output)
    summary = summarize(snapshot, run, device, watch)
    scores = _scores(snapshot, run, summary, device, watch)
    with TemporaryDirectory(prefix="dsa-review-model-") as scratch:
        weights_file, onnx_file = Path(scratch, names.best), Path(scratch, ONNX_FILE)
        task = WriteOnnx(str(run.files.folder), run.record.classes, str(weights_file), str(onnx_file))
        dispatch([Work(run.name, (task,))], Machines(("cpu",)), watch)
        weights, onnx = weights_file.read_bytes(), onnx_file.read_bytes()
    record = _without_private_names(run)
    sections = [
        _use(record, summary),
        scores,
        _data(run, summary),
        _frames(record.plan, any(run.outcome.site_limits)),
        Section("Licence", [_LICENCE]),
    ]
    parts = record, run.outcome, replace(summary, weights=digest(weights))
    texts = (msgspec.json.format(msgspec.json.encode(part)) for part in parts)
    card = render("sections.html", title=f"Model card: {run.name}", sections=sections)
    write_folder(out, dict(zip(wanted, (weights, *texts, onnx, card), strict=True)), watch.progress, output)
    return f"Saved {run.name} to {out}. Its {CARD} says what it is and how to use it."


def _without_private_names(run: Run) -> RunRecord:
    settings = replace(run.record.settings, weights=Path(run.record.settings.weights or SCRATCH).name)
    seen = tuple(sorted(seen_digests(run)))
    return replace(run.record, source=DatasetChoice(), settings=settings, class_keys=(), also_seen=seen)


def _use(record: RunRecord, summary: ModelSummary) -> Section:
    rules = "; ".join(map(sentence, summary.rules))
    when = "apply to its boxes" if summary.with_rules else "apply only on request"
    return Section(
        "What it finds",
        [
            f"A YOLOv8{record.settings.size} detector of {', '.join(record.classes)}, numbered from 0 in "
            f"that order. Count its boxes from a confidence of {summary.confidence:g}, the threshold with "
            "the best F1 on the validation images.",
            f"These rules {when}: {rules}." if rules else "No rules apply to its boxes.",
            "Add this folder on a project's Train page, or run: dsa-review predict-with FOLDER IMAGES OUT",
        ],
    )


def _scores(snapshot: Snapshot, run: Run, summary: ModelSummary, device: str, watch: Watch) -> Section:
    if not summary.test_images:
        return Section("Test scores", ["None: the project has no test images that the model has not seen."])
    source = replace(run.record.source, open_ties="suggested")
    try:
        scored = evaluate(snapshot, run, source, summary.with_rules, device, watch)
    except (
        UserError
    ) as error:  # Such as a missing test image, which must not keep the model from being saved.
        if watch.on_event:
            watch.on_event(Log(f"The card has no test scores. {error}"))
        return Section("Test scores", ["None: the model could not be scored when it was saved."])
    header, *rows = scored.table()
    reading = (
        f"On {counted(scored.scores.images, 'image')} that it has not seen. AP runs from 0 to 1, where 1 is "
        "perfect. In brackets, 95 % intervals over the images."
    )
    return Section("Test scores", [" ".join([reading, *scored.notes])], [ReportTable("", header, rows)])


def _data(run: Run, summary: ModelSummary) -> Section:
    record, start = run.record, Path(run.record.settings.weights or SCRATCH).name
    start = f"the run {record.start_run}" if record.start_run else "scratch" if start == SCRATCH else start
    labels = {"final": "final labels", "combined": "combined labels"}.get(
        record.source.dataset, "one labeler's labels"
    )
    versions = ", ".join(f"{name} {version}" for name, version in run.outcome.versions.items())
    text = (
        f"Trained from {start} with the recipe {record.settings.recipe}, for "
        f"{counted(len(run.outcome.history), 'epoch')}, on {counted(record.split['train'], 'image')}, and "
        f"validated on {record.split['val']:,} more. Made with {versions}."
    )
    if record.added:
        return Section("Data", [text, "It was trained in another project than the one that scored it."])
    return Section("Data", [f"{text} It learnt the {labels} of a project, on {record.created[:10]}."])


def _frames(plan: Plan, checks_sites: bool) -> Section:
    known, steps = plan.appearance, ["Cut off the data bar, and stretch a deep image to 8 bits."]
    if known and known.pitch:
        steps.append(f"Scale the frame so that the lattice's pitch is {known.pitch * plan.scale:.1f} px.")
    elif known and known.pixel_nm:
        steps.append(f"Scale the frame so that a pixel is {known.pixel_nm / plan.scale:.4g} nm.")
    else:
        steps.append(f"Take frames at the training magnification, and scale them by {plan.scale:g}.")
    if known:
        level, spread = (
            " to ".join(dict.fromkeys(f"{end:.0f}" for end in one)) for one in (known.level, known.spread)
        )
        steps.append(
            f"Shift and stretch the grey values so that their median is {level}, and the 5th and 95th "
            f"percentiles lie {spread} apart."
        )
    kinds = " or ".join(sorted({one.kind for one in known.patterns})) if known and known.on_lattice else ""
    return Section(
        "Scale and preprocessing",
        [
            f"DSA Review does this by itself, and another program must do the same. {' '.join(steps)}",
            *[f"It knows only frames with a {kinds} lattice, and DSA Review lists any other as not judged."]
            * bool(kinds),
            *["It also lowers the score of a box in which it measures no failed site."] * checks_sites,
            f"{ONNX_FILE} takes RGB from 0 to 1, shape (1, 3, height, width), with sides that are "
            f"multiples of {STRIDE}. For each cell it gives a box's centre, width and height in pixels, "
            "and a score per class. Suppress overlaps at IoU 0.7. Ultralytics loads it, and best.pt, as "
            f"they are: for frames like the training ones, give it imgsz={plan.frame_side}.",
        ],
    )
