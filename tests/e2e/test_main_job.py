"""Three labelers' exports in, ties broken by keyboard, a YOLO folder out."""

import numpy as np
import yaml
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from dsa_review.demo.wafer import write_wafer
from dsa_review.formats.folder_writer import read_index
from dsa_review.model.geometry import iou


def drop(widget, paths):
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(path) for path in paths])
    how = Qt.DropAction.CopyAction, files, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(widget, QDragEnterEvent(QPoint(9, 9), *how))
    QApplication.sendEvent(widget, QDropEvent(QPoint(9, 9), *how))


def test_from_three_exports_to_a_yolo_folder(empty_window, press, settle, tmp_path):
    window, files = empty_window, write_wafer(tmp_path / "wafer", images=12)
    drop(window.page, [files.images, *files.labels.values()])
    settle()
    window.page.options.rules.choose("paper")
    window.page.create_button.setFocus()
    press("Return")
    settle()

    assert window.page_name == "overview"
    press("Return")
    page, project = window.page, window.session.project
    assert [labeler.name for labeler in project.labelers] == ["A", "B", "C"]
    assert project.classes == ("CP", "MH", "PCH")
    answers = []
    while item := page.place.item:
        assert item.kind == "tie"
        # Against the suggestion, so that the export can only be right if the key was heeded.
        label = next(name for name in ("MH", "PCH") if name != item.suggestion)
        if "CP" in item.votes.values():
            press("Return")
        else:
            answers.append((item, project.classes.index(label)))
            press(str(project.classes.index(label) + 1))
    assert len(answers) >= 3
    assert not project.queues["tie"]

    press("Ctrl+E")
    settle()
    out = window.page.folder.path
    press("Return")
    settle()
    names = yaml.safe_load((out / "data.yaml").read_text(encoding="utf-8"))["names"]
    assert [names[number] for number in range(3)] == ["CP", "MH", "PCH"]
    assert len(list(out.glob("images/*/*.png"))) == 12
    rows = {
        file.stem: np.array(file.read_text().split(), float).reshape(-1, 5)
        for file in out.glob("labels/*/*.txt")
    }
    assert sum(map(len, rows.values())) == project.queues.final.sum()
    stem_of = read_index(out).stems
    for item, label in answers:
        own = rows[stem_of[item.image]]
        corners = 1000 * np.hstack([own[:, 1:3] - own[:, 3:] / 2, own[:, 1:3] + own[:, 3:] / 2])
        assert own[iou(corners, np.array(item.box)) > 0.99, 0].tolist() == [label]
