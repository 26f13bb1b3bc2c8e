import os
import random

import pytest

from dsa_review.gui.action_table import ACTIONS
from dsa_review.project.project import Project
from tests.support.builders import final

ELSEWHERE = {"rule_from_boxes", "find_image", "other_class", "merge_settings"}
PRESSES = int(os.environ.get("DSA_REVIEW_PRESSES", "250"))


@pytest.mark.slow
def test_any_keys_and_clicks_raise_nothing_and_can_all_be_undone(page, press, mouse, window, settle):
    project, chance = page.project, random.Random(PRESSES)
    start = final(project)
    ids = (page.handlers.keys() | {"undo", "redo"}) - ELSEWHERE
    keys = [action.keys[0] for action in ACTIONS if action.id in ids] + ["N", "Space", "Q", "Ctrl+Z"] * 3

    def point():
        x1, y1, x2, y2 = page.state.focus_box() or page.stage.viewport.region
        return chance.uniform(x1 - 4, x2 + 4), chance.uniform(y1 - 4, y2 + 4)

    for _ in range(PRESSES):
        luck = chance.random()
        if luck < 0.1:
            mouse.click(*point())
        elif luck < 0.2:
            mouse.drag(point(), point())
        elif luck < 0.22:
            press("Ctrl+Shift+M")
            chance.choice(list(page.merge.methods.values())).click()
            settle()
            press(chance.choice(keys))
            page.merge.apply_button.click() if page.merge.apply_button.isEnabled() else press("Esc")
        else:
            press(chance.choice(keys))
    assert final(project) != start
    assert final(Project.open(project.folder)) == final(project)
    while project.history.done:
        window.trigger("undo")
    assert final(project) == start
