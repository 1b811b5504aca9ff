"""The light and dark looks."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication, QWidget

THEME_CHOICES = ("system", "light", "dark")


@dataclass(frozen=True)
class Theme:
    """Colours by role. Widgets that paint themselves read them from ``current()``."""

    window: str
    panel: str
    raised: str
    stage: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    selection: str
    warning: str
    warning_fill: str
    danger: str
    left: str
    right: str


DARK = Theme(
    window="#14161b",
    panel="#1c1f26",
    raised="#292d37",
    stage="#0b0c0f",
    border="#303541",
    text="#e8eaf0",
    muted="#9ba3b4",
    faint="#5d6575",
    accent="#5b9dff",
    on_accent="#081426",
    selection="#24385a",
    warning="#f5b83d",
    warning_fill="#3b3018",
    danger="#ff6363",
    left="#5b9dff",
    right="#ff9d5c",
)
LIGHT = Theme(
    window="#f2f4f7",
    panel="#ffffff",
    raised="#e9ecf2",
    stage="#dde1e8",
    border="#d3d8e1",
    text="#1a1f2b",
    muted="#5a6375",
    faint="#a0a7b5",
    accent="#1f66e0",
    on_accent="#ffffff",
    selection="#dbe8ff",
    warning="#b56f00",
    warning_fill="#fff3d6",
    danger="#d32f2f",
    left="#1f66e0",
    right="#c75300",
)


def current() -> Theme:
    """The theme in use."""
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


def apply_theme(window: QWidget, choice: str) -> None:
    """Style a window, with its menus and dialogs, in one of ``THEME_CHOICES``."""
    if choice == "system":
        dark = QGuiApplication.styleHints().colorScheme() != Qt.ColorScheme.Light
    else:
        dark = choice == "dark"
    theme = DARK if dark else LIGHT
    folder = Path(__file__).with_name("style")
    sheet = Template((folder / "window.qss").read_text(encoding="utf-8"))
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("Fusion")
    QApplication.setPalette(_palette(theme))
    window.setStyleSheet(sheet.substitute(asdict(theme), folder=folder.as_posix()))


def _palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.raised), QColor(theme.window))
    role = QPalette.ColorRole
    for colour, roles in (
        (theme.panel, (role.Base, role.ToolTipBase)),
        (theme.window, (role.AlternateBase,)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.on_accent, (role.HighlightedText,)),
        (theme.faint, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText, role.ToolTipText):
        palette.setColor(each, QColor(theme.text))
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.faint))
    return palette
