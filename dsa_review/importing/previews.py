"""What a change of classes, labelers or images would do. None of this changes the project."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from dsa_review.consensus.evidence import spellings
from dsa_review.consensus.rules.sentences import class_names
from dsa_review.consensus.settings import Settings
from dsa_review.importing.draft import free_name
from dsa_review.importing.rereading import Rereader, read_by_picture
from dsa_review.importing.sources import Source, read_sources
from dsa_review.model.errors import Progress, no_progress
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.checks import checked_settings
from dsa_review.project.contents import Contents
from dsa_review.project.snapshot import Snapshot


def plan_settings(snapshot: Snapshot, fields: Mapping[str, Any]) -> list[str]:
    """What would change with these fields of the settings."""
    old = snapshot.settings
    new = checked_settings(msgspec.structs.replace(old, **fields))
    return [*_mappings(snapshot, new), *_said(old, new), *_effects(snapshot, snapshot.with_settings(new))]


def read_newcomers(
    contents: Contents, paths: Sequence[Path], progress: Progress = no_progress
) -> list[Labeler]:
    """Read the labelers in these sources. One keeps a name that is in use only if it is the same person's.

    That holds for a source that was read before, and for one about other images than that labeler has seen.
    """
    found = []
    for path in paths:
        before = [one for one in contents.imports if one.source == path.resolve().as_posix()]
        source = Source(path, reading=before[0].reading) if before else Source(path)
        found += read_by_picture(partial(read_sources, [source], progress=progress), contents, before)
    newcomers: list[Labeler] = []
    for one in Rereader(lambda: contents, progress).settled(found, contents.imports):
        earlier = [other.name for other in contents.imports if other.source == one.source]
        alone = len(earlier) == sum(other.source == one.source for other in found) == 1
        seen = one.certain_images
        earlier += [
            other.name
            for other in contents.labelers
            if name_key(other.name) == name_key(one.name) and seen.isdisjoint(other.images)
        ]
        taken = [other.name for other in (*contents.labelers, *newcomers) if other.name not in earlier]
        newcomers.append(
            replace(one, name=earlier[0] if alone else free_name(one.name, Path(one.source), taken))
        )
    return newcomers


def _mappings(snapshot: Snapshot, new: Settings) -> list[str]:
    lines = []
    for key, name in spellings(snapshot.contents.labelers, {}).items():
        if (target := new.renames.get(key)) != snapshot.settings.renames.get(key):
            fate = "keep that name" if target is None else f"count as {target}" if target else "are left out"
            lines.append(f"Boxes labelled {name} {fate}.")
    return lines


def _said(old: Settings, new: Settings) -> list[str]:
    lines = []
    if new.classes != old.classes:
        lines.append(
            f"The classes become {', '.join(new.classes)} (were {', '.join(old.classes)}). "
            "The digit keys and an export's class numbers follow that order."
        )
    was, now = set(old.checked_everything), set(new.checked_everything)
    lines += [
        f"Images without a record from {name} count as checked and empty." for name in sorted(now - was)
    ]
    lines += [f"{name} votes only on images with a record." for name in sorted(was - now)]
    was, now = set(old.only_recorded), set(new.only_recorded)
    lines += [f"{name} votes only on images with a record." for name in sorted(now - was)]
    lines += [
        f"Images that {name}'s tool left out may count as checked and empty." for name in sorted(was - now)
    ]
    if new.unlabelled_are_clean != old.unlabelled_are_clean:
        fate = "are exported as clean" if new.unlabelled_are_clean else "stay out of exports"
        lines.append(f"Images that nobody has a record for {fate}.")
    return lines


def _effects(before: Snapshot, after: Snapshot) -> list[str]:
    was, now = _figures(before), _figures(after)
    changed = [f"{name} {was[name]:,} → {now[name]:,}" for name in was if was[name] != now[name]]
    lines = [
        f"In the project: {'; '.join(changed)}."
        if changed
        else "The numbers of boxes and ties stay the same."
    ]
    for number, rule in enumerate(after.settings.rules, 1):
        known = [name for name in class_names(rule) if before.evidence.label_of(name) is not None]
        if gone := dict.fromkeys(name for name in known if after.evidence.label_of(name) is None):
            lines.append(f"Rule {number} names {', '.join(gone)}, which will no longer occur.")
    return lines


def _figures(snapshot: Snapshot) -> dict[str, int]:
    whole, states = snapshot.whole, Counter(placed.state for placed in snapshot.clusters.placed_decisions)
    return {
        "labelers' boxes": len(snapshot.evidence.boxes),
        "final boxes": len(whole.final),
        "open ties": int(whole.ties.sum()),
        "stray-class boxes": int(whole.strays.sum()),
        "flagged decisions": states["flagged"],
        "stale decisions": states["stale"],
    }
