"""What each class name in the labelers' files is to be: a class, a stray, another's synonym, or left out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec

from dsa_review.consensus.evidence import spellings
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.importing.creation import class_counts, propose_classes
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.project import Project

Role = Literal["class", "stray", "same", "out"]
_CLASS_FIELDS = ("classes", "containers", "to", "larger", "otherwise", "size")


@dataclass(frozen=True)
class Name:
    text: str
    role: Role
    boxes: int = 0
    users: tuple[str, ...] = ()
    same_as: str = ""


@dataclass(frozen=True)
class ClassPlan:
    """Each change returns a new plan. `classes` and `renames` are the settings of those names."""

    found: Mapping[str, Name]
    """By key: the names in the files."""
    classes: tuple[str, ...]
    renames: dict[str, str]

    @classmethod
    def of(cls, labelers: Sequence[Labeler], classes: Sequence[str], renames: Mapping[str, str]) -> ClassPlan:
        boxes: Counter[str] = Counter()
        users: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for labeler in labelers:
            for name, count in class_counts(labeler).items():
                boxes[name_key(name)] += count
                users[name_key(name)][labeler.name] = None
        spelled = spellings(labelers, {})
        found = {key: Name(text, "stray", boxes[key], tuple(users[key])) for key, text in spelled.items()}
        return cls(found, tuple(classes), dict(renames))

    def names(self) -> list[Name]:
        """The classes in the order of their keys, with their synonyms' boxes, then all other names."""
        rest = dict(self.found)
        for target in filter(None, self.renames.values()):
            rest.setdefault(name_key(target), Name(target, "stray"))
        listed = []
        for text in self.classes:
            key = name_key(text)
            rest.pop(key, None)
            meant = [name for own, name in self.found.items() if name_key(self.renames.get(own, own)) == key]
            users = tuple(sorted({user for name in meant for user in name.users}))
            listed.append(Name(text, "class", sum(name.boxes for name in meant), users))
        for key, name in rest.items():
            if key in self.renames:
                name = replace(name, role="same" if self.renames[key] else "out", same_as=self.renames[key])
            listed.append(name)
        return listed

    def as_class(self, name: str) -> ClassPlan:
        """Also adds a class that no labeler has used, for the expert to draw."""
        if not name_key(name):
            raise UserError("A class needs a name.")
        known = name_key(name) in map(name_key, self.classes)
        return self if known else replace(self.as_stray(name), classes=(*self.classes, name.strip()))

    def as_stray(self, name: str) -> ClassPlan:
        key = name_key(name)
        classes = tuple(text for text in self.classes if name_key(text) != key)
        return replace(self, classes=classes, renames={k: to for k, to in self.renames.items() if k != key})

    def same_as(self, name: str, target: str) -> ClassPlan:
        """The name's synonyms follow it. An empty target leaves its boxes out."""
        key, plan = name_key(name), self.as_stray(name)
        renames = {other: target if name_key(to) == key else to for other, to in plan.renames.items()}
        # A name that no file has is mapped too: the expert's decisions may use it.
        return replace(plan, renames=renames | {key: target})

    def renamed(self, name: str, new: str) -> ClassPlan:
        """A class under another name, on the same key. Onto an existing class, the two are joined."""
        old_key, new_key, new = name_key(name), name_key(new), new.strip()
        if not new:
            raise UserError("A class needs a name.")
        if new_key != old_key and new_key in map(name_key, self.classes):
            return self.same_as(name, new)
        classes = tuple(new if name_key(text) == old_key else text for text in self.classes)
        return replace(self.same_as(name, new).as_stray(new), classes=classes)

    def moved(self, name: str, step: int) -> ClassPlan:
        classes = [text for text in self.classes if text != name]
        classes.insert(max(self.classes.index(name) + step, 0), name)
        return replace(self, classes=tuple(classes))

    def rules_following(self, rules: Sequence[Rule], earlier: Sequence[str]) -> tuple[Rule, ...]:
        """The rules, with each of the `earlier` classes that has merely been renamed under its new name.

        A class that was joined with another is left alone: its rules would reach boxes they never meant.
        """
        targets = {name_key(name): self.renames.get(name_key(name), name) for name in earlier}
        arrivals = Counter(map(name_key, targets.values()))
        renamed = {key: to for key, to in targets.items() if to and arrivals[name_key(to)] == 1}
        return tuple(msgspec.convert(_renamed(msgspec.to_builtins(rule), renamed), Rule) for rule in rules)

    def for_labelers(self, labelers: Sequence[Labeler], earlier: Sequence[Labeler]) -> ClassPlan:
        """After a change of labelers: what the user chose stays, and the rest is proposed anew."""
        was, now = (propose_classes(some, self.renames)[0] for some in (earlier, labelers))
        was_keys, now_keys, keys = ({name_key(text) for text in names} for names in (was, now, self.classes))
        kept = [text for text in self.classes if name_key(text) in now_keys or name_key(text) not in was_keys]
        classes = [*kept, *(text for text in now if name_key(text) not in keys | was_keys)]
        reordered = [text for text in self.classes if text in was] != [
            text for text in was if text in self.classes
        ]
        return ClassPlan.of(labelers, classes if reordered else sorted(classes, key=name_key), self.renames)


def renaming(project: Project, pairs: Sequence[tuple[str, str]], classes: Sequence[str]) -> dict[str, Any]:
    """The settings that give each old name its new one. An empty new name leaves the boxes out."""
    plan = ClassPlan.of(project.labelers, classes, project.settings.renames)
    for old, new in pairs:
        is_class = name_key(old) in map(name_key, plan.classes)
        if not is_class and name_key(old) not in plan.found:
            known = ", ".join(name.text for name in plan.names())
            raise UserError(f"There is no class called {old}. The project has {known}.")
        plan = plan.renamed(old, new) if is_class and new.strip() else plan.same_as(old, new.strip())
    rules = plan.rules_following(project.settings.rules, project.classes)
    return {"classes": plan.classes, "renames": plan.renames, "rules": rules}


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(one, names) if key in _CLASS_FIELDS else one for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_renamed(one, names) for one in value]
    return names.get(name_key(value), value) if isinstance(value, str) else value
