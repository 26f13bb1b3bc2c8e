"""Every action. This one table drives the menus, the keys, the help and the manual's page of keys."""

from typing import NamedTuple

from dsa_review.gui.page_table import PAGES


class Action(NamedTuple):
    """Describes a menu entry. It is enabled if it names a `page`, or while `id` has a handler."""

    id: str
    menu: str
    """A slash leads into a submenu."""
    text: str
    keys: tuple[str, ...] = ()
    icon: str = ""
    page: str = ""
    """From anywhere, open this page first."""
    repeats: bool = False
    """A held key repeats it. Never for a decision."""
    group: bool = False
    """Starts a group in its menu."""


MENUS = ("File", "Edit", "Decide", "View", "Go", "Rules", "Model", "Help")
DIGITS = range(1, 10)
ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_RESIZES = {"left": "Narrower", "right": "Wider", "up": "Shorter", "down": "Taller"}
_SIDE_BAR = [page for page in PAGES if page.section and page.name != "export"]

ACTIONS = (
    Action("new", "File", "New project…", ("Ctrl+N",), "add", page="new"),
    Action("create_project", "File", "Create the new project", ("Ctrl+Shift+C",)),
    Action("open", "File", "Open a project…", ("Ctrl+O",), "folder"),
    Action("demo", "File", "Open the simulated demo"),
    Action("close", "File", "Close the project", ("Ctrl+W",)),
    Action("go_export", "File", "Export…", ("Ctrl+E",), "export", page="export", group=True),
    Action("save_report", "File", "Save the report…", ("Ctrl+Shift+E",), "insights", page="export"),
    Action("save_feedback", "File", "Write to the labelers…", (), "labelers", page="insights"),
    Action("add_label_files", "File/Labelers", "Add from files…", page="labelers", group=True),
    Action("add_label_folder", "File/Labelers", "Add from a folder…", page="labelers"),
    Action("reimport", "File/Labelers", "Re-import the selected labeler", ("F5",)),
    Action("remove_labeler", "File/Labelers", "Remove the selected labeler"),
    Action("add_images", "File", "Look for new images", page="labelers"),
    Action("add_batch", "File/Batches", "Add a folder of images…", page="batches"),
    Action("propose", "File/Batches", "Let the model propose boxes"),
    Action("hand_out", "File/Batches", "Hand out for LabelImg…", page="batches"),
    Action("pack", "File", "Pack the project…", page="batches"),
    Action("locate", "File", "Locate the images…"),
    Action("quit", "File", "Quit", ("Ctrl+Q",), group=True),
    Action("undo", "Edit", "Undo", ("Ctrl+Z",), "undo"),
    Action("redo", "Edit", "Redo", ("Ctrl+Shift+Z", "Ctrl+Y"), "redo"),
    Action("draw", "Edit", "Draw boxes, by a drag or a click on a hole", ("W",), "draw", group=True),
    *(
        Action(f"move_{way}", "Edit/Move the box", f"Move {way}", (way.title(),), repeats=True)
        for way in ARROWS
    ),
    *(
        Action(f"resize_{way}", "Edit/Resize the box", text, (f"Shift+{way.title()}",), repeats=True)
        for way, text in _RESIZES.items()
    ),
    Action("split", "Edit", "Split the cluster", ("S",), "split"),
    Action("join", "Edit", "Join the clusters", ("J",), "join"),
    Action("except", "Edit", "Except the box from its rule", ("E",)),
    Action("note", "Edit", "Write a note on the box", ("Ctrl+M",), "note"),
    Action("rule_from_boxes", "Edit", "Make a rule from the selection…", ("Ctrl+R",), "rules"),
    Action("next_box", "Edit", "Select the next box", ("N",), repeats=True, group=True),
    Action("previous_box", "Edit", "Select the previous box", ("Shift+N",), repeats=True),
    Action("add_nearest", "Edit", "Add the nearest box to the selection", ("M",)),
    Action("select_all", "Edit", "Select all crops", ("Ctrl+A",)),
    Action("escape", "Edit", "Select nothing", ("Esc",)),
    Action(
        "merge_settings", "Edit", "Merge settings", ("Ctrl+Shift+M",), "settings", page="review", group=True
    ),
    *(Action(f"class_{digit}", "Decide/Choose a class", f"Class {digit}", (str(digit),)) for digit in DIGITS),
    Action("other_class", "Decide", "Choose a class by name…", ("C",)),
    Action("accept", "Decide", "Take the suggestion", ("Return", "Enter"), "check"),
    Action("accept_sure", "Decide", "See and accept the sure suggestions…", ("Ctrl+Shift+A",), "gallery"),
    Action("reject", "Decide", "Not a defect", ("X", "Del"), "close"),
    Action("done", "Decide", "Mark the image done, and go to the next", ("G",), "check"),
    Action("restore", "Decide", "Restore the box", ("R",), "restore"),
    Action(
        "next_item", "Decide", "Next item, without deciding", ("Space",), "next", repeats=True, group=True
    ),
    Action("previous_item", "Decide", "Previous item", ("Shift+Space",), "previous", repeats=True),
    Action("next_queue", "Decide", "Next queue", ("Q",)),
    Action("fit", "View", "Fit the image or the cluster", ("F",), "fit"),
    Action("zoom_in", "View", "Zoom in", ("+", "="), "zoom-in", repeats=True),
    Action("zoom_out", "View", "Zoom out", ("-", ")"), "zoom-out", repeats=True),
    *(
        Action(f"pan_{way}", "View/Pan", f"Pan {way}", (f"Ctrl+{way.title()}",), repeats=True)
        for way in ARROWS
    ),
    Action("next_view", "View", "Labelers, combined, final", ("V",), "layers", group=True),
    Action("side_by_side", "View", "Labelers side by side", ("B",), "columns"),
    *(
        Action(f"labeler_{digit}", "View/Show or hide a labeler", f"Labeler {digit}", (f"Alt+{digit}",))
        for digit in DIGITS
    ),
    Action("lattice", "View", "Lattice, coloured by openness", ("L",), "lattice"),
    Action("denoise", "View", "Denoised image", ("Z",), "denoise"),
    Action("ruler", "View", "Ruler, scale and data bar", ("U",), "ruler"),
    Action("bare", "View", "Bare image, while held", ("H",), "eye"),
    Action("auto_contrast", "View", "Stretch the contrast, or reset it", ("K",), "contrast"),
    Action("next_step", "Go", "Do the next step of the job", ("Ctrl+Return",), "play"),
    Action("previous_image", "Go", "Previous image", ("A",), "previous", repeats=True, group=True),
    Action("next_image", "Go", "Next image", ("D",), "next", repeats=True),
    Action("open_crop", "Go", "Show the crop in its image", ("O",)),
    Action("find_image", "Go", "Find an image", ("Ctrl+F",), "search"),
    *(
        Action(
            f"go_{page.name}",
            "Go",
            page.title,
            (page.key,) if page.key else (),
            page.icon,
            page.name,
            group=number == 1,
        )
        for number, page in enumerate(_SIDE_BAR, 1)
    ),
    Action("add_rule", "Rules", "Add a rule…", ("Ctrl+Shift+N",), "add", page="rules"),
    Action("next_proposal", "Rules", "Show the next proposed rule", ("P",)),
    Action("switch_rule", "Rules", "Switch the rule on or off", ("T",), group=True),
    Action("rule_up", "Rules", "Move the rule up", ("Ctrl+PgUp",), "up"),
    Action("rule_down", "Rules", "Move the rule down", ("Ctrl+PgDown",), "down"),
    Action("delete_rule", "Rules", "Delete the rule", ("Shift+Del",), "remove"),
    Action("load_rules", "Rules", "Load rules from a file…", page="rules", group=True),
    Action("save_rules", "Rules", "Save the rules to a file…", page="rules"),
    Action("paper_rules", "Rules", "Use the paper's three rules", page="rules"),
    Action("train", "Model", "Train", ("Ctrl+T",), "train", page="train"),
    Action("stop_training", "Model", "Stop and keep the best", (), "stop"),
    Action("resume", "Model", "Resume the selected run", (), "play"),
    Action("download_weights", "Model", "Download pretrained weights", (), "download", page="train"),
    Action("evaluate", "Model", "Evaluate", (), "evaluate", page="evaluate", group=True),
    Action("predict_folder", "Model", "Inspect a folder…", ("Ctrl+P",), "folder"),
    Action("predict_project", "Model", "Inspect this project's images", (), "predict"),
    Action("examine", "Model", "Examine the images again", (), "eye", group=True),
    Action("study", "Model", "Run or resume the study", (), "study", page="study"),
    Action("audit", "Model", "Audit the labels", (), "audit", page="study"),
    Action("label_once", "Model", "Train stand-ins for the labelers", page="study"),
    Action(
        "save_result", "Model", "Save the inspection, evaluation or study…", ("Ctrl+S",), "export", group=True
    ),
    Action("cancel_job", "Model", "Cancel this page's job", ("Ctrl+.",), "close"),
    Action("manual", "Help", "Manual", ("Shift+F1",), "file"),
    Action("keys", "Help", "All keys", ("F1",), "keyboard"),
    Action("log", "Help", "Open the error log"),
    Action("about", "Help", "About DSA Review"),
)
ACTION_BY_ID = {action.id: action for action in ACTIONS}
