"""All keys, from the action table: as a window, and as the manual's page."""

from collections.abc import Callable
from html import escape
from itertools import groupby

from PySide6.QtWidgets import QDialog, QFormLayout, QTextBrowser, QWidget

from dsa_review.gui import theme
from dsa_review.gui.action_table import ACTION_BY_ID, ACTIONS, MENUS
from dsa_review.gui.keys import key_text, native
from dsa_review.gui.widgets import STRETCH, Label, button, column, holder, row

_NOTES = (
    "A digit means the same class on every item. A held key never repeats a decision. "
    "No key fires while a text field has the focus.",
    "With the mouse: the wheel zooms and a drag pans. A click selects a box, and another click the one "
    "beneath it; Shift+click adds to the selection. Drag a selected box to move it, or its sides to "
    "resize it. A right click lists what can be done to a box.",
)
_FIRST_KEYS = ("previous_image", "next_image", "next_box", "draw", "next_view", "bare", "undo", "keys")
_COLUMNS = (("Decide", "Edit"), ("View", "File", "Help"), ("Go", "Rules", "Model"))


def key_rows(menu: str, spell: Callable[[str], str]) -> list[tuple[str, str]]:
    """Keys and what they do. A submenu is one row."""
    rows = []
    keyed = [action for action in ACTIONS if action.keys and action.menu.partition("/")[0] == menu]
    for path, group in groupby(keyed, lambda action: action.menu):
        actions, submenu = list(group), path.partition("/")[2]
        first = actions[0].keys[0]
        if submenu and first.endswith("Left"):
            rows.append((spell(first).replace(spell("Left"), "arrows"), submenu))
        elif submenu and first.rpartition("+")[2] == "1":
            rows.append((f"{spell(first)} to {actions[-1].keys[0][-1]}", submenu))
        else:
            rows += [
                (", ".join(dict.fromkeys(map(spell, one.keys))), one.text.rstrip("…")) for one in actions
            ]
    return rows


def manual_page() -> str:
    """docs/keys.md. `python -m dsa_review.gui.key_help` prints it."""
    lines = ["# Keys", "", "F1 shows this list in the app. On macOS, Ctrl is the Command key.", ""]
    for note in _NOTES:
        lines += [note, ""]
    for menu in MENUS:
        if rows := key_rows(menu, lambda key: key.replace("Return", "Enter")):
            lines += [
                f"## {menu}",
                "",
                "| key | does |",
                "|---|---|",
                *(f"| {keys} | {text} |" for keys, text in rows),
                "",
            ]
    return "\n".join(lines)


def first_keys() -> QWidget:
    """A short list for a newcomer."""
    form = QFormLayout()
    for name in _FIRST_KEYS:
        form.addRow(Label(key_text(name), "heading"), Label(ACTION_BY_ID[name].text, "muted"))
    return holder(form)


class KeyHelp(QDialog):
    """Lists all keys in a window of its own."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("All keys")
        self.text = QTextBrowser()
        self.text.setAccessibleName("All keys")
        self.text.document().setDocumentMargin(3 * theme.GRID)
        columns = "".join(
            f"<td><table cellspacing='2'>{''.join(map(_section, menus))}</table></td>" for menus in _COLUMNS
        )
        notes = "".join(f"<p style='color: {theme.MUTED}'>{escape(note)}</p>" for note in _NOTES)
        self.text.setHtml(f"<table width='100%'><tr>{columns}</tr></table>{notes}")
        self.setLayout(column(self.text, row(STRETCH, button("Close", self.close)), margin=2))
        self.resize(min(1100, parent.width()), min(600, parent.height()))


def _section(menu: str) -> str:
    rows = "".join(
        f"<tr><td style='padding-right: 12px'><b>{escape(keys)}</b></td><td>{escape(text)}</td></tr>"
        for keys, text in key_rows(menu, native)
    )
    return (
        f"<tr><td colspan='2' style='color: {theme.MUTED}; padding-top: 8px'>{menu}</td></tr>{rows}"
        if rows
        else ""
    )


if __name__ == "__main__":
    print(manual_page(), end="")
