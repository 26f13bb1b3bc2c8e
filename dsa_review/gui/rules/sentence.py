"""A rule as a sentence with fields, and its limits to partitions and labelers."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from dsa_review.consensus.evidence import Evidence
from dsa_review.consensus.rules.kinds import Form, Rule
from dsa_review.consensus.rules.sentences import Field, parts
from dsa_review.gui.rules.fields import ChoiceField, FieldEditor, NamesField, NumberField
from dsa_review.gui.widgets import Label, column
from dsa_review.gui.widgets.flow import Flow

_SPOKEN = {
    "classes": "Classes that the rule changes",
    "containers": "Classes that they lie inside",
    "share": "Share of the box that lies inside",
    "min_iou": "Least overlap",
    "within": "Widest gap",
    "larger": "Class of the larger boxes",
    "otherwise": "Class of the other boxes",
    "size": "Size limit",
    "size.statistic": "Which size",
    "size.classes": "Classes that set the size",
    "size.labeler": "Labeler who sets the size",
    "to": "New class",
    "side": "Side of the limit",
    "openness": "Openness limit",
    "less_open": "Class of the less open boxes",
    "sites": "Number of sites",
    "state": "Which sites count",
    "width": "Width of one site's box",
    "ratio": "Length to width",
    "fewer_than": "Labelers needed",
    "margin": "Distance from the edge",
    "edge": "Edge of the image",
}


class SentenceEditor(QWidget):
    """Lays a rule out as words with fields between them."""

    edited = Signal(str, object)
    """A field's name and its value so far."""
    finished = Signal()
    confirmed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, FieldEditor] = {}
        self._built: tuple[Form, Evidence] | None = None
        self._words, self._limits = Flow(), Flow()
        self.setLayout(column(self._words, self._limits, gap=1))

    def show_rule(self, rule: Rule, evidence: Evidence) -> None:
        """The fields stay while the wording does, so that none loses the focus."""
        if self._built != (rule.form, evidence):
            self._built = rule.form, evidence
            self._build(rule, evidence)
        values = {part.name: part.value for part in parts(rule) if isinstance(part, Field)}
        for name, value in (values | {"partitions": rule.partitions, "labelers": rule.labelers}).items():
            self.fields[name].show_value(value)

    def _build(self, rule: Rule, evidence: Evidence) -> None:
        for flow in self._words, self._limits:
            while (item := flow.takeAt(0)) and (widget := item.widget()):
                widget.blockSignals(True)
                widget.hide()
                widget.deleteLater()
        self.fields = {}
        for part in parts(rule):
            if isinstance(part, Field):
                self._add(self._words, part.name, _editor(part, evidence))
            else:
                self._words.addWidget(Label(part, "heading"))
        self._limits.addWidget(Label("Applies in", "muted"))
        partitions = NamesField("Limit to partitions", evidence.partitions, "all partitions")
        self._add(self._limits, "partitions", partitions)
        self._limits.addWidget(Label("to boxes drawn by", "muted"))
        self._add(
            self._limits, "labelers", NamesField("Limit to labelers", evidence.labelers, "anyone", "only ")
        )

    def _add(self, flow: Flow, name: str, editor: FieldEditor) -> None:
        self.fields[name] = editor
        editor.edited.connect(partial(self.edited.emit, name))
        editor.finished.connect(self.finished)
        editor.confirmed.connect(self.confirmed)
        flow.addWidget(editor)


def _editor(field: Field, evidence: Evidence) -> FieldEditor:
    name = _SPOKEN[field.name]
    match field.type:
        case "classes":
            return NamesField(name, evidence.names, "any class" if field.name == "classes" else "")
        case "class":
            return ChoiceField(name, {own: own for own in evidence.names})
        case "labeler":
            anyone = str(Field(field.name, field.type, None))
            return ChoiceField(name, {None: anyone, **{own: own for own in evidence.labelers}})
        case "choice":
            return ChoiceField(name, {own: own for own in field.choices})
    return NumberField(name, field.type)
