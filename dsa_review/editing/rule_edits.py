"""What the expert can do to the list of rules. Each function is one act, which one undo takes back."""

from pathlib import Path

from msgspec.structs import replace

from dsa_review.consensus.rules.files import load_rules
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import inserted, same_rule
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.model.errors import UserError
from dsa_review.project.project import Project


def add_rule(project: Project, rule: Rule, position: int) -> None:
    project.change_settings(f"Add “{sentence(rule)}”", rules=inserted(project.settings.rules, rule, position))


def change_rule(project: Project, rule: Rule) -> None:
    """Put `rule` in the place of the one with its id."""
    rules, index = list(project.settings.rules), _index_of(project, rule)
    verb = "Change" if rule.enabled == rules[index].enabled else f"Switch {'on' if rule.enabled else 'off'}"
    rules[index] = rule
    project.change_settings(f"{verb} rule {index + 1}", rules=tuple(rules))


def move_rule(project: Project, rule: Rule, position: int) -> None:
    rules, index = list(project.settings.rules), _index_of(project, rule)
    moved = rules.pop(index)
    project.change_settings(f"Move rule {index + 1}", rules=inserted(rules, moved, max(position, 0)))


def delete_rule(project: Project, rule: Rule) -> None:
    rules, index = project.settings.rules, _index_of(project, rule)
    project.change_settings(f"Delete rule {index + 1}", rules=rules[:index] + rules[index + 1 :])


def replace_rules(project: Project, source: str | Path) -> None:
    project.change_settings(f"Load the rules of {Path(source).name}", rules=loaded_rules(project, source))


def loaded_rules(project: Project, source: str | Path) -> tuple[Rule, ...]:
    """Read a preset or a file. A rule that the project already has keeps its id, and so its exceptions."""
    loaded = load_rules(source)
    if not loaded:
        raise UserError(f"{source} holds no rule. The project's rules were kept.")
    return tuple(
        replace(rule, id=next((own.id for own in project.settings.rules if same_rule(own, rule)), ""))
        for rule in loaded
    )


def _index_of(project: Project, rule: Rule) -> int:
    ids = [own.id for own in project.settings.rules]
    if rule.id not in ids:
        raise UserError("That rule is no longer in the project. Nothing was saved.")
    return ids.index(rule.id)
