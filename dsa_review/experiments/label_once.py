"""Label once (the paper's Figure 10): a model of each labeler stands in where they did not look."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.recipes import TrainingSettings
from dsa_review.detector.records import DatasetChoice
from dsa_review.detector.runs import Run, runs_folder
from dsa_review.detector.sources import dataset_of, project_images
from dsa_review.detector.tables import confident, not_in, on_images_of
from dsa_review.experiments.holdout import with_own_validation
from dsa_review.experiments.series import Order, discard_others, fulfil, order, share_of
from dsa_review.importing.proposals import as_labeler
from dsa_review.importing.updates import Change, apply_change, plan_change
from dsa_review.jobs.dispatch import ONE_DEVICE, UNWATCHED, Machines, Watch
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.model.wording import boxes_on_images
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot

LEAST_MAP = 0.7
"""In the paper's Table 2, labelers A and B are above it and C is below."""
_EPOCHS = 20
_LEAST_CONFIDENCE = 0.25
_HOLD_OUT_ONE_IN = 5
_FEWEST_IMAGES = 5


@dataclass(frozen=True, eq=False)
class StandIn:
    """A model that can vote for one person on the training images that they did not see."""

    person: str
    labeler: Labeler | None
    """The model's scored boxes on the training images that the person did not see. None without a model."""
    map50: float | None
    """On the person's own labels that were held out from the model."""
    warning: str = ""
    """Why it is left out unless the expert insists."""

    @property
    def recommended(self) -> bool:
        return not self.warning

    def describe(self) -> str:
        if self.labeler is None:
            return f"{self.person}: {self.warning}"
        made = boxes_on_images(len(self.labeler.boxes), len(self.labeler.images))
        return f"{self.person}: mAP@0.5 {self.map50:.3f} on held-out labels, {made}. {self.warning}".strip()


def make_stand_ins(
    snapshot: Snapshot,
    settings: TrainingSettings | None = None,
    machines: Machines = ONE_DEVICE,
    watch: Watch = UNWATCHED,
) -> list[StandIn]:
    """Train a model of each labeler and let it predict, within the training split.

    `settings.minutes` is for all the models together.
    """
    people = {
        labeler.name: dataset_of(snapshot, DatasetChoice(labeler.name)).split("train")
        for labeler in snapshot.labelers
        if not labeler.is_model
    }
    images = project_images(snapshot).split("train")
    stand_ins, needed = [], {}
    for person, own in people.items():
        if len(own.images) == len(images.images):
            stand_ins.append(StandIn(person, None, None, "Saw every training image, so needs no stand-in."))
        elif len(np.unique(own.boxes.image)) < _FEWEST_IMAGES:
            warning = f"Has boxes on fewer than {_FEWEST_IMAGES} training images, too few to learn from."
            stand_ins.append(StandIn(person, None, None, warning))
        else:
            needed[person] = with_own_validation(own, _HOLD_OUT_ONE_IN)
    if not needed:
        raise UserError(f"No labeler can have a stand-in. {stand_ins[0].describe() if stand_ins else ''}")
    parent = runs_folder(snapshot) / ".label-once"
    each = share_of(settings or TrainingSettings(), len(needed), machines, _EPOCHS)
    orders = [
        order(
            parent, f"model of {person}", own, DatasetChoice(person), each, not_in(images, own.split("train"))
        )
        for person, own in needed.items()
    ]
    runs = fulfil(snapshot, orders, machines, watch)
    discard_others(parent, orders)
    stand_ins += [_stand_in(snapshot, one, run, watch) for one, run in zip(orders, runs, strict=True)]
    return sorted(stand_ins, key=lambda stand_in: stand_in.person)


def adopt(
    project: Project, stand_ins: Sequence[StandIn], despite_warning: Collection[str] = ()
) -> tuple[str, ...]:
    """Plan the adoption, apply it, and return what changed."""
    project.refresh()
    change = plan_adoption(project.snapshot(), stand_ins, despite_warning)
    if change.lines:
        apply_change(project, change)
    return change.lines


def plan_adoption(
    snapshot: Snapshot,
    stand_ins: Sequence[StandIn],
    despite_warning: Collection[str],
    progress: Progress = no_progress,
) -> Change:
    """Plan to replace the project's stand-ins with the recommended ones and those of the people named."""
    insisted = set(map(name_key, despite_warning))
    ready = [
        one.labeler
        for one in stand_ins
        if one.labeler and (one.recommended or name_key(one.person) in insisted)
    ]
    earlier = {_model_name(one.person) for one in stand_ins} - {labeler.name for labeler in ready}
    remove = [labeler.name for labeler in snapshot.labelers if labeler.is_model and labeler.name in earlier]
    return plan_change(snapshot, remove=remove, ready=ready, progress=progress)


def _model_name(person: str) -> str:
    return f"{person} (model)"


def _stand_in(snapshot: Snapshot, one: Order, run: Run, watch: Watch) -> StandIn:
    person, held_out = one.record.source.dataset, one.dataset.split("val")
    predictions = predictions_on(run, one.predict, watch=watch)
    checked = on_images_of(held_out, predictions)
    truth = on_images_of(checked, held_out)
    quality = average_precisions(checked.boxes, truth.boxes, len(truth.images), len(truth.classes)).map50
    warning = (
        ""
        if quality >= LEAST_MAP
        else f"That is below {LEAST_MAP}: the labels are inconsistent or too few, or training was too short."
    )
    unseen = confident(not_in(predictions, one.dataset), max(run.outcome.confidence, _LEAST_CONFIDENCE))
    return StandIn(person, as_labeler(_model_name(person), unseen, snapshot.settings), quality, warning)
