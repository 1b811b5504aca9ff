"""Small makers for the controls that the panels share."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.window import icons, theme

Keys = str | QKeySequence.StandardKey
Part = QWidget | QLayout | int | None
"""In a row or a column, a number is a gap and None is a stretch."""


def action(
    parent: QObject,
    text: str,
    run: Callable[[], object] | None = None,
    icon: str = "",
    keys: Keys = "",
    tip: str = "",
) -> QAction:
    """An action whose tooltip shows its shortcut."""
    made = QAction(text, parent)
    made.setShortcuts(QKeySequence.listFromString(keys) if isinstance(keys, str) else keys)
    shortcut = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    made.setData((tip or made.iconText().rstrip("…")) + (f" ({shortcut})" if shortcut else ""))
    made.setToolTip(made.data())
    if run:
        made.triggered.connect(lambda: run())
    if icon:
        set_icon(made, icon)
    return made


def switch(target: QAction, on: bool = False) -> QAction:
    """Make an action one that is on or off, with a tick in menus."""
    target.setCheckable(True)
    target.setChecked(on)
    target.setIconVisibleInMenu(False)
    return target


def allow(target: QAction, refusal: str | None) -> None:
    """Enable an action, or disable it with the reason as its tooltip."""
    target.setEnabled(refusal is None)
    target.setToolTip(refusal or target.data())


def set_icon(target: QAction | QAbstractButton, name: str) -> None:
    """Give an icon that ``recolour_icons`` keeps in step with the theme."""
    colours = theme.current()
    colour = {"primary": colours.on_accent, "card": colours.accent}.get(target.property("role"))
    target.setProperty("icon_name", name)
    target.setIcon(icons.icon(name, colours.danger if name == "record" else colour))


def recolour_icons(window: QWidget) -> None:
    for child in window.findChildren(QObject):
        if isinstance(child, QAction | QAbstractButton) and (name := child.property("icon_name")):
            set_icon(child, name)


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    made.setIndent(0)
    return made


def heading(text: str) -> QLabel:
    return label(text.upper(), "heading")


def button(text: str, run: Callable[[], object], role: str = "", icon: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: run())
    if icon:
        set_icon(made, icon)
    return made


def tool_button(target: QAction, role: str = "", with_text: bool = False) -> QToolButton:
    """A button for an action. One with a menu opens it at once."""
    made = QToolButton()
    made.setProperty("role", role)
    made.setDefaultAction(target)
    made.setIconSize(QSize(18, 18))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    if with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    if role == "tool":
        made.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return made


def combo_box(name: str, items: Sequence[str] = ()) -> QComboBox:
    """A drop-down list that leaves the keys to the player after a click."""
    made = QComboBox(maxVisibleItems=20)
    made.setAccessibleName(name)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.addItems(items)
    return made


def row(*parts: Part, spacing: int = 6, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, spacing, margins)


def column(*parts: Part, spacing: int = 8, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, spacing, margins)


def _fill(
    layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margins: tuple[int, int]
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins, *margins)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


class Panel(QWidget):
    """A widget on the theme's panel colour."""

    def __init__(self, layout: QLayout | None = None) -> None:
        super().__init__()
        self.setProperty("role", "panel")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        if layout is not None:
            self.setLayout(layout)


def ask(parent: QWidget, question: str, detail: str, *answers: str) -> str | None:
    """Wait for one of the answers, of which the first is the default. None is Cancel."""
    box = QMessageBox(parent)
    box.setWindowTitle("AdaptivePose")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{question}\n\n{detail}")
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0])
    box.exec()
    box.deleteLater()
    clicked = box.clickedButton()
    return next((a for a, b in zip(answers, buttons, strict=True) if b is clicked), None)
