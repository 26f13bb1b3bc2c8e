"""A project's figures at a glance."""

from collections import Counter
from typing import Any

import numpy as np

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.rule_preview import unknown_names
from dsa_review.importing.problems import all_problems
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.wording import counted
from dsa_review.project.items import KINDS
from dsa_review.project.project import Project
from dsa_review.project.questions import IMPORT, open_questions
from dsa_review.project.states import ImageState


def status(project: Project, progress: Progress = no_progress) -> dict[str, Any]:
    project.prepare(progress)
    evidence, queues, settings = project.evidence, project.queues, project.settings
    drew = evidence.boxes.labeler[queues.within[evidence.boxes.image]]
    saw = evidence.witnesses(np.flatnonzero(queues.within))[1]
    boxes, records = (np.bincount(one, minlength=len(evidence.labelers)).tolist() for one in (drew, saw))
    states = np.bincount(queues.states[queues.within], minlength=len(ImageState)).tolist()
    return {
        "images": sum(states),
        "states": {state.name.lower(): states[state] for state in ImageState},
        "batches": dict(Counter(image.batch for image in project.images)),
        "simulated": project.contents.catalog.simulated,
        "classes": list(project.classes),
        "stray_classes": list(evidence.names[evidence.class_count :]),
        "labelers": {
            one.name: {
                "boxes": boxes[number],
                "images": records[number],
                "format": one.format,
                "model": one.is_model,
            }
            for number, one in enumerate(project.labelers)
        },
        "method": settings.method,
        "rules": [sentence(rule) for rule in settings.rules if rule.enabled],
        "rule_notes": rule_notes(project),
        "combined": int(queues.combined.sum()),
        "final": int(queues.final.sum()),
        "open_ties": len(queues["tie"]),
        "set_aside": int(queues.set_aside.sum()),
        "queues": {IMPORT: len(open_questions(project.contents))}
        | {kind: len(queues[kind]) for kind in KINDS},
        "errors_left": None if (errors := queues.errors_left) is None else round(errors, 1),
        "decisions": sum(map(len, project.snapshot().decisions.values())),
        "problems": [
            {"file": problem.file, "message": problem.message, "image": problem.image, "kind": problem.kind}
            for problem in all_problems(project.snapshot(), progress)
        ],
    }


def omission_notes(project: Project) -> list[str]:
    return [
        f"{name}'s tool leaves out images without boxes, so {name} counts as having found nothing on "
        f"{counted(count, 'image')} that others marked. To undo that: `set --only-recorded {name}`."
        for name, count in project.evidence.silently_checked.items()
    ]


def rule_notes(project: Project) -> list[str]:
    return [
        f"Rule {number} names {', '.join(unknown)}, which this project does not have."
        for number, rule in enumerate(project.settings.rules, 1)
        if rule.enabled and (unknown := unknown_names(project.snapshot(), rule))
    ]
