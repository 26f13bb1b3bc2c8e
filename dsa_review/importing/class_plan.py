"""What each class name in the labelers' files is to be: a class, a stray, another's synonym, or left out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from dsa_review.consensus.evidence import spellings
from dsa_review.consensus.rules.kinds import parted_classes, with_renamed_classes
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.consensus.settings import Settings, with_keys_for
from dsa_review.importing.creation import class_counts, propose_classes
from dsa_review.model.errors import UserError
from dsa_review.model.labelers import Labeler
from dsa_review.model.names import name_key
from dsa_review.project.snapshot import Snapshot

Role = Literal["class", "stray", "same", "out"]


@dataclass(frozen=True)
class Name:
    """Says what one class name is taken for, and who uses it."""

    text: str
    role: Role
    boxes: int = 0
    users: tuple[str, ...] = ()
    same_as: str = ""


@dataclass(frozen=True)
class ClassPlan:
    """Holds the settings about classes while the user changes them. Each change returns a new plan."""

    found: Mapping[str, Name]
    """By key: the names in the files."""
    classes: tuple[str, ...]
    renames: dict[str, str]
    class_names: dict[str, str]

    @classmethod
    def of(cls, labelers: Sequence[Labeler], settings: Settings) -> ClassPlan:
        boxes: Counter[str] = Counter()
        users: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for labeler in labelers:
            for name, count in class_counts(labeler).items():
                boxes[name_key(name)] += count
                users[name_key(name)][labeler.name] = None
        spelled = spellings(labelers, {})
        found = {key: Name(text, "stray", boxes[key], tuple(users[key])) for key, text in spelled.items()}
        return cls(
            found, settings.classes, settings.renames, with_keys_for(settings.class_names, settings.classes)
        )

    def names(self) -> list[Name]:
        """List the classes in the order of their digits, with their synonyms' boxes, then all other names."""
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
        """Make the name a class. One that no labeler has used is for the expert to draw."""
        if not name_key(name):
            raise UserError("A class needs a name.")
        if self._is_class(name):
            return self
        classes = (*self.classes, name.strip())
        return replace(
            self.as_stray(name), classes=classes, class_names=with_keys_for(self.class_names, classes)
        )

    def as_stray(self, name: str) -> ClassPlan:
        key = name_key(name)
        if self._is_class(name):
            return replace(self, classes=tuple(text for text in self.classes if name_key(text) != key))
        return replace(self, renames={own: to for own, to in self.renames.items() if own != key})

    def same_as(self, name: str, target: str) -> ClassPlan:
        """Count the name's boxes, and its synonyms', as `target`. An empty target leaves them out."""
        key = name_key(name)
        if not self._is_class(name) and key in self.renames:
            return replace(self, renames=self.renames | {key: target})
        plan = self.as_stray(name)._following({key: target})
        return plan if target else replace(plan, class_names=self.class_names)

    def renamed(self, names: Mapping[str, str]) -> ClassPlan:
        """Give classes new names all at once, so that two can swap. Those that end up alike are merged."""
        moves = {name_key(old): new.strip() for old, new in names.items()}
        if not all(moves.values()):
            raise UserError("A class needs a name.")
        staying = {name_key(text): text for text in self.classes if name_key(text) not in moves}
        moves = {old: staying.get(name_key(new), new) for old, new in moves.items()}
        # Decisions on a class that was left out must not pass to the one that takes its name.
        in_use = {name_key(name.text) for name in self.names() if name.role in ("class", "stray")}
        free = set(map(name_key, moves.values())) - in_use
        keys = {
            key: f"{name} (former)" if name_key(name) in free else name
            for key, name in self.class_names.items()
        }
        texts = (moves.get(name_key(text), text) for text in self.classes)
        kept = (
            text
            for text, old in zip(texts, self.classes, strict=True)
            if text == old or name_key(text) not in staying
        )
        classes = tuple({name_key(text): text for text in kept}.values())
        return replace(self, classes=classes, class_names=keys)._following(moves)

    def _is_class(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.classes)

    def _following(self, moves: Mapping[str, str]) -> ClassPlan:
        """Redirect all that is called one of the old names today. The old names come as keys."""
        renames = dict(moves) | {key: moves.get(name_key(to), to) for key, to in self.renames.items()}
        return replace(
            self,
            renames={key: to for key, to in renames.items() if name_key(to) != key},
            class_names={key: moves.get(name_key(name), name) for key, name in self.class_names.items()},
        )

    def moved(self, name: str, step: int) -> ClassPlan:
        classes = [text for text in self.classes if text != name]
        classes.insert(max(self.classes.index(name) + step, 0), name)
        return replace(self, classes=tuple(classes))

    def changes_to(self, settings: Settings) -> dict[str, Any]:
        """Give the fields of `settings` as this plan has them, with the rules following each rename."""
        targets = {name: self.class_names.get(settings.class_key(name), name) for name in settings.classes}
        for rule in (rule for rule in settings.rules if rule.enabled):
            # Such a rule would stop working, or reach boxes that it never meant.
            if parted := parted_classes(rule, targets):
                raise UserError(
                    f"The rule '{sentence(rule)}' tells {parted[0]} from a class that it would be merged "
                    "with. Change the rule or switch it off first."
                )
        return {
            "classes": self.classes,
            "renames": self.renames,
            "class_names": self.class_names,
            "rules": with_renamed_classes(settings.rules, targets),
        }

    def for_labelers(self, labelers: Sequence[Labeler], earlier: Sequence[Labeler]) -> ClassPlan:
        """Follow a change of labelers: what the user chose stays, and the rest is proposed anew."""
        was, now = (propose_classes(some, self.renames)[0] for some in (earlier, labelers))
        was_keys, now_keys, keys = ({name_key(text) for text in names} for names in (was, now, self.classes))
        kept = [text for text in self.classes if name_key(text) in now_keys or name_key(text) not in was_keys]
        classes = [*kept, *(text for text in now if name_key(text) not in keys | was_keys)]
        reordered = [text for text in self.classes if text in was] != [
            text for text in was if text in self.classes
        ]
        ordered = tuple(classes if reordered else sorted(classes, key=name_key))
        return ClassPlan.of(
            labelers, Settings(classes=ordered, renames=self.renames, class_names=self.class_names)
        )


def renaming(snapshot: Snapshot, pairs: Sequence[tuple[str, str]], classes: Sequence[str]) -> dict[str, Any]:
    """Work out the settings that give each old name its new one. An empty new name leaves the boxes out."""
    plan = replace(ClassPlan.of(snapshot.labelers, snapshot.settings), classes=tuple(classes))
    is_class = {name_key(name) for name in classes}
    at_once = {old: new for old, new in pairs if name_key(old) in is_class and new.strip()}
    # The other old names go first, or they would catch the boxes of a class that is taking their name.
    for old, new in (pair for pair in pairs if pair[0] not in at_once):
        if name_key(old) not in (name_key(name.text) for name in plan.names()):
            known = ", ".join(name.text for name in plan.names())
            raise UserError(f"There is no class called {old}. The project has {known}.")
        plan = plan.same_as(old, new.strip())
    return plan.renamed(at_once).changes_to(snapshot.settings)
