"""The Rules page: which rule is in hand, and what happens to the project's list."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QFileDialog, QSplitter

from dsa_review.consensus.rules.examples import rules_from_example
from dsa_review.consensus.rules.files import save_rules
from dsa_review.consensus.rules.kinds import Rule
from dsa_review.consensus.rules.proposals import Reach, RuleProposal, inserted, position_for
from dsa_review.editing import rule_edits
from dsa_review.editing.rule_preview import Difference, blank_rules
from dsa_review.gui.action_table import ARROWS
from dsa_review.gui.jobs import Latest, Work
from dsa_review.gui.keys import key_text
from dsa_review.gui.page import Page
from dsa_review.gui.requests import ProposeRules, ShowQueue
from dsa_review.gui.rules.editor import RuleEditor
from dsa_review.gui.rules.rule_list import RuleList
from dsa_review.gui.session import Session
from dsa_review.gui.widgets import button, column, scrolling
from dsa_review.model.wording import counted

_LIST_WIDTH = 350
_FILES = "Rule files (*.toml);;All files (*)"
_WELCOME = (
    "A rule corrects one kind of mistake on every image. Choose a rule on the left to see what it does, "
    "or select a wrong box below and make a rule from it."
)


class RulesPage(Page):
    """Lists the project's rules and the proposed ones, and edits the chosen one."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._snapshot = self.project.snapshot()
        # In hand is a rule of the project, by its id, or a proposal, or neither.
        self._rule_id = next((rule.id for rule in self._rules), "")
        self._proposal: RuleProposal | None = None
        self._proposals: Sequence[RuleProposal] | None = None
        self._example: list[int] = []
        self._takes_first = not self._rules
        self._is_new = True
        self._search, self._consequence = Latest(self), Latest(self)
        self._search.succeeded.connect(self._take_proposals)
        self._search.failed.connect(self._search_failed)
        self._consequence.succeeded.connect(session.hint)
        self._waiting: dict[Latest, Work] = {}

        self.editor = editor = RuleEditor(session)
        self.next_button = button("Next step", partial(session.trigger, "next_step"), True, "next")
        self.add_tools(self.next_button)
        self.handlers = self._handlers()
        self.rule_list = rule_list = RuleList(self.handlers)
        splitter = QSplitter(childrenCollapsible=False)
        for side in rule_list, editor:
            side.setContentsMargins(12, 12, 12, 8)
        splitter.addWidget(rule_list)
        splitter.addWidget(scrolling(editor))
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([_LIST_WIDTH if self.screen().size().width() > 1200 else 0, 600])
        self.setLayout(column(splitter))
        self.setFocusProxy(editor)

        rule_list.rules.chosen.connect(lambda number: self._hold(self._rules[number].id))
        rule_list.rules.toggled.connect(lambda _number: self._switch())
        rule_list.rules.moved.connect(lambda old, new: self._move(new - old))
        rule_list.proposals.chosen.connect(
            lambda number: self._hold(proposal=(self._proposals or [])[number])
        )
        rule_list.add_button.choices.aboutToShow.connect(self._list_forms)
        editor.finished.connect(self._save_draft)
        editor.accepted.connect(self._accept)
        editor.discarded.connect(self._discard)
        editor.proposal_wanted.connect(self._next_proposal)
        editor.example_chosen.connect(self._from_selection)
        editor.previewed.connect(self._show_lists)
        editor.previewed.connect(self._start_waiting)

    def refresh(self) -> None:
        old, self._snapshot = self._snapshot, self.project.snapshot()
        if self._proposal and (
            old.settings.rules != self._rules or old.contents is not self._snapshot.contents
        ):
            self._proposal = None  # Its place and its count were for another list.
        if old is not self._snapshot or self._is_new:
            self._find_proposals([])
            self._show(seek=self._is_new, draft=self.editor.rule if self._proposal else None)
            self._is_new = False
        self._start_waiting()

    def receive(self, request: ProposeRules | ShowQueue) -> None:
        if isinstance(request, ShowQueue):
            if not self._proposal:
                self._next_proposal()
        elif examples := request.examples:
            here = [ref.box_id for ref in examples if ref.image == examples[0].image]
            self._hold()
            self.editor.viewer.show_image(examples[0].image, here)
            self._find_proposals([ref.box_id for ref in examples])

    def may_close(self) -> bool:
        self._save_draft()
        return True

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if self.session.opened and self.session.opened.contents is self._snapshot.contents:
            self._save_draft()

    @property
    def _rules(self) -> tuple[Rule, ...]:
        return self._snapshot.settings.rules

    @property
    def _index(self) -> int | None:
        return next((number for number, rule in enumerate(self._rules) if rule.id == self._rule_id), None)

    def _handlers(self) -> dict[str, Callable[[], object]]:
        editor, viewer = self.editor, self.editor.viewer
        return {
            "add_rule": lambda: self.rule_list.add_button.showMenu(),
            "switch_rule": self._switch,
            "rule_up": partial(self._move, -1),
            "rule_down": partial(self._move, 1),
            "delete_rule": partial(self._change_held, rule_edits.delete_rule),
            "next_proposal": self._next_proposal,
            "load_rules": self._load,
            "save_rules": self._save,
            "paper_rules": partial(self._replace, "paper"),
            "accept": self._accept,
            "reject": self._discard,
            "escape": lambda: (
                viewer.select_nothing() if viewer.selected and not self._proposal else self._hold()
            ),
            "rule_from_boxes": self._from_selection,
            "except": editor.toggle_exception,
            "next_item": partial(editor.step, 1),
            "previous_item": partial(editor.step, -1),
            "next_image": lambda: viewer.show_image(viewer.image + 1),
            "previous_image": lambda: viewer.show_image(viewer.image - 1),
            "next_box": partial(viewer.select_next, 1),
            "previous_box": partial(viewer.select_next, -1),
            "add_nearest": viewer.add_nearest,
            "fit": viewer.toggle_fit,
            "zoom_in": partial(viewer.canvas.zoom, 1.25),
            "zoom_out": partial(viewer.canvas.zoom, 0.8),
            **{f"pan_{way}": partial(viewer.canvas.pan, *step) for way, step in ARROWS.items()},
        }

    def _hold(self, rule_id: str = "", proposal: RuleProposal | None = None) -> None:
        self._save_draft()
        self._rule_id, self._proposal, self._takes_first = rule_id, proposal, False
        self._show(seek=True)
        if proposal and self._example:
            self.editor.stay()

    def _show(self, seek: bool = False, draft: Rule | None = None) -> None:
        rules, index, proposal = self._rules, self._index, self._proposal
        if proposal:
            rules, index = inserted(rules, draft or proposal.rule, proposal.position), proposal.position
            self.editor.show_heading(f"Not applied yet: {proposal.title}", proposal.evidence, True)
        elif index is not None:
            self.editor.show_heading(f"Rule {index + 1}: {rules[index].form.title}", "", False)
        else:
            self.editor.show_heading("The final labels", _WELCOME, False)
        self.editor.show_rules(self._snapshot, rules, index, seek)
        self._show_lists()

    def _show_lists(self) -> None:
        preview, proposal, proposals = self.editor.preview, self._proposal, self._proposals
        rules = list(self.editor.rules)
        reaches: list[Reach | None] = [*preview.reaches] if preview else [None] * len(rules)
        if proposal:
            del rules[proposal.position], reaches[proposal.position]
        self.rule_list.show_rules(self._snapshot, rules, reaches, self._index)
        self.rule_list.show_proposals(
            proposals,
            proposals.index(proposal) if proposals and proposal in proposals else None,
            bool(self._example),
        )
        self.editor.proposal_button.setVisible(bool(proposals) and not proposal and not self._example)
        self.editor.discard_button.setText(
            f"Not this rule ({key_text('reject')})" if self._is_asked else "Cancel"
        )
        waiting = len(self._snapshot.proposals) if self.session.is_ready and proposals is not None else None
        self.next_button.setVisible(waiting == 0 and not proposal)
        if waiting is not None:
            self.finding.setText(
                f"{counted(waiting, 'rule')} proposed from the labelers' habits. Apply or refuse each."
                if waiting
                else "No proposed rule is waiting."
            )
        if preview:
            total = counted(preview.final_boxes, "final box") + (" with the new rule" if proposal else "")
            self.rule_list.total.setText(f"{total}." if rules else f"None yet. {total}.")

    def _find_proposals(self, example: list[int]) -> None:
        """The proposals, or with box ids the rules that would fix those boxes."""
        snapshot, self._example, self._proposals = self._snapshot, example, None
        self._search.cancel()
        self._waiting.pop(self._search, None)
        if example:
            self._takes_first = True
            self._search.run(lambda progress: rules_from_example(snapshot.whole, example, progress))
        else:
            self._waiting[self._search] = lambda _progress: snapshot.proposals
        self.rule_list.show_proposals(None, None, bool(example))

    def _start_waiting(self) -> None:
        """What is not urgent waits for the totals and the queues. Threads side by side slow the window."""
        while self._waiting and self.editor.preview and self.session.is_ready:
            runner, work = self._waiting.popitem()
            runner.run(work)

    def _take_proposals(self, proposals: Sequence[RuleProposal]) -> None:
        self._proposals = proposals
        if proposals and self._takes_first:
            self._hold(proposal=proposals[0])
            if self._example and self.isVisible():
                self.rule_list.proposals.setFocus()  # The arrows then try each in turn.
        self._takes_first = False
        self._show_lists()

    def _search_failed(self, message: str) -> None:
        self.session.say(message, error=True)
        self._takes_first = False
        self._find_proposals([]) if self._example else self._take_proposals([])
        self._start_waiting()

    def _from_selection(self) -> None:
        if self.editor.viewer.selected:
            self._find_proposals(list(self.editor.viewer.selected))
        else:
            self.session.say("Click the wrong box on the image first. Shift+click adds a second.")

    def _next_proposal(self) -> None:
        if self._example:
            self._hold()
            self._find_proposals([])
        if proposals := self._proposals:
            self._hold(
                proposal=proposals[
                    (proposals.index(self._proposal) + 1) % len(proposals)
                    if self._proposal in proposals
                    else 0
                ]
            )
        self._takes_first = proposals is None

    def _list_forms(self) -> None:
        menu = self.rule_list.add_button.choices
        menu.clear()
        for rule in blank_rules(self._snapshot):
            proposal = RuleProposal(rule, position_for(rule, self._rules), Reach(), rule.form.title)
            menu.addAction(proposal.title, partial(self._hold, "", proposal))

    def _accept(self) -> None:
        proposal, rule = self._proposal, self.editor.rule
        if (
            proposal
            and rule
            and self._change(lambda: rule_edits.add_rule(self.project, rule, proposal.position))
        ):
            self._hold(self._rules[proposal.position].id)
            self.editor.setFocus()

    def _discard(self) -> None:
        """A rule that was proposed from the labels joins the list switched off, and is not proposed again."""
        if proposal := self._proposal:
            off = replace(proposal.rule, enabled=False)
            if self._is_asked and not self._change(
                lambda: rule_edits.add_rule(self.project, off, proposal.position)
            ):
                return
            self._hold()

    @property
    def _is_asked(self) -> bool:
        return not self._example and self._proposal in (self._proposals or ())

    def _save_draft(self) -> None:
        rule, index = self.editor.rule, self._index
        is_draft = rule and index is not None and rule.id == self._rule_id and rule != self._rules[index]
        if rule and is_draft and not self.session.edit(lambda: rule_edits.change_rule(self.project, rule)):
            self._show()  # The fields must not show what was not saved.

    def _switch(self) -> None:
        self._change_held(
            lambda project, rule: rule_edits.change_rule(project, replace(rule, enabled=not rule.enabled))
        )

    def _move(self, steps: int) -> None:
        self._change_held(partial(rule_edits.move_rule, position=(self._index or 0) + steps))

    def _change_held(self, change: Callable[..., None]) -> None:
        if (index := self._index) is None:
            self.session.hint("Choose one of your rules first.")
        else:
            self._change(lambda: change(self.project, self._rules[index]))

    def _change(self, change: Callable[[], object], failed: Callable[[str], object] | None = None) -> bool:
        """Make a change to the list, and then say what it did to the labels."""
        self._save_draft()
        old = self._rules
        done = self.session.edit(change, failed)
        if done and (new := self._rules) != old:
            snapshot, title = self._snapshot, self.project.history.done[-1].title
            self._consequence.cancel()
            self._waiting[self._consequence] = lambda _: (
                f"{title}. {Difference(snapshot.clusters, old, new).summary()}."
            )
        return done

    def _replace(self, source: str | Path) -> None:
        failed = partial(self.session.say, error=True)
        had_rules = bool(self._rules)
        if self._change(lambda: rule_edits.replace_rules(self.project, source), failed):
            self._hold(self._rules[0].id)
            undo = " They replace your earlier rules, which Undo brings back." if had_rules else ""
            self.session.say(f"Loaded {counted(len(self._rules), 'rule')}.{undo}")

    def _load(self) -> None:
        file, _ = QFileDialog.getOpenFileName(self, "Load rules", str(self.project.folder), _FILES)
        if file:
            self._replace(Path(file))

    def _save(self) -> None:
        self._save_draft()
        if not self._rules:
            self.session.say("There are no rules to save yet.")
            return
        file, _ = QFileDialog.getSaveFileName(
            self, "Save rules", str(self.project.folder / "rules.toml"), _FILES
        )
        failed = partial(self.session.say, error=True)
        if file and self.session.edit(lambda: save_rules(self._rules, Path(file)), failed):
            self.session.say(f"Saved {counted(len(self._rules), 'rule')} to {file}")
