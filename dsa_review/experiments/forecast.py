"""How long trainings will take, from a few steps timed on the device."""

from collections.abc import Sequence

from dsa_review.detector.recipes import PREDICTION_COST, VALIDATION_FRAMES
from dsa_review.experiments.series import Order
from dsa_review.jobs.dispatch import Machines, Watch, Work, dispatch
from dsa_review.jobs.protocol import Event, Pace, Rehearse
from dsa_review.model.errors import Progress

_START_SECONDS = 5


def forecast(orders: Sequence[Order], machines: Machines, progress: Progress) -> float:
    """Seconds for all of them. The paper's recipe may end sooner, when it stops improving."""
    if not orders:
        return 0
    timed = {one.record.settings.size: one.record.plan for one in orders if one.record.plan.epochs}
    events: list[Event] = []
    if timed:
        tasks = tuple(Rehearse(size, plan.width, plan.height, plan.batch) for size, plan in timed.items())
        dispatch([Work("Timing", tasks)], Machines(machines.devices[:1]), Watch(progress, events.append))
    paces = dict(
        zip(timed, (event.seconds_per_pixel for event in events if isinstance(event, Pace)), strict=True)
    )
    lanes = [0.0] * (len(orders) if machines.cluster else len(machines.devices))
    for one in orders:
        lanes[lanes.index(min(lanes))] += _seconds(one, paces.get(one.record.settings.size, 0))
    return max(lanes)


def _seconds(order: Order, pace: float) -> float:
    plan, minutes = order.record.plan, order.record.settings.minutes
    history = order.files.read_outcome().history
    limits = [60 * minutes - (history[-1].seconds if history else 0)] if minutes else []
    if plan.epochs:
        epochs = plan.epochs - len(history)
        validated = min(order.record.split["val"], VALIDATION_FRAMES) * (1 + epochs / plan.validate_every)
        predicted = (validated + len(order.predict.images)) * plan.frame_side**2 * PREDICTION_COST
        limits.append(_START_SECONDS + pace * (epochs * plan.samples * plan.width * plan.height + predicted))
    return max(min(limits), _START_SECONDS)
