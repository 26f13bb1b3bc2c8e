"""A project's figures at a glance."""

from typing import Any

import numpy as np

from dsa_review.consensus.rules.sentences import sentence
from dsa_review.model.errors import Progress, no_progress
from dsa_review.project.problems import all_problems
from dsa_review.project.review import Review
from dsa_review.project.rule_preview import unknown_names


def status(review: Review, progress: Progress = no_progress) -> dict[str, Any]:
    review.prepare(progress)
    evidence, ledger, settings = review.evidence, review.ledger, review.settings
    boxes = np.bincount(evidence.boxes.labeler, minlength=len(evidence.labelers)).tolist()
    records = np.bincount(evidence.record_labeler, minlength=len(evidence.labelers)).tolist()
    return {
        "images": len(review.images),
        "simulated": review.contents.catalog.simulated,
        "classes": list(review.classes),
        "stray_classes": list(evidence.names[evidence.class_count :]),
        "labelers": {
            one.name: {
                "boxes": boxes[number],
                "images": records[number],
                "format": one.format,
                "model": one.is_model,
            }
            for number, one in enumerate(review.labelers)
        },
        "method": settings.method,
        "rules": [sentence(rule) for rule in settings.rules if rule.enabled],
        "rule_notes": rule_notes(review),
        "combined": int(ledger.combined.sum()),
        "final": int(ledger.final.sum()),
        "open_ties": len(ledger.queues["tie"]),
        "set_aside": int(ledger.set_aside.sum()),
        "queues": {kind: len(queue) for kind, queue in ledger.queues.items()},
        "decisions": sum(map(len, review.snapshot().decisions.values())),
        "problems": [
            {"file": problem.file, "message": problem.message, "image": problem.image, "kind": problem.kind}
            for problem in all_problems(review.snapshot(), progress)
        ],
    }


def rule_notes(review: Review) -> list[str]:
    return [
        f"Rule {number} names {', '.join(unknown)}, which this project does not have."
        for number, rule in enumerate(review.settings.rules, 1)
        if rule.enabled and (unknown := unknown_names(review.snapshot(), rule))
    ]
