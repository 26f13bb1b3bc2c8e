"""The Rules page's left side: the project's rules, and the proposed rules."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtWidgets import QWidget

from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import Reach, RuleProposal
from dsa_review.consensus.rules.sentences import sentence
from dsa_review.editing.rule_preview import unknown_names
from dsa_review.gui import theme
from dsa_review.gui.action_table import ACTION_BY_ID
from dsa_review.gui.menus import tool_button
from dsa_review.gui.rules.cards import Card, CardList
from dsa_review.gui.widgets import STRETCH, Label, button, column, row
from dsa_review.gui.widgets.fields import MenuButton
from dsa_review.project.snapshot import Snapshot

_TOOLS = "rule_up", "rule_down", "delete_rule"


class RuleList(QWidget):
    """Lists the project's rules above the proposed ones."""

    def __init__(self, handlers: Mapping[str, Callable[[], object]]) -> None:
        super().__init__()
        self.rules, self.proposals = CardList("Your rules", movable=True), CardList("Proposed rules")
        self.add_button, self.sets_button = MenuButton("Add a rule"), MenuButton("Load or save")
        self.add_button.setIcon(theme.icon("add"))
        for name in "load_rules", "save_rules", "paper_rules":
            self.sets_button.choices.addAction(ACTION_BY_ID[name].text, handlers[name])
        self.tools = {name: tool_button(name, handlers[name]) for name in _TOOLS}
        self.total = Label(role="muted", wrap=True)
        self.proposals_title, self.proposals_note = Label(role="heading"), Label(role="muted", wrap=True)
        self.back_button = button("Back", handlers["next_proposal"])
        self.back_button.setAccessibleName("Back to the proposed rules")
        layout = column(
            row(Label("Your rules, in order", "heading"), STRETCH, *self.tools.values(), gap=0),
            self.rules,
            self.total,
            row(self.add_button, self.sets_button, STRETCH),
            row(self.proposals_title, STRETCH, self.back_button),
            self.proposals_note,
            self.proposals,
            STRETCH,
        )
        layout.insertSpacing(4, 12)
        self.setLayout(layout)
        self.setMinimumWidth(284)

    def show_rules(
        self, snapshot: Snapshot, rules: Sequence[Rule], reaches: Sequence[Reach | None], current: int | None
    ) -> None:
        cards = []
        for number, (rule, reach) in enumerate(zip(rules, reaches, strict=True), 1):
            note = "Switched off" if not rule.enabled else "…" if reach is None else f"Changes {reach}"
            if unknown := unknown_names(snapshot, rule):
                note = f"This project has no {', '.join(unknown)}"
            cards.append(Card("", f"{number}. {sentence(rule)}", note, rule.enabled, bool(unknown)))
        self.rules.show_cards(cards, current)
        usable = bool(current), current is not None and current < len(rules) - 1, current is not None
        for name, is_usable in zip(_TOOLS, usable, strict=True):
            self.tools[name].setEnabled(is_usable)
            self.tools[name].setIcon(
                theme.icon(ACTION_BY_ID[name].icon, theme.TEXT if is_usable else theme.LINE)
            )

    def show_proposals(
        self, proposals: Sequence[RuleProposal] | None, current: int | None, from_example: bool
    ) -> None:
        """None while they are being looked for."""
        self.proposals_title.setText(
            "Rules that fix the selection" if from_example else "Proposed from your labels"
        )
        self.back_button.setVisible(from_example)
        if proposals is None:
            note = "Looking…"
        elif from_example:
            note = "No rule fits. Correct the box on the Review page."
        else:
            note = "No further pattern was found. Select a wrong box on the image to make a rule from it."
        self.proposals_note.setText(note)
        self.proposals_note.setVisible(not proposals)
        cards = [
            Card(
                "" if from_example else proposal.title,
                sentence(proposal.rule),
                f"Would change {proposal.reach}",
            )
            for proposal in proposals or ()
        ]
        self.proposals.show_cards(cards, current)
