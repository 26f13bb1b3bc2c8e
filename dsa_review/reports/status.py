"""A project's figures at a glance."""

from typing import Any

import numpy as np

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.rule_preview import unknown_names
from dsa_review.importing.problems import all_problems
from dsa_review.model.errors import Progress, no_progress
from dsa_review.project.project import Project


def status(project: Project, progress: Progress = no_progress) -> dict[str, Any]:
    project.prepare(progress)
    evidence, queues, settings = project.evidence, project.queues, project.settings
    boxes = np.bincount(evidence.boxes.labeler, minlength=len(evidence.labelers)).tolist()
    records = np.bincount(evidence.record_labeler, minlength=len(evidence.labelers)).tolist()
    return {
        "images": len(project.images),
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
        "queues": {kind: len(queue) for kind, queue in queues.by_kind.items()},
        "decisions": sum(map(len, project.snapshot().decisions.values())),
        "problems": [
            {"file": problem.file, "message": problem.message, "image": problem.image, "kind": problem.kind}
            for problem in all_problems(project.snapshot(), progress)
        ],
    }


def rule_notes(project: Project) -> list[str]:
    return [
        f"Rule {number} names {', '.join(unknown)}, which this project does not have."
        for number, rule in enumerate(project.settings.rules, 1)
        if rule.enabled and (unknown := unknown_names(project.snapshot(), rule))
    ]
