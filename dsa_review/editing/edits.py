"""What the expert can do to boxes. Each function is one act, which one undo takes back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import with_proposed
from dsa_review.editing.editor import VERDICTS, BoxRef, Editor
from dsa_review.model.boxes import Corners
from dsa_review.model.decisions import Decision
from dsa_review.model.errors import Progress, UserError, no_progress
from dsa_review.model.names import name_key
from dsa_review.model.wording import counted
from dsa_review.project.items import (
    ACCEPT,
    JOIN,
    KINDS,
    REJECT,
    SURE,
    Item,
    id_text,
    rule_id,
    unreviewed_item,
)
from dsa_review.project.project import Project
from dsa_review.project.snapshot import Snapshot
from dsa_review.project.states import ImageState, image_states

_ABOUT_THE_FINAL_BOX = ("lone", "stray", "near_miss", "false", "misclassified")


def ref_of(item: Item) -> BoxRef:
    return BoxRef(item.image_index, item.box_id, item.kind in _ABOUT_THE_FINAL_BOX)


def decide(project: Project, answers: Sequence[tuple[Item, str]]) -> None:
    """Answer queue items with a class, REJECT, JOIN for a near miss, or ACCEPT for a rule or an image.

    All answers are saved, or none. A rejected rule joins the list switched off, and is not proposed again.
    """
    given = {item.id: answer for item, answer in answers}
    if twice := [item.id for item, answer in answers if answer != given[item.id]]:
        raise UserError(f"{twice[0]} has two different answers. Nothing was saved.")
    about_boxes, changes = [(item, answer) for item, answer in answers if item.kind != "rule"], {}
    if len(about_boxes) < len(answers):
        changes["rules"] = with_proposed(project.settings.rules, _answered_rules(project.snapshot(), given))
    if answers:
        first = "Mark an image done" if answers[0][0].kind == "unreviewed" else f"Answer {answers[0][1]}"
        title = first if len(answers) == 1 else f"{len(answers)} answers"
        project.record(title, decisions_for(project, about_boxes), False, **changes)


def accept(project: Project, sure: float = SURE, progress: Progress = no_progress) -> list[Item]:
    """Take every suggestion about a box that is at least so sure, as one act of a model. Return the items."""
    if not 0 <= sure <= 1:
        raise UserError(
            f"A confidence lies between 0 and 1, such as 0.9, and {sure:g} does not. Nothing was saved."
        )
    project.prepare(progress)
    if items := project.queues.sure(sure):
        project.record(accept_title(len(items)), accepted(project.snapshot(), items, progress))
    return items


def accepted(snapshot: Snapshot, items: Sequence[Item], progress: Progress = no_progress) -> list[Decision]:
    """Work out what `accept` records for these items."""
    return decisions_for(snapshot, [(item, item.suggestion) for item in items], progress, by_model=True)


def accept_title(count: int) -> str:
    return f"Accept {counted(count, 'suggestion')} of the model"


def _answered_rules(snapshot: Snapshot, given: Mapping[str, str]) -> Iterator[Rule]:
    for proposal in snapshot.proposals:
        if (answer := given.get(rule_id(proposal.rule))) is not None:
            if name_key(answer) not in (ACCEPT, REJECT):
                raise UserError(f"A proposed rule is answered with {ACCEPT} or {REJECT}. Nothing was saved.")
            yield replace(proposal.rule, enabled=name_key(answer) == ACCEPT)


def decisions_for(
    project: Project | Snapshot,
    answers: Sequence[tuple[Item, str]],
    progress: Progress = no_progress,
    by_model: bool = False,
) -> list[Decision]:
    """Work out what `decide` records for items about boxes. Given a snapshot, any thread may do this."""
    latest = {item.id: (item, given) for item, given in answers}.values()
    editors: dict[int, Editor] = {}
    decisions: list[Decision] = []
    for done, (item, given) in enumerate(sorted(latest, key=lambda answer: answer[0].image_index)):
        progress("Deciding", done, len(latest))
        if item.image_index not in editors:
            editors = {item.image_index: Editor(project, item.image_index)}
        editor = editors[item.image_index]
        editor.stamp, editor.decisions = {"queue": item.kind, "item": int(item.id, 16)}, decisions
        follows = item.advised and name_key(given) == name_key(item.suggestion)
        editor.stamp |= {"by_model": by_model, "prompted": follows and not by_model}
        if item.kind == "unreviewed":
            if name_key(given) != ACCEPT:
                raise UserError(
                    f"An image is answered with {ACCEPT}, which marks it done. Nothing was saved."
                )
            editor.add("done", box=item.box)
            continue
        answer = _answer(project, given, item)
        if not item.box_id:
            # Rejecting the boxes of a stale decision keeps them out, should they come back.
            stale = [
                one.decision
                for one in editor.clusters.placed_decisions
                if id_text(one.decision.id) == item.id
            ]
            replaces = tuple(one.id for one in stale)
            if stale and answer is None:
                editor.add("reject", box=item.box, boxes=stale[0].boxes, replaces=replaces)
            else:
                editor.add("dismiss", box=item.box, replaces=replaces)
            if answer is not None:
                editor.draw(item.box, answer)
        elif given == JOIN and item.partner:
            editor.join([*editor.rows(ref_of(item)), *editor.rows(BoxRef(item.image_index, item.partner))])
        else:
            editor.settle(
                editor.rows(ref_of(item)), answer, firm=item.kind == "misclassified" and not by_model
            )
    return decisions


def items_by_id(project: Project, ids: Sequence[str]) -> list[Item]:
    """The items with these ids. One that has left its queue, or was decided before, can still be answered."""
    wanted = {text.strip().lower() for text in ids}
    found = {item.id: item for kind in reversed(KINDS) for item in project.queues[kind] if item.id in wanted}
    for text in wanted - found.keys():
        with suppress(ValueError, OverflowError, IndexError):
            box = project.evidence.boxes[project.evidence.boxes.id == np.int64(int(text, 16))]
            image, box_id = int(box.image[0]), int(box.id[0])
            path = project.images[image].path
            found[text] = Item(id_text(box_id), "tie", path, image, box.corners(0), {}, "", 0, box_id)
    if unknown := sorted(wanted - found.keys()):
        raise UserError(f"No item has the id {unknown[0]}. `dsa-review queue` lists them. Nothing was saved.")
    return [found[text.strip().lower()] for text in ids]


def mark_done(project: Project, images: Sequence[int]) -> None:
    """Say that the final boxes of these images are complete. An image without any is then clean."""
    snapshot = project.snapshot()
    waiting = [
        image for image in images if image_states(snapshot, range(image, image + 1))[0] != ImageState.DONE
    ]
    decide(project, [(unreviewed_item(snapshot.images[image], image, 0, 0), ACCEPT) for image in waiting])


def image_named(project: Project, path: str) -> int:
    """Find an image by its path under the image folder."""
    if (image := project.index_of.get(path.replace("\\", "/"))) is None:
        raise UserError(f"There is no image {path}. Give its path, such as {project.images[0].path}.")
    return image


def reclassify(project: Project, refs: Sequence[BoxRef], label: str) -> None:
    """Give boxes a class that no rule may change. An open tie is simply answered."""
    label = _class_named(project, label)
    decisions = []
    for ref in refs:
        editor = Editor(project, ref.image)
        rows = editor.rows(ref)
        editor.settle(rows, label, firm=not editor.clusters.ties[rows].any())
        decisions += editor.decisions
    project.record(f"Change to {label}", decisions)


def reject(project: Project, refs: Sequence[BoxRef]) -> None:
    decisions = []
    for ref in refs:
        editor = Editor(project, ref.image)
        editor.settle(editor.rows(ref), None)
        decisions += editor.decisions
    project.record("Reject", decisions)


def restore(project: Project, refs: Sequence[BoxRef]) -> None:
    """Bring back boxes that were rejected, set aside or removed by a rule."""
    decisions = []
    for ref in refs:
        editor = Editor(project, ref.image)
        editor.restore(editor.rows(ref))
        decisions += editor.decisions
    if not decisions:
        raise UserError("Nothing to restore: that box is not rejected, set aside or removed.")
    project.record("Restore", decisions)


def draw(project: Project, image: int, box: Corners, label: str) -> BoxRef:
    editor = Editor(project, image)
    box_id = editor.draw(box, _class_named(project, label))
    project.record("Draw a box", editor.decisions)
    return BoxRef(image, box_id)


def move(project: Project, ref: BoxRef, box: Corners) -> None:
    """Move or resize. No rule changes the box after that."""
    editor = Editor(project, ref.image)
    editor.move(editor.rows(ref), box)
    project.record("Move a box", editor.decisions)


def split(project: Project, ref: BoxRef, box_ids: Collection[int] = ()) -> None:
    """Take these members out into a cluster of their own. With none named, every member stands alone."""
    editor = Editor(project, ref.image)
    rows = editor.rows(ref._replace(merged=False))
    members = editor.box_ids(rows)
    leaving = tuple(box for box in members if box in box_ids)
    groups = (
        [leaving, tuple(box for box in members if box not in box_ids)]
        if box_ids
        else [(box,) for box in members]
    )
    if len(groups) < 2 or not all(groups):
        raise UserError("Nothing to split: choose a cluster of several boxes, and leave at least one in it.")
    for group in groups:
        editor.add("group", rows, boxes=group, replaces=editor.earlier(rows, ("group", "move")))
    # What was said of the whole still holds for each part.
    for verdict in editor.made(rows, VERDICTS):
        for group in groups:
            editor.add(
                verdict.kind,
                rows,
                boxes=group,
                label=verdict.label,
                firm=verdict.firm,
                replaces=(verdict.id,),
            )
    project.record("Split a cluster", editor.decisions)


def join(project: Project, refs: Sequence[BoxRef]) -> None:
    if len({ref.image for ref in refs}) != 1:
        raise UserError("Choose two clusters on one image to join.")
    editor = Editor(project, refs[0].image)
    editor.join([row for ref in refs for row in editor.rows(ref._replace(merged=False))])
    project.record("Join clusters", editor.decisions)


def except_from(project: Project, ref: BoxRef, rule: str, excepted: bool = True) -> None:
    """Make one rule leave this box alone, or apply to it again."""
    editor = Editor(project, ref.image)
    rows = editor.rows(ref)
    if excepted:
        for row in rows:
            editor.add("except", [row], rule=rule)
    else:
        earlier = tuple(made.id for made in editor.made(rows, ("except",)) if made.rule == rule)
        editor.add("dismiss", rows, replaces=earlier)
    project.record("Except from a rule" if excepted else "End an exception", editor.decisions)


def notes_on(project: Project, ref: BoxRef) -> list[Decision]:
    editor = Editor(project, ref.image)
    ids = set(editor.box_ids(editor.rows(ref)))
    made = project.snapshot().decisions.get(ref.image, ())
    return [one for one in made if one.kind == "note" and not ids.isdisjoint(one.boxes)]


def write_note(project: Project, ref: BoxRef, text: str) -> None:
    """Replace the note on a box. An empty text removes it."""
    editor, earlier, text = Editor(project, ref.image), notes_on(project, ref), text.strip()
    if text != " ".join(one.text for one in earlier):
        editor.add(
            "note" if text else "dismiss",
            editor.rows(ref),
            text=text,
            replaces=tuple(one.id for one in earlier),
        )
        project.record("Write a note" if text else "Remove a note", editor.decisions)


def _answer(project: Project | Snapshot, given: str, item: Item) -> str | None:
    """A class in the project's spelling, JOIN itself, or None to reject."""
    if given == REJECT:
        return None
    if given == JOIN and item.partner:
        return JOIN
    is_class = any(name_key(name) == name_key(given) for name in project.settings.classes)
    return None if name_key(given) == REJECT and not is_class else _class_named(project, given)


def _class_named(project: Project | Snapshot, given: str) -> str:
    for name in project.settings.classes:
        if name_key(name) == name_key(given):
            return name
    raise UserError(
        f"{given!r} is not a class here. Use {', '.join(project.settings.classes)} or {REJECT}. "
        "Nothing was saved."
    )
