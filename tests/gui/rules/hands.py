"""Working the Rules page as a user does."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

LEFT = Qt.MouseButton.LeftButton


def click_in_menu(button, *texts):
    """Open a button's menu, click these entries and close it."""
    menu = button.menu()
    menu.popup(button.mapToGlobal(QPoint(0, button.height())))  # A click would wait in its own event loop.
    for text in texts:
        action = next(action for action in menu.actions() if action.text() == text)
        menu.setActiveAction(action)
        QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    menu.close()
    button.window().activateWindow()
    QApplication.processEvents()


def click_card(cards, number, x=120):
    QApplication.processEvents()
    QTest.mouseClick(
        cards.viewport(), LEFT, pos=QPoint(x, cards.visualItemRect(cards.item(number)).top() + 14)
    )


def click_box(canvas, box, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.mouseClick(canvas, LEFT, modifier, canvas.to_canvas(box).center().toPoint())


def type_into(field, text):
    field.setFocus()
    field.spin.selectAll()
    QTest.keyClicks(field.spin, text)


def final_labels(project):
    final = project.snapshot().whole.final
    return final.image.tolist(), final.label.tolist(), final.xyxy.tolist()
