"""What the window shows while there is no picture."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QProgressBar, QToolButton, QWidget

from app.window import icons
from app.window.desk import Desk
from app.window.preferences import Preferences
from app.window.source_actions import SourceActions
from app.window.text import menu_text, tip_text
from app.window.widgets import button, column, label, row, set_icon
from core.video.cameras import list_cameras

_CARD = QSize(180, 124)
_WIDTH = 3 * _CARD.width() + 2 * 16
_RECENT_SHOWN = 3


class StartPage(QWidget):
    def __init__(self, desk: Desk, sources: SourceActions, preferences: Preferences) -> None:
        super().__init__()
        self._desk, self._sources, self._preferences = desk, sources, preferences
        logo = label()
        logo.setPixmap(icons.icon("logo", side=256).pixmap(QSize(72, 72), self.devicePixelRatioF()))
        self.notice = label(role="notice", wrap=True)
        self._waiting = label(role="muted")
        self._busy = QProgressBar(maximum=0, textVisible=False)
        self.open = _card("Open a video", "open", sources.open)
        self.camera = _card("Use a camera", "camera")
        self.camera.clicked.connect(self._use_camera)
        self.demo = _card("Play the demo", "demo", sources.demo)
        self._recent = [
            button("", partial(self._open_recent, place), "link") for place in range(_RECENT_SHOWN)
        ]
        texts = (
            label("AdaptivePose", "title"),
            label(
                "Track, measure and export how people move. It all stays on this computer.", "muted"
            ),
            label("You can also drop a video, a picture or a folder of pictures here.", "muted"),
        )
        for each in (logo, self.notice, self._waiting, *texts):
            each.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = QWidget()
        middle.setFixedWidth(_WIDTH)
        cards = row(self.open, self.camera, self.demo, spacing=16)
        middle.setLayout(
            column(
                *(None, logo, 4, *texts[:2], 16, self.notice, self._waiting, self._busy, 4),
                *(cards, 8, texts[2], 4, column(*self._recent, spacing=0), None, 40),
            )
        )
        self.setLayout(row(middle))
        desk.changed.connect(self._update)

    def showEvent(self, event: QShowEvent) -> None:
        paths = self._preferences.recent()
        for place, link in enumerate(self._recent):
            link.setVisible(place < len(paths))
            if place < len(paths):
                link.setText(menu_text(paths[place].name))
                link.setToolTip(tip_text(str(paths[place])))
        self._update()
        self.setFocus()

    def _open_recent(self, place: int) -> None:
        self._desk.open(str(self._preferences.recent()[place]))

    def _use_camera(self) -> None:
        cameras = list_cameras()
        if len(cameras) > 1:
            self._sources.cameras.popup(self.camera.mapToGlobal(self.camera.rect().bottomLeft()))
        else:
            self._desk.open(str(cameras[0].number if cameras else 0))

    def _update(self) -> None:
        desk = self._desk
        problem = desk.live.source.problem if desk.live and not desk.opening else None
        self.notice.setText(
            f"{problem}.\nTracking starts once it answers. Or open a video, or play the demo."
        )
        self.notice.setVisible(problem is not None)
        waiting = not problem and (desk.opening or desk.live is not None)
        self._waiting.setText("Opening…" if desk.opening else f"Connecting to {desk.source_name}…")
        for part in (self._waiting, self._busy):
            part.setVisible(waiting)


def _card(text: str, icon: str, target: QAction | None = None) -> QToolButton:
    card = QToolButton()
    card.setText(text)
    card.setProperty("role", "card")
    card.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    card.setIconSize(QSize(36, 36))
    card.setFixedSize(_CARD)
    card.setCursor(Qt.CursorShape.PointingHandCursor)
    set_icon(card, icon)
    if target:
        card.clicked.connect(target.trigger)
    return card
